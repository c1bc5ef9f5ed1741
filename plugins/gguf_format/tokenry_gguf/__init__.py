"""Tokenry's reader of GGUF files. Tokenry finds it by its entry point; there is nothing to call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tokenry.plugin import (
    Contents,
    Format,
    Locator,
    OptionError,
    RangedFile,
    Request,
    SourceFile,
    hookimpl,
)

__all__ = ["tokenry_formats", "tokenry_locators"]


@hookimpl
def tokenry_formats() -> list[Format]:
    """Offer the format `gguf`."""
    return [
        Format(
            name="gguf",
            patterns=("*.gguf",),
            recognises=lambda first_bytes: first_bytes.startswith(b"GGUF"),
            extract=_extract,
            read=_read,
            options=("pre",),
            choose=_choose,
        )
    ]


@hookimpl
def tokenry_locators() -> list[Locator]:
    """Offer names such as `ollama:llama3.2`."""
    return [Locator("ollama", lambda name: name.startswith("ollama:"), _locate)]


# Every load of any tokenizer imports this module, so the others wait until they are needed.


def _extract(file: RangedFile) -> bytes:
    from tokenry_gguf._container import extract

    return extract(file)


def _read(file: SourceFile, options: Mapping[str, Any]) -> Contents:
    from tokenry_gguf._cache import cached
    from tokenry_gguf._contents import read

    pre = options.get("pre")
    if not isinstance(pre, str | None):
        raise OptionError(f"pre must be a name such as 'llama-bpe', not {pre!r:.80}.")
    return cached(file, pre, lambda: read(file, pre))


def _choose(names: Sequence[str]) -> str | None:
    from tokenry_gguf._file_names import choose

    return choose(names)


def _locate(name: str, request: Request) -> Any:
    from tokenry_gguf._ollama import locate

    return locate(name, request)
