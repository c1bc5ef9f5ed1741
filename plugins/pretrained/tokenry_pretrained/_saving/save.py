"""Saving a tokenizer to a folder on this machine, or to one that a plugin writes."""

from __future__ import annotations

import os
import re
from pathlib import Path

from tokenry import StorageError, Tokenizer, UnknownTokenizerError
from tokenry.plugin import Folder, LocalFolder, Request, find_locator
from tokenry_pretrained._saving.parts import TokenizerParts
from tokenry_pretrained._saving.swap import in_safe_order, locked, swap_files
from tokenry_pretrained._saving.target import plan_changes


def save(
    tokenizer: Tokenizer, parts: TokenizerParts, folder: str | os.PathLike[str], overwrite: bool
) -> None:
    """Write `parts`, which are the tokenizer's own or were converted from them."""
    if is_url(folder):
        _save_to_url(tokenizer, parts, folder, overwrite)
        return
    path = Path(folder).expanduser()
    with locked(path):
        files, remove = plan_changes(tokenizer, parts, LocalFolder(path), overwrite)
        swap_files(path, files, remove)


def is_url(name: str | os.PathLike[str]) -> bool:
    """Say whether a name has a scheme. `Path` leaves one slash of the two."""
    return re.match(r"[A-Za-z][\w+.:-]+:[/\\]", os.fspath(name)) is not None


def _save_to_url(
    tokenizer: Tokenizer, parts: TokenizerParts, url: str | os.PathLike[str], overwrite: bool
) -> None:
    locator = find_locator(url) if isinstance(url, str) else None
    if locator is None or locator.write is None:
        scheme = os.fspath(url).partition(":")[0]
        raise StorageError(
            f"Cannot save to a {scheme}: URL, since no installed plugin writes there. Pass a URL "
            "as a str with both slashes, or start the path of a local folder with ./ instead."
        )
    try:
        remote: Folder = locator.open(os.fspath(url), Request(refresh=True))
    except UnknownTokenizerError as error:  # a load's word for a place that does not exist
        raise StorageError(str(error)) from None
    files, remove = plan_changes(tokenizer, parts, remote, overwrite)
    leaving, arriving = in_safe_order(remote, files, remove)
    locator.write(os.fspath(url), {name: files[name] for name in arriving}, leaving)
