"""An fsspec file system, with errors that are Tokenry's and that show no key."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from fsspec.core import url_to_fs

from tokenry import MissingPluginError, StorageError, TokenryError, UnknownTokenizerError

Entry = Mapping[str, Any]
"""What fsspec says of a file or folder: its `name`, `type` and `size`, and whatever else."""

# A secret key may have slashes in it.
_USER_AND_PASSWORD = re.compile(r"(?<=://)([^/@\s]*|[^/@\s:]*:(?!\d+/)[^@\s]*)@")
_QUERY = re.compile(r"\?([^\s'\"]*=[^\s'\"]*)")


def without_keys(text: str) -> str:
    """Remove the user, the password and the signed query from each URL in a text."""
    return _QUERY.sub("", _USER_AND_PASSWORD.sub("", text))


class Store:
    """The file system of a URL. `root` is the URL's path in it."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.location = without_keys(url).rstrip("/")
        with self.reporting("open"):
            try:
                self.files, root = url_to_fs(url)
            except ImportError as error:
                raise MissingPluginError(
                    f"{self.location} needs another package: {error}"
                ) from None
            except ValueError as error:
                raise UnknownTokenizerError(
                    f"Cannot open {self.location}: {self._describe(error)}. Check the URL."
                ) from None
        self.root: str = root.rstrip("/")
        protocols = self.files.protocol
        self.protocols = {protocols} if isinstance(protocols, str) else set(protocols)

    def entry(self, path: str) -> Entry | None:
        """Return what is at a path now, if anything."""
        with self.reporting("read"):
            self.files.invalidate_cache()
            try:
                entry: Entry = self.files.info(path)
            except (FileNotFoundError, NotADirectoryError) as error:
                # fsspec calls a file on a web server missing, whatever kept it from being read.
                # To go on without a config could change ids.
                cause = error.__cause__
                if "http" in self.protocols and cause and getattr(cause, "status", None) != 404:
                    raise cause from None
                return None
        return entry

    def files_in(self, folder: str) -> dict[str, Entry]:
        """Return the files that are in a folder now, by name."""
        entries = []
        with self.reporting("list"), suppress(FileNotFoundError, NotADirectoryError):
            self.files.invalidate_cache()
            entries = self.files.ls(folder, detail=True)
        return {
            entry["name"].rpartition("/")[2]: entry
            for entry in entries
            if entry["type"] != "directory" and entry["name"].strip("/") != folder.strip("/")
        }

    def put(self, path: str, data: bytes) -> None:
        with self.reporting("save to"):
            # The object stores are the asynchronous ones. There, this would create a bucket.
            if not self.files.async_impl:
                self.files.makedirs(path.rpartition("/")[0], exist_ok=True)
            self.files.pipe_file(path, data)

    def remove(self, path: str) -> None:
        with self.reporting("save to"), suppress(FileNotFoundError):
            self.files.rm_file(path)

    @contextmanager
    def reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except TokenryError:
            raise
        except Exception as error:  # Each store's client has exceptions of its own.
            raise StorageError(
                f"Cannot {action} {self.location}: {self._describe(error)}. Check the URL, the "
                "store's address and your keys."
            ) from None

    def _describe(self, error: Exception) -> str:
        message = without_keys(str(error)).rstrip(".") or type(error).__name__
        for found in _USER_AND_PASSWORD.findall(self._url) + _QUERY.findall(self._url):
            for secret in re.split(r"[:/&]", found):
                if len(secret) > 3:
                    message = message.replace(secret, "***")
        return message
