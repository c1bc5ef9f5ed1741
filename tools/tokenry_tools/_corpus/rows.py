"""The ways to lay documents out in rows. Each says which ranges of tokens a row has."""

from tokenry_tools._corpus.arrays import Numbers, np
from tokenry_tools._corpus.bin_packing import pack
from tokenry_tools._corpus.selection import lengths_of
from tokenry_tools._corpus.store import ShardStore

Ranges = list[tuple[int, int]]
"""For each document or part of one, its first token in the whole corpus and the one after it."""


class EndToEnd:
    """The documents in their order, cut wherever a row ends. The last, partial row is dropped."""

    def __init__(self, store: ShardStore, order: Numbers | None, length: int) -> None:
        self._store = store
        self._order = order
        self._length = length
        self._view_starts = None
        tokens = store.first_tokens[-1]
        if order is not None:
            self._view_starts = np.zeros(len(order) + 1, np.int64)
            self._view_starts[1:] = lengths_of(store, order)
            self._view_starts.cumsum(out=self._view_starts)
            tokens = int(self._view_starts[-1])
        self.count = tokens // length

    def tokens(self, row: int) -> Ranges:
        """The row's tokens. For a whole corpus they are one range, found without any index."""
        if self._order is None:
            return [(row * self._length, (row + 1) * self._length)]
        return self.documents(row)

    def documents(self, row: int) -> Ranges:
        starts = self._store.starts if self._view_starts is None else self._view_starts
        start, stop = row * self._length, (row + 1) * self._length
        ranges = []
        for position in range(starts.searchsorted(start, "right") - 1, starts.searchsorted(stop)):
            document = position if self._order is None else self._order[position]
            shift = int(self._store.starts[document] - starts[position])
            first, last = int(starts[position]), int(starts[position + 1])
            ranges.append((max(first, start) + shift, min(last, stop) + shift))
        return ranges


class WholeDocuments:
    """Only a document that is longer than a row is cut: into full rows, and a rest."""

    def __init__(self, store: ShardStore, order: Numbers | None, length: int) -> None:
        self._store = store
        self._order = order
        self._length = length
        sizes = lengths_of(store, order)
        too_long = np.flatnonzero(sizes > length)
        full_rows = ((sizes[too_long] - 1) // length).astype(np.int64)
        sizes[too_long] -= (full_rows * length).astype(sizes.dtype)
        self._rests = sizes
        self._packing = pack(sizes, length)

        # A full row is known by its document, and by how many of that one's rows come before it.
        self._full_documents = np.repeat(too_long, full_rows)
        self._full_parts = np.arange(full_rows.sum()) - np.repeat(
            full_rows.cumsum() - full_rows, full_rows
        )
        leading = self._packing.items[self._packing.firsts]
        self._rows = np.argsort(np.concatenate([self._full_documents, leading]), kind="stable")
        self.count = len(self._rows)

    def documents(self, row: int) -> Ranges:
        row = int(self._rows[row])
        if row < len(self._full_documents):
            start, _ = self._range_of(int(self._full_documents[row]))
            start += int(self._full_parts[row]) * self._length
            return [(start, start + self._length)]
        row -= len(self._full_documents)
        first, count = int(self._packing.firsts[row]), int(self._packing.counts[row])
        ranges = []
        for position in sorted(self._packing.items[first : first + count].tolist()):
            _, stop = self._range_of(position)
            ranges.append((stop - int(self._rests[position]), stop))
        return ranges

    tokens = documents

    def _range_of(self, position: int) -> tuple[int, int]:
        document = position if self._order is None else int(self._order[position])
        return int(self._store.starts[document]), int(self._store.starts[document + 1])
