"""The ids of many texts, in one flat buffer."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, overload

if TYPE_CHECKING:
    from typing_extensions import Buffer


class TokenBatch(Sequence[list[int]]):
    """A sequence of lists of ids. Text `i` has `ids[bounds[i]:bounds[i + 1]]`."""

    __slots__ = ("_bounds", "_ids")

    def __init__(self, ids: Buffer, bounds: Buffer) -> None:
        self._ids = memoryview(ids).cast("B").cast("I").toreadonly()
        self._bounds = memoryview(bounds).cast("B").cast("q").toreadonly()

    @property
    def ids(self) -> memoryview:
        """All ids, as uint32. `numpy.asarray` takes them without a copy."""
        return self._ids[:]

    @property
    def bounds(self) -> memoryview:
        """Where each text's ids start, and where the last one's end, as int64."""
        return self._bounds[:]

    def tolist(self) -> list[list[int]]:
        """Return a list of ids for each text."""
        return list(self)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __iter__(self) -> Iterator[list[int]]:
        return (self._ids[start:end].tolist() for start, end in pairwise(self._bounds))

    @overload
    def __getitem__(self, index: int) -> list[int]: ...
    @overload
    def __getitem__(self, index: slice) -> list[list[int]]: ...
    def __getitem__(self, index: int | slice) -> list[int] | list[list[int]]:
        rows = range(len(self))[index]
        if isinstance(rows, range):
            return [self[row] for row in rows]
        return self._ids[self._bounds[rows] : self._bounds[rows + 1]].tolist()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, TokenBatch):
            return self._bounds == other._bounds and self._ids == other._ids
        return self.tolist() == other if isinstance(other, list) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return TokenBatch, (self._ids.tobytes(), self._bounds.tobytes())

    def __repr__(self) -> str:
        return f"<TokenBatch of {len(self)} texts, {len(self._ids)} ids>"


def flattened(
    rows: Iterable[list[int]], prefix: Sequence[int], suffix: Sequence[int]
) -> tuple[Buffer, Buffer]:
    """Return rows of ids as `Engine.encode_batch` does."""
    ids, bounds = array("I"), array("q", [0])
    for row in rows:
        ids.fromlist([*prefix, *row, *suffix])
        bounds.append(len(ids))
    return ids, bounds
