"""Encoding with `tokenizers`."""

from __future__ import annotations

import os
from array import array
from collections.abc import Callable, Sequence
from typing import Any

from tokenry.plugin import Spans
from tokenry_hf._decoding import Decoding

_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


# The library's pool of threads does not survive a fork, and a child that uses it waits forever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


class HfEngine:
    """Implements `Engine` over the tokenizer that `build` makes for a set of ignored ids."""

    def __init__(
        self,
        build: Callable[[frozenset[int]], Any],
        decoding: Decoding,
        ignored: frozenset[int] = frozenset(),
    ) -> None:
        self._build = build
        self._decoding = decoding
        self._tokenizer = build(ignored)
        self.decode_bytes = decoding.decode_bytes
        self.token_bytes = decoding.token_bytes

    def ignoring(self, ids: frozenset[int]) -> HfEngine:
        return HfEngine(self._build, self._decoding, ids)

    def _encoded(self, text: str) -> Any:
        str.isascii(text)  # raises for a tuple, which the library would take for a pair
        # A batch of one skips the offsets and releases the GIL, and needs no pool.
        return self._tokenizer.encode_batch_fast([text], add_special_tokens=False)[0]

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._encoded(text).ids
        return ids

    def count(self, text: str) -> int:
        return len(self._encoded(text))

    def encode_batch(
        self, texts: list[str], prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[array[int], array[int]]:
        if threads == 1 or _forked:
            encodings = map(self._encoded, texts)
        else:
            sum(map(str.isascii, texts))
            encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        ids, bounds = array("I"), array("q", [0])
        for encoding in encodings:
            ids.extend(prefix)
            ids.fromlist(encoding.ids)
            ids.extend(suffix)
            bounds.append(len(ids))
        return ids, bounds

    def encode_spans(self, text: str) -> Spans:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        return Spans(encoding.ids, encoding.offsets, encoding.word_ids)

    def decode(self, ids: list[int]) -> str:
        return self.decode_bytes(ids).decode(errors="replace")
