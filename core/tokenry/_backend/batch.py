"""The ids or counts of many texts, in flat buffers that NumPy and Arrow read in place."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar, overload

from tokenry._registry.registry import registry

if TYPE_CHECKING:
    from typing_extensions import Buffer

Row = TypeVar("Row")


class _Column(Sequence[Row]):
    """A row for each text. `validity` is Arrow's bitmap, whose bit is clear for a null row."""

    def __init__(
        self, values: memoryview, bounds: memoryview | None, validity: bytes | None, export: Any
    ) -> None:
        self._values, self._bounds, self._validity = values, bounds, validity
        self._export = export

    def _row(self, row: int) -> Any:
        if self._validity and not self._validity[row // 8] >> row % 8 & 1:
            return None
        if self._bounds is None:
            return self._values[row]
        return self._values[self._bounds[row] : self._bounds[row + 1]].tolist()

    def _refuse_nulls(self, holder: str) -> None:
        if self._validity:
            raise ValueError(
                f"Row {self.index(None)} is null, which {holder} cannot hold. Drop or fill the "
                "column's nulls first, or use pyarrow.array(), which keeps them."
            )

    def tolist(self) -> list[Row]:
        """Return all rows as a list. A null row is None."""
        return list(self)

    def __len__(self) -> int:
        return len(self._values) if self._bounds is None else len(self._bounds) - 1

    def __iter__(self) -> Iterator[Any]:
        if self._validity:
            return map(self._row, range(len(self)))
        if self._bounds is None:
            return iter(self._values)
        return (self._values[start:end].tolist() for start, end in pairwise(self._bounds))

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Any:
        rows = range(len(self))[index]
        return list(map(self._row, rows)) if isinstance(rows, range) else self._row(rows)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, type(self)):
            return self.__reduce__() == other.__reduce__()
        return self.tolist() == other if isinstance(other, list) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        buffers = [bytes(view) for view in (self._values, self._bounds) if view is not None]
        return type(self), (*buffers, self._validity)

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        """Lend the rows to pyarrow, Polars or any other reader of Arrow, without a copy."""
        export = self._export or column_helpers().export_with_pyarrow
        schema, rows = export(self._values, self._bounds, self._validity)
        return schema, rows


class TokenBatch(_Column[list[int]]):
    """A sequence of lists of ids. Text `i` has `ids[bounds[i]:bounds[i + 1]]`.

    `pyarrow.array(batch)` gives lists of uint32. A column's null stays a null, and reads as None.
    """

    def __init__(
        self, ids: Buffer, bounds: Buffer, validity: bytes | None = None, export: Any = None
    ) -> None:
        super().__init__(_view(ids, "I"), _view(bounds, "q"), validity, export)

    @property
    def ids(self) -> memoryview:
        """All ids, as uint32. `numpy.asarray` takes them without a copy."""
        return self._values[:]

    @property
    def bounds(self) -> memoryview:
        """Where each text's ids start, and the last one's end, as int64. A null is an error."""
        self._refuse_nulls("bounds")
        return _view(self._bounds, "q")

    def __repr__(self) -> str:
        return f"<TokenBatch of {len(self)} texts, {len(self._values)} ids>"


class TokenCounts(_Column[int]):
    """The number of tokens in each text. `numpy.asarray` and `pyarrow.array` give int64."""

    def __init__(self, counts: Buffer, validity: bytes | None = None, export: Any = None) -> None:
        super().__init__(_view(counts, "q"), None, validity, export)

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        import numpy

        self._refuse_nulls("an array of integers")
        return numpy.array(self._values, dtype)  # type: ignore[call-overload]

    def __repr__(self) -> str:
        return f"<TokenCounts of {len(self)} texts, {sum(self._values)} tokens>"


def _view(buffer: Any, format: Any) -> memoryview:
    view: memoryview = memoryview(buffer).cast("B").cast(format)
    return view.toreadonly()


def column_helpers() -> Any:
    """Return the plugin that knows data frames."""
    return registry().service("tokenry_inputs", "A data frame's column")


def flattened(
    rows: Iterable[list[int]], prefix: Sequence[int], suffix: Sequence[int]
) -> tuple[Buffer, Buffer]:
    """Return rows of ids as `Engine.encode_batch` does."""
    ids, bounds = array("I"), array("q", [0])
    for row in rows:
        ids.fromlist([*prefix, *row, *suffix])
        bounds.append(len(ids))
    return ids, bounds
