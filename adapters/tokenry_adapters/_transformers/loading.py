"""The keywords of transformers' `from_pretrained`, as those of `get_tokenizer`."""

from __future__ import annotations

import os
from typing import Any

import tokenizers

from tokenry_adapters._transformers.vocabulary import our_token

# Tokenry has one class for all models, and never runs a repository's code.
_WITHOUT_EFFECT = ("use_fast", "trust_remote_code", "code_revision")
_RENAMED = {"local_files_only": "offline", "force_download": "refresh"}


def our_options(name: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    """Return the options for `get_tokenizer`, which refuses any keyword that it does not know."""
    options = {
        _RENAMED.get(key, key): _with_our_tokens(value)
        for key, value in keywords.items()
        if key not in _WITHOUT_EFFECT
    }
    if not options.get("subfolder"):  # transformers' default is ""
        options.pop("subfolder", None)
    if os.path.exists(name):  # libraries pass revision="main" for a local folder too
        options.pop("revision", None)
    return options


def _with_our_tokens(value: Any) -> Any:
    if isinstance(value, tokenizers.AddedToken):
        return our_token(value, special=False)
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return [_with_our_tokens(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_our_tokens(item) for key, item in value.items()}
    return value
