"""What an earlier load learnt about a revision, so that a later one needs no client at all.

The files themselves are in huggingface_hub's cache, at the places that it named. Without a record
a load is only slower.
"""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tokenry.plugin import cache_dir, write_cache

# Every file of a commit, with its size in bytes, or None where a mirror does not say.
Sizes = dict[str, int | None]


class Record(NamedTuple):
    """A revision of a repository, as it was last loaded.

    Attributes:
        commit: The commit that the revision stood for.
        snapshot: The folder into which the client put that commit's files, if it fetched any.
        stamp: When the folder around `snapshot` had last changed.
    """

    commit: str
    snapshot: str | None
    stamp: int | None

    def is_current(self) -> bool:
        """Say whether no library has fetched another commit since, which would be the newer."""
        return self.stamp == stamp_of(self.snapshot)


def stamp_of(snapshot: str | None) -> int | None:
    """Return a number that changes when a snapshot appears beside this one."""
    if snapshot is not None:
        with suppress(OSError):
            return os.stat(os.path.dirname(snapshot)).st_mtime_ns
    return None


def our_folder(repo: str) -> Path:
    """Return a repository's folder in Tokenry's own cache."""
    return cache_dir() / "hub" / f"models--{repo.replace('/', '--')}"


def record_path(repo: str, revision: str, hub_cache: str) -> Path:
    """Return where the record of a revision in one of the Hub's caches is kept."""
    key = hashlib.sha256(ascii((revision, hub_cache)).encode()).hexdigest()
    return our_folder(repo) / f"{key}.json"


def read_record(path: Path) -> Record | None:
    """Return a record, or None if it is absent or damaged."""
    with suppress(OSError, ValueError, TypeError):
        return Record(**json.loads(path.read_bytes()))
    return None


def write_record(path: Path, record: Record) -> None:
    """Keep a record, where the cache can be written."""
    write_cache(path, json.dumps(record._asdict()).encode())


def read_sizes(repo: str, commit: str) -> Sizes | None:
    """Return the list of a commit's files, or None if it is absent or damaged."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((our_folder(repo) / commit / "files.json").read_bytes()))
    return None


def write_sizes(repo: str, commit: str, sizes: Sizes) -> None:
    """Keep the list of a commit's files, where the cache can be written."""
    write_cache(our_folder(repo) / commit / "files.json", json.dumps(sizes).encode())
