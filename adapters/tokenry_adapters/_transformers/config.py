"""The adapter's writable state, read from a tokenizer and written back."""

from __future__ import annotations

import json
from typing import Any

from transformers import PreTrainedTokenizerBase
from transformers.tokenization_utils_base import VERY_LARGE_INTEGER

from tokenry import Tokenizer, from_files

CONFIG_FILE = "tokenizer_config.json"
# Attributes that are config keys of the same name, with what an absent key means.
_DEFAULTS: dict[str, Any] = {
    "model_input_names": ["input_ids", "attention_mask"],
    "model_max_length": VERY_LARGE_INTEGER,
    "padding_side": "right",
    "truncation_side": "right",
    "split_special_tokens": False,
    "clean_up_tokenization_spaces": False,
    "extra_special_tokens": [],
    "response_template": None,
    "chat_control_tokens": None,
    "sanitize_control_tokens": False,
}


def initial_state(tok: Tokenizer) -> dict[str, Any]:
    """Return the keywords with which transformers would set up this tokenizer."""
    config = json.loads(tok.to_files()[CONFIG_FILE])
    state = _attributes(config) | _roles(config)
    # A `Tokenizer` never cleans up, and its files say so. transformers obeys the model's own.
    state["clean_up_tokenization_spaces"] = "clean_up_tokenization_spaces" in tok.explain().settings
    return state | {"chat_template": config.get("chat_template"), "name_or_path": tok.name}


def _attributes(config: dict[str, Any]) -> dict[str, Any]:
    found = {key: config.get(key) or default for key, default in _DEFAULTS.items()}
    listed = config.get("extra_special_tokens")
    if not listed or not isinstance(listed, list):
        listed = config.get("additional_special_tokens") or []
    return found | {"extra_special_tokens": [_content(token) for token in listed]}


def _roles(config: dict[str, Any]) -> dict[str, str]:
    """Return the usual roles, and those that a model makes up, such as `image_token`."""
    named = config.get("extra_special_tokens")
    keys = config | named if isinstance(named, dict) else config
    return {
        key: _content(token)
        for key, token in keys.items()
        if key.endswith("_token") and isinstance(token, str | dict)
    }


def _content(token: str | dict[str, Any]) -> str:
    return token if isinstance(token, str) else str(token["content"])


def to_tokenry(tok: Tokenizer, adapter: PreTrainedTokenizerBase) -> Tokenizer:
    """Return a tokenizer with all of the adapter's state."""
    files = with_state(tok, adapter).to_files()
    config = json.loads(files[CONFIG_FILE])
    return from_files(
        files | {CONFIG_FILE: json.dumps(config | changed_keys(config, adapter)).encode()}
    )


def changed_roles(tok: Tokenizer, adapter: PreTrainedTokenizerBase) -> dict[str, str | None]:
    """Return the roles, such as `eos_token`, to which the adapter gives another token."""
    return {
        role: getattr(adapter, role)
        for role in PreTrainedTokenizerBase.SPECIAL_TOKENS_ATTRIBUTES
        if getattr(adapter, f"{role}_id") != getattr(tok, role.replace("_token", "_id"))
    }


def with_state(tok: Tokenizer, adapter: PreTrainedTokenizerBase) -> Tokenizer:
    """Give the tokenizer the state that it has methods for."""
    for role, token in changed_roles(tok, adapter).items():
        changed = tok.with_roles(**{role: token})
        # `with_roles` may put the token into the post-processor, which transformers does not.
        # Such a role is left to the config, which does not put it there either.
        if changed.encode("") == tok.encode(""):
            tok = changed
    if adapter.chat_template != tok.chat_template:
        tok = tok.with_chat_template(adapter.chat_template)
    return tok


def changed_keys(config: dict[str, Any], adapter: PreTrainedTokenizerBase) -> dict[str, Any]:
    """Return the keys in which the adapter differs from a config."""
    stated = _attributes(config) | _roles(config)
    state = {key: getattr(adapter, key) for key in (*_DEFAULTS, *adapter.SPECIAL_TOKENS_ATTRIBUTES)}
    return {key: value for key, value in state.items() if value != stated.get(key)}
