"""Texts, chats or records from a Python iterable, such as a streaming data set."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import xxhash

from tokenry.errors import StorageError, TokenryError
from tokenry_tools._inputs.blocks import MOST_RECORDS, Block, Record, RecordError, Segment
from tokenry_tools._inputs.json_values import json_name
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.records import look_up


@dataclass
class ItemsBlock(Block):
    items: list[Record]

    def records(self, reading: Reading) -> Iterator[tuple[int, Record]]:
        return enumerate(self.items, self.before + 1)


def read_items(segment: Segment, reading: Reading, block_size: int) -> Iterator[Block]:
    records: list[Record] = []
    digest, size, before = xxhash.xxh3_128(), 0, 0
    try:
        for item in segment.input.items:
            record = _record_of(item, reading)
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


def _record_of(item: Any, reading: Reading) -> Record:
    if hasattr(item, "as_py"):  # A value of an Arrow column.
        item = item.as_py()
    if isinstance(item, str):
        return item
    if isinstance(item, Mapping):
        return _wanted_fields(item, reading)
    if reading.chat or isinstance(item, bytes):
        return {reading.required_fields[0]: item}
    return RecordError(f"the item is {json_name(item)}, not a text or a mapping of fields")


def _wanted_fields(item: Mapping[str, Any], reading: Reading) -> Record:
    """Copy only what is needed: a row may hold an image, and its generator may reuse the dict."""
    found, absent = {}, None
    for field in (*reading.required_fields, *reading.optional_fields):
        try:
            found[field] = look_up(item, field)
        except RecordError as error:
            if field in reading.required_fields:
                absent = absent or error
    # A chat may be in one of the optional fields.
    return absent if absent and not (reading.chat and found) else found
