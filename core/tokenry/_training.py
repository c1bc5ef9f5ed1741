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
    byte_fallback: bool = False,
    character_coverage: float = 1.0,
    min_frequency: int = 1,
    max_token_length: int | None = None,
    max_words: int | None = None,
    trainer: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Tokenizer:
    """Train a tokenizer: byte-level BPE, unless the keywords ask for another kind.

    Args:
        texts: Read once. Results of `count_words` may stand among them.
        vocab_size: The number of ids, with the special tokens and the alphabet.
        like: A tokenizer whose algorithm, pipeline, rules and special tokens the new one takes.
        algorithm: "bpe", "char_bpe", "unigram" or "wordpiece".
        special_tokens: Tokens to reserve.
        pattern: The regex that splits text for byte-level BPE.
        byte_fallback: Spell a character that has no token in bytes. BPE is then over characters.
        character_coverage: The share of the text whose characters get tokens. Below 1, BPE is
            over characters.
        min_frequency: A rarer pair is not merged.
        max_token_length: A merged token is shorter than this. A Unigram token may reach it.
        max_words: The most distinct words to hold, which caps the memory.
        trainer: A trainer's name. By default, the first that can do the job.
        threads: By default, one for each core. The result is the same on any number.
        progress: Whether to show progress. By default, on a terminal.

    Raises:
        OptionError: There is no text, `vocab_size` is too small, or keywords contradict each other.
        TypeError: `texts` is a table, a mapping or one string.

    Examples:
        >>> train(["low lower lowest"], 259).tokenize("low")
        ['low']
    """
    result: Tokenizer = _forward("train", locals())
    return result


def count_words(
    texts: Iterable[str],
    *,
    like: Tokenizer | None = None,
    algorithm: str | None = None,
    pattern: str | None = None,
    byte_fallback: bool = False,
    character_coverage: float = 1.0,
    max_words: int | None = None,
    trainer: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> dict[bytes, int]:
    """Count words for `train`, which takes the result in place of texts. It has the same keywords.

    Examples:
        >>> count_words(["to be, to be"])[b" be"]
        2
    """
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
    """Return a BPE tokenizer with more tokens. Old ids stay. The other keywords are `train`'s.

    Args:
        tok: The tokenizer to go on from.
        texts: The texts to learn from.
        count: How many tokens to add.
        scripts: Unicode's scripts, such as `["Han"]`. Text without them is encoded as before.

    Raises:
        UnsupportedFeatureError: The tokenizer is not BPE, or has no exact `tokenizer.json`.

    Examples:
        >>> from tokenry import train
        >>> extend(train(["low"], 258), ["lower"], 2).tokenize("lower")
        ['lower']
    """
    result: Tokenizer = _forward("extend", locals())
    return result


def old_ids(extended: Tokenizer, original: Tokenizer) -> dict[int, list[int]]:
    """Return, for each id that `extend` added, the ids that spell it in the original.

    Raises:
        OptionError: The first tokenizer does not extend the second.

    Examples:
        >>> from tokenry import extend, train
        >>> original = train(["low"], 256)
        >>> old_ids(extend(original, ["lo"], 1), original) == {256: original.encode("lo")}
        True
    """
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
    """Keep the `vocab_size` tokens that shorten the texts most. Also return each one's old id.

    Raises:
        OptionError: `vocab_size` has no room for the alphabet and the special tokens.
        TypeError: `texts` is a table, a mapping or one string.

    Examples:
        >>> from tokenry import train
        >>> small, kept = prune(train(["low lower lowest"], 262), ["low"], 258)
        >>> small.tokenize("low"), len(kept)
        (['low'], 258)
    """
    result: tuple[Tokenizer, list[int]] = _forward("prune", locals())
    return result
