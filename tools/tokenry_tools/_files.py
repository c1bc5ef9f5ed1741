"""Users' files: finding them, and reading them as text."""

import codecs
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tokenry_tools._storage.remote import StorePath

STANDARD_INPUT = "-"


def walk(
    folder: Path,
    leave_out: Callable[[Path], bool] = lambda path: False,
    on_error: Callable[[Path, OSError], None] | None = None,
) -> Iterator[Path]:
    """The files under a folder in order of name, but for hidden ones.

    `leave_out` is asked about each file and each folder, from the top down. A folder that cannot
    be listed raises, unless there is an `on_error` to tell.
    """
    seen = {folder.resolve()}

    def names_in(parent: Path) -> list[str]:
        try:
            return sorted(os.listdir(parent))
        except OSError as error:
            if on_error is None:
                raise
            on_error(parent, error)
            return []

    def visit(parent: Path) -> Iterator[Path]:
        for name in names_in(parent):
            path = parent / name
            if name.startswith(".") or leave_out(path):
                continue
            if os.path.isdir(path):
                # Links are followed, but never twice to one folder: they may form a ring.
                if (real := path.resolve()) not in seen:
                    seen.add(real)
                    yield from visit(path)
            # Pipes and devices are passed over. A dead link is for the reader to report.
            elif os.path.isfile(path) or not os.path.exists(path):
                yield path

    return visit(folder)


def walk_store(folder: StorePath, leave_out: Callable[[StorePath], bool]) -> Iterator[StorePath]:
    """The same as `walk`, for a folder in a store."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if path.name.startswith(".") or leave_out(path):
            continue
        if path.is_dir():
            yield from walk_store(path, leave_out)
        else:
            yield path


def to_text(data: bytes) -> str:
    """UTF-8 as text, less a byte-order mark. Raises `UnicodeDecodeError`."""
    return data.decode("utf-8-sig")


def is_utf16(data: bytes) -> bool:
    """Only to name the cause: PowerShell's `>` and Excel's "Unicode text" write UTF-16."""
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def why_not_text(error: UnicodeDecodeError) -> str:
    if is_utf16(error.object):
        return "not UTF-8 (it starts as UTF-16 does); save it as UTF-8"
    return f"not UTF-8 (byte 0x{error.object[error.start]:02x}); save it as UTF-8"


def line_of(error: UnicodeDecodeError) -> int:
    return error.object.count(b"\n", 0, error.start) + 1
