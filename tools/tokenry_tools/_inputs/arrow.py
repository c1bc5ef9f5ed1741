"""Parquet files, Arrow files and data frames. pyarrow is imported only when there is one."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import xxhash

from tokenry.errors import InvalidFileError, TokenryError
from tokenry_tools._extras import missing_extra
from tokenry_tools._inputs.blocks import (
    MOST_RECORDS,
    Block,
    Record,
    RecordError,
    Segment,
    fast_parsers,
)
from tokenry_tools._inputs.reading import MESSAGES, SHAREGPT_MESSAGES, Reading
from tokenry_tools._inputs.source import Input
from tokenry_tools._inputs.streams import open_input
from tokenry_tools._wording import listed

_TEXT_TYPES = {"string", "large_string", "string_view", "binary", "large_binary", "binary_view"}
# Arrow has two layouts. This starts the one with an index; `datasets` writes the other, a stream.
_INDEXED = b"ARROW1"
# Parquet stores a repeated text once, so rows that seem smaller than this may be of any size.
_LEAST_ROW_BYTES = 16
_ROWS_OF_UNKNOWN_SIZE = 1024

ColumnPaths = dict[str, list[str]]
"""For each field to read, the names that lead to it from a row."""


@dataclass
class TableBlock(Block):
    columns: dict[str, Any]
    """Each field's array. Texts are bytes, so that invalid UTF-8 spoils only its own record."""

    def records(self, reading: Reading) -> Iterator[tuple[int, Record]]:
        types = {name: column.type for name, column in self.columns.items()}
        rows = zip(*map(_values_of, self.columns.values()), strict=True)
        for number, row in enumerate(rows, self.before + 1):
            record = dict(zip(types, row, strict=True))
            try:
                if reading.chat:
                    record = {name: _as_json(record[name], kind) for name, kind in types.items()}
            except RecordError as error:
                yield number, error
            else:
                yield number, record

    def text_column(self, reading: Reading) -> Any:
        import pyarrow
        from pyarrow import compute

        columns = [_as_strings(self.columns[name]) for name in reading.required_fields]
        if any(column is None for column in columns):
            return None
        if len(columns) == 1:
            return columns[0]
        separator = pyarrow.scalar(reading.separator, pyarrow.large_string())
        return compute.binary_join_element_wise(*columns, separator)


def _as_strings(column: Any) -> Any:
    """A column of bytes as one of strings, or None if a row is null or is not UTF-8."""
    import pyarrow

    if column.null_count:
        return None
    if parsers := fast_parsers():  # Its check is several times as quick as Arrow's.
        strings = column.view(pyarrow.large_string())
        return strings if parsers.is_utf8(strings) else None
    try:
        return column.cast(pyarrow.large_string())
    except pyarrow.ArrowInvalid:
        return None


def _values_of(column: Any) -> list[Any]:
    """A column as Python values, with a `RecordError` for each one that is not UTF-8."""
    try:
        return list(column.to_pylist())
    except UnicodeDecodeError:
        if len(column) == 1:
            return [RecordError("not UTF-8; save it as UTF-8")]
        half = len(column) // 2
        return _values_of(column[:half]) + _values_of(column[half:])


def _as_json(value: Any, kind: Any) -> Any:
    """A cell as it would be in JSON Lines."""
    from pyarrow import types

    if isinstance(value, RecordError):
        raise value
    if value is None:
        return None
    if getattr(kind, "extension_name", None) == "arrow.json":
        try:
            return json.loads(value)
        except (ValueError, RecursionError) as error:
            raise RecordError(f"the JSON in the row cannot be read ({error})") from None
    if types.is_struct(kind):
        # Arrow gives every object the keys of all the others, as nulls. A template would print
        # them, or take a null `tool_calls` for a call.
        present = (child for child in kind if value[child.name] is not None)
        return {child.name: _as_json(value[child.name], child.type) for child in present}
    if types.is_map(kind):
        return {key: _as_json(item, kind.item_type) for key, item in value}
    if isinstance(value, list):
        return [_as_json(item, kind.value_type) for item in value]
    return value if isinstance(value, str | bytes | int | float) else str(value)


