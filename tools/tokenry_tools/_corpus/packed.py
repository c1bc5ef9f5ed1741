"""A corpus as rows of one length, ready for a trainer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar, overload

from tokenry_tools._corpus.store import ShardStore, position_of
from tokenry_tools._wording import counted

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tokenry_tools._corpus.arrays import Numbers, Row

    Indices = SupportsIndex | Sequence[int] | NDArray[Any]

Array = TypeVar("Array", bound="NDArray[Any]")


class ArraySequence(Sequence[Array]):
    """`Sequence` would compare with `==`, which arrays answer element by element."""

    def __contains__(self, value: Any) -> bool:
        return any(_are_equal(ids, value) for ids in self)

    def count(self, value: Any) -> int:
        """Return the number of arrays with these ids.

        Examples:
            >>> from tokenry_tools import encode_corpus
            >>> encode_corpus("bytes", iter(["a", "b", "a"]), folder).count([97])
            2
        """
        return sum(_are_equal(ids, value) for ids in self)

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        """Return the position of the first array with these ids, from `start` up to `stop`.

        Raises:
            ValueError: There is none.

        Examples:
            >>> from tokenry_tools import encode_corpus
            >>> encode_corpus("bytes", iter(["a", "b", "a"]), folder).index([98])
            1
        """
        for position in range(len(self))[start:stop]:
            if _are_equal(self[position], value):
                return position
        raise ValueError("no array has these ids")


def _are_equal(ids: NDArray[Any], value: Any) -> bool:
    import numpy as np

    return np.array_equal(ids, value)


def is_one_index(index: object) -> bool:
    """Arrays have `__index__` too, though only those without a dimension can use it."""
    return hasattr(index, "__index__") and not getattr(index, "ndim", 0)


class PackedCorpus(ArraySequence["Row"]):
    """A corpus as int64 rows of one length, each read when it is asked for.

    `Corpus.packed` makes one. An array of indices gives an array with a row for each.
    """

    def __init__(self, store: ShardStore, order: Numbers | None, length: int, whole: bool) -> None:
        from tokenry_tools._corpus.rows import EndToEnd, WholeDocuments

        self._store = store
        self._length = length
        self._whole = whole
        self._rows = (WholeDocuments if whole else EndToEnd)(store, order, length)

    def __len__(self) -> int:
        return self._rows.count

    @overload
    def __getitem__(self, index: Indices) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: Indices | slice) -> Row | list[Row]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        return self._each(index, self._ids)

    def mask(self, index: Indices) -> Row:
        """Return a 1 for each id of a row that the model should learn, and a 0 for each other.

        In a corpus of chats that is the assistant mask. Padding always has 0.

        Args:
            index: A row's number, or an array of them.

        Raises:
            CorpusError: The rows hold plain texts and no padding, so there is no mask.

        Examples:
            >>> from tokenry_tools import encode_corpus
            >>> corpus = encode_corpus("bytes", iter(["abc"]), folder)
            >>> corpus.packed(4, whole=True).mask(0).tolist()
            [1, 1, 1, 0]
        """
        return self._each(index, self._mask)

    def position_ids(self, index: Indices) -> Row:
        """Return each id's position, which restarts at 0 with each document and with the padding.

        A document that goes on from the row before starts at 0 too.

        Args:
            index: A row's number, or an array of them.

        Raises:
            IndexError: There is no such row.

        Examples:
            >>> from tokenry_tools import encode_corpus
            >>> corpus = encode_corpus("bytes", iter(["abc", "de"]), folder)
            >>> corpus.packed(5).position_ids(0).tolist()
            [0, 1, 2, 0, 1]
        """
        return self._each(index, self._position_ids)

    def _each(self, index: Any, make_row: Callable[[int], Row]) -> Row:
        from tokenry_tools._corpus.arrays import np
        from tokenry_tools._corpus.selection import positions_of

        if is_one_index(index):
            return make_row(position_of(index, len(self), "row"))
        rows = [make_row(row) for row in positions_of(index, len(self), "row").tolist()]
        return np.array(rows, np.int64).reshape(len(rows), self._length)

    def _ids(self, row: int) -> Row:
        tokenizer = self._store.manifest["tokenizer"]
        return self._read(row, "ids", tokenizer.get("pad_id", tokenizer.get("eos_id") or 0))

    def _mask(self, row: int) -> Row:
        from tokenry_tools._corpus.arrays import np

        if self._store.has_masks or not self._whole:
            return self._read(row, "mask", padding=0)
        filled = sum(stop - start for start, stop in self._rows.tokens(row))
        return (np.arange(self._length) < filled).astype(np.int64)

    def _position_ids(self, row: int) -> Row:
        from tokenry_tools._corpus.arrays import joined, np

        lengths = [stop - start for start, stop in self._rows.documents(row)]
        return joined([np.arange(length) for length in (*lengths, self._length - sum(lengths))])

    def _read(self, row: int, key: str, padding: int) -> Row:
        from tokenry_tools._corpus.arrays import joined, np

        ranges = self._rows.tokens(row)
        pieces = [piece for start, stop in ranges for piece in self._store.tokens(start, stop, key)]
        return joined([*pieces, np.full(self._length - sum(map(len, pieces)), padding)])

    def __repr__(self) -> str:
        rows, tokens = counted(len(self), "row"), counted(self._length, "token")
        return f"<PackedCorpus {str(self._store.folder)!r}: {rows} of {tokens}>"
