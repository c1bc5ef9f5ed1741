"""Reading the caller's texts once, a batch at a time, and showing how far the work is."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import filterfalse

from tokenry import OptionError
from tokenry.plugin import WordCounts, repaired

# Not tuned to the threads, since the words that `max_words` forgets depend on where batches end.
_BATCH_CHARACTERS = 2**21
_CHARACTERS_PER_TEXT = 32  # what a text costs besides its own
_SECONDS_BETWEEN_LINES = 0.1
_READING = "characters read"


class Feed:
    """The batches of some texts, and a line of progress on standard error."""

    def __init__(self, texts: Iterable[str | WordCounts], progress: bool | None) -> None:
        if isinstance(texts, str | bytes):
            raise TypeError("texts is an iterable of str. Put a single text in a list")
        self._items = iter([texts] if isinstance(texts, Mapping) else texts)
        self._shows = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress
        self._stage, self._due = "", 0.0
        self._characters = 0

    def batches(
        self, *, takes_counts: bool, may_be_empty: bool
    ) -> Iterator[list[str] | WordCounts]:
        """Yield lists of texts that can be encoded, and counted words as they come."""
        batch: list[str] = []
        filled = 0
        for item in self._items:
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
                raise TypeError(f"Each text must be a str, not {type(item).__name__}")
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


def _is_counts(item: object) -> bool:
    """Tell counted words from, say, a dataset's row."""
    return isinstance(item, Mapping) and all(
        type(word) is bytes and word and type(count) is int and count > 0
        for word, count in item.items()
    )
