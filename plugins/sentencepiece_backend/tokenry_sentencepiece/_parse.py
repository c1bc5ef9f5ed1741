"""Reads a model into plain values, for engines other than the library."""

from __future__ import annotations

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from tokenry.plugin import DeclinedError, Source, SourceFile
from tokenry_pretrained import SentencePieceModel
from tokenry_sentencepiece import _normalizing, _proto

_RULES = {
    "capitals",
    "comma_after_digit",
    "language_code",
    "prefix_after_tokens",
    *_normalizing.RULES,
    *_proto.RENUMBERINGS,
}
_ALGORITHMS = {_proto.UNIGRAM: "unigram", _proto.BPE: "bpe"}
_TYPES = dict(enumerate(("normal", "unknown", "control", "user_defined", "unused", "byte"), 1))

# Each backend asks before it claims a file, and again as it loads it.
_settings: WeakKeyDictionary[SourceFile, Any] = WeakKeyDictionary()


def check_runnable(source: Source, proto: Any) -> None:
    """Decline what no backend of ours runs."""
    if unknown := source.rules - _RULES:
        raise DeclinedError(f"it does not know the rule {min(unknown)!r}")
    if proto.denormalizer.precompiled_charsmap:
        raise DeclinedError("its model rewrites decoded text with a denormaliser")


def parse(source: Source) -> SentencePieceModel:
    """Return the model with its family's rules applied, or decline what that value cannot say."""
    proto = _settings_of(source.file)
    check_runnable(source, proto)
    trainer, normalizer = proto.trainer, proto.normalizer
    if len(source.files) > 1:
        raise DeclinedError("its pieces take their ids from a second file")
    if trainer.model_type not in _ALGORITHMS:
        raise DeclinedError("it is a model of whole words or of single characters")
    if not normalizer.escape_whitespaces:
        raise DeclinedError("it does not write spaces as ▁")
    roles = {
        f"{role}_token": getattr(trainer, f"{role}_piece").decode(errors="replace") or usual
        for role, usual in {"bos": "<s>", "eos": "</s>", "unk": "<unk>", "pad": "<pad>"}.items()
    }
    return SentencePieceModel(
        algorithm=_ALGORITHMS[trainer.model_type],
        read_pieces=partial(_read_pieces, source),
        edits=sorted(source.rules),
        roles=roles,
        byte_fallback=trainer.byte_fallback,
        character_map=normalizer.precompiled_charsmap,
        dummy_prefix=bool(source.options.get("add_prefix_space", normalizer.add_dummy_prefix)),
        prefix_after_tokens="prefix_after_tokens" in source.rules,
        trims_spaces=normalizer.remove_extra_whitespaces,
        space_ends_words=trainer.treat_whitespace_as_suffix,
        normalizer=_normalizing.normalizer_for(source) if _normalizing.is_needed(source) else None,
    )


def _settings_of(file: SourceFile) -> Any:
    """Return a file's proto without its pieces."""
    if file not in _settings:
        proto = _proto.read(file)
        # A copy, because clearing a field does not give its memory back.
        parts = {name: getattr(proto, name) for name in ("trainer", "normalizer", "denormalizer")}
        _settings[file] = _proto.Model(**parts)
    return _settings[file]


def _read_pieces(source: Source) -> tuple[list[str], list[float], list[str]]:
    proto = _proto.read(source.file)
    _proto.edit_pieces(proto, source.rules, source.file)
    names, pieces = _proto.names(proto, source.file), list(proto.pieces)
    try:
        return names, [piece.score for piece in pieces], [_TYPES[piece.type] for piece in pieces]
    except KeyError:
        raise DeclinedError("a piece is of an unknown type") from None
