"""Code Llama's `<FILL_ME>`, which turns a text into a prompt for what goes in its place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tokenry import OptionError
from tokenry.plugin import Engine, Spans, flattened


class Markers(NamedTuple):
    """The ids in `<PRE> before <SUF> after <MID>`."""

    prefix: int
    suffix: int
    middle: int


class InfillingEngine:
    """Encodes as an `Engine` does. A text without the gap is the wrapped engine's alone."""

    def __init__(self, engine: Engine, gap: str, markers: Markers) -> None:
        self._engine, self._gap, self._markers = engine, gap, markers
        # The first part always gets a space, which some pipelines add only where there is none.
        self._space = " " if engine.encode(" a") == engine.encode("a") else ""

    def _parts(self, text: str) -> list[str]:
        parts = str.split(text, self._gap)
        if len(parts) > 2:
            raise OptionError(
                f"The text has {self._gap} {len(parts) - 1} times, and only one gap can be "
                "filled. Keep one, or pass parse_special=False to encode them as text."
            )
        # With nothing after the gap, the model simply goes on from the text.
        return parts if parts[-1] else parts[:1]

    def encode(self, text: str) -> list[int]:
        before, *after = self._parts(text)
        encode = self._engine.encode
        if not after:
            return encode(before)
        prefix, suffix, middle = self._markers
        return [prefix, *encode(self._space + before), suffix, *encode(after[0]), middle]

    def count(self, text: str) -> int:
        return len(self.encode(text))

    def encode_batch(
        self, texts: list[str], prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[Any, Any]:
        if not any(self._gap in text for text in texts):
            return self._engine.encode_batch(texts, prefix, suffix, threads)
        return flattened(map(self.encode, texts), prefix, suffix)

    def encode_spans(self, text: str) -> Spans:
        before, *after = self._parts(text)
        spans_of = self._engine.encode_spans
        if not after:
            return spans_of(before)
        gap_end = len(before) + len(self._gap)
        prefix, suffix, middle = self._markers
        # Each piece, and where in the text it starts.
        pieces = [
            (Spans([prefix], [(0, 0)], [0]), 0),
            (spans_of(self._space + before), -len(self._space)),
            (Spans([suffix], [(0, len(self._gap))], [0]), len(before)),
            (spans_of(after[0]), gap_end),
            (Spans([middle], [(0, 0)], [0]), len(text)),
        ]
        ids: list[int] = []
        offsets: list[tuple[int, int]] = []
        word_ids: list[int] = []
        for spans, shift in pieces:
            first_word = word_ids[-1] + 1 if word_ids else 0
            ids += spans.ids
            offsets += [
                (max(start + shift, 0), max(end + shift, 0)) for start, end in spans.offsets
            ]
            word_ids += [first_word + word for word in spans.word_ids]
        return Spans(ids, offsets, word_ids)
