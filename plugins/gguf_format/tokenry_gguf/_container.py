"""The GGUF container: a header, then metadata as keys and typed values, then the tensors.

Numbers are little-endian. A string is a 64-bit length and that many bytes. An array is the type
of its items, a 64-bit count and the items. The metadata is followed by a list of the tensors' names
and shapes, and then by the weights, which are never read.
"""

from __future__ import annotations

import io
import re
import struct
from functools import cache
from itertools import repeat, starmap
from typing import Any

from tokenry.plugin import MAX_TOKEN_BYTES, RangedFile, SourceFile

_HEADER = struct.Struct("<4sIQQ")
_LENGTH = struct.Struct("<Q")
_STRING, _ARRAY = 8, 9
# The other types, as `struct` spells them.
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))

# In a file of many gigabytes an absurd length still fits, so the file's size is no guard.
_MAX_METADATA_BYTES = 128 * 2**20
_MAX_ENTRIES = 2**16
_MAX_KEY_BYTES = 2**16
_MAX_ITEMS = 2**21
_MAX_ITEM_BYTES = 2 * MAX_TOKEN_BYTES + 1  # a merge is two tokens and a space
_MAX_TEXT_BYTES = 2**22
_LEAST_TENSOR_BYTES = 24
_CHUNK_BYTES = 2**21
_RUN = 64
_MAX_DIMENSIONS = 4
# What follows a tensor's shape in the list: the type of its numbers, and where they start.
_TENSOR_END = struct.Struct("<IQ")
# Ollama's repairs of these architectures depend on which tensors the file has.
_NEED_TENSORS = ("gemma3", "gemma3n", "lfm2", "mistral3")


def extract(file: RangedFile) -> bytes:
    """Return a GGUF file of only the metadata that the tokenizer needs."""
    scanner = _MetadataScanner(file)
    entries = scanner.needed_entries()
    tensors = scanner.listed_tensors() if scanner.architecture in _NEED_TENSORS else []
    header = _HEADER.pack(b"GGUF", 3, len(tensors), len(entries))
    data = memoryview(scanner.data)
    return b"".join([header, *(data[place] for place in entries + tensors)])


def parse(file: SourceFile) -> tuple[dict[str, Any], dict[str, int]]:
    """Return the metadata, and each tensor's number of rows, of a file that `extract` checked."""
    stream = io.BytesIO(file.data)
    _, _, tensors, entries = _HEADER.unpack(stream.read(_HEADER.size))
    values = {}
    for _ in range(entries):
        key = _read_strings(stream, 1)[0].decode(errors="replace")
        try:
            values[key] = _read_value(stream)
        except UnicodeDecodeError:
            raise file.invalid(f"{key[:80]!r} is not UTF-8") from None
    return values, dict(_read_tensor(stream) for _ in range(tensors))


def _read_tensor(stream: io.BytesIO) -> tuple[str, int]:
    name = _read_strings(stream, 1)[0].decode(errors="replace")
    (dimensions,) = _read_numbers(stream, "I")
    shape = _read_numbers(stream, f"{dimensions}Q")
    stream.read(_TENSOR_END.size)
    return name, shape[1] if dimensions > 1 else 1


def _read_value(stream: io.BytesIO) -> Any:
    """An array of strings is `list[bytes]`, one of bytes is `bytes`, and any other a tuple."""
    (kind,) = _read_numbers(stream, "I")
    if kind == _STRING:
        return _read_strings(stream, 1)[0].decode()
    if kind != _ARRAY:
        return _read_numbers(stream, _NUMBERS[kind])[0]
    kind, count = _read_numbers(stream, "IQ")
    if kind == _STRING:
        return _read_strings(stream, count)
    if _NUMBERS[kind] in "Bb":
        return stream.read(count)
    return _read_numbers(stream, f"{count}{_NUMBERS[kind]}")


def _read_numbers(stream: io.BytesIO, codes: str) -> tuple[Any, ...]:
    layout = struct.Struct(f"<{codes}")
    return layout.unpack(stream.read(layout.size))


def _read_strings(stream: io.BytesIO, count: int) -> list[bytes]:
    # Each length is read just as its string is asked for. A loop takes a fifth longer.
    lengths = map(_LENGTH.unpack, map(stream.read, repeat(_LENGTH.size, count)))
    return list(starmap(stream.read, lengths))


def _is_needed(key: str) -> bool:
    return (
        key.startswith(("tokenizer.ggml.", "tokenizer.chat_template", "mistral3.rope."))
        or key.endswith(".context_length")
        or key in ("general.architecture", "general.name", "general.type", "split.no")
    )


@cache
def _run_of_short_strings() -> re.Pattern[bytes]:
    """Return a regex for `_RUN` strings. It passes over them three times as fast as a loop."""
    one = b"|".join(re.escape(_LENGTH.pack(size)) + b".{%d}" % size for size in range(96))
    return re.compile(b"(?:%s){%d}" % (one, _RUN), re.DOTALL)


