"""Reading the caller's texts once, a batch at a time, and showing how far the work is."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, filterfalse
from typing import Any

from tokenry import OptionError
from tokenry.plugin import WordCounts, repaired

# Not tuned to the threads, since the words that `max_words` forgets depend on where batches end.
_BATCH_CHARACTERS = 2**21
_CHARACTERS_PER_TEXT = 32  # what a text costs besides its own
_ARROW_ROWS = 1024
_SECONDS_BETWEEN_LINES = 0.1
_READING = "characters read"


class Feed:
    """The batches of some texts, and a line of progress on standard error."""

    def __init__(self, texts: Iterable[str | WordCounts], progress: bool | None) -> None:
        _check_holds_texts(texts)
        self._items = _items_of(texts)
        self._shows = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress
        self._stage, self._due = "", 0.0
        self._characters = 0

    def batches(
        self, *, takes_counts: bool, may_be_empty: bool
    ) -> Iterator[list[str] | WordCounts]:
        """Yield lists of texts that can be encoded, and counted words as they come."""
        batch: list[str] = []
        filled = 0
        for number, item in enumerate(self._items):
            if isinstance(item, str):
                batch.append(item)
                filled += len(item) + _CHARACTERS_PER_TEXT
                if filled >= _BATCH_CHARACTERS:
                    yield self._finished(batch)
                    batch, filled = [], 0
            elif takes_counts and _is_counts(item):
                self._advance(sum(len(word) * count for word, count in item.items()))
                yield item
            else:
                raise _not_a_text(number, item)
        batch = self._finished(batch)
        if not (self._characters or may_be_empty):
            raise OptionError("There is no text to learn from: the texts are none, or all empty.")
        yield batch
        self.report(_READING, self._characters, self._characters)

    def _finished(self, batch: list[str]) -> list[str]:
        self._advance(sum(map(len, batch)))
        try:
            for text in filterfalse(str.isascii, batch):
                text.encode("utf-32")  # the quickest codec
        except UnicodeEncodeError:  # a lone surrogate
            return list(map(repaired, batch))
        return batch

    def _advance(self, characters: int) -> None:
        self._characters += characters
        self.report(_READING, self._characters, 0)

    def report(self, stage: str, done: int, total: int) -> None:
        """Redraw the line, unless that was done a moment ago. A total of 0 is unknown."""
        if self._shows and (stage != self._stage or done == total or time.monotonic() > self._due):
            self._stage, self._due = stage, time.monotonic() + _SECONDS_BETWEEN_LINES
            line = f"{stage}: {done:,} of {total:,}" if total else f"{stage}: {done:,}"
            print(f"\r{line:<60}", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        """End the line, so that what follows starts on its own."""
        if self._stage:
            print(file=sys.stderr)


def _check_holds_texts(texts: object) -> None:
    """Refuse what iterates over characters, keys or the names of columns."""
    kind = type(texts)
    if isinstance(texts, str | bytes | os.PathLike):
        raise TypeError(
            f"texts must be an iterable of str, not one {kind.__name__}. Put a single text in a "
            "list. To learn from a file, pass the open file."
        )
    is_table = hasattr(kind, "columns") or hasattr(kind, "column_names")
    if is_table or (isinstance(texts, Mapping) and not _is_counts(texts)):
        raise TypeError(
            f"texts must be an iterable of str, not a {kind.__name__}. Pass the column that holds "
            'the texts, such as data["text"].'
        )


def _items_of(texts: Any) -> Iterator[Any]:
    if isinstance(texts, Mapping):
        return iter([texts])
    if hasattr(type(texts), "to_pylist"):  # an Arrow column, whose own items are not str
        starts = range(0, len(texts), _ARROW_ROWS)
        return chain.from_iterable(texts[at : at + _ARROW_ROWS].to_pylist() for at in starts)
    items: Iterator[Any] = iter(texts)
    return items


def _not_a_text(number: int, item: object) -> TypeError:
    advice = (
        ' Pass one field of each row, such as row["text"].' if isinstance(item, Mapping) else ""
    )
    kind = type(item).__name__
    return TypeError(f"Each text must be a str, not {kind}, as item {number:,} is.{advice}")


def _is_counts(item: object) -> bool:
    """Tell counted words from, say, a dataset's row."""
    return isinstance(item, Mapping) and all(
        type(word) is bytes and word and type(count) is int and count > 0
        for word, count in item.items()
    )
