"""The public functions: they check arguments, and build a tokenizer from a trainer's files."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from contextlib import closing
from numbers import Real
from typing import Any

from tokenry import OptionError, Tokenizer, from_files
from tokenry.plugin import MAX_ID, TrainingJob, WordCounts, repaired, thread_count, warn
from tokenry_training._dispatch import dispatch
from tokenry_training._feed import Feed

_LEAST = {"min_frequency": 0, "max_token_length": 2, "max_words": 2}


def train(
    texts: Iterable[str | WordCounts] | WordCounts,
    vocab_size: int,
    special_tokens: Iterable[str],
    **options: Any,
) -> Tokenizer:
    """Do the work of `tokenry.train`."""
    size = _within("vocab_size", vocab_size, 1, MAX_ID)
    options |= {"size": size, "special_tokens": _names("special_tokens", special_tokens)}
    files = _run("train", texts, **_with_algorithm(**options))
    return _built(files, size, "The texts hold no more that is frequent enough to learn")


def count_words(texts: Iterable[str], **options: Any) -> dict[bytes, int]:
    """Do the work of `tokenry.count_words`."""
    return dict(_run("count_words", texts, **_with_algorithm(**options)))


def extend(
    tok: Tokenizer, texts: Iterable[str], count: int, scripts: Iterable[str] | None, **options: Any
) -> Tokenizer:
    """Do the work of `tokenry.extend`."""
    size = _checked(tok).vocab_size + _within("count", count, 0, MAX_ID)
    scripts = None if scripts is None else _names("scripts", scripts)
    if scripts == []:
        raise OptionError("scripts is empty. Name a script, or leave it out to allow them all.")
    files = _run("extend", texts, like=tok, size=size, scripts=scripts, **options)
    return _built(files, size, "The texts hold no more that may be merged")


def old_ids(extended: Tokenizer, original: Tokenizer) -> dict[int, list[int]]:
    """Do the work of `tokenry.old_ids`."""
    if not _checked(original).get_vocab().items() <= _checked(extended).get_vocab().items():
        raise OptionError(
            "The first tokenizer lacks tokens of the second, so it does not extend it."
        )
    return dict(_run("old_ids", (), like=extended, old_size=original.vocab_size, progress=False))


def prune(
    tok: Tokenizer, texts: Iterable[str], vocab_size: int, **options: Any
) -> tuple[Tokenizer, list[int]]:
    """Do the work of `tokenry.prune`."""

    def encode(batch: list[str]) -> Iterable[int]:
        # Special tokens stay anyway. Their spellings need tokens too, since text stays text.
        return tok.encode_batch(
            batch, add_special_tokens=False, parse_special=False, threads=options["threads"]
        ).ids

    size = _within("vocab_size", vocab_size, 1, MAX_ID)
    files = _run("prune", texts, like=_checked(tok), size=size, encode=encode, **options)
    pruned = _built(files, size, "It had no more tokens than that")
    old, new = tok.get_vocab(), pruned.get_vocab()
    return pruned, [old[name] for name in sorted(new, key=new.__getitem__)]


def _run(
    action: str,
    texts: Any,
    like: Tokenizer | None,
    progress: bool | None,
    trainer: str | None = None,
    threads: int | None = None,
    **fields: Any,
) -> Any:
    """Make a job with these fields, and return a trainer's result."""
    for name, least in _LEAST.items():
        if fields.get(name) is not None:
            fields[name] = _within(name, fields[name], least, 2**63)
    fields.setdefault("old_size", like.vocab_size if like else 0)
    with closing(Feed(texts, progress)) as feed:
        batches = feed.batches(takes_counts=action == "train", may_be_empty=action == "count_words")
        job = TrainingJob(batches, feed.report, threads=thread_count(threads), **fields)
        return dispatch(action, job, like, trainer)


def _built(files: dict[str, bytes], size: int, why_smaller: str) -> Tokenizer:
    tok = from_files(files)
    if tok.vocab_size < size:
        message = f"The tokenizer has {tok.vocab_size:,} ids, not {size:,}. {why_smaller}."
        warn(message)
    return tok


def _with_algorithm(algorithm: str | None, **options: Any) -> dict[str, Any]:
    """Check the keywords that say how text is split, and add the algorithm that they imply."""
    like, pattern, coverage = options["like"], options["pattern"], options["character_coverage"]
    if not isinstance(pattern, str | None):
        raise TypeError(f"pattern must be a str, not {type(pattern).__name__}")
    if not isinstance(options["byte_fallback"], bool):
        raise TypeError(
            f"byte_fallback must be True or False, not {options['byte_fallback']!r:.80}"
        )
    if not isinstance(coverage, Real):
        raise TypeError(f"character_coverage must be a number, not {type(coverage).__name__}")
    if not 0 < float(coverage) <= 1:
        raise OptionError(
            f"character_coverage is a share above 0 and at most 1, such as 0.9995, not {coverage}."
        )

    if like is not None:
        _checked(like)
    elif algorithm in (None, "bpe"):
        # Both options are about characters that have no token, and byte-level BPE has none.
        algorithm = "char_bpe" if options["byte_fallback"] or float(coverage) < 1 else "bpe"
    if pattern is not None and (like is not None or algorithm != "bpe"):
        raise OptionError(
            "pattern is only for byte-level BPE, without like=, byte_fallback or "
            "character_coverage. Leave out the pattern, or those."
        )
    return {"algorithm": algorithm, **options}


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
