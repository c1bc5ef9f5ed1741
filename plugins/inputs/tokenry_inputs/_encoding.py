"""An `Encoding` whose lists are made only when someone reads them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tokenry import Encoding
from tokenry.plugin import Spans


class Part(NamedTuple):
    """A filled slot of a post-processor: the tokens of text number `sequence`, or of none."""

    spans: Spans
    sequence: int | None
    type_id: int

    @classmethod
    def outside_text(cls, token_id: int, type_id: int, count: int = 1) -> Part:
        """Return a token of the post-processor, or a run of padding."""
        no_words: list[Any] = [None] * count
        return cls(Spans([token_id] * count, [(0, 0)] * count, no_words), None, type_id)


class LazyEncoding(Encoding):
    """The parts of a row, joined on demand."""

    def __init__(
        self, parts: list[Part], name: Callable[[int], str | None], spell: Any = None
    ) -> None:
        self._parts, self._name, self.spell = parts, name, spell

    def _joined(self, column: Callable[[Part], Sequence[Any]]) -> list[Any]:
        joined: list[Any] = []
        for values in map(column, self._parts):
            # An engine's offsets and word ids become Python's objects only now, if ever.
            listed = values.tolist() if hasattr(values, "tolist") else values
            if len(self._parts) == 1 and isinstance(listed, list):
                return listed  # a long text with no special tokens around it needs no copy
            joined += listed
        return joined

    @cached_property
    def ids(self) -> list[int]:  # type: ignore[override]
        return self._joined(lambda part: part.spans.ids)

    @cached_property
    def tokens(self) -> list[str]:  # type: ignore[override]
        return [self._name(token_id) or "" for token_id in self.ids]

    @cached_property
    def offsets(self) -> list[tuple[int, int]]:  # type: ignore[override]
        return self._joined(lambda part: part.spans.offsets)

    @cached_property
    def word_ids(self) -> list[int | None]:  # type: ignore[override]
        return self._joined(lambda part: part.spans.word_ids)

    @cached_property
    def sequence_ids(self) -> list[int | None]:  # type: ignore[override]
        return self._joined(lambda part: [part.sequence] * len(part.spans.ids))

    @cached_property
    def type_ids(self) -> list[int]:  # type: ignore[override]
        return self._joined(lambda part: [part.type_id] * len(part.spans.ids))

    @cached_property
    def special_mask(self) -> list[int]:  # type: ignore[override]
        return [int(sequence is None) for sequence in self.sequence_ids]
