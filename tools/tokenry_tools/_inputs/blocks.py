"""Segments, which can be read apart from one another, and the blocks that they are read in."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tokenry_tools._extras import optional_module
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.source import Input

# Shards end where blocks do, and digests are taken by block. A change to this size makes older
# folders look changed to a job that resumes them; they still open.
BLOCK_BYTES = 4 << 20
MOST_RECORDS = 16_384
"""The limit for a block of records that are gathered one by one."""
ARROW_FROM_BYTES = 1 << 20
"""A smaller block is parsed in Python, which spares small jobs the import of pyarrow."""


class RecordError(Exception):
    """Why one record is bad. The records around it may still be good."""


Record = Mapping[str, Any] | str | RecordError
"""A row's fields, a text that has no fields, or the reason that the record cannot be read."""


@dataclass(frozen=True)
class Segment:
    """The records that start in a range of bytes, or a range of a Parquet file's rows."""

    input: Input
    start: int
    stop: int
    size: int


@dataclass
class Block:
    """Some records of a segment, not yet parsed. Each format has its own subclass."""

    segment: Segment
    size: int
    digest: bytes
    before: int
    """How many lines or rows of the segment come before this block."""

    def __post_init__(self) -> None:
        self.progress = 0
        """How much of `segment.size` this block stands for."""

    def records(self, reading: Reading) -> Iterator[tuple[int, Record]]:
        """Each record, with its line or row in the segment, from 1. Blank lines are not records."""
        raise NotImplementedError

    def text_columns(self, reading: Reading) -> list[Any] | None:
        """The fields as Arrow arrays of strings, read without Python's global lock.

        `records` decides what a block means. This is a shortcut that gives the same texts, and it
        returns None for any block in which something is unusual.
        """
        return None


def pyarrow_for(size: int, module: str) -> Any:
    """A module of pyarrow, if it is installed and a block of this size is worth it."""
    if size < ARROW_FROM_BYTES or optional_module("numpy") is None:
        return None
    return optional_module("pyarrow") and optional_module(f"pyarrow.{module}")


def find_byte(array: Any, byte: bytes) -> Any:
    """Every position of a byte in a NumPy array. Eight bytes at a time are passed over."""
    import numpy

    eights = numpy.concatenate([numpy.packbits(part == byte[0]) for part in _parts(array)])
    with_a_hit = numpy.flatnonzero(eights != 0)
    hits = numpy.flatnonzero(numpy.unpackbits(eights.take(with_a_hit)).view(bool))
    return with_a_hit.take(hits >> 3) * 8 + (hits & 7)


def count_byte(data: bytes | memoryview, byte: bytes) -> int:
    """Count as `bytes.count` does, but let other threads run meanwhile."""
    if len(data) >= ARROW_FROM_BYTES and (numpy := optional_module("numpy")):
        parts = _parts(numpy.frombuffer(data, "u1"))
        return sum(int(numpy.count_nonzero(part == byte[0])) for part in parts)
    return bytes(data).count(byte)


def _parts(array: Any) -> list[Any]:
    """What is computed from a small part stays in the CPU's cache, and needs no new memory."""
    size = 1 << 19
    return [array[start : start + size] for start in range(0, len(array) or 1, size)]
