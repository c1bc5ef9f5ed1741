"""Texts, chats or records from a Python iterable, such as a streaming data set."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import xxhash

from tokenry.errors import StorageError, TokenryError
from tokenry_tools._inputs import frames
from tokenry_tools._inputs.arrow import read_table
from tokenry_tools._inputs.blocks import (
    BLOCK_BYTES,
    MOST_RECORDS,
    Block,
    Record,
    RecordError,
    Segment,
)
from tokenry_tools._inputs.json_values import json_name
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.records import look_up


@dataclass
class ItemsBlock(Block):
    items: list[Record]

    def records(self, reading: Reading) -> Iterator[tuple[int, Record]]:
        return enumerate(self.items, self.before + 1)


def read_iterable(segment: Segment, reading: Reading, block_size: int) -> Iterator[Block]:
    items = segment.input.items
    if frames.is_table(items):
        table = frames.with_wanted_columns(items, reading)
        if not frames.holds_python_objects(table):
            return read_table(segment, table, reading, block_size)
        items = [table]
    return _blocks_of(segment, _records(segment, items, reading), block_size)


def _blocks_of(segment: Segment, source: Iterable[Record], block_size: int) -> Iterator[Block]:
    records: list[Record] = []
    digest, size, before = xxhash.xxh3_128(), 0, 0
    try:
        for record in source:
            records.append(record)
            for value in record.values() if isinstance(record, dict) else [record]:
                data = (value if isinstance(value, str) else repr(value)).encode(errors="replace")
                digest.update(data + b"\xff")  # UTF-8 never has this byte.
                size += len(data) + 1
            if size >= block_size or len(records) == MOST_RECORDS:
                yield ItemsBlock(segment, size, digest.digest(), before, records)
                before += len(records)
                records, digest, size = [], xxhash.xxh3_128(), 0
    except TokenryError:
        raise
    except OSError as error:
        raise StorageError(f"cannot read the iterable: {error}") from error
    if records:
        yield ItemsBlock(segment, size, digest.digest(), before, records)


def _records(segment: Segment, items: Iterable[Any], reading: Reading) -> Iterator[Record]:
    """An item is one record, or a table of them, as a data set in Arrow's format gives."""
    for item in items:
        if isinstance(item, str | dict) or not frames.is_whole_table(item):
            yield _record_of(item, reading)
            continue
        table = frames.with_wanted_columns(item, reading)
        if frames.holds_python_objects(table):
            yield from (_record_of(row, reading) for row in frames.pandas_records(table))
        else:
            for block in read_table(segment, table, reading, BLOCK_BYTES):
                yield from (record for _, record in block.records(reading))


def _record_of(item: Any, reading: Reading) -> Record:
    if hasattr(item, "as_py"):  # A value of an Arrow column.
        item = item.as_py()
    if isinstance(item, float) and math.isnan(item):  # A null of a pandas column.
        item = None
    if isinstance(item, str):
        return item
    if isinstance(item, Mapping):
        return _wanted_fields(item, reading)
    if reading.chat or isinstance(item, bytes):
        return _wanted_fields({reading.required_fields[0]: item}, reading)
    return RecordError(f"the item is {json_name(item)}, not a text or a mapping of fields")


def _wanted_fields(item: Mapping[str, Any], reading: Reading) -> Record:
    """Copy only what is needed: a row may hold an image, and its generator may reuse the dict."""
    found, absent = {}, None
    for field in (*reading.required_fields, *reading.optional_fields):
        try:
            found[field] = _copy_of(look_up(item, field))
        except RecursionError:
            return RecordError(f"{field!r} is nested too deep")
        except RecordError as error:
            if field in reading.required_fields:
                absent = absent or error
    # A chat may be in one of the optional fields.
    return absent if absent and not (reading.chat and found) else found


def _copy_of(value: Any) -> Any:
    """A generator may go on changing a list of messages that it has given us."""
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return {key: _copy_of(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_copy_of(item) for item in value]
    if hasattr(value, "tolist"):  # pandas keeps a list as a NumPy array.
        return _copy_of(value.tolist())
    if hasattr(value, "to_list"):  # Polars keeps it as a series.
        return value.to_list()
    return value
