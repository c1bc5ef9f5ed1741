"""Tokenry's own byte-level BPE. Tokenry finds it by its entry point; there is nothing to call."""

from __future__ import annotations

from tokenry.plugin import Backend, Loader, Source, hookimpl

__all__ = ["tokenry_loaders"]

_FILES = ("tokenizer.json", "vocab.json", "merges.txt", "tekken.json", "*.tiktoken", "*.model")
_FORMATS = ("tokenizer.json", "vocab.json", "ranks", "tekken")


@hookimpl
def tokenry_loaders() -> list[Loader]:
    """Offer the `bpe` backend."""
    return [Loader("bpe", _FILES, _claims, _load, ("pattern", "add_prefix_space"), _engine)]


def _claims(source: Source) -> bool:
    return source.file.format in _FORMATS


def _load(source: Source) -> Backend:
    from tokenry_bpe._engines import load

    return load(source)


def _engine() -> str:
    from tokenry_bpe._engines import describe

    return describe()
