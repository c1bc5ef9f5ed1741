"""Tokenry's own engines. Tokenry finds them by their entry point; there is nothing to call."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from tokenry.plugin import Backend, DeclinedError, Loader, Source, hookimpl, registry
from tokenry_bpe._hooks import tokenry_formats

if TYPE_CHECKING:
    from tokenry.plugin import Trainer

__all__ = ["tokenry_formats", "tokenry_loaders", "tokenry_parsers", "tokenry_trainers"]

_BPE_FILES = ("tokenizer.json", "vocab.json", "merges.txt", "tekken.json", "*.tiktoken", "*.model")
# What the folder around a SentencePiece model may say.
_SWITCHES = ("lowercase", "strip_accents", "add_prefix_space")


@hookimpl
def tokenry_loaders() -> list[Loader]:
    """Offer the backends `bpe`, `wordpiece` and `unigram`."""
    return [
        _loader("BPE", _BPE_FILES, options=("pattern", *_SWITCHES)),
        _loader("WordPiece", ("tokenizer.json", "vocab.txt")),
        _loader("Unigram", ("tokenizer.json",), options=_SWITCHES),
    ]


@hookimpl
def tokenry_trainers() -> list[Trainer]:
    """Offer the trainer `bpe`."""
    from tokenry_bpe._train import TRAINER

    return [TRAINER]


@hookimpl
def tokenry_parsers() -> Any:
    """Offer the kernel's parsers of JSON Lines and CSV, if the kernel is in use."""
    from tokenry_bpe._engines import parsers

    return parsers()


def _loader(model: str, patterns: tuple[str, ...], options: tuple[str, ...] = ()) -> Loader:
    claims = partial(_claims, model)
    return Loader(model.lower(), patterns, claims, _load, options, _engine, _is_slow)


def _claims(model: str, source: Source) -> bool:
    if source.file.format == "sentencepiece":
        format = registry().format("sentencepiece")
        # Only that format's plugin can parse the file, and it may not be installed.
        return bool(format and format.parse and _suits(model, format.parse, source))
    if source.pipeline is None:
        return model == "BPE" and source.file.format in ("ranks", "tekken")
    from tokenry_bpe._pipeline.models import model_type

    return model_type(source.pipeline) == model


def _suits(model: str, parse: Callable[[Source], Any], source: Source) -> bool:
    try:
        return bool(parse(source).algorithm == model.lower())
    except DeclinedError:
        return model == "Unigram"  # so that loading it gives the reason


def _load(source: Source) -> Backend:
    from tokenry_bpe._engines import load

    return load(source)


def _engine() -> str:
    from tokenry_bpe._engines import describe

    return describe()


def _is_slow(source: Source) -> bool:
    from tokenry_bpe._engines import is_slow

    return is_slow(source)
