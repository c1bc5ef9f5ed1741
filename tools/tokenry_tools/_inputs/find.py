"""From what a user names to the inputs to read."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from tokenry.errors import (
    MissingFileError,
    OptionError,
    StorageError,
    TokenryError,
    UnknownFormatError,
)
from tokenry_tools._files import STANDARD_INPUT
from tokenry_tools._inputs.folders import LeaveOut, data_files, require_one_split
from tokenry_tools._inputs.frames import is_table
from tokenry_tools._inputs.source import (
    FORMATS,
    ITERABLE,
    ITERABLE_NAME,
    STANDARD_INPUT_NAME,
    Input,
    Items,
    compression_of,
    format_of,
    size_and_version,
)
from tokenry_tools._storage.paths import Location, StorageOptions, StrPath, is_url, locate
from tokenry_tools._storage.remote import StorePath
from tokenry_tools._wording import listed

# So many strings of an iterator show whether they are paths or texts.
_STRINGS_TO_JUDGE = 100


def find_inputs(
    given: StrPath | Iterable[Any],
    format: str | None,
    leave_out: LeaveOut = lambda path: False,
    storage_options: StorageOptions = None,
) -> list[Input]:
    """The inputs in order. `leave_out` is asked about what is found in folders."""
    if format is not None and format not in FORMATS:
        raise OptionError(f"unknown format {format!r}: use one of {', '.join(FORMATS)}")
    if format == "json":
        format = "jsonl"
    paths = _paths_or_items(given)
    if isinstance(paths, Input):
        return [paths]
    if paths.count(STANDARD_INPUT) > 1:
        raise OptionError("standard input can be read only once: give - once")
    inputs: list[Input] = []
    try:
        for path in paths:
            if path == STANDARD_INPUT:
                inputs.append(Input(None, STANDARD_INPUT_NAME, format or "jsonl", is_pipe=True))
                continue
            for location in _expanded(locate(path, storage_options)):
                inputs += _inputs_at(location, format, leave_out)
    except TokenryError:
        raise
    except OSError as error:
        raise StorageError(f"cannot read {error.filename}: {error.strerror}") from error
    return _numbered(inputs)


def _paths_or_items(given: StrPath | Iterable[Any]) -> list[StrPath] | Input:
    """The paths that `given` names, or else one input of the texts or records that it holds."""
    if isinstance(given, str | os.PathLike):
        return [given]
    if isinstance(given, Mapping):
        raise OptionError(
            f"the inputs are a mapping with the keys {listed(given)}. Choose one split or one "
            "column of it, or pass a list of records"
        )
    # Iterating over a data frame would give its column names.
    if is_table(given):
        return Input(None, ITERABLE_NAME, ITERABLE, is_pipe=True, items=given)
    if hasattr(type(given), "columns"):
        raise OptionError(
            f"a {type(given).__name__} cannot be read through Arrow: collect it into a data "
            "frame, or pass one of its columns"
        )
    rest = iter(given)
    head = list(islice(rest, 1))
    if not head:
        raise OptionError("there are no inputs: name at least one file or folder")
    first = head[0]
    # In a list, a mistyped path must be an error, and never a document.
    is_list = isinstance(given, list | tuple | set | frozenset)
    if isinstance(first, os.PathLike) or (isinstance(first, str) and is_list):
        return [first, *rest]
    if isinstance(first, str) and _is_path(first):
        # A text may happen to be "." or "docs", so the strings after it have a say.
        head += islice(rest, _STRINGS_TO_JUDGE)
        if not any(map(_is_prose, head)):
            return [*head, *rest]
    return Input(None, ITERABLE_NAME, ITERABLE, is_pipe=True, items=Items(head, rest))


def _is_path(text: str) -> bool:
    """Whether a string of an iterator names a file, as those of `glob.iglob` do."""
    if os.path.lexists(text):
        return True
    if len(text.split(maxsplit=1)) != 1:
        return False
    names_a_store = is_url(text) and not text.startswith("http")
    return names_a_store or format_of(locate(text)) is not None


def _is_prose(item: object) -> bool:
    """Whether this is several words, and could hardly be even a mistyped path."""
    if not isinstance(item, str) or len(item.split(maxsplit=1)) < 2:
        return False
    return not (os.path.lexists(item) or is_url(item) or format_of(Path(item)))


def _expanded(location: Location) -> list[Location]:
    """No shell can expand the `*` in a URL."""
    if isinstance(location, StorePath) and "*" in str(location):
        return [*location.matches()] or [location]
    return [location]


def _inputs_at(path: Location, format: str | None, leave_out: LeaveOut) -> list[Input]:
    if not _exists(path):
        raise _missing(path)
    if not path.is_dir():
        return [_describe(path, path.name, format)]
    found = [_describe(file, name, format) for name, file in data_files(path, leave_out)]
    if not found:
        raise MissingFileError(f"{path} holds no files to read")
    for other in found:
        if other.format != found[0].format:
            raise UnknownFormatError(
                f"{path} mixes formats ({found[0].name} is {found[0].format}, {other.name} is "
                f"{other.format}): name the files to read, or give one format for all"
            )
    require_one_split(path, found)
    return found


def _exists(path: Location) -> bool:
    try:
        return path.exists()
    except OSError:
        if isinstance(path, StorePath) or len(path.name) < 255:
            raise
        return False  # A text that was given in place of a path is too long for a name.


def _missing(path: Location) -> MissingFileError:
    name = str(path)
    if len(name.split()) > 1 and format_of(path) is None:
        return MissingFileError(
            f"{name[:200]!r} does not exist. In Python, a list of strings is a list of paths: to "
            "encode the strings themselves, pass iter(texts)"
        )
    return MissingFileError(f"{name} does not exist")


def _describe(path: Location, name: str, format: str | None) -> Input:
    if not path.exists():
        raise _missing(path)
    compression = compression_of(path)
    format = format or format_of(path)
    if format is None:
        raise UnknownFormatError(
            f"the name of {path} does not tell its format: give one of {', '.join(FORMATS)} as "
            "the format, or leave the file out"
        )
    if format == "parquet" and compression:
        raise UnknownFormatError(f"{path} is Parquet inside {compression}: decompress it first")
    if not path.is_file():
        return Input(path.absolute(), name, format, compression, is_pipe=True)
    return Input(path.absolute(), name, format, compression, *size_and_version(path))


def _numbered(inputs: list[Input]) -> list[Input]:
    return [replace(input, position=position) for position, input in enumerate(inputs)]


def distinct_names(inputs: list[Input]) -> list[str]:
    """Each input's name, with as many of its folders as tell it from others of that name."""
    paths_by_name: dict[str, set[str]] = defaultdict(set)
    paths = [str(input).replace(os.sep, "/") for input in inputs]
    for input, path in zip(inputs, paths, strict=True):
        paths_by_name[input.name].add(path)
    shared_starts = {
        name: os.path.commonprefix(list(group)).rfind("/") + 1  # noqa: RUF071
        for name, group in paths_by_name.items()
        if len(group) > 1
    }
    return [
        path[shared_starts[input.name] :] if input.name in shared_starts else input.name
        for input, path in zip(inputs, paths, strict=True)
    ]
