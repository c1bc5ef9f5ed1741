"""Where Tokenry keeps its files, and how it writes them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def cache_dir() -> Path:
    """Return Tokenry's cache folder, which may not exist yet."""
    if chosen := os.environ.get("TOKENRY_CACHE"):
        return Path(chosen).expanduser()
    if sys.platform == "linux":  # importing platformdirs would add a fifth to the first load
        return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "tokenry")
    import platformdirs

    return platformdirs.user_cache_path("tokenry", appauthor=False, opinion=False)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file for writing that appears at `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_cache(path: Path, data: bytes) -> None:
    """Write a cache's file where that is possible. Without it, a load only gets slower."""
    with suppress(OSError), atomic_file(path) as file:
        file.write(data)
