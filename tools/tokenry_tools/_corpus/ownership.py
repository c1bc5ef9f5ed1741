"""Which files in an output folder are a job's to replace and delete.

A name alone shows nothing. A shard is ours because the manifest lists it, or because a job's
description shows that the folder passed this check before the job began to write there.
"""

import json
import os
import re
from collections.abc import Iterator

from tokenry_tools._corpus.manifest import (
    FORMAT,
    MANIFEST,
    UNFINISHED,
    CorpusError,
    file_names,
    read_manifest,
)
from tokenry_tools._storage.paths import Location

JOB = "job.json"
LOCK = "lock"
SHARD_FILE = re.compile(r"\d{6,}-\d{4,}\.(ids|bounds|mask|skips)\.npy")
RECEIPT = re.compile(r"\d{6,}-\d{4,}\.shard\.json")
STAGING = re.compile(r"run-[0-9a-f]{32}")

_OPENING = f'{{\n "format": "{FORMAT}"'.encode()


def named(folder: Location, pattern: re.Pattern[str]) -> list[Location]:
    return [path for path in _visible(folder) if pattern.fullmatch(path.name)]


def require_ours(folder: Location) -> None:
    """Refuse a folder in which a job would replace, or later delete, someone else's files."""
    if stranger := next(_strangers(folder), None):
        name = os.path.join(*stranger.parts[len(folder.parts) :])
        raise CorpusError(
            f"{folder} holds files that are not a corpus, such as {name}: choose an empty or new "
            "folder"
        )


def _strangers(folder: Location) -> Iterator[Location]:
    manifest, work = folder / MANIFEST, folder / UNFINISHED
    if _is_there(manifest) and not _describes_a_corpus(manifest):
        yield manifest
    if _is_there(work):
        yield from _strangers_at_work(work)
    if (work / JOB).exists():
        return
    if manifest.exists():
        yield from _unlisted_shards(folder)
    else:
        yield from (path for path in _visible(folder) if path != work)


def _is_there(path: Location) -> bool:
    return path.is_symlink() or path.exists()


def _strangers_at_work(work: Location) -> Iterator[Location]:
    if work.is_symlink() or not work.is_dir():
        yield work
        return
    for path in _visible(work):
        if path.name == JOB:
            is_ours = _describes_a_corpus(path)
        elif path.name == LOCK:
            # Taking a lock empties its file.
            is_ours = path.is_file() and ((work / JOB).exists() or not path.read_bytes())
        else:
            is_ours = bool(RECEIPT.fullmatch(path.name) or STAGING.fullmatch(path.name))
        if not is_ours:
            yield path


def _unlisted_shards(folder: Location) -> list[Location]:
    try:
        shards = read_manifest(folder / MANIFEST)["shards"]
    except CorpusError:
        # The job reports this in its turn, unless it is told to discard the corpus.
        return []
    listed = {name for shard in shards for name in file_names(shard)}
    return [path for path in named(folder, SHARD_FILE) if path.name not in listed]


def _visible(folder: Location) -> list[Location]:
    """A job neither minds nor touches hidden files, such as `.DS_Store` and `.gitignore`."""
    paths: list[Location] = [path for path in folder.iterdir() if not path.name.startswith(".")]
    return sorted(paths, key=lambda path: path.name)


def _describes_a_corpus(path: Location) -> bool:
    if not path.is_file():
        return False
    data = path.read_bytes()
    try:
        described = json.loads(data)
    except (ValueError, RecursionError):
        return data.startswith(_OPENING)  # Ours, but cut short or damaged.
    return isinstance(described, dict) and described.get("format") == FORMAT
