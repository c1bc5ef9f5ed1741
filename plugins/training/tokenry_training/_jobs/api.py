"""The public functions: they check arguments, and build a tokenizer from a trainer's files."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from tokenry import OptionError, Tokenizer, from_files
from tokenry.plugin import MAX_ID, TrainingJob, WordCounts, repaired, thread_count, warn
from tokenry_training._jobs.dispatch import dispatch
from tokenry_training._jobs.feed import Feed

_LEAST = {"min_frequency": 0, "max_token_length": 2, "max_words": 2}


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
    options = {
        "size": _within("vocab_size", vocab_size, 1, MAX_ID),
        "special_tokens": _names("special_tokens", special_tokens),
        "min_frequency": min_frequency,
        "max_token_length": max_token_length,
        "max_words": max_words,
        **_pipeline(like, algorithm, pattern),
    }
    files = _run("train", like, texts, options, trainer, threads, progress)
    return _built(files, vocab_size, "The texts hold no more that is frequent enough to learn")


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
    options = {"max_words": max_words, **_pipeline(like, algorithm, pattern)}
    return dict(_run("count_words", like, texts, options, trainer, threads, progress))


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
    size = _checked(tok).vocab_size + _within("count", count, 0, MAX_ID)
    options = {
        "size": size,
        "scripts": None if scripts is None else _names("scripts", scripts),
        "min_frequency": min_frequency,
        "max_token_length": max_token_length,
        "max_words": max_words,
    }
    if options["scripts"] == []:
        raise OptionError("scripts is empty. Name a script, or leave it out to allow them all.")
    files = _run("extend", tok, texts, options, None, threads, progress)
    return _built(files, size, "The texts hold no more that may be merged")


def old_ids(extended: Tokenizer, original: Tokenizer) -> dict[int, list[int]]:
    """Return, for each id that `extend` added, the ids that spell it in the original."""
    if not _checked(original).get_vocab().items() <= _checked(extended).get_vocab().items():
        raise OptionError(
            "The first tokenizer lacks tokens of the second, so it does not extend it."
        )
    options = {"old_size": original.vocab_size}
    return dict(_run("old_ids", extended, (), options, None, None, False))


def prune(
    tok: Tokenizer,
    texts: Iterable[str],
    vocab_size: int,
    *,
    threads: int | None = None,
    progress: bool | None = None,
) -> tuple[Tokenizer, list[int]]:
    """Keep the `vocab_size` tokens that matter most for the texts. Also return their old ids."""

    def encode(batch: list[str]) -> Iterable[int]:
        return tok.encode_batch(batch, add_special_tokens=False, threads=threads).ids

    options = {"size": _within("vocab_size", vocab_size, 1, MAX_ID), "encode": encode}
    files = _run("prune", _checked(tok), texts, options, None, threads, progress)
    pruned = _built(files, vocab_size, "It had no more tokens than that")
    old, new = tok.get_vocab(), pruned.get_vocab()
    return pruned, [old[name] for name in sorted(new, key=new.__getitem__)]


def _run(
    action: str,
    tok: Tokenizer | None,
    texts: Any,
    options: dict[str, Any],
    trainer: str | None,
    threads: int | None,
    progress: bool | None,
) -> Any:
    for name, least in _LEAST.items():
        if options.get(name) is not None:
            options[name] = _within(name, options[name], least, 2**63)
    options = {"old_size": tok.vocab_size if tok else 0, **options}
    with closing(Feed(texts, progress)) as feed:
        batches = feed.batches(takes_counts=action == "train", may_be_empty=action == "count_words")
        job = TrainingJob(batches, feed.report, threads=thread_count(threads), **options)
        return dispatch(action, job, tok, trainer)


def _built(files: dict[str, bytes], size: int, why_smaller: str) -> Tokenizer:
    tok = from_files(files)
    if tok.vocab_size < size:
        message = f"The tokenizer has {tok.vocab_size:,} ids, not {size:,}. {why_smaller}."
        warn(message)
    return tok


def _pipeline(like: Tokenizer | None, algorithm: str | None, pattern: str | None) -> dict[str, Any]:
    """Check the keywords that say how text is split."""
    if not isinstance(pattern, str | None):
        raise TypeError(f"pattern must be a str, not {type(pattern).__name__}")
    if like is not None:
        _checked(like)
    elif algorithm is None:
        algorithm = "bpe"
    if pattern is not None and (like is not None or algorithm != "bpe"):
        raise OptionError("pattern is for byte-level BPE without like=. Leave one of them out.")
    return {"algorithm": algorithm, "pattern": pattern}


def _checked(tok: Tokenizer) -> Tokenizer:
    if not isinstance(tok, Tokenizer):
        raise TypeError(f"Expected a Tokenizer from get_tokenizer, not {tok!r:.80}")
    return tok


def _within(name: str, value: int, least: int, most: int) -> int:
    if not least <= operator.index(value) <= most:
        raise OptionError(f"{name} must be from {least} to {most:,}, not {value}.")
    return operator.index(value)


def _names(keyword: str, names: Iterable[str]) -> list[str]:
    listed = [] if isinstance(names, str) else list(names)
    if isinstance(names, str) or not all(isinstance(name, str) for name in listed):
        raise TypeError(f"{keyword} takes a list of str, even for one")
    if any(not name or repaired(name) != name for name in listed):
        raise OptionError(f"{keyword} holds an empty string or a lone surrogate.")
    return listed
