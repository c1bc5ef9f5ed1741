"""Reads a segment in blocks of raw records, and turns records into documents.

The two steps are apart because a resumed job reads finished blocks only to check their digest.
"""

import gzip
import json
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import orjson
import xxhash

from tokenry.errors import InvalidFileError, StorageError
from tokenry_tools._corpus.plan import Input, Segment
from tokenry_tools._files import line_of, to_text, why_not_text

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Shards end where blocks do, and digests are taken by block. A change to either size makes older
# folders look changed to a job that resumes them; they still open.
BLOCK_BYTES = 4 << 20
BLOCK_ROWS = 1024

_JSON_NAMES = {dict: "an object", list: "an array", str: "a string", bool: "a boolean"}


@dataclass(frozen=True)
class Block:
    segment: Segment
    first: int
    """How many of the segment's records come before this block."""
    records: Sequence[bytes | None]
    size: int
    digest: bytes
    progress: int
    """How much of `segment.size` this block stands for."""


class _BadRecordError(Exception):
    pass


def read_blocks(segment: Segment, field: str, block_size: int) -> Iterator[Block]:
    input = segment.input
    try:
        if input.format == "parquet":
            yield from _row_blocks(segment, field, block_size)
        else:
            yield from _byte_blocks(segment, block_size)
    except (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError) as error:
        cause = f"is cut short, damaged or not {input.compression}"
        raise InvalidFileError(f"{input.path} {cause}: {error}") from None
    except OSError as error:
        raise StorageError(f"cannot read {input.path}: {error.strerror}") from error


@contextmanager
def _decompressed(raw: IO[bytes], input: Input) -> Iterator[Any]:
    if input.compression == "gzip":
        with gzip.open(raw) as file:
            yield file
    elif input.compression == "zstd":
        # Large public dumps are made with `--long=31`, which the default limit refuses.
        window = zstd.DecompressionParameter.window_log_max
        with zstd.open(raw, options={window: window.bounds()[1]}) as frames:
            yield frames
    else:
        yield raw


def _byte_blocks(segment: Segment, block_size: int) -> Iterator[Block]:
    input = segment.input
    with input.path.open("rb") as raw, _decompressed(raw, input) as file:
        if input.format == "text":
            data = file.read()
            yield Block(segment, 0, [data], len(data), xxhash.xxh3_128_digest(data), segment.size)
            return
        if segment.start:
            # The line that spans the cut belongs to the segment before.
            raw.seek(segment.start - 1)
            raw.readline()
        first, reported = 0, segment.start
        while True:
            wanted = block_size if input.compression else min(block_size, segment.stop - raw.tell())
            if wanted <= 0 or not (data := file.read(wanted)):
                return
            if not data.endswith(b"\n"):
                data += file.readline()
            # CR alone ends lines only in a file without LF; elsewhere it is text.
            has_lf = segment.start or first or b"\n" in data
            lines = data.split(b"\n" if has_lf else b"\r")
            if not lines[-1]:
                lines.pop()
            reached = min(raw.tell(), segment.stop)
            digest = xxhash.xxh3_128_digest(data)
            yield Block(segment, first, lines, len(data), digest, reached - reported)
            first, reported = first + len(lines), reached


def _row_blocks(segment: Segment, field: str, block_size: int) -> Iterator[Block]:
    from tokenry_tools._corpus.parquet import read_rows

    total, first = segment.stop - segment.start, 0
    batch_rows = min(max(block_size * total // max(segment.size, 1), 1), BLOCK_ROWS)
    for rows in read_rows(segment.input.path, field, segment.start, segment.stop, batch_rows):
        digest, size = xxhash.xxh3_128(), 0
        for row in rows:
            digest.update(b"null;" if row is None else b"%d;%s" % (len(row), row))
            size += len(row or b"")
        yield Block(segment, first, rows, size, digest.digest(), segment.size * len(rows) // total)
        first += len(rows)


def documents(block: Block, field: str, skip_bad: bool) -> tuple[list[str], int]:
    """The texts of a block, and the number of bad records that were skipped."""
    parse = _PARSERS[block.segment.input.format]
    texts, skipped = [], 0
    for index, record in enumerate(block.records):
        try:
            if record is None:
                raise _BadRecordError(f"{field!r} is null")
            if (text := parse(record, field)) is not None:
                texts.append(text)
        except (_BadRecordError, UnicodeDecodeError) as error:
            if not skip_bad:
                cause = why_not_text(error) if isinstance(error, UnicodeDecodeError) else error
                raise InvalidFileError(
                    f"{block.segment.input.path}, {_place(block, index, error)}: {cause}. "
                    "To skip and count such records, use --skip-bad (skip_bad=True)"
                ) from None
            skipped += 1
    return texts, skipped


def _place(block: Block, index: int, error: Exception) -> str:
    segment, number = block.segment, block.first + index + 1
    if segment.input.format == "parquet":
        return f"row {segment.start + number}"
    if segment.input.format == "text" and isinstance(error, UnicodeDecodeError):
        return f"line {line_of(error)}"
    if segment.start:
        # Only an error is worth reading everything before the segment for.
        with segment.input.path.open("rb") as file:
            while data := file.read(min(BLOCK_BYTES, segment.start - 1 - file.tell())):
                number += data.count(b"\n")
        number += 1
    return f"line {number}"


def _from_json(line: bytes, field: str) -> str | None:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        # Python writes, and so corpora hold, what orjson refuses: NaN and lone surrogates.
        if not (source := to_text(line)).strip():
            return None
        try:
            record = json.loads(source)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            if source.strip() in ("[", "{"):
                cause = "JSON that spans lines must be converted to JSON Lines"
            raise _BadRecordError(f"not one JSON object on a line ({cause})") from None
        except (ValueError, RecursionError):
            raise _BadRecordError("the JSON is nested too deep or has too long a number") from None
    if not isinstance(record, dict):
        raise _BadRecordError(f"expected one JSON object on a line, found {_json_name(record)}")
    text = record.get(field)
    if isinstance(text, str):
        return text
    if field in record:
        raise _BadRecordError(f"{field!r} is {_json_name(text)}, not a string")
    names = ", ".join(repr(name[:40]) for name in list(record)[:10]) or "none"
    raise _BadRecordError(f"no field {field!r} (the record has {names})")


def _json_name(value: object) -> str:
    return "null" if value is None else _JSON_NAMES.get(type(value), "a number")


def _from_line(line: bytes, field: str) -> str | None:
    text = to_text(line).removesuffix("\r")
    return text if text.strip() else None


_PARSERS: dict[str, Callable[[bytes, str], str | None]] = {
    "jsonl": _from_json,
    "lines": _from_line,
    "text": lambda data, field: to_text(data),
    "parquet": lambda data, field: data.decode(),
}
