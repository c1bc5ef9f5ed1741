"""JSON: one line of it, and files whose records span lines, such as one large array."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import msgspec
import xxhash

from tokenry.errors import InvalidFileError
from tokenry_tools._files import to_text, why_not_text
from tokenry_tools._inputs.blocks import MOST_RECORDS, Block, Record, RecordError, Segment
from tokenry_tools._inputs.reading import Reading

HEAD_BYTES = 1 << 16
"""How much of a file `spans_lines` needs."""
NOT_AN_OBJECT = "not one JSON object on a line"

_TOO_DEEP = "the JSON is nested too deep or has too long a number"
_JSON_NAMES = {dict: "an object", list: "an array", str: "a string", bool: "a boolean"}
_JSON_NAMES |= {int: "a number", float: "a number", type(None): "null"}
_ARRAY_START = re.compile(rb'\[\s*(?:[\[\]{"]|null|\Z)')
# Lines that are no JSON, such as a comment or a Markdown fence.
_PREAMBLE = re.compile(rb"\A(?:\s*[^\s\[{][^\n]*\n)+")
_SPACE = re.compile(r"[ \t\r\n]*")
_CHUNK = 1 << 20
_LONGEST_LITERAL = 16  # Such as `-Infinity`, or a pair of escapes.


def json_name(value: object) -> str:
    """What kind of value this is, for a message."""
    return _JSON_NAMES.get(type(value), f"of type {type(value).__name__}")


def parse_line(line: bytes) -> dict[str, Any] | None:
    """The object on a line of JSON Lines, or None for a blank line."""
    try:
        value = _parse(line)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            return None
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        if error.doc.strip() in ("[", "{"):
            cause = "JSON that spans lines must be in a file of its own"
        raise RecordError(f"{NOT_AN_OBJECT} ({cause})") from None
    if not isinstance(value, dict):
        raise RecordError(f"expected one JSON object on a line, found {json_name(value)}")
    return value


def _parse(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        # Python writes, and so corpora hold, what msgspec refuses: NaN and lone surrogates.
        text = to_text(data)
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        raise
    except (ValueError, RecursionError):
        raise RecordError(_TOO_DEEP) from None


def spans_lines(head: bytes) -> bool:
    """Whether a file that starts so is one array, or objects that are laid out over many lines.

    Read as JSON Lines, nearly every record of such a file would count as bad.
    """
    head = _PREAMBLE.sub(b"", head.removeprefix(codecs.BOM_UTF8))
    first_line, _, rest = head.lstrip().partition(b"\n")
    first_line, rest = first_line.rstrip(), rest.lstrip()
    if _ARRAY_START.match(first_line):
        # A whole array with objects after it is only a bad line.
        return not (first_line.endswith(b"]") and rest.startswith(b"{"))
    if not first_line.startswith(b"{") or not rest:
        return False
    has_keys_below = rest.startswith(b'"') and not first_line.endswith(b"}")
    return has_keys_below or first_line.endswith((b"{", b"[", b"},"))


@dataclass
class ValuesBlock(Block):
    values: list[tuple[int, bytes]]
    """Each record's line and its JSON. `before` counts records, since many may share a line."""

    def hint_for(self, position: int) -> str:
        # A whole array is often on one line.
        return f" (record {self.before + position + 1} of the file)"

    def records(self, reading: Reading) -> Iterator[tuple[int, Record]]:
        for line, source in self.values:
            try:
                value = _parse(source)
            except UnicodeDecodeError as error:
                value = RecordError(why_not_text(error))
            except RecordError as error:
                value = error
            if isinstance(value, list) and reading.chat:
                value = {reading.required_fields[0]: value}
            if not isinstance(value, dict | str | RecordError):
                value = RecordError(f"expected an object or a string, found {json_name(value)}")
            yield line, value


def read_values(segment: Segment, head: bytes, file: IO[bytes], block_size: int) -> Iterator[Block]:
    """Read the items of an array, or objects one after another. `head` has been read already."""
    values: list[tuple[int, bytes]] = []
    size, before = 0, 0
    for line, source in _Scanner(str(segment.input), head, file).records():
        values.append((line, source))
        size += len(source)
        if size >= block_size or len(values) == MOST_RECORDS:
            yield _block_of(segment, values, size, before)
            before += len(values)
            values, size = [], 0
    if values:
        yield _block_of(segment, values, size, before)


def _block_of(segment: Segment, values: list[tuple[int, bytes]], size: int, before: int) -> Block:
    digest = xxhash.xxh3_128_digest(b",".join(source for _, source in values))
    return ValuesBlock(segment, size, digest, before, values)


class _Scanner:
    """Finds where each record starts and ends, with only a part of the file in memory."""

    def __init__(self, name: str, head: bytes, file: IO[bytes]) -> None:
        self._name = name
        self._file = file
        # Latin-1 keeps each byte as it is, so that invalid UTF-8 spoils only its own record.
        self._text = head.removeprefix(codecs.BOM_UTF8).decode("latin-1")
        self._position = 0
        self._line = 1
        self._decoder = json.JSONDecoder()

    def records(self) -> Iterator[tuple[int, bytes]]:
        while character := self._peek():
            if character == "[":
                yield from self._array()
            else:
                yield self._value()

    def _array(self) -> Iterator[tuple[int, bytes]]:
        self._position += 1
        while self._peek() != "]":
            yield self._value()
            if self._peek() == ",":
                self._position += 1
            elif self._peek() != "]":
                raise self._invalid("expected a comma or the end of the array")
        self._position += 1

    def _peek(self) -> str:
        """Pass over white space, and return the next character, or "" at the end of the file."""
        while True:
            space = _SPACE.match(self._text, self._position)
            assert space is not None
            self._move_to(space.end())
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def _value(self) -> tuple[int, bytes]:
        while True:
            try:
                _, end = self._decoder.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated") or self._is_near_end(error.pos)
                if may_be_cut and self._read_more():
                    continue
                self._move_to(error.pos)
                if self._text.startswith(("```", "//", "/*", "#"), error.pos):
                    raise self._invalid("JSON has no comments or Markdown fences") from None
                raise self._invalid(error.msg.removesuffix(" at").lower()) from None
            except (ValueError, RecursionError):
                raise self._invalid(_TOO_DEEP) from None
            # A number may go on in the next chunk.
            if not (self._is_near_end(end) and self._read_more()):
                found = self._line, self._text[self._position : end].encode("latin-1")
                self._move_to(end)
                return found

    def _is_near_end(self, position: int) -> bool:
        return len(self._text) - position < _LONGEST_LITERAL

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        # The size doubles for a long record, which is thus scanned only a few times.
        more = self._file.read(max(_CHUNK, len(self._text) - self._position))
        if more:
            self._text = self._text[self._position :] + more.decode("latin-1")
            self._position = 0
        return bool(more)

    def _invalid(self, cause: str) -> InvalidFileError:
        return InvalidFileError(
            f"{self._name}, line {self._line}: the JSON is invalid or cut short ({cause}). Its "
            "records span lines, so none after this place can be found: correct the file"
        )
