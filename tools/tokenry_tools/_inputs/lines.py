"""Plain text as one document or a document a line, and JSON Lines."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import IO, Any

import xxhash

from tokenry_tools._files import line_of, to_text, why_not_text
from tokenry_tools._inputs.blocks import (
    Block,
    Record,
    RecordError,
    Segment,
    count_byte,
    find_byte,
    pyarrow_for,
)
from tokenry_tools._inputs.json_values import parse_line
from tokenry_tools._inputs.reading import Reading

_LARGEST_ARROW_BLOCK = 2**31 - 2
# Arrow copies what it parses. Small copies stay in the CPU's cache, and reuse their memory.
_ARROW_CHUNK = 1 << 18


@dataclass
class TextBlock(Block):
    data: bytes

    def records(self, reading: Reading) -> Iterator[tuple[int, Record]]:
        try:
            yield 1, to_text(self.data)
        except UnicodeDecodeError as error:
            yield line_of(error), RecordError(why_not_text(error))


def read_text(segment: Segment, file: IO[bytes]) -> Iterator[Block]:
    data = file.read()
    yield TextBlock(segment, len(data), xxhash.xxh3_128_digest(data), 0, data)


@dataclass
class LinesBlock(Block):
    data: bytes
    line_end: bytes

    def records(self, reading: Reading) -> Iterator[tuple[int, Record]]:
        parse = parse_line if self.segment.input.format == "jsonl" else _text_of_line
        for number, line in enumerate(self.data.split(self.line_end), self.before + 1):
            try:
                if (record := parse(line)) is not None:
                    yield number, record
            except RecordError as error:
                yield number, error
            except UnicodeDecodeError as error:
                yield number, RecordError(why_not_text(error))

    def text_columns(self, reading: Reading) -> list[Any] | None:
        if self.segment.input.format != "jsonl" or self.size > _LARGEST_ARROW_BLOCK:
            return None
        if pyarrow_for(self.size, "json") is None:
            return None
        return _json_columns(self.data, reading.required_fields)


def _text_of_line(line: bytes) -> str | None:
    text = to_text(line).removesuffix("\r")
    return text if text.strip() else None


def read_lines(
    segment: Segment, file: IO[bytes], block_size: int, is_cut: bool, head: bytes = b""
) -> Iterator[Block]:
    """Read whole lines. `is_cut` says that the file goes on in other segments.

    `head` is the start of a file that is not cut, if that has been read already.
    """
    if segment.start:
        # The line that spans the cut belongs to the segment before.
        file.seek(segment.start - 1)
        file.readline()
    lines_before = 0
    while True:
        if is_cut:
            data = _whole_lines_by_seeking(file, min(block_size, segment.stop - file.tell()))
        else:
            data, head = _whole_lines(head, file, block_size)
        if not data:
            return
        # CR alone ends lines only in a file without LF; elsewhere it is text.
        line_end = b"\n" if segment.start or lines_before or b"\n" in data else b"\r"
        digest = xxhash.xxh3_128_digest(data)
        yield LinesBlock(segment, len(data), digest, lines_before, data, line_end)
        lines_before += count_byte(data, line_end)


def _whole_lines_by_seeking(file: IO[bytes], size: int) -> bytes:
    """The next `size` bytes and the rest of their last line, in one read and so with no copy."""
    if size <= 0:
        return b""
    start = file.tell()
    file.seek(start + size - 1)
    rest_of_line = len(file.readline())
    file.seek(start)
    return file.read(size - 1 + rest_of_line)


def _whole_lines(head: bytes, file: IO[bytes], size: int) -> tuple[bytes, bytes]:
    """The same for a stream whose start is in `head`. Also return what is left of that."""
    if end := head.find(b"\n", max(size - 1, 0)) + 1:
        return head[:end], head[end:]
    parts = [head, file.read(max(size - len(head), 0))]
    last = parts[1] or head
    if last and not last.endswith(b"\n"):
        parts.append(file.readline())
    # Unlike `+`, `join` lets other threads run while it copies.
    return b"".join(filter(None, parts)), b""


def _json_columns(data: bytes, fields: tuple[str, ...]) -> list[Any] | None:
    import pyarrow
    import pyarrow.json

    lengths, schema = _lengths_of_object_lines(data), _schema_with(fields)
    if lengths is None or schema is None or not (_arrow_checks_unicode() or _is_utf8(data)):
        return None
    chunk = min(max(_ARROW_CHUNK, int(lengths.max()) + 1), len(data) + 1)
    try:
        table = pyarrow.json.read_json(
            pyarrow.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=chunk),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
        )
        # More rows than lines means that a line holds two objects.
        if len(table) != len(lengths):
            return None
        columns = [_column_at(table, field) for field in fields]
        if not _arrow_checks_unicode():
            table.validate(full=True)  # An escape may have spelt half a surrogate pair.
    except pyarrow.ArrowInvalid:
        return None
    return None if any(column is None for column in columns) else columns


@cache
def _arrow_checks_unicode() -> bool:
    """Its newer releases do, and then we need not look at each byte again."""
    import pyarrow
    import pyarrow.json

    options = pyarrow.json.ParseOptions(_schema_with(("a",)), unexpected_field_behavior="ignore")
    for invalid in (b'{"a": "\\udc00"}', b'{"a": "", "b": "\xff"}'):
        with suppress(pyarrow.ArrowInvalid):
            reading = pyarrow.json.ReadOptions(use_threads=False)
            pyarrow.json.read_json(pyarrow.BufferReader(invalid), reading, options)
            return False
    return True


def _lengths_of_object_lines(data: bytes) -> Any:
    """The length of each line, if each starts with `{` and ends with `}`, or else None.

    Arrow's reader takes no notice of lines. But valid JSON never has `}` and then `{` inside a
    value, so each of these lines holds whole objects.
    """
    import numpy

    array = numpy.frombuffer(data, "u1")
    ends = find_byte(array, b"\n")
    if not data.endswith(b"\n"):
        ends = numpy.append(ends, len(data))
    if not data.startswith(b"{") or (array[ends[:-1] + 1] != ord("{")).any():
        return None
    last = ends - 1 - (array[ends - 1] == ord("\r"))
    return numpy.diff(ends, prepend=-1) if (array[last] == ord("}")).all() else None


def _is_utf8(data: bytes) -> bool:
    import numpy
    import pyarrow

    buffers = [None, pyarrow.py_buffer(numpy.array([0, len(data)], "i8")), pyarrow.py_buffer(data)]
    try:
        pyarrow.Array.from_buffers(pyarrow.large_string(), 1, buffers).validate(full=True)
    except pyarrow.ArrowInvalid:
        return False
    return True


def _schema_with(fields: tuple[str, ...]) -> Any:
    """A schema of these fields alone. `meta.body` may be a key, or a key inside `meta`."""
    import pyarrow

    types = dict.fromkeys(fields, pyarrow.string())
    inner_keys: dict[str, dict[str, Any]] = {}
    for field in fields:
        outer, dot, inner = field.partition(".")
        if dot and ("." in inner or outer in types):
            return None
        if dot:
            inner_keys.setdefault(outer, {})[inner] = pyarrow.string()
    types |= {outer: pyarrow.struct(keys) for outer, keys in inner_keys.items()}
    return pyarrow.schema(types)


def _column_at(table: Any, field: str) -> Any:
    """The field's strings, or None if a row lacks one."""
    column = table.column(field)
    if "." in field and column.null_count == len(column):
        outer, _, inner = field.partition(".")
        column = table.select([outer]).flatten().column(f"{outer}.{inner}")
    return None if column.null_count else column
