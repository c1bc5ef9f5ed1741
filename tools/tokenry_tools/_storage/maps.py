"""Keeps count of the shards that this process has mapped into memory.

Each map holds a file handle for as long as any array points into it, and macOS allows a process
256. On Windows, a file can be neither replaced nor removed while it is mapped.
"""

import mmap
from typing import IO, Any
from weakref import WeakSet

_MOST_MAPS = 128

_maps: WeakSet[mmap.mmap] = WeakSet()
caches: WeakSet[Any] = WeakSet()
"""The `lru_cache` functions in which open corpora keep maps for later."""


class TooManyMapsError(Exception):
    pass


def require_room() -> None:
    if len(_maps) >= _MOST_MAPS:
        raise TooManyMapsError


def map_file(file: IO[bytes]) -> mmap.mmap:
    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _maps.add(mapped)
    return mapped


def release_idle_maps() -> None:
    """Close every map that no array of the caller's points into."""
    for cache in list(caches):
        cache.cache_clear()
