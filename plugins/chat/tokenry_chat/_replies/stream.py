"""Reading a reply as its ids arrive."""

from __future__ import annotations

import codecs
import itertools
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, SupportsIndex

from tokenry import Reply
from tokenry_chat._replies.builder import Delta, ReplyBuilder, ReplyReader
from tokenry_chat._replies.literals import MAX_SPACING

_NOTHING_KNOWN: dict[int, tuple[str, str]] = {}


class ReplyStream:
    """Gives out a reply's deltas as ids arrive. It comes from `Tokenizer.reply_stream`."""

    def __init__(
        self,
        reader: ReplyReader,
        reply: ReplyBuilder,
        token_bytes: Mapping[int, bytes],
        stop_ids: Collection[int],
    ) -> None:
        self._reader, self._reply = reader, reply
        self._token_bytes, self._stop_ids = token_bytes, stop_ids
        self._unfinished = b""  # the first bytes of a character
        self._is_closed = False
        # The reader's shortcut, if it offers one, and the list that its text goes to.
        self._known = _NOTHING_KNOWN
        self._field: str | None = None
        self._texts: list[str] = []

    def step(self, id: SupportsIndex | Iterable[int]) -> list[Delta]:
        """Take the next id or ids, and return the deltas that they settle.

        A delta is `{"content": …}`, `{"reasoning_content": …}`, or `{"tool_calls": […]}` with one
        whole call. Ids after the end of the turn, such as padding, give nothing.

        Raises:
            TypeError: An id is not an integer.
        """
        if type(id) is not int:
            return _joined(delta for token_id in as_ids(id) for delta in self.step(token_id))
        known = self._known.get(id)
        if known is None and (known := self._learn(id)) is None:
            return self._read(id)
        text, space = known
        reply = self._reply
        if not text:
            space = reply.space + space
            text, reply.space = space[:-MAX_SPACING], space[-MAX_SPACING:]
            if not text:
                return []
        elif reply.space or space:
            text, reply.space = reply.space + text, space
        self._texts.append(text)
        return [{self._field: text}] if self._field else []

    @property
    def finished(self) -> bool:
        """Whether the model has ended its turn."""
        return self._reply.finished

    def flush(self) -> list[Delta]:
        """End a reply that was cut off, and return the deltas of what was still held back."""
        if not self._is_closed:
            self._is_closed, self._known = True, _NOTHING_KNOWN
            self._end_character()
            self._reader.end()
        return self._take_deltas()

    def finish(self) -> Reply:
        """End the reply, and return all of it."""
        self.flush()
        return self._reply.reply()

    def _learn(self, token_id: int) -> tuple[str, str] | None:
        """Add an id to those that the reader's shortcut knows, if it may pass."""
        shortcut = self._reply.shortcut
        if shortcut is None or self._known is _NOTHING_KNOWN:
            return None
        if token_id in self._reader.markers or token_id in self._stop_ids:
            return None
        return shortcut.learn(token_id, self._token_bytes[token_id].decode(errors="replace"))

    def _read(self, token_id: int) -> list[Delta]:
        """Hand an id to the reader."""
        reply = self._reply
        if self._is_closed:
            return []
        if token_id in self._reader.markers:
            self._end_character()
            self._reader.marker(token_id)
        elif token_id not in self._stop_ids:
            self._read_text(token_id)
        if token_id in self._stop_ids:
            reply.finished = True
            return self.flush()
        shortcut = reply.shortcut
        if shortcut is None or self._unfinished:
            self._known = _NOTHING_KNOWN
        else:
            self._known, self._field = shortcut.known, shortcut.field
            self._texts = reply.texts[shortcut.field] if shortcut.field else reply.kept
        return self._take_deltas()

    def _read_text(self, token_id: int) -> None:
        data = self._unfinished + self._token_bytes[token_id]
        text, used = codecs.utf_8_decode(data, "replace", False)
        self._unfinished = data[used:]
        if text:
            self._reader.text(text)

    def _end_character(self) -> None:
        if self._unfinished:
            self._reader.text(self._unfinished.decode(errors="replace"))
            self._unfinished = b""

    def _take_deltas(self) -> list[Delta]:
        deltas, self._reply.deltas = self._reply.deltas, []
        return _joined(deltas) if len(deltas) > 1 else deltas


def _joined(deltas: Iterable[Delta]) -> list[Delta]:
    """Make one delta of each run of text."""
    joined: list[Delta] = []
    for field, run in itertools.groupby(deltas, key=lambda delta: next(iter(delta))):
        values = [delta[field] for delta in run]
        if field != "tool_calls":
            values = ["".join(values)]
        joined += [{field: value} for value in values]
    return joined


def as_sequence(ids: Any) -> Sequence[int]:
    """Return a list or tuple of ids as it is, however long, and other kinds of ids as a list."""
    if isinstance(ids, str | Mapping):
        raise TypeError(f"Expected ids, not a {type(ids).__name__}. Pass a list of integers.")
    if hasattr(ids, "tolist"):
        ids = ids.tolist()
    if not isinstance(ids, list | tuple):
        ids = [ids] if hasattr(ids, "__index__") else list(ids)
    if ids and not hasattr(ids[-1], "__index__"):
        raise TypeError(
            f"An id is an integer, not a {type(ids[-1]).__name__}. Pass one row of ids."
        )
    return ids  # type: ignore[no-any-return]


def as_ids(ids: Any) -> list[int]:
    """Return one id, or the ids of a list, an array or a tensor, as a list of `int`."""
    return [int(operator.index(token_id)) for token_id in as_sequence(ids)]
