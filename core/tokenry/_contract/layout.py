"""A layout: a plugin's way to read and write the settings that stand beside a vocabulary."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from pathlib import Path

    from tokenry._backend.loaded import LoadedBackend
    from tokenry._contract.locator import LocatedFiles, Request
    from tokenry._contract.settings import Settings
    from tokenry._contract.source import Source
    from tokenry._tokenizer.tokenizer import Tokenizer


class Description(NamedTuple):
    """What a tokenizer's files say.

    Attributes:
        source: What a backend is to load.
        backends: The backends to try, in order.
        settings: Returns the settings. It takes the loaded backend, because only that knows
            which ids the vocabulary gives to the tokens that the files name.
    """

    source: Source
    backends: Sequence[str]
    settings: Callable[[LoadedBackend], Settings]


class Layout(Protocol):
    """Reads folders and writes them. Its last three methods do what their namesakes describe."""

    def describe(
        self, files: LocatedFiles, backend: str | None, options: dict[str, Any]
    ) -> Description:
        """Read a tokenizer's files, and apply the keywords of `get_tokenizer`."""

    def to_files(
        self, tokenizer: Tokenizer, format: str | None, check_texts: Iterable[str]
    ) -> Mapping[str, bytes]:
        """Do `Tokenizer.to_files`."""

    def save(
        self,
        tokenizer: Tokenizer,
        folder: str | os.PathLike[str],
        overwrite: bool,
        format: str | None,
        check_texts: Iterable[str],
    ) -> None:
        """Do `Tokenizer.save`."""

    def download(
        self, name: str | os.PathLike[str], folder: str | os.PathLike[str], request: Request
    ) -> Path:
        """Do `tokenry.download`."""