class _MetadataScanner:
    """Checks the metadata. `data` holds the file from its start to as far as has been needed."""

    def __init__(self, file: RangedFile) -> None:
        self.data = bytearray()
        self.architecture = ""
        self._tensor_count = 0
        self._file = file
        self._position = 0
        self._being_read = "its header"

    def needed_entries(self) -> list[slice]:
        """Return the places in `data` of the keys that the tokenizer needs, with their values."""
        places, seen = [], set()
        for number in range(1, self._header() + 1):
            start, self._being_read = self._position, f"key {number}"
            key = self._take(self._length(_MAX_KEY_BYTES)).decode(errors="replace")
            self._being_read = repr(key[:80])
            if not key or key in seen:
                raise self._file.invalid(f"it is damaged: the key {self._being_read} is not unique")
            seen.add(key)
            if _is_needed(key):
                text_start = self._position + struct.calcsize(
                    "<IQ"
                )  # past a string's type and length
                self._skip_value(_MAX_TEXT_BYTES)
                self._fetch(self._position)
                places.append(slice(start, self._position))
                if key == "general.architecture":
                    self.architecture = self.data[text_start : self._position].decode(
                        errors="replace"
                    )
            else:
                self._skip_value(_MAX_METADATA_BYTES)
        return places

    def listed_tensors(self) -> list[slice]:
        """Return the place in `data` of each tensor's name and shape. They follow the entries."""
        self._being_read = "its list of tensors"
        places = []
        for _ in range(self._limit(self._tensor_count, _MAX_ENTRIES)):
            start = self._position
            self._advance(self._length(_MAX_KEY_BYTES))
            dimensions = self._limit(self._number("I"), _MAX_DIMENSIONS)
            self._take(dimensions * _LENGTH.size + _TENSOR_END.size)
            places.append(slice(start, self._position))
        return places

    def _header(self) -> int:
        """Check the header, and return the number of entries."""
        magic, version, tensors, entries = _HEADER.unpack(self._take(_HEADER.size))
        if magic != b"GGUF":
            raise self._file.invalid("it does not start as a GGUF file does")
        if version and version % 2**24 == 0:
            raise self._file.invalid("its byte order is big-endian, and only little-endian is read")
        if version not in (2, 3):
            raise self._file.invalid(f"it has GGUF version {version}, and only 2 and 3 are read")
        self._being_read = "the count of its metadata"
        self._limit(entries, _MAX_ENTRIES)
        if tensors * _LEAST_TENSOR_BYTES > self._file.size:
            raise self._file.invalid(f"it is damaged or truncated: it claims {tensors} tensors")
        self._tensor_count = tensors
        return int(entries)

    def _skip_value(self, most_text_bytes: int) -> None:
        kind = self._type()
        if kind == _STRING:
            self._advance(self._length(most_text_bytes))
        elif kind != _ARRAY:
            self._advance(struct.calcsize(_NUMBERS[kind]))
        else:
            kind, count = self._array_header()
            if kind == _STRING:
                self._skip_strings(count)
            else:
                self._advance(count * struct.calcsize(_NUMBERS[kind]))

    def _type(self) -> int:
        kind: int = self._number("I")
        if kind not in (_STRING, _ARRAY, *_NUMBERS):
            raise self._file.invalid(
                f"it is damaged: {self._being_read} has the unknown type {kind}"
            )
        return kind

    def _array_header(self) -> tuple[int, int]:
        kind = self._type()
        if kind == _ARRAY:
            raise self._file.invalid(
                f"{self._being_read} nests arrays, which llama.cpp refuses too"
            )
        return kind, self._length(_MAX_ITEMS)

    def _skip_strings(self, count: int) -> None:
        self._check_end(self._position + count * _LENGTH.size)
        for left in range(count, 0, -_RUN):
            if left >= _RUN and (run := _run_of_short_strings().match(self.data, self._position)):
                self._advance(run.end() - self._position)
                continue
            for _ in range(min(left, _RUN)):
                self._advance(self._length(_MAX_ITEM_BYTES))

    def _length(self, most: int) -> int:
        return self._limit(self._number("Q"), most)

    def _number(self, code: str) -> Any:
        return struct.unpack(f"<{code}", self._take(struct.calcsize(code)))[0]

    def _take(self, size: int) -> bytearray:
        self._advance(size)
        self._fetch(self._position)
        return self.data[self._position - size : self._position]

    def _advance(self, size: int) -> None:
        self._check_end(self._position + size)
        self._position += size

    def _fetch(self, end: int) -> None:
        """Make `data` reach at least to `end`, which is inside the file."""
        if end > len(self.data):
            # Growing by a share of what is there keeps the requests few.
            ahead = max(_CHUNK_BYTES, len(self.data) // 2)
            stop = min(end + ahead, self._file.size)
            self.data += self._file.read(len(self.data), stop - len(self.data))
            if end > len(self.data):
                raise self._file.invalid("it was truncated while it was being read")

    def _check_end(self, end: int) -> None:
        if end > self._file.size:
            raise self._file.invalid(
                f"it is truncated: {self._being_read} runs past its end, at byte {self._file.size}"
            )
        if end > _MAX_METADATA_BYTES:
            raise self._file.invalid(
                f"its metadata is past the limit of {_MAX_METADATA_BYTES} bytes"
            )

    def _limit(self, size: int, most: int) -> int:
        if size > most:
            raise self._file.invalid(
                f"it is damaged: {self._being_read} claims a count or length of {size}, "
                f"and the limit is {most}"
            )
        return size
