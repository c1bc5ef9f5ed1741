"""Plain text as one document or a document a line, and JSON Lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import xxhash

from tokenry_tools._files import line_of, to_text, why_not_text
from tokenry_tools._inputs.blocks import (
    Block,
    Record,
    RecordError,
    Segment,
    count_byte,
    fast_parsers,
    read_large,
)
from tokenry_tools._inputs.json_values import parse_line
from tokenry_tools._inputs.reading import Reading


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
    data: bytes | memoryview
    line_end: bytes

    def records(self, reading: Reading) -> Iterator[tuple[int, Record]]:
        parse = parse_line if self.segment.input.format == "jsonl" else _text_of_line
        for number, line in enumerate(bytes(self.data).split(self.line_end), self.before + 1):
            try:
                if (record := parse(line)) is not None:
                    yield number, record
            except RecordError as error:
                yield number, error
            except UnicodeDecodeError as error:
                yield number, RecordError(why_not_text(error))

    def text_column(self, reading: Reading) -> Any:
        parsers = fast_parsers()
        if parsers is None or self.segment.input.format != "jsonl" or self.line_end != b"\n":
            return None
        return parsers.json_texts(self.data, reading.required_fields, reading.separator)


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
    data: bytes | memoryview
    while True:
        if is_cut:
            data = _whole_lines_by_seeking(file, min(block_size, segment.stop - file.tell()))
        else:
            data, head = _whole_lines(head, file, block_size)
        if not data:
            return
        line_feeds = count_byte(data, b"\n")
        # CR alone ends lines only in a file without LF; elsewhere it is text.
        line_end = b"\n" if segment.start or lines_before or line_feeds else b"\r"
        digest = xxhash.xxh3_128_digest(data)
        yield LinesBlock(segment, len(data), digest, lines_before, data, line_end)
        lines_before += line_feeds if line_end == b"\n" else count_byte(data, line_end)


def _whole_lines_by_seeking(file: IO[bytes], size: int) -> bytes | memoryview:
    """The next `size` bytes and the rest of their last line, in one read and so with no copy."""
    if size <= 0:
        return b""
    start = file.tell()
    file.seek(start + size - 1)
    rest_of_line = len(file.readline())
    file.seek(start)
    return memoryview(read_large(file, size - 1 + rest_of_line)).toreadonly()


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
