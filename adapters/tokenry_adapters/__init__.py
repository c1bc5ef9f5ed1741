"""Tokenry's tokenizers in the shapes that other libraries want."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING

from tokenry import MissingPluginError, Tokenizer

if TYPE_CHECKING:
    from tokenry_adapters._tiktoken.adapter import TiktokenAdapter
    from tokenry_adapters._transformers.adapter import TransformersAdapter

__all__ = ["as_tiktoken", "as_transformers"]


def as_transformers(tok: Tokenizer) -> TransformersAdapter:
    """Return a `transformers.PreTrainedTokenizerBase` that encodes and decodes with `tok`.

    As in transformers, a text may spell special tokens. A chat's messages may not.

    Args:
        tok: The tokenizer. It never changes: what you add or assign lives in the adapter.

    Raises:
        MissingPluginError: transformers is not installed.
        TypeError: `tok` is not a `Tokenizer`.

    Examples:
        >>> from tokenry import get_tokenizer
        >>> tokenizer = as_transformers(get_tokenizer("bytes"))
        >>> tokenizer("Hi").input_ids
        [72, 105]
    """
    _check_is_tokenizer(tok)
    if find_spec("transformers") is None:
        raise MissingPluginError(
            "as_transformers needs transformers. Run: pip install 'transformers>=5.27,<6'"
        )
    from tokenry_adapters._transformers.adapter import TransformersAdapter

    return TransformersAdapter(tok)


def as_tiktoken(tok: Tokenizer) -> TiktokenAdapter:
    """Return `tok` with the methods of `tiktoken.Encoding`, and its rules for special tokens.

    Args:
        tok: The tokenizer.

    Raises:
        TypeError: `tok` is not a `Tokenizer`.

    Examples:
        >>> from tokenry import get_tokenizer
        >>> as_tiktoken(get_tokenizer("bytes")).decode_tokens_bytes([72, 105])
        [b'H', b'i']
    """
    _check_is_tokenizer(tok)
    from tokenry_adapters._tiktoken.adapter import TiktokenAdapter

    return TiktokenAdapter(tok)


def _check_is_tokenizer(tok: object) -> None:
    if not isinstance(tok, Tokenizer):
        raise TypeError(f"An adapter takes what get_tokenizer returns, not {type(tok).__name__}.")
