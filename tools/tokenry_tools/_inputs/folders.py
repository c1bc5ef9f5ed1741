"""Which files in a folder are its data."""

import json
import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from tokenry.errors import InvalidFileError, OptionError
from tokenry_tools._files import walk, walk_store
from tokenry_tools._inputs.source import Input, size_and_version
from tokenry_tools._storage.paths import Location
from tokenry_tools._storage.remote import StorePath

LeaveOut = Callable[[Any], bool]

# What Spark, Hadoop, Databricks and Windows leave beside the data. Hadoop's own rule, any name that
# starts with an underscore, would silently drop a user's `_index.md`.
_NOT_DATA = re.compile(
    r"_temporary|_metadata|_common_metadata|_spark_metadata|_logs|_SUCCESS"
    r"|_(started|committed)_\w+|.*\._COPYING_|Thumbs\.db|desktop\.ini"
)
# As in `train/a.csv`, `wiki.valid.txt`, `split=test/` and `test-00000-of-00001.parquet`.
_SPLIT = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev|eval)(?:ing)?(?![a-z])")


def data_files(folder: Location, leave_out: LeaveOut) -> Iterator[tuple[str, Location]]:
    """Each data file under a folder, with its name there."""

    def is_no_input(path: Location) -> bool:
        return bool(_NOT_DATA.fullmatch(path.name)) or leave_out(path)

    files: Iterator[Location]
    if isinstance(folder, StorePath):
        files = walk_store(folder, is_no_input)
    else:
        files = walk(folder, is_no_input)
    is_saved = cache(is_saved_dataset)
    saved_datasets: set[Location] = set()
    for file in files:
        saved = next(filter(is_saved, _folders_down_to(file, folder)), None)
        if saved is None:
            # An empty file has nothing to lose. A dead link is for the reader to report.
            if not file.exists() or size_and_version(file)[0]:
                yield "/".join(_steps(file, folder)), file
        elif saved not in saved_datasets:
            saved_datasets.add(saved)
            for listed in _saved_files(saved):
                yield "/".join(_steps(listed, folder)), listed


def _steps(file: Location, top: Location) -> tuple[str, ...]:
    return file.parts[len(top.parts) :]


def _folders_down_to(file: Location, top: Location) -> Iterator[Location]:
    for step in _steps(file, top):
        yield top
        top = top / step


def is_saved_dataset(folder: Location) -> bool:
    """Whether `save_to_disk` of the library `datasets` wrote this folder."""

    def has(name: str) -> bool:
        path = folder / name
        return os.path.isfile(path) if isinstance(path, Path) else path.is_file()

    return has("dataset_dict.json") or (has("state.json") and has("dataset_info.json"))


def _saved_files(folder: Location) -> list[Location]:
    """The files that the folder lists as its data: `map` leaves Arrow caches beside them."""
    has_splits = (folder / "dataset_dict.json").is_file()
    index = folder / ("dataset_dict.json" if has_splits else "state.json")
    try:
        listed = json.loads(index.read_bytes())
        if has_splits:
            names = listed["splits"]
        else:
            names = [entry["filename"] for entry in listed["_data_files"]]
        strays = [name for name in names if Path(name).name != name or name in ("", "..")]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InvalidFileError(f"{index} is damaged, or `datasets` did not write it") from None
    if strays:
        raise InvalidFileError(f"{index} lists {strays[0]!r}, which is not in its folder")
    if not has_splits:
        return [folder / name for name in names]
    if len(names) > 1:
        raise _several_splits(folder, names, folder / names[0])
    return [file for name in names for file in _saved_files(folder / name)]


def require_one_split(folder: Location, inputs: list[Input]) -> None:
    """Refuse a folder whose names show several splits: test data would leak into training."""
    splits: dict[str, str] = {}
    all_are_in_a_split = True
    for input in inputs:
        if found := _SPLIT.search(input.name.lower()):
            rest = input.name[found.end() :]
            example = input.name[: found.end()] + (rest.partition("/")[0] if "/" in rest else "*")
            splits.setdefault(found[1], example)
        else:
            all_are_in_a_split = False
    # A source tree may well have `train.py` and `test/` among its other files.
    is_table = inputs[0].format not in ("text", "lines")
    if len(splits) > 1 and (all_are_in_a_split or (is_table and "train" in splits)):
        example = splits.get("train") or next(iter(splits.values()))
        raise _several_splits(folder, list(splits), folder / example)


def _several_splits(folder: Location, splits: list[str], example: Location) -> OptionError:
    return OptionError(
        f"{folder} has the splits {', '.join(splits)}, which must not be mixed by accident. "
        f"Name each one that you want to read, such as {example}"
    )
