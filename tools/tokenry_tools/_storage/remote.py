"""A file or folder in a store that fsspec reaches, with the methods of `Path` that we use."""

from __future__ import annotations

import errno
import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import IO, Any

from tokenry.errors import MissingPluginError, OptionError, TokenryError
from tokenry_tools._extras import missing_extra

# Each read is a request, so small reads are gathered.
_BUFFER_BYTES = 256 << 10
# A secret key may have slashes in it.
_USER_AND_PASSWORD = re.compile(r"(?<=://)([^/@\s]*|[^/@\s:]*:(?!\d+/)[^@\s]*)@")
_QUERY = re.compile(r"\?([^\s'\"]*=[^\s'\"]*)")
_SECRET_OPTION = re.compile(r"key|secret|token|passw|credential|auth|connection_string", re.I)


def without_keys(text: str) -> str:
    """Remove the user, the password and the signed query from each URL in a text."""
    return _QUERY.sub("", _USER_AND_PASSWORD.sub("", text))


@dataclass(frozen=True, repr=False)
class StorePath:
    """A URL, or a path under it. Printing it never shows a key, and its errors are `OSError`s."""

    url: str
    options: Mapping[str, Any] = field(compare=False)
    parts: tuple[str, ...] = ()
    listed: Mapping[str, Any] | None = field(default=None, compare=False)
    """What the listing of its folder said about it, which saves a request for each file."""

    def __str__(self) -> str:
        first, *chained = without_keys(self.url).split("://", 1)[1].split("::")
        scheme = self.url.partition("://")[0]
        path = "/".join([first.rstrip("/"), *self.parts])
        return "::".join([f"{scheme}://{path}", *chained])

    __repr__ = __str__

    def __truediv__(self, name: str) -> StorePath:
        return replace(self, parts=(*self.parts, name), listed=None)

    @property
    def name(self) -> str:
        if self.parts:
            return self.parts[-1]
        return str(self).partition("://")[2].partition("::")[0].rpartition("/")[2]

    def with_name(self, name: str) -> StorePath:
        if self.parts:
            return replace(self, parts=(*self.parts[:-1], name), listed=None)
        before, _, after = self.url.rpartition(self.name)
        return replace(self, url=before + name + after, listed=None)

    def absolute(self) -> StorePath:
        return self

    def info(self) -> Mapping[str, Any]:
        if self.listed is not None and self.listed.get("size") is not None:
            return self.listed
        with self._connected() as (store, path):
            store.invalidate_cache()
            info: Mapping[str, Any] = store.info(path)
        return info

    def exists(self) -> bool:
        return self._kind() is not None

    def is_dir(self) -> bool:
        return self._kind() == "directory"

    def is_file(self) -> bool:
        return self._kind() == "file"

    def is_symlink(self) -> bool:
        return False

    def _kind(self) -> str | None:
        try:
            return str(self.info()["type"])
        except FileNotFoundError:
            return None

    def iterdir(self) -> Iterator[StorePath]:
        """The folder's files and folders. A store has no empty folders, so none is missing."""
        entries = []
        with suppress(FileNotFoundError), self._connected() as (store, path):
            store.invalidate_cache()
            entries = store.ls(path, detail=True)
        for entry in entries:
            full_name = entry["name"].rstrip("/")
            # Some tools mark a folder with an empty object of its own name.
            if full_name.strip("/") != path.strip("/"):
                yield replace(self / full_name.rpartition("/")[2], listed=entry)

    def matches(self) -> list[StorePath]:
        """The paths that a URL with `*` in it stands for, in order of name."""
        with self._connected() as (store, path):
            store.invalidate_cache()
            found = sorted(store.glob(path))
        fixed = self.url[: self.url.rindex("/", 0, self.url.index("*")) + 1]
        start = path.rfind("/", 0, path.index("*")) + 1
        _, chain, rest = self.url[len(fixed) :].partition("::")
        folder = replace(self, url=fixed + chain + rest)
        return [replace(folder, parts=tuple(name[start:].split("/"))) for name in found]

    def size(self) -> int:
        size = self.info().get("size")
        if size is None:
            raise OSError(errno.EIO, "the server does not tell the file's size", str(self))
        return int(size)

    def version(self) -> str:
        """A value that changes when the file is replaced, where the store has one."""
        info = self.info()
        values = (info.get(key) for key in ("ETag", "etag", "generation", "mtime"))
        return str(next(filter(None, values), "")).strip('"')

    def read_bytes(self) -> bytes:
        with self._connected() as (store, path):
            return bytes(store.cat_file(path))

    def read_range(self, start: int, stop: int) -> bytes:
        with self._connected() as (store, path):
            data = bytes(store.cat_file(path, start=start, end=stop))
        if len(data) > stop - start:  # A plain web server sends the whole file for any range.
            data = data[start:stop]
        if len(data) < stop - start:
            raise OSError(errno.EIO, "the store sent only a part of the file", str(self))
        return data

    def open(self, mode: str = "rb") -> IO[bytes]:
        return io.BufferedReader(_RangeReader(self, self.size()), _BUFFER_BYTES)

    def upload(self, local: str) -> None:
        """Copy a local file here. An object store shows it only once it is whole."""
        with self._connected() as (store, path):
            if _has_real_folders(store):
                store.makedirs(path.rpartition("/")[0], exist_ok=True)
            store.put_file(local, path)

    def download(self, local: str) -> None:
        with self._connected() as (store, path):
            store.get_file(path, local)

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """A folder comes into being with its first file."""

    def rmdir(self) -> None:
        with suppress(FileNotFoundError), self._connected() as (store, path):
            if _has_real_folders(store):
                store.rmdir(path)

    def unlink(self, missing_ok: bool = True) -> None:
        with suppress(FileNotFoundError), self._connected() as (store, path):
            store.rm_file(path)

    @contextmanager
    def _connected(self) -> Iterator[tuple[Any, str]]:
        """The file system and the path in it. fsspec keeps one client for each process."""
        try:
            from fsspec.core import url_to_fs
        except ImportError:
            raise missing_extra(f"{self} is a URL, which", "stores") from None
        try:
            store, root = url_to_fs(self.url, **self.options)
        except ImportError as error:
            raise MissingPluginError(f"{self} needs another package: {error}") from None
        except (ValueError, TypeError) as error:
            raise OptionError(f"cannot use the URL {self}: {self._describe(error)}") from None
        except Exception as error:
            raise self._as_os_error(error) from None
        try:
            yield store, "/".join([root.rstrip("/"), *self.parts]) if self.parts else root
        except TokenryError:
            raise
        except Exception as error:  # Each store's client has exceptions of its own.
            raise self._as_os_error(error) from None

    def _as_os_error(self, error: Exception) -> OSError:
        if isinstance(error, FileNotFoundError):
            # fsspec calls a file on a web server missing, whatever kept it from being read.
            cause = error.__cause__
            if not isinstance(cause, Exception) or not _is_failure_to_connect(cause):
                return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))
            error = cause
        return OSError(errno.EIO, self._describe(error), str(self))

    def _describe(self, error: Exception) -> str:
        """The client's message, which may quote the URL or the options, without any key."""
        message = without_keys(str(error)) or type(error).__name__
        secrets = list(_secret_values(self.options))
        for found in _USER_AND_PASSWORD.findall(self.url) + _QUERY.findall(self.url):
            secrets += re.split(r"[:/&]", found)
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) > 3:
                message = message.replace(secret, "***")
        return message


def _is_failure_to_connect(error: Exception) -> bool:
    status = getattr(error, "status", None)
    if isinstance(status, int):
        return status != 404
    return isinstance(error, OSError) and not isinstance(error, FileNotFoundError)


def _secret_values(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _secret_values(value)
        elif isinstance(value, str) and _SECRET_OPTION.search(name):
            yield value


def _has_real_folders(store: Any) -> bool:
    """The object stores are fsspec's asynchronous ones, where `makedirs` would create a bucket."""
    return not store.async_impl


class _RangeReader(io.RawIOBase):
    """Reads by ranges. Unlike fsspec's own files, two of these never share a position."""

    def __init__(self, path: StorePath, size: int) -> None:
        self._path = path
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self._next(self._size)

    def readinto(self, buffer: Any) -> int:
        data = self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _next(self, most: int) -> bytes:
        stop = min(self._position + most, self._size)
        if stop <= self._position:
            return b""
        data = self._path.read_range(self._position, stop)
        self._position = stop
        return data
