"""The functions that make vocabularies. The plugin behind `tokenry_training` does their work."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tokenry._registry.registry import registry

if TYPE_CHECKING:
    from tokenry._contract.trainer import WordCounts
    from tokenry._tokenizer.tokenizer import Tokenizer


def _forward(function: str, arguments: dict[str, Any]) -> Any:
    """Call the plugin's function of the same name, given the caller's `locals()`."""
    return getattr(registry().service("tokenry_training", function), function)(**arguments)


def train(
    texts: Iterable[str | WordCounts] | WordCounts,
    vocab_size: int,
    *,
    like: Tokenizer | None = None,
    algorithm: str | None = None,
    special_tokens: Iterable[str] = (),
    pattern: str | None = None,
    min_frequency: int = 1,
    max_token_length: int | None = None,
    max_words: int | None = None,
    trainer: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Tokenizer:
    """Train a tokenizer of `vocab_size` ids: byte-level BPE, unless `like` or `algorithm` differ.

    `texts` is read once, and may hold results of `count_words`. `max_words` caps the memory.
    """
    result: Tokenizer = _forward("train", locals())
    return result


def count_words(
    texts: Iterable[str],
    *,
    like: Tokenizer | None = None,
    algorithm: str | None = None,
    pattern: str | None = None,
    max_words: int | None = None,
    trainer: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> dict[bytes, int]:
    """Count words as `train` does with the same keywords, which takes the result for the texts."""
    result: dict[bytes, int] = _forward("count_words", locals())
    return result


def extend(
    tok: Tokenizer,
    texts: Iterable[str],
    count: int,
    *,
    scripts: Iterable[str] | None = None,
    min_frequency: int = 1,
    max_token_length: int | None = None,
    max_words: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Tokenizer:
    """Return a BPE tokenizer with `count` more tokens, merged from its own. Old ids stay.

    With `scripts`, such as `["Han"]`, text that has none of them is encoded as before.
    """
    result: Tokenizer = _forward("extend", locals())
    return result


def old_ids(extended: Tokenizer, original: Tokenizer) -> dict[int, list[int]]:
    """Return, for each id that `extend` added, the ids that spell it in the original."""
    result: dict[int, list[int]] = _forward("old_ids", locals())
    return result


def prune(
    tok: Tokenizer,
    texts: Iterable[str],
    vocab_size: int,
    *,
    threads: int | None = None,
    progress: bool | None = None,
) -> tuple[Tokenizer, list[int]]:
    """Keep the `vocab_size` tokens that matter most for the texts. Also return their old ids."""
    result: tuple[Tokenizer, list[int]] = _forward("prune", locals())
    return result
