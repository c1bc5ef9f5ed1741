"""Tells a URL from a local path."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenry.errors import OptionError
from tokenry_tools._storage.remote import StorePath, without_keys

StrPath = str | os.PathLike[str]
Location = Path | StorePath
StorageOptions = Mapping[str, Any] | None

# A scheme has at least two letters, since `C://data` is a path on Windows. fsspec chains file
# systems with `::`.
_URL = re.compile(r"(\w+::)*[A-Za-z][A-Za-z0-9+.-]+://")
# `Path("s3://bucket/key")` drops one of the two slashes.
_URL_FROM_PATH = re.compile(r"(s3a?|gs|gcs|az|abfss?|hf|hdfs|https?|s?ftp|memory):[/\\](?![/\\])")


def is_url(given: StrPath) -> bool:
    """Whether this names something in a store, and so must never be made into a `Path`."""
    text = os.fspath(given)
    return bool(_URL.match(text) or _URL_FROM_PATH.match(text))


def locate(given: StrPath | StorePath, storage_options: StorageOptions = None) -> Location:
    """Return the `Path` of a local name, or the `StorePath` of a URL."""
    if isinstance(given, StorePath):
        return given
    text = os.fspath(given)
    if not text:
        # `Path("")` is the current folder, but this is more often a variable that was never set.
        raise OptionError('a path is empty: for the current folder, give "."')
    if text.startswith("file://"):
        from urllib.request import url2pathname

        return Path(url2pathname(text.removeprefix("file://")))
    if _URL_FROM_PATH.match(text):
        text = text.replace("\\", "/").replace(":/", "://", 1)
    if _URL.match(text):
        return StorePath(text, dict(storage_options or {}))
    return Path(text)


def shown(given: StrPath) -> str:
    """A path as the user gave it, or a URL without the keys that it may hold."""
    return without_keys(os.fspath(given)) if is_url(given) else os.fspath(given)
