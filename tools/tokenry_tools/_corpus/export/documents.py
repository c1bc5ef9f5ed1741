"""The documents of a corpus or a view in batches, so that an export needs little memory."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tokenry_tools._corpus.arrays import NDArray, Numbers, Row, np, read_ranges
from tokenry_tools._corpus.manifest import DTYPES, MASK_DTYPE
from tokenry_tools._corpus.store import ShardStore

_MOST_DOCUMENTS = 1 << 15
_MOST_TOKENS = 1 << 20


class DocumentBatch(NamedTuple):
    lengths: Row
    ids: NDArray[Any]
    mask: NDArray[Any] | None


class Documents:
    def __init__(self, store: ShardStore, order: Numbers | None) -> None:
        self._store = store
        self._order = order
        self.count = store.first_documents[-1] if order is None else len(order)
        self.has_masks = store.has_masks
        self.dtype: str = store.manifest["dtype"]
        self.vocab_size: int | None = store.manifest["tokenizer"].get("vocab_size")

    def lengths(self) -> Iterator[Row]:
        """Every document's length, a part at a time."""
        starts = self._store.starts
        for numbers in self._numbers():
            yield starts[numbers + 1] - starts[numbers]

    def batches(self) -> Iterator[DocumentBatch]:
        """Each batch has about a million tokens, or one longer document."""
        for numbers, lengths in zip(self._numbers(), self.lengths(), strict=True):
            batch_of_each = (lengths.cumsum() - lengths) // _MOST_TOKENS
            cuts = np.flatnonzero(np.diff(batch_of_each)) + 1
            for part, sizes in zip(np.split(numbers, cuts), np.split(lengths, cuts), strict=True):
                ids = self._gather(part, sizes, "ids", DTYPES[self.dtype])
                mask = self._gather(part, sizes, "mask", MASK_DTYPE) if self.has_masks else None
                yield DocumentBatch(sizes, ids, mask)

    def _numbers(self) -> Iterator[Row]:
        for first in range(0, self.count, _MOST_DOCUMENTS):
            last = min(first + _MOST_DOCUMENTS, self.count)
            if self._order is None:
                yield np.arange(first, last, dtype=np.int64)
            else:
                yield self._order[first:last].astype(np.int64)

    def _gather(self, numbers: Row, lengths: Row, key: str, dtype: str) -> NDArray[Any]:
        """These documents end to end. Each shard is opened once, and neighbours are read as one."""
        store = self._store
        shards = np.searchsorted(store.first_documents, numbers, "right") - 1
        follows_on = (np.diff(numbers) == 1) & (np.diff(shards) == 0)
        firsts = np.flatnonzero(np.concatenate([[True], ~follows_on]))
        starts = store.starts[numbers[firsts]] - np.take(store.first_tokens, shards[firsts])
        sizes = np.add.reduceat(lengths, firsts)
        ranges = np.stack([starts, sizes, sizes.cumsum() - sizes], axis=1)

        in_file_order = np.argsort(numbers[firsts])
        shards, ranges = shards[firsts][in_file_order], ranges[in_file_order]
        distinct, cuts = np.unique(shards, return_index=True)
        gathered = np.empty(lengths.sum(), dtype)
        for shard, own in zip(distinct.tolist(), np.split(ranges, cuts[1:]), strict=True):
            read_ranges(store.folder, store.stored(shard, key), own.tolist(), gathered)
        return gathered
