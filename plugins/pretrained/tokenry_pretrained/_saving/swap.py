"""Changing a folder's files all at once, or not at all.

New files are written to a staging folder, and old ones are moved into it. A list of those moves
is kept there too, from which the next writer undoes a change that was killed halfway.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tokenry import StorageError, TokenryError
from tokenry.plugin import Folder, LocalFolder
from tokenry_pretrained._config.config import SETTINGS_FILES
from tokenry_pretrained._source.choose import VOCABULARY_FILES

_STAGING = ".tokenry-staging"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a folder, wait until no one else writes to it, and undo what a killed writer left."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            _lock(folder, held)
            _clean_up(folder)
            yield
    except TokenryError:
        raise
    except OSError as error:
        raise StorageError(
            f"Cannot write to {folder}: {error.strerror or error}. What was there is unchanged. "
            "Choose a folder that can be written and has room."
        ) from error


def _lock(folder: Path, held: ExitStack) -> None:
    """Take a lock that leaves no file behind, and that ends with a killed process."""
    if sys.platform == "win32":
        from filelock import FileLock

        held.enter_context(FileLock(folder / ".tokenry-lock"))
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        held.callback(os.close, descriptor)
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)


def in_safe_order(
    folder: Folder, new: Collection[str], remove: Collection[str]
) -> tuple[list[str], list[str]]:
    """Return the files that leave and then those that arrive, so that no mixture ever loads."""
    old = [name for name in {*new, *remove} if folder.names(name)]
    # Vocabularies leave first and arrive last: one without its settings would load, wrongly.
    rank = {name: index for index, name in enumerate(VOCABULARY_FILES)}
    old.sort(key=lambda name: (name in SETTINGS_FILES, -rank.get(name, len(rank))))
    return old, sorted(
        new, key=lambda name: (name not in SETTINGS_FILES, rank.get(name, len(rank)))
    )


def swap_files(folder: Path, files: Mapping[str, bytes], remove: Collection[str] = ()) -> None:
    """Write these files and remove those, in a folder that the caller has `locked`."""
    for name in (*files, *remove):
        if (folder / name).is_dir() and not (folder / name).is_symlink():
            raise IsADirectoryError(f"{name} is a folder")
    staging = folder / _STAGING
    leaving, arriving = in_safe_order(LocalFolder(folder), files, remove)
    try:
        staging.mkdir()
        for number, name in enumerate(arriving):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            _write(staging / f"{number}.new", files[name])
        stamps = [_stamp(staging / f"{number}.new") for number in range(len(arriving))]
        moves = {"leaving": leaving, "arriving": list(zip(arriving, stamps, strict=True))}
        _write(staging / "moves.json", json.dumps(moves).encode())
        for number, name in enumerate(leaving):
            os.replace(folder / name, staging / f"{number}.old")
        for number, name in enumerate(arriving):
            os.replace(staging / f"{number}.new", folder / name)
    finally:
        _clean_up(folder)


def _write(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _stamp(path: Path) -> list[int] | None:
    with suppress(OSError):
        return [path.stat().st_size, path.stat().st_mtime_ns]
    return None


def _clean_up(folder: Path) -> None:
    """Remove the staging folder. If its change is unfinished, first put the old files back."""
    staging = folder / _STAGING
    if not staging.is_dir():
        return
    try:
        moves = json.loads((staging / "moves.json").read_bytes())
    except (FileNotFoundError, ValueError):  # nothing had been moved yet
        moves = None
    if moves and any(staging.glob("*.new")):
        for name, stamp in reversed(moves["arriving"]):
            if _stamp(folder / name) == stamp and _is_inside(folder, name):
                (folder / name).unlink()
        for number, name in reversed(list(enumerate(moves["leaving"]))):
            old = staging / f"{number}.old"
            # A file that someone has put there since is newer than the one that was moved away.
            is_free = not os.path.lexists(folder / name) and _is_inside(folder, name)
            if os.path.lexists(old) and is_free:
                os.rename(old, folder / name)
    (staging / "moves.json").unlink(missing_ok=True)
    shutil.rmtree(staging, ignore_errors=True)


def _is_inside(folder: Path, name: str) -> bool:
    """The list of moves may have come with a folder from elsewhere."""
    return (folder / name).parent.resolve().is_relative_to(folder.resolve())
