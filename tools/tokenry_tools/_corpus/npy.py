"""Writes and checks a shard's `.npy` files without NumPy, which is larger than the command."""

import ast
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import xxhash

from tokenry.errors import StorageError, TokenryError
from tokenry_tools._corpus.manifest import CorpusError, Shard, Stored, arrays_of
from tokenry_tools._storage.paths import Location

_MAGIC = b"\x93NUMPY"
# What NumPy gives a flat array of any length, so the header can be written again in its place.
_HEADER_SIZE = 128
_CHUNK = 1 << 20


def item_size(dtype: str) -> int:
    return int(dtype[-1])


class ArrayWriter:
    """A flat array, written piece by piece."""

    def __init__(self, file: IO[bytes], dtype: str) -> None:
        self._file = file
        self._dtype = dtype
        self.length = 0
        file.write(self._header())

    def extend(self, data: bytes | memoryview) -> None:
        """Add items that are already little-endian and of the array's type."""
        self.length += self._file.write(data) // item_size(self._dtype)

    def finish(self) -> str:
        """Put the length in the header, and return the file's checksum."""
        self._file.seek(0)
        self._file.write(self._header())
        return _checksum(self._file)

    def _header(self) -> bytes:
        about = f"{{'descr': '{self._dtype}', 'fortran_order': False, 'shape': ({self.length},), }}"
        start = _MAGIC + b"\x01\x00" + struct.pack("<H", _HEADER_SIZE - 10)
        return (start + about.encode()).ljust(_HEADER_SIZE - 1) + b"\n"


def _checksum(file: IO[bytes]) -> str:
    file.seek(0)
    digest = xxhash.xxh3_128()
    while data := file.read(_CHUNK):
        digest.update(data)
    return digest.hexdigest()


@contextmanager
def open_array(folder: Location, stored: Stored) -> Iterator[IO[bytes]]:
    """The file at its first item, if its type and length are those in the manifest."""
    path = folder / stored.name
    try:
        with path.open("rb") as file:
            if _read_header(file) != (stored.dtype, (stored.length,)):
                raise damaged(path, "its type or length is not the manifest's")
            start = file.tell()
            if file.seek(0, os.SEEK_END) - start < stored.length * item_size(stored.dtype):
                raise damaged(path, "it is cut short")
            file.seek(start)
            yield file
    except TokenryError:
        raise
    except FileNotFoundError:
        raise missing(path) from None
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}") from error


def _read_header(file: IO[bytes]) -> tuple[object, object] | None:
    start = file.read(len(_MAGIC) + 2)
    if not start.startswith(_MAGIC):
        return None
    # Later versions of the format have four bytes for the header's length.
    length = int.from_bytes(file.read(2 if start.endswith(b"\x01\x00") else 4), "little")
    try:
        header = ast.literal_eval(file.read(min(length, 10_000)).decode())
        return header["descr"], header["shape"]
    except (ValueError, SyntaxError, LookupError, TypeError, RecursionError, MemoryError):
        return None


def check_span(folder: Location, shard: Shard, dtype: str) -> None:
    """A check that costs two reads: the shard's documents start and end where its ids do."""
    bounds = arrays_of(shard, dtype)["bounds"]
    size = item_size(bounds.dtype)
    with open_array(folder, bounds) as file:
        start = file.tell()
        first = file.read(size)
        file.seek(start + size * shard["documents"])
        last = file.read(size)
    if struct.unpack("<2q", first + last) != (0, shard["tokens"]):
        raise damaged(folder / bounds.name, "it does not span the shard's ids")


def verify_shard(folder: Location, shard: Shard, dtype: str) -> None:
    """Read the shard's files in full, and raise `CorpusError` if one is not as it was written."""
    for stored in arrays_of(shard, dtype).values():
        with open_array(folder, stored) as file:
            if stored.checksum is not None and _checksum(file) != stored.checksum:
                raise damaged(folder / stored.name, "its checksum is not the manifest's")
    check_span(folder, shard, dtype)


def damaged(path: Location, cause: str) -> CorpusError:
    return CorpusError(f"{path} is damaged ({cause}): run the job again to restore it")


def missing(path: Location) -> CorpusError:
    return CorpusError(f"{path} is missing: run the job again to restore it")
