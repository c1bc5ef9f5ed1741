"""Cuts the inputs into tasks.

The cuts depend on the inputs and the shard size alone, never on the number of workers, which is
why any run gives the same bytes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from tokenry.errors import MissingFileError, OptionError, UnknownFormatError
from tokenry_tools._files import walk

FORMATS = ("jsonl", "parquet", "text", "lines")
_FORMAT_OF = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".txt", ".text", ".md", ".rst"), "text"),
}
_COMPRESSION_OF = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}

# Parquet cannot seek inside a row group, so each cut there reads the rows before it once more.
_CUTS_IN_A_ROW_GROUP = 8


@dataclass(frozen=True)
class Input:
    path: Path
    name: str
    format: str
    compression: str | None
    size: int
    modified: int

    def has_changed(self) -> bool:
        status = self.path.stat()
        return (status.st_size, status.st_mtime_ns) != (self.size, self.modified)


@dataclass(frozen=True)
class Segment:
    """The records that start in a range of bytes, or a range of a Parquet file's rows."""

    input: Input
    start: int
    stop: int
    size: int


@dataclass(frozen=True)
class Task:
    number: int
    segments: tuple[Segment, ...]

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self.segments)


def find_inputs(paths: Iterable[Path], format: str | None, out: Path) -> list[Input]:
    inputs = []
    for path in paths:
        if not path.is_dir():
            inputs.append(_describe(path, path.name, format))
            continue
        found = [
            _describe(file, file.relative_to(path).as_posix(), format)
            for file in walk(path, without=out)
            # Such as Spark's `_SUCCESS`: no format, and nothing to lose.
            if not file.exists() or file.stat().st_size
        ]
        if not found:
            raise MissingFileError(f"{path} holds no files to read")
        if other := next((each for each in found if each.format != found[0].format), None):
            raise UnknownFormatError(
                f"{path} mixes formats ({found[0].name} is {found[0].format}, {other.name} is "
                f"{other.format}): name the files to read, or give one format for all"
            )
        inputs += found
    return inputs


def _describe(path: Path, name: str, format: str | None) -> Input:
    if not path.exists():
        raise MissingFileError(f"{path} does not exist")
    if not path.is_file():
        raise OptionError(f"{path} is not a file: a job reads its inputs again to resume")
    compression = _COMPRESSION_OF.get(path.suffix.lower())
    plain = path.with_suffix("") if compression else path
    format = format or _FORMAT_OF.get(plain.suffix.lower())
    if format is None:
        raise UnknownFormatError(
            f"the name of {path} does not tell its format: give one of {', '.join(FORMATS)} as "
            "the format, or leave the file out"
        )
    if format == "parquet" and compression:
        raise UnknownFormatError(f"{path} is Parquet inside {compression}: decompress it first")
    status = path.stat()
    return Input(path.absolute(), name, format, compression, status.st_size, status.st_mtime_ns)


def plan(inputs: Iterable[Input], field: str, shard_size: int) -> list[Task]:
    """Tasks of about one shard each: big files are cut, and small ones share a task."""
    groups: list[list[Segment]] = []
    room = 0
    for input in inputs:
        for segment in _segments(input, field, shard_size):
            if not groups or segment.size > room:
                groups.append([])
                room = shard_size
            room -= segment.size
            group = groups[-1]
            if group and group[-1].input is input:
                group[-1] = replace(
                    group[-1], stop=segment.stop, size=group[-1].size + segment.size
                )
            else:
                group.append(segment)
    return [Task(number, tuple(group)) for number, group in enumerate(groups)]


def _segments(input: Input, field: str, shard_size: int) -> Iterator[Segment]:
    if input.format == "parquet":
        from tokenry_tools._corpus.parquet import row_groups

        first = 0
        for rows, size in row_groups(input.path, field):
            parts = min(-(-size // shard_size), _CUTS_IN_A_ROW_GROUP, rows) or 1
            for start, stop in pairwise(first + rows * i // parts for i in range(parts + 1)):
                yield Segment(input, start, stop, size // parts)
            first += rows
    elif input.compression or input.format == "text":
        yield Segment(input, 0, input.size, input.size)
    else:
        for start in range(0, input.size, shard_size):
            stop = min(start + shard_size, input.size)
            yield Segment(input, start, stop, stop - start)
