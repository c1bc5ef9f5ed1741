"""The way of a name: to files, to a description, to a backend, to a `Tokenizer`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenry._backend.choose import load_backend
from tokenry._backend.codec import TokenCodec
from tokenry._contract.layout import Layout
from tokenry._contract.locator import LocatedFiles, Request
from tokenry._contract.settings import ROLES
from tokenry._contract.source import Source
from tokenry._files.folder import Folder, MemoryFolder
from tokenry._files.resolve import find_files, follow_names, without_credentials
from tokenry._registry.registry import registry
from tokenry._tokenizer.tokenizer import Tokenizer
from tokenry.errors import MissingPluginError, OptionError


def get_tokenizer(
    source: str | os.PathLike[str],
    *,
    backend: str | None = None,
    revision: str | None = None,
    subfolder: str | None = None,
    token: str | bool | None = None,
    offline: bool | None = None,
    refresh: bool = False,
    cache_dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Tokenizer:
    """Load a tokenizer by name, path, Hub id or URL.

    Args:
        source: A name from `list_tokenizers`, a file, a folder, or a name that a plugin knows.
        backend: The backend to use. By default it is the fastest that gives the exact ids.
        revision: A branch, tag or commit of a repository.
        subfolder: A folder inside the repository or the local folder.
        token: An access token for a private or gated repository.
        offline: Whether to forbid requests, and use only what is cached.
        refresh: Whether to ask again for what is cached.
        cache_dir: Where to cache a repository's files, in place of the usual folder.
        **options: Roles such as `pad_token`, and settings that outrank those of the files, such
            as `lowercase` and `padding_side`. The manual's page on loading lists them.

    Raises:
        UnknownTokenizerError: Nothing goes by this name.
        MissingPluginError: The source needs an extra. The message gives the command.
        InvalidFileError: A file is damaged, or contradicts another.
        DeclinedError: Tokenry cannot be sure to give the model's ids.
        OptionError: An option is unknown, or cannot be honoured.

    Examples:
        >>> get_tokenizer("bytes", pad_token="<pad>").pad_id
        256
    """
    request = Request(backend, revision, subfolder, token, offline, refresh, cache_dir)
    target = follow_names(source)
    if isinstance(source, str) and isinstance(target, Tokenizer):
        request.refuse(source, "revision", "subfolder")
        if options.keys() - set(ROLES) or backend not in (None, target.backend):
            raise OptionError(f"{source!r} comes ready-made from a factory. Give it only roles.")
        return target.with_roles(**options) if options else target
    files = find_files(target, request)
    return load_files(without_credentials(os.fspath(source)), files, backend, options)


def from_files(
    files: Mapping[str, bytes], *, backend: str | None = None, **options: Any
) -> Tokenizer:
    """Load a tokenizer from a folder's files in memory.

    Args:
        files: Each file's name and content, as `Tokenizer.to_files` gives them.
        backend: As for `get_tokenizer`, whose errors this raises too.
        **options: As for `get_tokenizer`.

    Examples:
        >>> from_files(get_tokenizer("bytes").to_files()).encode("Hi")
        [72, 105]
    """
    if not isinstance(files, Mapping) or not all(
        isinstance(name, str) and isinstance(data, bytes | bytearray | memoryview)
        for name, data in files.items()
    ):
        raise TypeError("from_files takes a dict of file names and their bytes")
    folder = MemoryFolder("the files given", {name: bytes(data) for name, data in files.items()})
    return load_files("<files>", LocatedFiles(folder), backend, options)


def load_files(
    name: str, files: LocatedFiles, backend: str | None, options: Mapping[str, Any]
) -> Tokenizer:
    """Build the tokenizer that some files hold. Each step hands on a finished value."""
    options = {**files.options, **options}
    roles = {role: value for role, value in options.items() if role in ROLES}

    layout: Layout | None = registry().ask("tokenry_layout")
    if layout:
        description = layout.describe(files, backend, options)
    else:
        from tokenry._description import bare_file

        others = {key: value for key, value in options.items() if key not in roles}
        description = bare_file.describe(files, backend, others)

    try:
        loaded = load_backend(description.source, description.backends)
    except MissingPluginError as error:
        hint = _other_file(description.source, files.folder)
        raise MissingPluginError(f"{error}{hint}") from None
    settings = description.settings(loaded)
    files.folder.finish()

    read = [files.file, *files.folder.opened.values()]
    locations = tuple(file.location for file in read if file and file.data)
    tokenizer = Tokenizer(name, TokenCodec(loaded, settings), locations)
    return tokenizer.with_roles(**roles) if roles else tokenizer


def _other_file(source: Source, folder: Folder) -> str:
    """Offer a file beside the chosen one, which we never take unasked since ids may differ."""
    for format in registry().formats():
        if format.follows_folder and format.name != source.file.format:
            for name in format.patterns:
                if "*" not in name and folder.names(name):
                    return f'\nOr read {name} beside it, with backend="{format.backends[-1]}".'
    return ""


def download(
    name: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    backend: str | None = None,
    revision: str | None = None,
    subfolder: str | None = None,
    token: str | bool | None = None,
    offline: bool | None = None,
    refresh: bool = False,
) -> Path:
    """Copy a tokenizer's files into a folder, for a machine with no network.

    Args:
        name: What to copy. It and the keywords are those of `get_tokenizer`.
        folder: Where to. With this folder on `TOKENRY_PATH`, the same name loads from it.

    Returns:
        The file or folder that was written.

    Raises:
        StorageError: A file that no download wrote is in the way. Nothing is changed.

    Examples:
        >>> download("bytes", folder) == folder  # it has no files
        True
    """
    layout: Layout = registry().service("tokenry_layout", "download")
    request = Request(backend, revision, subfolder, token, offline, refresh)
    return layout.download(name, folder, request)