def row_groups(input: Input, reading: Reading) -> list[tuple[int, int]]:
    """The rows of each row group of a Parquet file, and its fields' bytes before compression."""
    with _open_parquet(input) as file:
        fields = list(_locate_all(input, file.schema_arrow, reading))
        columns = [
            number
            for number, column in enumerate(file.schema)
            if any(f"{column.path}.".startswith(f"{field}.") for field in fields)
        ]
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        return [
            (group.num_rows, sum(group.column(n).total_uncompressed_size for n in columns))
            for group in groups
            if group.num_rows
        ]


def read_parquet(segment: Segment, reading: Reading, block_size: int) -> Iterator[Block]:
    rows = segment.stop - segment.start
    batch_rows = min(max(block_size * rows // max(segment.size, 1), 1), MOST_RECORDS)
    if segment.size < _LEAST_ROW_BYTES * rows:
        batch_rows = min(batch_rows, _ROWS_OF_UNKNOWN_SIZE)
    with _open_parquet(segment.input) as file:
        paths = _locate_all(segment.input, file.schema_arrow, reading)
        done = 0
        for batch in _parquet_batches(file, list(paths), segment.start, segment.stop, batch_rows):
            block = _block_of(segment, _columns_of(batch, paths), done)
            block.progress = segment.size * len(batch) // rows
            yield block
            done += len(batch)


def _parquet_batches(
    file: Any, columns: list[str], start: int, stop: int, batch_rows: int
) -> Iterator[Any]:
    """The rows from `start` up to `stop`."""
    sizes = (file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
    for group, (row, end) in enumerate(pairwise(accumulate(sizes, initial=0))):
        if end <= start or row >= stop:
            continue
        for batch in file.iter_batches(batch_rows, [group], columns, use_threads=False):
            wanted = batch[max(start - row, 0) : stop - row]
            if len(wanted):
                yield wanted
            row += len(batch)
            if row >= stop:
                break


def read_arrow(segment: Segment, file: Any, reading: Reading, block_size: int) -> Iterator[Block]:
    """Read an Arrow file in either layout."""
    input = segment.input
    with _reporting_damage(input, "Arrow") as pyarrow:
        if file.peek(len(_INDEXED)).startswith(_INDEXED):
            if input.compression or input.is_pipe:
                # The index is at the end, and there is no way back from there.
                file = pyarrow.py_buffer(file.read())
            reader = pyarrow.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = reader = pyarrow.ipc.open_stream(file)
        yield from _blocks_of(segment, reader.schema, map(_validated, batches), reading, block_size)


def _validated(batch: Any) -> Any:
    """Arrow trusts the offsets in a file, and damaged ones would crash the process."""
    batch.validate(full=True)
    return batch


def read_table(segment: Segment, table: Any, reading: Reading, block_size: int) -> Iterator[Block]:
    """Read a data frame or a table of any library that offers Arrow's stream interface."""
    with _reporting_damage(segment.input, "a table") as pyarrow:
        reader = pyarrow.RecordBatchReader.from_stream(table)
        yield from _blocks_of(segment, reader.schema, reader, reading, block_size)


def _blocks_of(
    segment: Segment, schema: Any, batches: Iterable[Any], reading: Reading, block_size: int
) -> Iterator[Block]:
    paths = _locate_all(segment.input, schema, reading)
    done = 0
    for batch in filter(len, batches):
        size = batch.select(list({path[0] for path in paths.values()})).nbytes
        rows = min(max(block_size * len(batch) // max(size, 1), 1), MOST_RECORDS)
        for start in range(0, len(batch), rows):
            yield _block_of(segment, _columns_of(batch.slice(start, rows), paths), done + start)
        done += len(batch)


def _block_of(segment: Segment, columns: dict[str, Any], before: int) -> Block:
    from pyarrow import compute, types

    digest, size = xxhash.xxh3_128(), 0
    for column in columns.values():
        if types.is_large_binary(column.type) and not column.null_count:
            _, offsets, data = column.buffers()
            bounds = memoryview(offsets)[: 8 * (column.offset + len(column) + 1)].cast("q")
            content = memoryview(data or b"")[bounds[column.offset] : bounds[-1]]
            lengths = compute.binary_length(column)
            digest.update(lengths.buffers()[1][8 * lengths.offset :][: 8 * len(lengths)])
        else:
            content = memoryview(ascii(_values_of(column)).encode())
        digest.update(content)
        size += len(content)
    return TableBlock(segment, size, digest.digest(), before, columns)


def _columns_of(batch: Any, paths: ColumnPaths) -> dict[str, Any]:
    import pyarrow

    columns = {}
    for field, path in paths.items():
        column = batch.column(path[0])
        for name in path[1:]:
            # Unlike `field`, `flatten` gives a null where the object around the value is null.
            column = column.flatten()[column.type.get_field_index(name)]
        if pyarrow.types.is_dictionary(column.type) and _is_text(column.type):
            column = column.dictionary.cast(pyarrow.large_binary()).take(column.indices)
        columns[field] = column.cast(pyarrow.large_binary()) if _is_text(column.type) else column
    return columns


def _is_text(kind: Any) -> bool:
    from pyarrow import types

    return str(kind.value_type if types.is_dictionary(kind) else kind) in _TEXT_TYPES


@contextmanager
def _reporting_damage(input: Input, kind: str) -> Iterator[Any]:
    try:
        import pyarrow
    except ImportError:
        raise missing_extra(f"{input} is {kind}, which", "tools") from None
    try:
        yield pyarrow
    except TokenryError:
        raise
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        # A disk's or a store's failure has a number and a file name, and Arrow's own have none.
        if isinstance(error, OSError) and error.errno is not None and error.filename:
            raise
        raise InvalidFileError(f"{input} is damaged or is not {kind}: {error}") from None


@contextmanager
def _open_parquet(input: Input) -> Iterator[Any]:
    with open_input(input) as (content, _), _reporting_damage(input, "Parquet") as pyarrow:
        from pyarrow.parquet import ParquetFile

        # Arrow reads a file of its own without Python's lock.
        path = input.path
        with (
            pyarrow.OSFile(bytes(path)) if isinstance(path, Path) else nullcontext(content) as file
        ):
            # Unbuffered, it reads a row group's whole column at once.
            yield ParquetFile(
                file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )


def _locate_all(input: Input, schema: Any, reading: Reading) -> ColumnPaths:
    required = reading.required_fields
    names = schema.names
    if reading.chat and required[0] == MESSAGES not in names and SHAREGPT_MESSAGES in names:
        required = (SHAREGPT_MESSAGES,)
    paths = {field: _locate(input, schema, field, not reading.chat) for field in required}
    for field in reading.optional_fields:
        if field in names or field == reading.group_by:
            paths[field] = _locate(input, schema, field, needs_text=False)
    return paths


def _locate(input: Input, schema: Any, field: str, needs_text: bool) -> list[str]:
    """The names that lead from a row to the field."""
    from pyarrow import types

    path: list[str] = []
    parent, rest = schema, field
    while True:
        names = [child.name for child in parent]
        step = rest if rest in names else rest.partition(".")[0]
        if names.count(step) != 1:
            inside = f"{'.'.join(path)!r} " if path else ""
            raise InvalidFileError(
                f"{input} needs one column named {field!r}, and {inside}has {listed(names)}: "
                "name the field to read"
            )
        path.append(step)
        kind = parent.field(step).type
        if step == rest:
            break
        parent = kind if types.is_struct(kind) else []
        rest = rest.partition(".")[2]
    # A column that has only nulls has no type, and each of its rows is a bad record.
    if needs_text and not _is_text(kind) and not types.is_null(kind):
        raise InvalidFileError(f"column {field!r} of {input} holds {kind}, not text")
    return path
