"""Keeps what was made of a large vocabulary. Whatever happens to it, a load only gets slower.

A file here holds a checksum, a line of settings and the pipeline.
"""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tokenry.plugin import Contents, SourceFile, atomic_file, cache_dir
from tokenry_gguf._repairs import is_in_ollamas_store
from tokenry_pretrained import character_map_steps, ranked_by_score

MAX_TOTAL_BYTES = 128 * 2**20
# A smaller vocabulary is read in a tenth of a second.
MIN_SOURCE_BYTES = 2**19


def cached(file: SourceFile, pre: str | None, read: Callable[[], Contents]) -> Contents:
    """Return `read()`, or what that gave for the same file, option and code."""
    if len(file.data) < MIN_SOURCE_BYTES:
        return read()
    path = None
    with suppress(OSError, ValueError):
        path = cache_dir() / "gguf" / f"{_key(file, pre)}.contents"
        checksum, settings, pipeline = path.read_bytes().split(b"\n", 2)
        if checksum == _checksum(path, settings, pipeline):
            return Contents(pipeline, json.loads(settings))

    contents = read()
    if path is not None and isinstance(contents.pipeline, bytes):
        with suppress(OSError):
            _write(path, json.dumps(contents.settings).encode(), contents.pipeline)
    return contents


def _key(file: SourceFile, pre: str | None) -> str:
    """The code counts by its source, since an install from a repository keeps one version."""
    key = hashlib.sha256(f"{file.sha256} {pre!a} {is_in_ollamas_store(file)}".encode())
    helpers = [
        Path(helper.__code__.co_filename) for helper in (character_map_steps, ranked_by_score)
    ]
    for source in (*sorted(Path(__file__).parent.glob("*.py")), *helpers):
        key.update(source.read_bytes())
    return key.hexdigest()


def _checksum(path: Path, settings: bytes, pipeline: bytes) -> bytes:
    return b"%d" % zlib.crc32(pipeline, zlib.crc32(path.name.encode() + settings))


def _write(path: Path, settings: bytes, pipeline: bytes) -> None:
    with atomic_file(path) as file:
        file.writelines([_checksum(path, settings, pipeline), b"\n", settings, b"\n", pipeline])
    room = MAX_TOTAL_BYTES
    for kept in sorted(path.parent.glob("*.contents"), key=lambda entry: -entry.stat().st_mtime):
        room -= kept.stat().st_size
        if room < 0:
            kept.unlink()
