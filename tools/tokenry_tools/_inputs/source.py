"""One input: a file, standard input or a Python iterable, with its format."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from tokenry_tools._storage.paths import Location
from tokenry_tools._storage.remote import StorePath

SHEET_FORMATS = ("csv", "tsv", "unquoted-tsv")
ARROW_FORMATS = ("parquet", "arrow")
FORMATS = ("jsonl", "json", *ARROW_FORMATS, *SHEET_FORMATS, "text", "lines")
ITERABLE = "iterable"

STANDARD_INPUT_NAME = "<stdin>"
ITERABLE_NAME = "<iterable>"

# Whether JSON is one array or a record a line is told by its content, so both are one format.
_FORMAT_OF = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
    **dict.fromkeys((".txt", ".text", ".md", ".rst"), "text"),
    ".csv": "csv",
    ".tsv": "tsv",
}
_COMPRESSION_OF = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".xz": "xz", ".bz2": "bzip2"}


class Items:
    """An iterator whose first items have been looked at. Those can be read again."""

    def __init__(self, head: list[Any], rest: Iterable[Any]) -> None:
        self.head = head
        self._rest = rest

    def __iter__(self) -> Iterator[Any]:
        return chain(self.head, self._rest)


@dataclass(frozen=True)
class Input:
    """Something to read. Standard input and an iterable have no path."""

    path: Location | None
    name: str
    format: str
    compression: str | None = None
    size: int = 0
    version: str = ""
    is_pipe: bool = False
    """A pipe or an iterable can be read only once, and its size is not known."""
    items: Iterable[Any] = field(default=(), compare=False, repr=False)
    position: int = 0
    """Its place among all the inputs, from 0."""

    def __str__(self) -> str:
        if self.path is not None:
            return str(self.path)
        return "the iterable" if self.format == ITERABLE else "standard input"

    def preview(self) -> "Input | None":
        """As much of the input as can be read without using it up, if any."""
        if isinstance(self.items, Items):
            return replace(self, items=self.items.head)
        return self if not self.is_pipe or hasattr(self.items, "columns") else None

    def has_changed(self) -> bool:
        if self.path is None:
            return False
        return size_and_version(self.path, afresh=True) != (self.size, self.version)


def size_and_version(path: Location, afresh: bool = False) -> tuple[int, str]:
    """A file's size, and a value that changes when it is written."""
    if isinstance(path, StorePath):
        if afresh:
            path = replace(path, listed=None)
        path = replace(path, listed=path.info())
        return path.size(), path.version()
    status = path.stat()
    return status.st_size, str(status.st_mtime_ns)


def compression_of(path: Location) -> str | None:
    return _COMPRESSION_OF.get(os.path.splitext(path.name)[1].lower())


def format_of(path: Location) -> str | None:
    """The format that a file's name tells."""
    stem, suffix = os.path.splitext(path.name)
    if compression_of(path):
        suffix = os.path.splitext(stem)[1]
    return _FORMAT_OF.get(suffix.lower())
