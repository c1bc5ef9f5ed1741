"""Keeps compiled tables on disk. Whatever happens to them, a load only gets slower."""

from __future__ import annotations

from binascii import crc32
from contextlib import suppress
from pathlib import Path

from tokenry.plugin import atomic_file, cache_dir
from tokenry_bpe._kernel import TABLES_VERSION, NativeVocab
from tokenry_bpe._readers import Reader

MAX_TOTAL_BYTES = 256 * 2**20
# A smaller file compiles in a few milliseconds.
MIN_SOURCE_BYTES = 2**18
# Up to this size, comparing a file with a copy takes less time than importing `hashlib`.
MAX_COPIED_BYTES = 2**21


def read(reader: Reader) -> NativeVocab | None:
    """Return the tables that this kernel once compiled from the same content, if they are whole."""
    if len(reader.file.data) >= MIN_SOURCE_BYTES:
        with suppress(OSError):
            path, owner = _place(reader)
            if path.is_file():
                size = path.stat().st_size - len(owner)
                if 0 < size <= MAX_TOTAL_BYTES:
                    return NativeVocab.restore(path, size, owner)
    return None


def write(reader: Reader, vocab: NativeVocab) -> None:
    """Save tables if the cache is writable, and delete the oldest files beyond the cap."""
    if len(reader.file.data) >= MIN_SOURCE_BYTES:
        with suppress(OSError):
            path, owner = _place(reader)
            with atomic_file(path) as file:
                file.writelines([vocab.saved(), owner])
            _trim(path.parent)


def _place(reader: Reader) -> tuple[Path, bytes]:
    """Return the path of a file's tables, and what they end in to show whose they are.

    That has their name, so that tables which were renamed or copied over are stale.
    """
    file, (layout, start) = reader.file, reader.layout
    if len(file.data) <= MAX_COPIED_BYTES:
        key, copy = f"{crc32(file.data):08x}", file.data
    else:
        key, copy = file.sha256, b""
    name = f"{key}-{layout}{start}-{TABLES_VERSION:x}.tables"
    return cache_dir() / "bpe" / name, name.encode() + copy


def _trim(folder: Path) -> None:
    files = [(path.stat(), path) for path in folder.iterdir()]
    total = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        total += status.st_size
        if total > MAX_TOTAL_BYTES:
            path.unlink(missing_ok=True)
