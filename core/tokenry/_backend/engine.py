"""The engine that the core puts around a backend that leaves added tokens to it."""

from __future__ import annotations

import copy
from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from tokenry._backend.loaded import LoadedBackend, SegmentCalls
from tokenry._backend.matcher import AddedTokenSplitter, is_word_character
from tokenry._contract.protocols import AddedToken, Spans

# Segments go to a batching backend in groups, so that Ctrl-C is heard between them.
_GROUP_CHARACTERS = 2**22
# An added token's id, or a segment with what encodes it.
_Part = int | tuple[SegmentCalls, str]


class PlainEngine:
    """Implements `Engine`, whose docstring states the rules."""

    def __init__(self, backend: LoadedBackend, added: Mapping[AddedToken, int]) -> None:
        self._backend = backend
        self._known = set(added.values())  # ids join when decoded: a vocabulary may be vast
        self._first, self._later = backend.first, backend.later
        is_word = backend.is_word_character or is_word_character
        self._splitter = AddedTokenSplitter(added, backend.normalize, backend.id_to_token, is_word)
        self._spelt = {token_id: text.encode() for token_id, text in self._splitter.decoded.items()}

    def ignoring(self, ids: frozenset[int]) -> PlainEngine:
        engine = copy.copy(self)
        engine._splitter = self._splitter.ignoring(ids)
        return engine

    def _normalized(self, text: str, offset: int) -> tuple[str, None]:
        return self._backend.normalize(text), None

    def _aligned(self, text: str, offset: int) -> tuple[str, Sequence[tuple[int, int]] | None]:
        normalized = self._backend.normalize(text)
        return normalized, None if normalized == text else self._backend.align(text)

    def _parts(self, text: str) -> Iterator[_Part]:
        """Yield the ids of added tokens, and the segments between them with their encoders."""
        for token_id, part, offset, start, _ in self._splitter.split(text, self._normalized):
            encoder = self._later if offset or start else self._first
            yield (encoder, part) if token_id is None else token_id

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for part in self._parts(text):
            if isinstance(part, int):
                ids.append(part)
            else:
                ids += part[0].encode(part[1])
        return ids

    def count(self, text: str) -> int:
        return len(self.encode(text))

    def encode_batch(
        self, texts: list[str], prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[array[int], array[int]]:
        ids, bounds = array("I"), array("q", [0])
        for group in _groups(texts):
            rows = [list(self._parts(text)) for text in group]
            first = later = _encode_all(self._first, rows, threads)
            if self._later is not self._first:
                later = _encode_all(self._later, rows, threads)
            for row in rows:
                ids.extend(prefix)
                for part in row:
                    if isinstance(part, int):
                        ids.append(part)
                        continue
                    found = next(first if part[0] is self._first else later)
                    if isinstance(found, memoryview) and found:
                        ids.frombytes(found.cast("B"))
                    else:
                        ids.fromlist(list(found))
                ids.extend(suffix)
                bounds.append(len(ids))
        return ids, bounds

    def encode_spans(self, text: str) -> Spans:
        ids: list[int] = []
        offsets: list[tuple[int, int]] = []
        words: list[int] = []
        word = 0
        for token_id, part, offset, start, aligned in self._splitter.split(text, self._aligned):
            if token_id is None:
                spans = (self._later if offset or start else self._first).encode_spans(part)
            else:
                spans = Spans([token_id], [(0, len(part))], [0])
            ids += spans.ids
            for begin, end in spans.offsets:
                begin, end = _original(aligned, start + begin, start + end)
                offsets.append((offset + begin, offset + end))
            words += [word + number for number in spans.word_ids[: len(spans.ids)]]
            if spans.word_ids:
                word += spans.word_ids[-1] + (len(spans.word_ids) == len(spans.ids))
        return Spans(ids, offsets, words)

    def decode(self, ids: list[int]) -> str:
        return self.decode_bytes(ids).decode(errors="replace")

    def decode_bytes(self, ids: list[int]) -> bytes:
        array("I", ids)  # raises for a float, which a set would take for the integer
        if not self._known.issuperset(ids):
            new = set(ids) - self._known
            if None in map(self._backend.id_to_token, new):
                raise LookupError("unknown id")
            self._known.update(new)
        if self._spelt.keys().isdisjoint(ids):
            return bytes(self._first.decode(ids))
        parts: list[bytes] = []
        for is_spelt, run in groupby(ids, self._spelt.__contains__):
            if is_spelt:
                parts += map(self._spelt.__getitem__, run)
            else:
                parts.append((self._later if parts else self._first).decode(list(run)))
        return b"".join(parts)

    def token_bytes(self, token_id: int) -> bytes:
        if token_id in self._spelt:
            return self._spelt[token_id]
        if self._backend.id_to_token(token_id) is None:
            raise LookupError("unknown id")
        return self._backend.token_bytes(token_id)


def _original(aligned: Sequence[tuple[int, int]] | None, start: int, end: int) -> tuple[int, int]:
    if not aligned:
        return start, end
    if start < end:
        return aligned[start][0], aligned[end - 1][1]
    position = aligned[start][0] if start < len(aligned) else aligned[-1][1]
    return position, position


def _groups(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text)
        if size >= _GROUP_CHARACTERS or end == len(texts):
            yield texts[start:end]
            start, size = end, 0


def _encode_all(
    encoder: SegmentCalls, rows: list[list[_Part]], threads: int
) -> Iterator[Sequence[int]]:
    parts = (part for row in rows for part in row if not isinstance(part, int))
    segments = [text for its_encoder, text in parts if its_encoder is encoder]
    return iter(encoder.encode_batch(segments, threads) if segments else ())
