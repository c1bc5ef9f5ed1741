"""Ranges of a corpus's files as NumPy arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from tokenry.errors import StorageError
from tokenry_tools._corpus.manifest import Stored
from tokenry_tools._corpus.npy import damaged, item_size, missing, open_array
from tokenry_tools._extras import missing_extra
from tokenry_tools._storage import maps
from tokenry_tools._storage.paths import Location
from tokenry_tools._storage.remote import StorePath

# The other modules take NumPy from here, so that its absence is always this one error.
try:
    import numpy as np
    from numpy.typing import NDArray
except ImportError:
    raise missing_extra("reading a corpus as NumPy arrays", "tools") from None

__all__ = ["NDArray", "np"]

Ids = NDArray[np.unsignedinteger[Any]]
Row = NDArray[np.int64]
Numbers = NDArray[np.integer[Any]]

# Fewer than the process may map, so that some are left for arrays that the caller still holds.
_KEPT_MAPS = 96
# A request costs as much as reading a page, and neighbouring documents are often wanted next.
_PAGE_BYTES = 256 << 10
_KEPT_PAGES = 128


class MappedArrays:
    """Reads from maps while there are file handles to spare, and makes copies after that."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._mapped = lru_cache(_KEPT_MAPS)(partial(_map, folder))
        maps.caches.add(self._mapped)

    def read(self, stored: Stored, start: int, stop: int) -> NDArray[Any]:
        """The items from `start` up to `stop`, read-only."""
        try:
            return self._mapped(stored)[start:stop]
        except maps.TooManyMapsError:
            return read_copy(self._folder, stored, start, stop)


def _map(folder: Path, stored: Stored) -> NDArray[Any]:
    maps.require_room()
    with open_array(folder, stored) as file:
        return np.frombuffer(maps.map_file(file), stored.dtype, stored.length, file.tell())


class PagedArrays:
    """Reads from a store, and keeps the pages that were used last."""

    def __init__(self, folder: StorePath) -> None:
        self._folder = folder
        self._first_bytes: dict[str, int] = {}
        self._page = lru_cache(_KEPT_PAGES)(self._fetch_page)

    def read(self, stored: Stored, start: int, stop: int) -> NDArray[Any]:
        """The items from `start` up to `stop`, read-only."""
        page_items = _PAGE_BYTES // item_size(stored.dtype)
        page, offset = divmod(start, page_items)
        if offset + stop - start > page_items or start == stop:
            return np.frombuffer(self._fetch(stored, start, stop), stored.dtype)
        items = np.frombuffer(self._page(stored, page), stored.dtype)
        # A copy, or a short document that the caller keeps would keep its whole page.
        return np.frombuffer(items[offset : offset + stop - start].tobytes(), stored.dtype)

    def _fetch_page(self, stored: Stored, page: int) -> bytes:
        page_items = _PAGE_BYTES // item_size(stored.dtype)
        return self._fetch(stored, page * page_items, min((page + 1) * page_items, stored.length))

    def _fetch(self, stored: Stored, start: int, stop: int) -> bytes:
        if start == stop:
            return b""
        if stored.name not in self._first_bytes:
            with open_array(self._folder, stored) as file:
                self._first_bytes[stored.name] = file.tell()
        first, size = self._first_bytes[stored.name], item_size(stored.dtype)
        path = self._folder / stored.name
        with reporting_read_errors(path):
            return path.read_range(first + start * size, first + stop * size)


@contextmanager
def reporting_read_errors(path: Location) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise missing(path) from None
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}") from error


def read_copy(folder: Location, stored: Stored, start: int, stop: int) -> NDArray[Any]:
    """Read without a map, whose pages would count as this process's memory."""
    size = item_size(stored.dtype)
    with open_array(folder, stored) as file:
        file.seek(file.tell() + start * size)
        return np.frombuffer(file.read((stop - start) * size), stored.dtype)


def read_ranges(
    folder: Location, stored: Stored, ranges: list[tuple[int, int, int]], into: NDArray[Any]
) -> None:
    """Copy each range of the file (start, length, place) to that place in `into`."""
    size, target = item_size(stored.dtype), into.view("u1").data
    with open_array(folder, stored) as file:
        first = file.tell()
        for start, length, place in ranges:
            file.seek(first + start * size)
            part = target[place * size : (place + length) * size]
            if file.readinto(part) < len(part):  # type: ignore[attr-defined]
                raise damaged(folder / stored.name, "it is cut short")


def joined(pieces: list[NDArray[Any]]) -> Row:
    """A copy in the type that PyTorch takes for ids and labels. It warns of read-only arrays."""
    return np.concatenate(pieces, dtype=np.int64)
