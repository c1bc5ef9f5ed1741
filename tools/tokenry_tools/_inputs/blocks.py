"""Segments, which can be read apart from one another, and the blocks that they are read in."""

import mmap
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from tokenry.plugin import registry
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.source import Input

# Shards end where blocks do, and digests are taken by block. A change to this size makes older
# folders look changed to a job that resumes them; they still open.
BLOCK_BYTES = 4 << 20
MOST_RECORDS = 16_384
"""The limit for a block of records that are gathered one by one."""
_HUGE_PAGE = 2 << 20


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

    def text_column(self, reading: Reading) -> Any:
        """The documents as an Arrow column of strings, read without Python's global lock.

        `records` decides what a block means. This is a shortcut that gives the same texts, and it
        returns None for any block in which something is unusual.
        """
        return None

    def hint_for(self, position: int) -> str:
        """What helps to find the record at this position of the block, besides its line or row."""
        return ""


@cache
def fast_parsers() -> Any:
    """The parsers that a plugin offers for the shortcuts, or None."""
    return registry().ask("tokenry_parsers")


def read_large(file: Any, size: int) -> bytes | mmap.mmap:
    """Read as `file.read` does, but into huge pages. Small ones take longer to get than to fill."""
    if size < _HUGE_PAGE or sys.platform != "linux":
        return bytes(file.read(size))
    memory = mmap.mmap(-1, size + -size % _HUGE_PAGE, mmap.MAP_PRIVATE)
    with suppress(OSError):  # A system may be built without them.
        memory.madvise(mmap.MADV_HUGEPAGE, 0, size - size % _HUGE_PAGE)
    filled = file.readinto(memoryview(memory)[:size])
    if filled < size:
        return memory[:filled]
    memory.resize(size)
    return memory


def count_byte(data: bytes | memoryview, byte: bytes) -> int:
    """Count as `bytes.count` does, but let other threads run meanwhile if that can be done."""
    if parsers := fast_parsers():
        return int(parsers.count_byte(data, ord(byte)))
    return bytes(data).count(byte)
