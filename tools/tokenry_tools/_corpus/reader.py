"""A stored corpus as a sequence of documents."""

import operator
import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from tokenry.errors import MissingFileError, StorageError
from tokenry_tools._corpus.manifest import (
    BOUNDS_DTYPE,
    DTYPES,
    MANIFEST,
    UNFINISHED,
    CorpusError,
    Manifest,
    Shard,
    read_manifest,
)

Ids = NDArray[np.unsignedinteger[Any]]

# Each map holds a file descriptor, and some systems allow a process only 256.
_OPEN_SHARDS = 64


class Corpus(Sequence[Ids]):
    """Documents in input order, each a read-only NumPy array of ids mapped from disk."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._folder = folder
        self._manifest = manifest
        self._starts = [0, *accumulate(shard["documents"] for shard in manifest["shards"])]
        self._shard = lru_cache(_OPEN_SHARDS)(
            lambda number: map_shard(folder, manifest["shards"][number], manifest["dtype"])
        )

    @property
    def manifest(self) -> Manifest:
        """The manifest: the tokenizer's fingerprint, the options, the inputs and the counts."""
        return self._manifest

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: SupportsIndex) -> Ids: ...
    @overload
    def __getitem__(self, index: slice) -> list[Ids]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Ids | list[Ids]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        position = operator.index(index)
        if not -len(self) <= position < len(self):
            raise IndexError(f"document {position} is outside a corpus of {len(self)}")
        position %= len(self)
        number = bisect_right(self._starts, position) - 1
        ids, bounds = self._shard(number)
        position -= self._starts[number]
        return ids[bounds[position] : bounds[position + 1]]

    def __iter__(self) -> Iterator[Ids]:
        for number in range(len(self._starts) - 1):
            ids, bounds = self._shard(number)
            for start, end in pairwise(bounds):
                yield ids[start:end]

    # `Sequence` would compare with `==`, which arrays answer element by element.
    def __contains__(self, value: Any) -> bool:
        return any(np.array_equal(ids, value) for ids in self)

    def count(self, value: Any) -> int:
        """The number of documents with these ids."""
        return sum(np.array_equal(ids, value) for ids in self)

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        """The position of the first document with these ids."""
        for position in range(len(self))[start:stop]:
            if np.array_equal(self[position], value):
                return position
        raise ValueError("no document has these ids")

    def __reduce__(self) -> tuple[Any, ...]:
        # A data loader's workers map the files anew rather than receive a copy.
        return Corpus, (self._folder, self._manifest)

    def __repr__(self) -> str:
        tokens = self._manifest["tokens"]
        return f"<Corpus {str(self._folder)!r}: {len(self):,} documents, {tokens:,} tokens>"


def open_corpus(folder: str | os.PathLike[str]) -> Corpus:
    """Open what `encode_corpus` or `tokenry corpus` wrote. Shards are mapped when first read."""
    path = Path(folder)
    try:
        manifest = read_manifest(path / MANIFEST)
        present = set(os.listdir(path))
    except (FileNotFoundError, NotADirectoryError):
        if (path / UNFINISHED).is_dir():
            raise CorpusError(f"{path} is unfinished: run its job again to resume it") from None
        raise MissingFileError(f"{path} is not a corpus: it has no {MANIFEST}") from None
    except OSError as error:
        raise StorageError(f"cannot read {path / MANIFEST}: {error.strerror}") from error
    for shard in manifest["shards"]:
        for name in (shard["ids"], shard["bounds"]):
            if name not in present:
                raise CorpusError(f"{path / name} is missing: run the job again to restore it")
    return Corpus(path.absolute(), manifest)


def map_shard(folder: Path, shard: Shard, dtype: str) -> tuple[Ids, NDArray[np.int64]]:
    ids = _map(folder / shard["ids"], DTYPES[dtype], shard["tokens"])
    bounds = _map(folder / shard["bounds"], BOUNDS_DTYPE, shard["documents"] + 1)
    if bounds[0] != 0 or bounds[-1] != len(ids):
        raise _damaged(folder / shard["bounds"], "it does not span the shard's ids")
    return ids, bounds


def _map(path: Path, dtype: str, length: int) -> NDArray[Any]:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, FileNotFoundError) as error:
        raise _damaged(path, str(error)) from None
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}") from error
    if array.dtype != dtype or array.shape != (length,):
        raise _damaged(path, "its type or length is not the manifest's")
    return np.asarray(array)


def _damaged(path: Path, cause: str) -> CorpusError:
    return CorpusError(f"{path} is damaged ({cause}): run the job again to restore it")
