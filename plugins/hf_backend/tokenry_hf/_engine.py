"""Encoding with `tokenizers`."""

from __future__ import annotations

import os
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from tokenry.plugin import Spans
from tokenry_hf._decoding import TokenBytes
from tokenry_hf._long_texts import PART_CHARACTERS, TextCutter, TextPart
from tokenry_hf._offsets import OffsetFinder

# A batch goes to the library in groups, which bounds its memory and lets Ctrl-C be heard.
_GROUP_CHARACTERS = PART_CHARACTERS * (os.cpu_count() or 1)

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
        find_offsets: Callable[[Any], OffsetFinder],
        token_bytes: TokenBytes,
        cutter: TextCutter,
        ignored: frozenset[int] = frozenset(),
    ) -> None:
        self._build = build
        self._find_offsets = find_offsets
        self._token_bytes = token_bytes
        self._cutter = cutter
        self._tokenizer = build(ignored)
        self.decode_bytes = token_bytes.decode_bytes
        self.token_bytes = token_bytes.__getitem__

    def ignoring(self, ids: frozenset[int]) -> HfEngine:
        return HfEngine(self._build, self._find_offsets, self._token_bytes, self._cutter, ids)

    def _parts(self, text: str) -> Iterable[TextPart]:
        str.isascii(text)  # raises for a tuple, which the library would take for a pair
        if len(text) <= PART_CHARACTERS:
            return [TextPart(0, len(text), 0)]
        return self._cutter.parts(text, self._tokenizer)

    def _rows(self, texts: list[str], parallel: bool) -> Iterator[tuple[list[int], bool]]:
        """Yield the ids of each part of each text, and whether it is the text's last."""
        for group in self._groups(texts):
            inputs = [text[part.start : part.end] for text, part in group]
            # A batch of one skips the offsets and releases the GIL too, and needs no pool.
            batches = [inputs] if parallel else [[one] for one in inputs]
            encodings = chain.from_iterable(map(self._encoded, batches))
            for (text, part), encoding in zip(group, encodings, strict=True):
                yield encoding.ids[part.repeated :], part.end == len(text)

    def _groups(self, texts: list[str]) -> Iterator[list[tuple[str, TextPart]]]:
        group, size = [], 0
        for text in texts:
            for part in self._parts(text):
                group.append((text, part))
                size += part.end - part.start
                if size >= _GROUP_CHARACTERS:
                    yield group
                    group, size = [], 0
        yield group

    def _encoded(self, texts: list[str]) -> Any:
        return self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for start, end, repeated in self._parts(text):
            ids += self._encoded([text[start:end]])[0].ids[repeated:]
        return ids

    def count(self, text: str) -> int:
        return sum(
            len(self._encoded([text[start:end]])[0]) - repeated
            for start, end, repeated in self._parts(text)
        )

    def encode_batch(
        self, texts: list[str], prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[array[int], array[int]]:
        ids, bounds = array("I"), array("q", [0])
        starts_text = True
        for row, ends_text in self._rows(texts, parallel=threads != 1 and not _forked):
            if starts_text:
                ids.extend(prefix)
            ids.fromlist(row)
            if ends_text:
                ids.extend(suffix)
                bounds.append(len(ids))
            starts_text = ends_text
        return ids, bounds

    def encode_spans(self, text: str) -> Spans:
        ids: list[int] = []
        offsets: list[tuple[int, int]] = []
        word_ids: list[int] = []
        for start, end, repeated in self._parts(text):
            part = self._offset_finder.spans(text[start:end])
            if end - start == len(text):
                return part
            # The last repeated token is the last that we have, so its word's number is known.
            shift = word_ids[-1] - part.word_ids[repeated - 1] if repeated else 0
            ids += part.ids[repeated:]
            offsets += [(start + left, start + right) for left, right in part.offsets[repeated:]]
            word_ids += [shift + word for word in part.word_ids[repeated:]]
        return Spans(ids, offsets, word_ids)

    @cached_property
    def _offset_finder(self) -> OffsetFinder:
        return self._find_offsets(self._tokenizer)

    def decode(self, ids: list[int]) -> str:
        return self.decode_bytes(ids).decode(errors="replace")
