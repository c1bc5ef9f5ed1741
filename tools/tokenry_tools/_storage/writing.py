"""Puts files in place whole, and removes them, on any system and in any store."""

import io
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from tokenry.errors import StorageError, TokenryError
from tokenry_tools._storage.maps import release_idle_maps
from tokenry_tools._storage.paths import Location
from tokenry_tools._storage.remote import StorePath

_PAUSES = (0, 0.05, 0.2, 1)
_SYNC_BYTES = 2 << 20


def staged(path: Location, staging: Location | None = None) -> AbstractContextManager[IO[bytes]]:
    """Open a file that appears at `path` whole when the block ends, or not at all.

    On a disk it is written in the folder `staging`, by default the one that holds `path`. For a
    store it is written in the system's temporary folder and then uploaded.
    """
    if isinstance(path, StorePath):
        return _uploaded(path)
    return _renamed(path, staging if isinstance(staging, Path) else path.parent)


def _new_part(folder: Path) -> Path:
    # The name is unique because a cluster may run a task twice at once.
    return folder / f".tokenry-{uuid.uuid4().hex}.part"


class _SyncingFile(io.BufferedRandom):
    """A file that goes to the disk while it is written, so that its last sync is brief."""

    def __init__(self, path: Path, syncer: Executor) -> None:
        super().__init__(io.FileIO(path, "x+"))
        self._syncer, self._unsynced = syncer, 0
        self._syncing: Future[None] | None = None

    def write(self, data: Any) -> int:
        size = super().write(data)
        self._unsynced += size
        if self._unsynced >= _SYNC_BYTES and (self._syncing is None or self._syncing.done()):
            self.wait_for_sync()
            self._syncing, self._unsynced = self._syncer.submit(os.fsync, self.fileno()), 0
        return size

    def wait_for_sync(self) -> None:
        """The system tells of a failed write only once, so each sync's error must be raised."""
        if self._syncing is not None:
            self._syncing.result()


@contextmanager
def _durable(path: Path) -> Iterator[IO[bytes]]:
    """Open a new file, which is on the disk when the block ends."""
    syncer = ThreadPoolExecutor(1)
    with _SyncingFile(path, syncer) as file, syncer:
        yield file
        file.flush()
        file.wait_for_sync()
        os.fsync(file.fileno())


@contextmanager
def _renamed(path: Path, staging: Path) -> Iterator[IO[bytes]]:
    part = _new_part(staging)
    try:
        with _durable(part) as file:
            yield file
        _when_free(lambda: part.replace(path))
    finally:
        part.unlink(missing_ok=True)


@contextmanager
def _uploaded(path: StorePath) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryDirectory(prefix="tokenry-") as folder:
        part = os.path.join(folder, "part")
        with open(part, "w+b") as file:
            yield file
        path.upload(part)


class FileGroup:
    """Files that belong together. None is in place before all have been written."""

    def __init__(self) -> None:
        self.paths: list[Location] = []
        self._parts: list[Path] = []

    @contextmanager
    def open(self, path: Location) -> Iterator[IO[bytes]]:
        folder = path.parent if isinstance(path, Path) else Path(tempfile.gettempdir())
        folder.mkdir(parents=True, exist_ok=True)
        part = _new_part(folder)
        self.paths.append(path)
        self._parts.append(part)
        with _durable(part) as file:
            yield file

    def put_in_place(self) -> None:
        """Do so in the order in which the files were opened."""
        for part, path in zip(self._parts, self.paths, strict=True):
            if isinstance(path, StorePath):
                path.upload(str(part))
            else:
                _when_free(partial(part.replace, path))

    def __enter__(self) -> "FileGroup":
        return self

    def __exit__(self, *exception: object) -> None:
        for part in self._parts:
            part.unlink(missing_ok=True)


def write_whole(path: Location, data: bytes) -> None:
    """Replace a user's file. If that fails, the earlier file stays as it was."""
    if isinstance(path, Path) and path.exists():
        if not path.is_file():  # A pipe or a device cannot be replaced.
            path.write_bytes(data)
            return
        path = path.resolve()
        with staged(path) as file:
            shutil.copymode(path, file.name)
            file.write(data)
    else:
        with staged(path) as file:
            file.write(data)


@contextmanager
def reporting_write_errors(path: Location, advice: str = "") -> Iterator[None]:
    """Turn an `OSError` into a `StorageError` that names `path`."""
    try:
        yield
    except TokenryError:
        raise
    except OSError as error:
        cause = error.strerror or str(error)
        if isinstance(error, PermissionError) and advice:
            cause += " (on Windows, also while a program holds arrays of the corpus)"
        raise StorageError(f"cannot write {path}: {cause}{advice}") from error


def remove(path: Location) -> None:
    _when_free(lambda: path.unlink(missing_ok=True))


def remove_folder(folder: Location) -> None:
    """Remove a folder that holds only files."""
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)
        return
    for path in folder.iterdir():
        path.unlink()
    with suppress(OSError):
        folder.rmdir()


def _when_free(change: Callable[[], object]) -> None:
    """Windows refuses to touch a file that a corpus has mapped or a virus scanner is reading."""
    for pause in _PAUSES:
        try:
            change()
            return
        except PermissionError:
            release_idle_maps()
            time.sleep(pause)
    change()
