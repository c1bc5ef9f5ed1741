"""Tokenry's backend for SentencePiece models."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tokenry.plugin import AddedToken, Backend, Format, Loader, Source, Written, hookimpl, require

if TYPE_CHECKING:
    from tokenry.plugin import Trainer
    from tokenry_pretrained import SentencePieceModel

_FILES = ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "*.model", "*.model.v*")


def _is_proto(opening: bytes) -> bool:
    """A proto opens with its first piece: a message of a string, then a score or a type."""
    if len(opening) < 4 or opening[0] != 0x0A or opening[2] != 0x0A:
        return False
    after_string = 4 + opening[3]
    return opening[after_string : after_string + 1] in (b"\x15", b"\x18")


def _load(source: Source) -> Backend:
    from tokenry_sentencepiece._backend import load

    return load(source)


def _parse_model(source: Source) -> SentencePieceModel:
    _require_protobuf()
    from tokenry_sentencepiece._parse import parse

    return parse(source)


def _write_model(source: Source, added: Mapping[AddedToken, int]) -> Written:
    _engine()
    from tokenry_sentencepiece._write import write

    return write(source, added)


def _restate(source: Source) -> dict[str, Any]:
    from tokenry_sentencepiece._convert import restate

    return restate(source)


@cache
def _require_protobuf() -> None:
    require("protobuf", "4.25")  # earlier ones crash the process on a pool of our own


def _engine() -> str:
    _require_protobuf()
    # Earlier releases give offsets only as a proto, whose module enters protobuf's global pool.
    return require("sentencepiece", "0.2.3")


@hookimpl
def tokenry_formats() -> list[Format]:
    """Offer the format `sentencepiece`."""
    return [
        Format(
            "sentencepiece",
            _FILES,
            _is_proto,
            backends=("bpe", "unigram", "sentencepiece"),
            follows_folder=True,
            write=_write_model,
            restate=_restate,
            parse=_parse_model,
        )
    ]


@hookimpl
def tokenry_loaders() -> list[Loader]:
    """Offer the backend `sentencepiece`."""
    return [
        Loader(
            name="sentencepiece",
            patterns=_FILES,
            claims=lambda source: source.file.format == "sentencepiece",
            load=_load,
            options=("lowercase", "strip_accents", "add_prefix_space"),
            engine=_engine,
        )
    ]


@hookimpl
def tokenry_trainers() -> list[Trainer]:
    """Offer the trainer `sentencepiece`."""
    from tokenry.plugin import Trainer

    train, count_words, rules = map(_of_trainer, ("train", "count_words", "read_rules"))
    return [Trainer("sentencepiece", train, count_words, read_rules=rules)]


def _of_trainer(name: str) -> Any:
    """Return a function that imports protobuf only if called. Most training has no use for it."""

    def call(argument: Any) -> Any:
        _require_protobuf()
        return getattr(import_module("tokenry_sentencepiece._train"), name)(argument)

    return call
