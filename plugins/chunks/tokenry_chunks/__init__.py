"""Cutting text to a budget of tokens: `Tokenizer.split` and `Tokenizer.truncate`."""

from typing import Any

from tokenry.plugin import hookimpl


@hookimpl
def tokenry_chunks() -> Any:
    """Offer the module with `split` and `truncate`, which is imported at the first such call."""
    from importlib import import_module

    return import_module("tokenry_chunks._calls")
