"""The rows of a CSV or TSV file."""

import codecs
import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from mmap import mmap
from typing import IO, Any

import xxhash

from tokenry.errors import InvalidFileError
from tokenry_tools._inputs.blocks import (
    Block,
    Record,
    RecordError,
    Segment,
    count_byte,
    fast_parsers,
    read_large,
)
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.sheet_layout import (
    HEADER_WITHIN,
    NO_SEPARATOR,
    Layout,
    columns_named,
    find_layout,
)

# The most that `csv` takes. Its default, 128 KiB, is less than many documents.
_LONGEST_CELL = 2**31 - 2
_HEAD_BYTES = 1 << 16


@dataclass
class SheetBlock(Block):
    data: memoryview
    layout: Layout
    columns: dict[str, int]
    """The place in a row of each field to read."""

    def records(self, reading: Reading) -> Iterator[tuple[int, Record]]:
        header = self.layout.header
        named = max(place for place, cell in enumerate(header, 1) if cell.strip())
        rows = self.layout.rows(io.StringIO(_decode(self.data), newline=""))
        line = self.before + 1
        try:
            for row in rows:
                if any(map(str.strip, row)):
                    yield line, self._record(row, named, len(header))
                line = self.before + rows.line_num + 1
        except csv.Error as error:
            # No row can be told from the next after this, so it is not a record to skip.
            advice = 'a quotation mark inside a quoted cell is written twice ("")'
            if self.layout.separator == "\t":
                advice += "; if the file quotes no cells, its format is unquoted-tsv"
            raise InvalidFileError(
                f"{self.segment.input}, line {line}: the quotation marks do not pair up "
                f"({error}): {advice}"
            ) from None

    def _record(self, row: list[str], named: int, width: int) -> Record:
        """A row of the wrong width may hold half a text. Empty cells at its end mean nothing."""
        if len(row) < max(named, max(self.columns.values()) + 1):
            return RecordError(f"the row has only {len(row)} of the header's {width} cells")
        if len(row) > width and any(map(str.strip, row[width:])):
            return RecordError(
                f"the row has {len(row)} cells and the header {width} (a text with the separator "
                "in it needs quotation marks)"
            )
        return {
            name: row[place].encode("utf-8", "surrogateescape")
            for name, place in self.columns.items()
        }

    def text_column(self, reading: Reading) -> Any:
        dialect = _dialect_for_parsers(self.layout)
        if dialect is None:
            return None
        width = len(self.layout.header)
        places = [self.columns[name] for name in reading.required_fields]
        return fast_parsers().csv_texts(self.data, *dialect, width, places, reading.separator)


def _dialect_for_parsers(layout: Layout) -> tuple[int | None, bool] | None:
    """The separator's byte and whether cells are quoted, if the fast parsers can read the file."""
    if layout.padded or fast_parsers() is None:
        return None
    separator = None if layout.separator == NO_SEPARATOR else ord(layout.separator)
    return separator, layout.quoted


def _decode(data: bytes | memoryview) -> str:
    """Undecodable bytes are carried along, so that they spoil one record and not the file."""
    return str(data, "utf-8", "surrogateescape")


def read_sheet(
    segment: Segment, file: IO[bytes], reading: Reading, block_size: int
) -> Iterator[Block]:
    """Find the header, and then read whole rows."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    head = _read_head(file)
    top = head.splitlines(keepends=True)[:HEADER_WITHIN]
    if not head.strip():
        return
    names = (*reading.required_fields, *filter(None, [reading.group_by]))
    layout = find_layout(segment.input, list(map(_decode, top)), names)
    columns = {name: columns_named(layout.header, name)[0] for name in names}
    line_end = b"\r" if top[layout.lines - 1].endswith(b"\r") else b"\n"
    body = head[sum(map(len, top[: layout.lines])) :]
    lines_before = layout.lines
    can_seek = not (segment.input.compression or segment.input.is_pipe)
    for data in _whole_rows(body, file, can_seek, layout, line_end, block_size):
        # The header is part of the digest, since it says which cell is the text.
        digest = xxhash.xxh3_128(ascii(layout).encode())
        digest.update(data)
        yield SheetBlock(segment, len(data), digest.digest(), lines_before, data, layout, columns)
        lines_before += count_byte(data, line_end)


def _read_head(file: IO[bytes]) -> bytes:
    """The start of the file, with every line that may be the header whole."""
    head = b""
    while more := file.read(max(_HEAD_BYTES, len(head))):
        head += more
        if len(head.splitlines()) > HEADER_WITHIN and head.strip():
            break
    return head.removeprefix(codecs.BOM_UTF8)


def _whole_rows(
    pending: bytes | mmap,
    file: IO[bytes],
    can_seek: bool,
    layout: Layout,
    line_end: bytes,
    block_size: int,
) -> Iterator[memoryview]:
    """Cut after the last row that ends within each block."""
    size = block_size
    while True:
        if len(pending) < size:
            if can_seek:  # Reading the few bytes again costs less than joining them to a block.
                file.seek(-len(pending), io.SEEK_CUR)
                pending = read_large(file, size)
            else:
                pending = b"".join([pending, file.read(size - len(pending))])
        if not pending:
            return
        is_last = len(pending) < size
        end = len(pending) if is_last else pending.rfind(line_end, 0, size) + 1
        view = memoryview(pending).toreadonly()
        if layout.quoted and not is_last:
            end = _last_row_end(view[:end], layout, line_end)
        if end:
            yield view[:end]
            pending, size = pending[end:], block_size
        else:
            size *= 2  # One row is longer than a block.


def _last_row_end(data: memoryview, layout: Layout, line_end: bytes) -> int:
    """Where the last whole row of some lines ends. A line break may also lie inside a cell."""
    if dialect := _dialect_for_parsers(layout):
        end: int | None = fast_parsers().last_row_end(data, *dialect, ord(line_end))
        if end is not None:
            return end
    lines = bytes(data).splitlines(keepends=True)
    ends = list(accumulate(map(len, lines)))
    rows = layout.rows(line.decode("latin-1") for line in lines)
    end = 0
    try:
        for _ in rows:
            if lines[rows.line_num - 1].endswith(line_end):
                end = ends[rows.line_num - 1]
    except csv.Error:
        # On the last line, a cell may just go on after the block. Any other error is for the
        # parser to report.
        if rows.line_num < len(lines):
            return len(data)
    return end
