"""Users' files: finding them, and reading them as text."""

import os
from collections.abc import Iterator
from pathlib import Path


def walk(folder: Path, without: Path | None = None) -> Iterator[Path]:
    """The files under a folder in order of name, but for hidden ones and the folder `without`."""
    seen = {folder.resolve()} | ({without.resolve()} if without else set())

    def visit(parent: Path) -> Iterator[Path]:
        for name in sorted(os.listdir(parent)):
            path = parent / name
            if name.startswith("."):
                continue
            if path.is_dir():
                # Links are followed, but never twice to one folder: they may form a ring.
                if (real := path.resolve()) not in seen:
                    seen.add(real)
                    yield from visit(path)
            elif path.is_file() or not path.exists():  # A dead link is for the reader to report.
                yield path

    return visit(folder)


def to_text(data: bytes) -> str:
    """UTF-8 as text, less a byte-order mark. Raises `UnicodeDecodeError`."""
    return data.decode("utf-8-sig")


def why_not_text(error: UnicodeDecodeError) -> str:
    return f"not UTF-8 (byte 0x{error.object[error.start]:02x}); save it as UTF-8"


def line_of(error: UnicodeDecodeError) -> int:
    return error.object.count(b"\n", 0, error.start) + 1
