"""Columns of pandas, Polars and pyarrow, where an engine cannot read or write them itself."""

from typing import Any


def from_pandas(column: Any) -> Any:
    """Return the Arrow array behind a pandas column, or else its rows with None for a null."""
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return getattr(column, "array", column).__arrow_array__()
    return column.to_numpy(dtype=object, na_value=None).tolist()


def strings_of(column: Any) -> list[Any]:
    """Return an Arrow column's rows, with None for a null, through the library that holds it."""
    if hasattr(column, "to_list"):
        return list(column.to_list())
    if not hasattr(column, "to_pylist"):
        import pyarrow

        read = pyarrow.chunked_array if hasattr(column, "__arrow_c_stream__") else pyarrow.array
        column = read(column)
    return list(column.to_pylist())


def export_with_pyarrow(values: memoryview, bounds: Any, validity: bytes | None) -> Any:
    """Arrow's callbacks must be compiled code, which pyarrow has where the engine does not."""
    import pyarrow

    nulls = validity and pyarrow.py_buffer(validity)
    buffers = [nulls, pyarrow.py_buffer(values if bounds is None else bounds)]
    if bounds is None:
        return pyarrow.Array.from_buffers(pyarrow.int64(), len(values), buffers).__arrow_c_array__()
    ids = pyarrow.Array.from_buffers(
        pyarrow.uint32(), len(values), [None, pyarrow.py_buffer(values)]
    )
    kind = pyarrow.large_list(ids.type)
    lists = pyarrow.Array.from_buffers(kind, len(bounds) - 1, buffers, children=[ids])
    return lists.__arrow_c_array__()
