"""Cuts an input into segments, and hands each segment to the reader of its format."""

from collections.abc import Iterator
from itertools import pairwise
from typing import IO

from tokenry.errors import OptionError
from tokenry_tools._inputs import arrow, json_values, lines
from tokenry_tools._inputs.blocks import Block, Segment
from tokenry_tools._inputs.iterables import read_iterable
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.sheets import read_sheet
from tokenry_tools._inputs.source import ITERABLE, SHEET_FORMATS, Input
from tokenry_tools._inputs.streams import open_input

# Parquet cannot seek inside a row group, so each cut there reads the rows before it once more.
_CUTS_IN_A_ROW_GROUP = 8


def segments(input: Input, reading: Reading, size: int) -> Iterator[Segment]:
    """Parts of about `size` bytes that can be read apart, or the whole where there are none."""
    if input.format == "parquet":
        yield from _row_segments(input, reading, size)
    elif _can_seek_to_a_line(input) and (input.size <= size or not _is_json_over_lines(input)):
        for start in range(0, input.size, size):
            stop = min(start + size, input.size)
            yield Segment(input, start, stop, stop - start)
    else:
        yield Segment(input, 0, input.size, input.size)


def _can_seek_to_a_line(input: Input) -> bool:
    # Not CSV: from the middle of a file, a line break in a cell looks like the end of a row.
    return input.format in ("jsonl", "lines") and not input.compression and not input.is_pipe


def _is_json_over_lines(input: Input) -> bool:
    if input.format != "jsonl":
        return False
    with open_input(input) as (content, _):
        return json_values.spans_lines(content.read(json_values.HEAD_BYTES))


def _row_segments(input: Input, reading: Reading, size: int) -> Iterator[Segment]:
    if input.is_pipe:
        raise OptionError(f"{input} is a pipe, and Parquet is read from its end: name a file")
    first = 0
    for rows, group_size in arrow.row_groups(input, reading):
        wanted = -(-group_size // size)
        parts = max(min(wanted, _CUTS_IN_A_ROW_GROUP, rows), 1)
        cuts = [first + rows * part // parts for part in range(parts + 1)]
        for start, stop in pairwise(cuts):
            yield Segment(input, start, stop, group_size // parts)
        first += rows


def read_blocks(segment: Segment, reading: Reading, block_size: int) -> Iterator[Block]:
    """The segment's records, about `block_size` bytes at a time."""
    input = segment.input
    if input.format == "parquet":
        yield from arrow.read_parquet(segment, reading, block_size)
    elif input.format == ITERABLE:
        for block in read_iterable(segment, reading, block_size):
            block.progress = block.size
            yield block
    else:
        with open_input(input) as (content, raw):
            reported = segment.start
            for block in _blocks_of_file(segment, content, reading, block_size):
                reached = reported + block.size if input.is_pipe else min(raw.tell(), segment.stop)
                block.progress = reached - reported
                reported = reached
                yield block


def _blocks_of_file(
    segment: Segment, file: IO[bytes], reading: Reading, block_size: int
) -> Iterator[Block]:
    input = segment.input
    if input.format == "text":
        return lines.read_text(segment, file)
    if input.format in SHEET_FORMATS:
        return read_sheet(segment, file, reading, block_size)
    if input.format == "arrow":
        return arrow.read_arrow(segment, file, reading, block_size)
    is_cut, head = _can_seek_to_a_line(input), b""
    if input.format == "jsonl" and not segment.start:
        head = file.read(json_values.HEAD_BYTES)
        if json_values.spans_lines(head):
            return json_values.read_values(segment, head, file, block_size)
        if is_cut:
            file.seek(0)
            head = b""
    return lines.read_lines(segment, file, block_size, is_cut, head)
