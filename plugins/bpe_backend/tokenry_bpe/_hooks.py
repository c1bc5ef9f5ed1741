"""The formats that this plugin brings: rank files and Tekken."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from tokenry.plugin import AddedToken, Format, Source, Written, hookimpl


def _is_ranks(opening: bytes) -> bool:
    """The first line holds a token in base64 and its rank."""
    line = re.match(rb"([A-Za-z0-9+/]+=*) \d+\r?\n", opening)
    return line is not None and len(line[1]) % 4 == 0


def _is_tekken(opening: bytes) -> bool:
    is_object = opening.lstrip()[:1] == b"{"
    return is_object and re.search(rb'"token_bytes"\s*:\s*"', opening) is not None


def _restate(source: Source) -> dict[str, Any]:
    from tokenry_bpe._convert.to_pipeline import restate

    return restate(source)


def _write(source: Source, added: Mapping[AddedToken, int]) -> Written:
    from tokenry_bpe._convert.to_ranks import write

    return write(source, added)


@hookimpl
def tokenry_formats() -> list[Format]:
    """Offer the formats `ranks` and `tekken`."""
    return [
        Format(
            "ranks",
            ("tokenizer.model", "*.tiktoken"),
            _is_ranks,
            backends=("bpe",),
            options=("special_tokens", "nfc"),
            write=_write,
            restate=_restate,
        ),
        Format("tekken", ("tekken.json",), _is_tekken, backends=("bpe",), restate=_restate),
    ]
