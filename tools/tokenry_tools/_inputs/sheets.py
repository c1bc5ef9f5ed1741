"""The rows of a CSV or TSV file."""

import codecs
import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import IO, Any

import xxhash

from tokenry.errors import InvalidFileError
from tokenry_tools._inputs.blocks import (
    Block,
    Record,
    RecordError,
    Segment,
    count_byte,
    find_byte,
    pyarrow_for,
)
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.sheet_layout import (
    HEADER_WITHIN,
    NO_SEPARATOR,
    Layout,
    columns_named,
    find_layout,
)

# The most that `csv` and Arrow take. The default of `csv`, 128 KiB, is less than many documents.
_LONGEST_CELL = 2**31 - 2
_HEAD_BYTES = 1 << 16


@dataclass
class SheetBlock(Block):
    data: memoryview
    layout: Layout
    columns: dict[str, int]
    """The place in a row of each field to read."""
    suits_arrow: bool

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

    def text_columns(self, reading: Reading) -> list[Any] | None:
        # Arrow would drop a byte-order mark that starts the block's first cell.
        if not self.suits_arrow or bytes(self.data[:3]) == codecs.BOM_UTF8:
            return None
        table = _read_with_arrow(self.data, self.layout)
        if table is None:
            return None
        places = [self.columns[name] for name in reading.required_fields]
        return list(_without_blank_rows(table, places[0]).select(places).columns)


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
    for data, suits_arrow in _whole_rows(body, file, can_seek, layout, line_end, block_size):
        # The header is part of the digest, since it says which cell is the text.
        digest = xxhash.xxh3_128(ascii(layout).encode())
        digest.update(data)
        yield SheetBlock(
            segment, len(data), digest.digest(), lines_before, data, layout, columns, suits_arrow
        )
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
    pending: bytes,
    file: IO[bytes],
    can_seek: bool,
    layout: Layout,
    line_end: bytes,
    block_size: int,
) -> Iterator[tuple[memoryview, bool]]:
    """Cut after the last row that ends within each block. Also say if Arrow reads it as we do."""
    size = block_size
    while True:
        if len(pending) < size:
            if can_seek:  # Reading the few bytes again costs less than joining them to a block.
                file.seek(-len(pending), io.SEEK_CUR)
                pending = file.read(size)
            else:
                pending = b"".join([pending, file.read(size - len(pending))])
        if not pending:
            return
        is_last = len(pending) < size
        end = len(pending) if is_last else pending.rfind(line_end, 0, size) + 1
        quotes = _regular_quotes(memoryview(pending)[:end], layout)
        if not is_last and quotes is not None:
            end = _last_row_end_by_quotes(pending, end, quotes, line_end)
        elif not is_last and layout.quoted:
            end = _last_row_end_by_parsing(pending[:end], layout, line_end)
        if end:
            is_unclosed = is_last and quotes is not None and len(quotes) % 2 == 1
            yield memoryview(pending)[:end], quotes is not None and not is_unclosed
            pending, size = pending[end:], block_size
        else:
            size *= 2  # One row is longer than a block.


def _regular_quotes(data: memoryview, layout: Layout) -> Any:
    """Where the quotation marks are, if each one opens a cell, closes one or is doubled.

    Only then does their number tell whether a place is inside a cell, and only then do Arrow and
    `csv` agree. The result is None otherwise, and for a block that Arrow will not read.
    """
    if layout.padded or len(data) > _LONGEST_CELL or pyarrow_for(len(data), "csv") is None:
        return None
    import numpy

    if not layout.quoted:
        return numpy.zeros(0, int)
    array = numpy.frombuffer(data, "u1")
    quotes = find_byte(array, b'"')
    may_adjoin = numpy.zeros(256, bool)
    may_adjoin[list(f'"\r\n{layout.separator}'.encode(errors="ignore"))] = True
    # At either end of the block, "clip" makes a quotation mark its own neighbour.
    before_opening = array.take(quotes[0::2] - 1, mode="clip")
    after_closing = array.take(quotes[1::2] + 1, mode="clip")
    is_regular = may_adjoin.take(before_opening).all() and may_adjoin.take(after_closing).all()
    return quotes if is_regular else None


def _last_row_end_by_quotes(data: bytes, end: int, quotes: Any, line_end: bytes) -> int:
    """A line break ends a row if an even number of quotation marks come before it."""
    while (count := int(quotes.searchsorted(end))) % 2:
        end = data.rfind(line_end, 0, quotes[count - 1]) + 1
    return end


def _last_row_end_by_parsing(data: bytes, layout: Layout, line_end: bytes) -> int:
    lines = data.splitlines(keepends=True)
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


def _read_with_arrow(data: memoryview, layout: Layout) -> Any:
    """The block as a table of strings, or None if a row is of another width or is not UTF-8."""
    import pyarrow
    import pyarrow.csv

    names = [str(place) for place in range(len(layout.header))]
    # If a lone column's text has this control character, the row is too wide, and we fall back.
    separator = "\x1f" if layout.separator == NO_SEPARATOR else layout.separator
    try:
        return pyarrow.csv.read_csv(
            pyarrow.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if layout.quoted else False,
                newlines_in_values=True,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string())),
        )
    except pyarrow.ArrowInvalid:
        return None


def _without_blank_rows(table: Any, text_place: int) -> Any:
    import pyarrow
    from pyarrow import compute

    def is_filled(column: Any) -> Any:
        has_bytes = compute.binary_length(column).cast(pyarrow.bool_())
        return compute.and_not(has_bytes, compute.utf8_is_space(column))

    if compute.all(is_filled(table.column(text_place)), min_count=0).as_py():
        return table
    return table.filter(reduce(compute.or_, map(is_filled, table.columns)))
