"""Tables in memory: data frames of pandas and Polars, and whatever else offers an Arrow stream."""

from collections.abc import Iterator
from typing import Any

from tokenry_tools._inputs.blocks import MOST_RECORDS
from tokenry_tools._inputs.reading import Reading


def is_table(value: object) -> bool:
    """A column offers an Arrow stream too, but it has neither columns nor a schema."""
    kind = type(value)
    return hasattr(kind, "__arrow_c_stream__") and (
        hasattr(kind, "columns") or hasattr(kind, "schema")
    )


def is_whole_table(value: object) -> bool:
    """Unlike a stream of batches, such a table can be read twice."""
    return is_table(value) and hasattr(type(value), "columns")


def with_wanted_columns(table: Any, reading: Reading) -> Any:
    """Leave out a data frame's other columns, which may hold what Arrow cannot."""
    if not hasattr(table, "iloc") and not hasattr(table, "get_column"):  # pandas or Polars
        return table

    def column_of(field: str) -> str:
        return field if field in table.columns else field.partition(".")[0]

    if not all(column_of(field) in table.columns for field in reading.required_fields):
        return table  # So that the error can list every column.
    wanted = {column_of(field) for field in (*reading.required_fields, *reading.optional_fields)}
    return table[[name for name in table.columns if name in wanted]]


def holds_python_objects(table: Any) -> bool:
    """Whether this is a pandas frame that Arrow would change.

    Arrow gives a column's objects one type. In a tool call, 2 would become 2.0 and keys would
    change places, and one number among texts would spoil the whole frame.
    """
    return hasattr(table, "iloc") and table.columns.is_unique and (table.dtypes == "object").any()


def pandas_records(frame: Any) -> Iterator[dict[str, Any]]:
    """Each row, with None where pandas has NaN or NA."""
    for start in range(0, len(frame), MOST_RECORDS):
        part = frame.iloc[start : start + MOST_RECORDS].astype(object)
        yield from part.where(part.notna(), None).to_dict("records")
