"""Places that hold a tokenizer's files, and reading a file from one."""

import codecs
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from tokenry._contract.format import Format, RangedFile
from tokenry._contract.limits import MAX_FILE_BYTES
from tokenry._contract.source import SourceFile
from tokenry._registry.claims import OPENING_BYTES, plugin_errors, recognize
from tokenry._registry.registry import registry
from tokenry.errors import InvalidFileError, StorageError


class Folder(ABC):
    """Files by name, each read once, and only when asked for. A name may have a subfolder."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.opened: dict[str, SourceFile] = {}

    @abstractmethod
    def names(self, pattern: str) -> list[str]:
        """Return the names that match, in order, without reading the files."""

    @abstractmethod
    def fetch(self, name: str) -> SourceFile:
        """Read a file that is here, usually through `read_file` or `read_ranged`."""

    def read(self, name: str) -> SourceFile:
        """Return a file that is known to be here."""
        if name not in self.opened:
            self.opened[name] = self.fetch(name)
        return self.opened[name]

    def get(self, name: str) -> SourceFile | None:
        """Return the file of this name, if there is one."""
        return self.read(name) if name in self.opened or self.names(name) else None

    def finish(self) -> None:  # noqa: B027
        """Note that a load has asked for all its files. Raise if they changed meanwhile."""


class LocalFolder(Folder):
    """A folder on this machine."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.path = path
        self._listings: dict[str, list[str]] = {}
        self._versions: dict[str, object] = {}

    def names(self, pattern: str) -> list[str]:
        names = self._list(pattern)
        self._listings.setdefault(pattern, names)
        return names

    def fetch(self, name: str) -> SourceFile:
        self._versions[name] = _version(self.path / name)
        return read_file(self.path / name)

    def finish(self) -> None:
        """Refuse what was read during a save, since it may be a part of each of two tokenizers."""
        if any(self._list(pattern) != names for pattern, names in self._listings.items()) or any(
            _version(self.path / name) != version for name, version in self._versions.items()
        ):
            raise StorageError(f"{self.path} changed while it was being loaded. Load it again.")

    def _list(self, pattern: str) -> list[str]:
        # A broken link counts as a file: skipping it would change ids.
        path = self.path / pattern
        try:
            if "*" not in pattern:
                return [pattern] if path.is_file() or path.is_symlink() else []
            if not path.parent.is_dir():
                return []
            files = (entry for entry in path.parent.iterdir() if not entry.is_dir())
            return matching((file.relative_to(self.path).as_posix() for file in files), pattern)
        except OSError as error:
            raise _unreadable(self.path, error) from error


def _version(path: Path) -> object:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


class MemoryFolder(Folder):
    """Files that are in memory."""

    def __init__(self, location: str, files: Mapping[str, bytes]) -> None:
        super().__init__(location)
        self._files = files

    def names(self, pattern: str) -> list[str]:
        return matching({*self._files, *self.opened}, pattern)

    def fetch(self, name: str) -> SourceFile:
        data = self._files[name]
        return read_ranged(
            RangedFile(name, name, len(data), lambda start, length: data[start : start + length])
        )


def matching(names: Iterable[str], pattern: str) -> list[str]:
    """Return the names that match. A wildcard takes no subfolder and no hidden file."""
    wanted = PurePosixPath(pattern)
    return sorted(
        str(path)
        for path in map(PurePosixPath, names)
        if path.parent == wanted.parent
        and (path == wanted or (fnmatchcase(path.name, wanted.name) and path.name[0] != "."))
    )


def read_file(path: Path) -> SourceFile:
    """Read a file on this machine."""
    try:
        with path.open("rb") as stream:
            size = stream.seek(0, 2)

            def read(start: int, length: int) -> bytes:
                stream.seek(min(start, size))
                return stream.read(max(min(length, size - start), 0))

            return read_ranged(RangedFile(path.name, str(path), size, read))
    except OSError as error:
        raise _unreadable(path, error) from error


def read_ranged(ranged: RangedFile) -> SourceFile:
    """Read a whole file, or only the part of it that its format asks for."""
    opening = ranged.read(0, OPENING_BYTES)
    _refuse_placeholder(opening, ranged)
    format = recognize(opening, ranged.location, extracting_formats())
    if format and format.extract:
        with plugin_errors(f"format {format.name!r}", ranged.location):
            return SourceFile(ranged.name, format.extract(ranged), format.name, ranged.location)
    if ranged.size > MAX_FILE_BYTES:
        raise ranged.invalid(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    data = opening if len(opening) == ranged.size else ranged.read(0, ranged.size)
    return SourceFile(ranged.name, data.removeprefix(codecs.BOM_UTF8), None, ranged.location)


def extracting_formats() -> list[Format]:
    """Return the formats whose files are read by ranges."""
    return [format for format in registry().formats() if format.extract]


def _refuse_placeholder(opening: bytes, file: RangedFile) -> None:
    """Refuse what no format could be: an empty file, a pointer or a web page."""
    start = opening.removeprefix(codecs.BOM_UTF8).lstrip()[:256].lower()
    if not start and len(opening) == file.size:
        raise file.invalid("it is empty")
    if start.startswith(b"version https://git-lfs."):
        raise InvalidFileError(
            f"Cannot load {file.location}: it is a Git LFS pointer, not the file itself. "
            "Run `git lfs pull` in its repository."
        )
    if start.startswith((b"<!doctype html", b"<html")):
        raise file.invalid("it is an HTML page, which a failed download leaves behind")


def _unreadable(path: Path, error: OSError) -> StorageError:
    return StorageError(f"Cannot read {path}: {error.strerror}. Check the path.")
