"""The entry module: the layout, and OpenAI's names. Each part is imported when it is needed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tokenry import Tokenizer
from tokenry.plugin import Description, Layout, LocatedFiles, Locator, Request, hookimpl
from tokenry_pretrained._catalogue.names import NAMES, encoding_of_model


class PretrainedLayout:
    """Implements `Layout` for Hugging Face's folders."""

    def describe(
        self, files: LocatedFiles, backend: str | None, options: dict[str, Any]
    ) -> Description:
        from tokenry_pretrained._describe import describe

        return describe(files, backend, options)

    def to_files(
        self, tokenizer: Tokenizer, format: str | None, check_texts: Iterable[str]
    ) -> Mapping[str, bytes]:
        from tokenry_pretrained._convert.dispatch import convert
        from tokenry_pretrained._saving.files import to_files

        return to_files(convert(tokenizer, format, check_texts))

    def save(
        self,
        tokenizer: Tokenizer,
        folder: str | os.PathLike[str],
        overwrite: bool,
        format: str | None,
        check_texts: Iterable[str],
    ) -> None:
        from tokenry_pretrained._convert.dispatch import convert
        from tokenry_pretrained._saving.save import save

        save(tokenizer, convert(tokenizer, format, check_texts), folder, overwrite)

    def download(
        self, name: str | os.PathLike[str], folder: str | os.PathLike[str], request: Request
    ) -> Path:
        from tokenry_pretrained._saving.download import download

        return download(name, folder, request)


def _open_encoding(name: str, request: Request) -> LocatedFiles:
    from tokenry_pretrained._catalogue.locate import locate

    return locate(name, request)


@hookimpl
def tokenry_layout() -> Layout:
    """Return the layout."""
    return PretrainedLayout()


@hookimpl
def tokenry_locators() -> list[Locator]:
    """Offer OpenAI's encodings and models."""
    return [Locator("OpenAI name", encoding_of_model, _open_encoding, names=list(NAMES))]
