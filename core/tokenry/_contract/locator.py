"""A locator: a plugin's way to find the files that a kind of name stands for."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenry.errors import OptionError

if TYPE_CHECKING:
    from tokenry._contract.source import SourceFile
    from tokenry._files.folder import Folder


class Request(NamedTuple):
    """The arguments of `get_tokenizer` that say where and how to look."""

    backend: str | None = None
    revision: str | None = None
    subfolder: str | None = None
    token: str | bool | None = None
    offline: bool | None = None
    refresh: bool = False
    cache_dir: str | os.PathLike[str] | None = None

    def is_offline(self, *variables: str) -> bool:
        """Say whether `offline=True`, `TOKENRY_OFFLINE` or one of these forbids requests."""
        values = {os.environ.get(name, "").lower() for name in ("TOKENRY_OFFLINE", *variables)}
        return self.offline or not values.isdisjoint(("1", "true", "yes", "on"))

    def refuse(self, name: object, *arguments: str) -> None:
        """Raise `OptionError` if one of these arguments was given for a name that has no use."""
        for argument in arguments:
            if getattr(self, argument) is not None:
                raise OptionError(f"{argument}= does not apply to {str(name)!r}. Leave it out.")


class LocatedFiles(NamedTuple):
    """The files behind a name.

    Attributes:
        folder: The folder that holds them.
        file: The one file that was named, if any. It is read without the folder's settings.
        known_as: The published vocabulary that the name promises, such as `"bytes"`.
        options: Keywords of `get_tokenizer` that come with the name.
    """

    folder: Folder
    file: SourceFile | None = None
    known_as: str | None = None
    options: Mapping[str, Any] = {}


class Locator(NamedTuple):
    """Tells the core about one kind of name. Only the first three fields are needed.

    Attributes:
        name: What to call this kind of name in an error.
        claims: Says whether a name is of this kind, without any request.
        open: Returns a name's files: a local path, a dict of file names and their bytes, a
            `Folder` that reads each on demand, or `LocatedFiles`.
        names: Names that `list_tokenizers` shows, and that outrank a local file of that name.
        is_fallback: Whether to ask this locator only about names that no other claims.
        write: Lets `save` take such a name, for which `open` must then return a `Folder`, even
            an empty one. It gets the name, the files to write and the files to remove. It first
            removes in the given order, and then writes in the given order, so that a save which
            is cut short leaves nothing that loads.
    """

    name: str
    claims: Callable[[str], object]
    open: Callable[[str, Request], Any]
    names: Sequence[str] = ()
    is_fallback: bool = False
    write: Callable[[str, Mapping[str, bytes], Sequence[str]], None] | None = None
