"""Finds the header and the separator of a CSV or TSV file, as spreadsheets and programs save it."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from tokenry.errors import InvalidFileError
from tokenry_tools._files import to_text, why_not_text
from tokenry_tools._inputs.source import Input
from tokenry_tools._wording import listed

HEADER_WITHIN = 20
"""The header is in so many lines at the top."""
NO_SEPARATOR = "\ud800"
"""The separator of a table with one column. No bytes decode to it."""
# Spreadsheets write semicolons where the comma is the decimal mark.
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Layout:
    """One way to read a file, and the header that it gives."""

    separator: str
    quoted: bool
    padded: bool = False
    """Whether a space follows each separator."""
    header: tuple[str, ...] = ()
    lines: int = 0
    """How many lines there are before the data."""

    def rows(self, lines: Iterable[str]) -> Any:
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=True,
        )


def find_layout(input: Input, top: list[str], names: tuple[str, ...]) -> Layout:
    """The separator is the one that gives a header with the first of the columns in it."""
    name = names[0]
    separators = _SEPARATORS if input.format == "csv" else "\t" + _SEPARATORS
    quoted = input.format != "unquoted-tsv"
    layouts = [_with_header(Layout(separator, quoted), top, name) for separator in separators]
    fitting = [layout for layout in layouts if columns_named(layout.header, name)]
    if not fitting:
        widest = max(layouts, key=lambda layout: len(layout.header))
        raise _no_such_column(input, top, name, widest)
    layout = min(fitting, key=lambda layout: (layout.lines, -len(layout.header)))
    for name in names:
        columns = columns_named(layout.header, name)
        if not columns:
            raise _no_such_column(input, top, name, layout)
        if len(columns) > 1:
            raise InvalidFileError(
                f"{input} has several columns named {name!r}: rename all but one"
            )
    if len(layout.header) == 1:
        # With one column, the header cannot show which of a text's commas the writer would quote.
        return replace(layout, separator=NO_SEPARATOR)
    return layout


def _with_header(layout: Layout, top: list[str], name: str) -> Layout:
    """Take the first row that is neither empty nor a title as the header.

    A title fills one cell. A wider row is never passed over: were it the header, some cell of the
    data could be taken for the column's name, and the wrong column read.
    """
    rows = layout.rows(top)
    first, follows_gap = layout, True
    try:
        for row in rows:
            filled = sum(bool(cell.strip()) for cell in row)
            here = replace(layout, header=tuple(row), lines=rows.line_num)
            if filled > 1:
                return _without_padding(here, top)
            # Only its place tells the header of a lone column from a title or a document.
            if follows_gap and columns_named(row, name):
                return here
            if filled and not first.header:
                first = here
            follows_gap = not filled or row[0].startswith("sep=")
    except csv.Error:
        pass  # With another separator than the file's, its quotation marks make no sense.
    return first


def _without_padding(layout: Layout, top: list[str]) -> Layout:
    if layout.padded or not all(cell.startswith(" ") for cell in layout.header[1:]):
        return layout
    padded = replace(layout, padded=True)
    *_, header = padded.rows(top[: layout.lines])
    return replace(padded, header=tuple(header))


def columns_named(header: Iterable[str], name: str) -> list[int]:
    """People retype a header with other capitals and stray spaces. An exact name still wins."""
    cells = list(enumerate(header))
    exact = [column for column, cell in cells if cell == name]
    loose = [column for column, cell in cells if cell.strip().casefold() == name.casefold()]
    return exact or loose


def _no_such_column(input: Input, top: list[str], name: str, widest: Layout) -> InvalidFileError:
    start = "".join(top[: widest.lines or 1])
    try:
        to_text(start.encode("utf-8", "surrogateescape"))
    except UnicodeDecodeError as error:
        return InvalidFileError(f"{input} is {why_not_text(error)}")
    return InvalidFileError(
        f"{input} has no column named {name!r} (line {widest.lines or 1} is taken as the header, "
        f"and has {listed(widest.header)}): name the field that holds the text, or remove the "
        "rows above the real header"
    )
