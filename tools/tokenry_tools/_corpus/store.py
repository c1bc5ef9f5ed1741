"""Finds a document, or a range of tokens, among a corpus's shards."""

from __future__ import annotations

import operator
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex

from tokenry_tools._corpus.manifest import CorpusError, Manifest, Stored, arrays_of
from tokenry_tools._corpus.npy import check_span, damaged
from tokenry_tools._storage.paths import Location

if TYPE_CHECKING:
    from tokenry_tools._corpus.arrays import Ids, MappedArrays, PagedArrays, Row

_BOUNDS_AT_ONCE = 4096


def position_of(index: SupportsIndex, length: int, what: str) -> int:
    """An index as a list takes it, counted from the start."""
    position = operator.index(index)
    if not -length <= position < length:
        raise IndexError(f"{what} {position} is outside a corpus of {length}")
    return position % length


class ShardStore:
    """The arrays of a corpus. Documents and tokens are numbered through all shards, from 0."""

    def __init__(self, folder: Location, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        shards = manifest["shards"]
        self.first_documents = [0, *accumulate(shard["documents"] for shard in shards)]
        self.first_tokens = [0, *accumulate(shard["tokens"] for shard in shards)]
        self._stored = [arrays_of(shard, manifest["dtype"]) for shard in shards]
        self._checked: set[int] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        # A data loader's workers map the files anew rather than receive a copy.
        return ShardStore, (self.folder, self.manifest)

    @cached_property
    def _arrays(self) -> MappedArrays | PagedArrays:
        from tokenry_tools._corpus.arrays import MappedArrays, PagedArrays

        if isinstance(self.folder, Path):
            return MappedArrays(self.folder)
        return PagedArrays(self.folder)

    @property
    def has_masks(self) -> bool:
        return bool(self.manifest["options"].get("chat"))

    def stored(self, shard: int, key: str) -> Stored:
        if key not in self._stored[shard]:
            raise CorpusError(f"{self.folder} has no masks: only --chat (chat=True) stores them")
        return self._stored[shard][key]

    def read(self, shard: int, key: str, start: int, stop: int) -> Ids:
        """A range of one of a shard's arrays."""
        stored = self.stored(shard, key)
        if not 0 <= start <= stop <= stored.length:
            raise self._out_of_order(shard)
        return self._arrays.read(stored, start, stop)

    def _out_of_order(self, shard: int) -> CorpusError:
        return damaged(self.folder / self._stored[shard]["bounds"].name, "it is out of order")

    def _check(self, shard: int) -> None:
        if shard not in self._checked:
            check_span(self.folder, self.manifest["shards"][shard], self.manifest["dtype"])
            self._checked.add(shard)

    def bounds(self, shard: int, start: int, stop: int) -> list[int]:
        """Where a shard's documents from `start` up to `stop` begin, and where the last ends."""
        self._check(shard)
        bounds: list[int] = self.read(shard, "bounds", start, stop + 1).tolist()
        return bounds

    def locate(self, document: int) -> tuple[int, int]:
        """A document's shard, and its number there."""
        shard = bisect_right(self.first_documents, document) - 1
        return shard, document - self.first_documents[shard]

    def document(self, document: int, key: str) -> Ids:
        shard, number = self.locate(document)
        return self.read(shard, key, *self.bounds(shard, number, number + 1))

    def documents(self) -> Iterator[Ids]:
        for number, shard in enumerate(self.manifest["shards"]):
            for first in range(0, shard["documents"], _BOUNDS_AT_ONCE):
                last = min(first + _BOUNDS_AT_ONCE, shard["documents"])
                for start, stop in pairwise(self.bounds(number, first, last)):
                    yield self.read(number, "ids", start, stop)

    def tokens(self, start: int, stop: int, key: str) -> list[Ids]:
        """A range of the shards laid end to end, in a piece for each shard."""
        pieces = []
        while start < stop:
            shard = bisect_right(self.first_tokens, start) - 1
            first = self.first_tokens[shard]
            end = min(stop, self.first_tokens[shard + 1])
            pieces.append(self.read(shard, key, start - first, end - first))
            start = end
        return pieces

    @cached_property
    def starts(self) -> Row:
        """The token at which each document starts, and that at which the last one ends."""
        from tokenry_tools._corpus.arrays import np, read_copy

        starts = np.zeros(self.first_documents[-1] + 1, np.int64)
        for shard, (first, last) in enumerate(pairwise(self.first_documents)):
            self._check(shard)
            bounds = read_copy(self.folder, self.stored(shard, "bounds"), 0, last - first + 1)
            if (bounds[1:] < bounds[:-1]).any():
                raise self._out_of_order(shard)
            np.add(bounds, self.first_tokens[shard], out=starts[first : last + 1])
        return starts
