"""Restates a SentencePiece model as the pipeline of a `tokenizer.json`."""

from __future__ import annotations

import re
from typing import Any

from tokenry.plugin import ConversionError, Source
from tokenry_pretrained import character_map_steps, merges_by_score
from tokenry_sentencepiece import _backend, _proto

Step = dict[str, Any]

_START, _END = r"(?<![\s\S])", r"(?![\s\S])"


def restate(source: Source) -> dict[str, Any]:
    """Return the normalizer, pre-tokenizer, decoder and model that give the source's ids."""
    backend = _backend.read(source)
    proto = backend.proto
    _refuse_what_has_no_steps(source, proto)
    names = _proto.names(proto, source.file)
    spec = proto.normalizer
    scheme = "always" if backend.always_prefixes else "first"
    scheme = scheme if spec.add_dummy_prefix else "never"

    own = [
        name
        for name, piece in zip(names, proto.pieces, strict=True)
        if piece.type == _proto.USER_DEFINED
    ]
    normalizers = _family_steps(source, scheme)
    spacing, marking = _spacing(spec.remove_extra_whitespaces, scheme)
    if spec.add_dummy_prefix and not spec.remove_extra_whitespaces:
        normalizers, marking = _prefixing_nothing(backend, normalizers, marking)
    if spec.remove_extra_whitespaces and scheme == "first":
        normalizers += _opening_blanks(backend)
    try:
        if spec.precompiled_charsmap:
            normalizers += character_map_steps(spec.precompiled_charsmap, own)
        is_unigram = proto.trainer.model_type == _proto.UNIGRAM
        model, pre_tokenizers = _unigram(proto, names) if is_unigram else _bpe(proto, names, own)
    except ValueError as error:
        raise ConversionError(str(error)) from None

    decoders = [_replace("String", "▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
    if spec.add_dummy_prefix or spec.remove_extra_whitespaces:
        decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {
        "normalizer": {"type": "Sequence", "normalizers": [*normalizers, spacing]},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": marking + pre_tokenizers},
        "decoder": {"type": "Sequence", "decoders": decoders},
        "model": model,
    }


def _refuse_what_has_no_steps(source: Source, proto: Any) -> None:
    if len(source.files) > 1:
        raise ConversionError("its pieces take their ids from a second file")
    if proto.trainer.model_type == _proto.WORD:
        raise ConversionError("it is a model of whole words, which joins unknown ones")
    if proto.trainer.treat_whitespace_as_suffix:
        raise ConversionError("its spaces end words, where those of tokenizer.json start them")
    if unstated := source.rules & {"bare_words", "printable_nfc"}:
        raise ConversionError(f"its family has the rule {min(unstated)!r}")


def _family_steps(source: Source, scheme: str) -> list[Step]:
    """Return what a family or the caller does to text before SentencePiece sees it."""
    steps = []
    if "plain_quotes" in source.rules:
        if scheme == "first":
            # A replacement counts as coming from the last character that it replaces. The text's
            # first must still come from its first, or Metaspace would not know it for the start.
            steps.append(_replace("Regex", f"{_START}(?:`(?=`)|'(?='))", '"\ufdef'))
            steps.append(_replace("Regex", "\ufdef[`']", ""))
        steps += [_replace("String", quotes, '"') for quotes in ("``", "''")]
    if source.options.get("strip_accents"):
        steps += [{"type": "NFKD"}, {"type": "StripAccents"}]
    if source.options.get("lowercase"):
        steps.append({"type": "Lowercase"})
    return steps


def _spacing(trims: bool, scheme: str) -> tuple[Step, list[Step]]:
    """Return the normalizer and pre-tokenizers that put in the dummy prefix, and "▁" for spaces.

    Metaspace adds no prefix to a text that starts with its mark, and SentencePiece does. So a
    first Metaspace adds a plain space, and a second turns that into "▁".
    """
    marking = [_metaspace(" ", scheme)] if scheme != "never" else []
    marking.append(_metaspace("▁", "never"))
    if not trims:
        return _replace("String", " ", "▁"), marking
    edges = f"[ ▁]+{_END}" + (f"|{_START} " if scheme == "never" else "")
    return _replace("Regex", " {2,}", " "), [_split(edges, "Removed"), *marking]


def _prefixing_nothing(
    backend: _backend.SentencePieceBackend, normalizers: list[Step], marking: list[Step]
) -> tuple[list[Step], list[Step]]:
    """Keep the dummy prefix of a text that the map deletes, by a stand-in that goes after that."""
    deleted = [code for code in range(0x100) if not backend.unprefixed.normalize(chr(code))]
    if not deleted:
        return normalizers, marking
    members = "[" + "".join(rf"\x{{{code:x}}}" for code in deleted) + "]"
    hold = _replace("Regex", f"(?={members}){_START}{members}(?={members}*{_END})", "\ufdec")
    return [*normalizers, hold], [*marking, _split(f"\ufdec{_END}", "Removed")]


def _opening_blanks(backend: _backend.SentencePieceBackend) -> list[Step]:
    """After an added token any whitespace earns a prefix, even if the map makes no space of it."""
    deleted, steps = "", []
    for blank in filter(str.isspace, map(chr, range(0x3001))):
        between = backend.unprefixed.normalize(f"a{blank}a")[1:-1]
        if not between:
            deleted += blank
        elif between != "▁":
            steps.append(_replace("Regex", f"(?={blank}){_START}{blank}", f" {blank}"))
    if deleted:
        steps.append(_replace("Regex", f"(?=[{deleted}]){_START}[{deleted}]", " "))
    return steps


def _bpe(proto: Any, names: list[str], own: list[str]) -> tuple[Step, list[Step]]:
    """Return the model, and the pre-tokenizers that it needs."""
    kinds = {name: piece.type for name, piece in zip(names, proto.pieces, strict=True)}
    scores = {
        name: piece.score
        for name, piece in zip(names, proto.pieces, strict=True)
        if piece.type == _proto.NORMAL
    }
    merges = merges_by_score(scores) if proto.trainer.model_type == _proto.BPE else ()
    has_bytes = _proto.BYTE in kinds.values()

    # The user's own pieces are cut out first, the longest at each place, and never merge.
    own = sorted(own, key=len, reverse=True)
    pre_tokenizers = [_split("|".join(map(_escaped, own)), "Isolated")] if own else []
    if own and has_bytes:
        # They need `ignore_merges`, which would also take the text "<0x41>" for a byte.
        pre_tokenizers.append(_split(f"{_START}<(?=0x[0-9A-F]{{2}}>{_END})", "Isolated"))
    model = {
        "type": "BPE",
        "unk_token": next(name for name in names if kinds[name] == _proto.UNKNOWN),
        "fuse_unk": True,
        "byte_fallback": has_bytes,
        "ignore_merges": bool(own),
        "vocab": {name: token_id for token_id, name in enumerate(names)},
        "merges": list(merges),
    }
    return model, pre_tokenizers


def _unigram(proto: Any, names: list[str]) -> tuple[Step, list[Step]]:
    """Return the model, and the pre-tokenizers that it needs."""
    kinds = [piece.type for piece in proto.pieces]
    lowest = min(
        (piece.score for piece in proto.pieces if piece.type == _proto.NORMAL), default=0.0
    )

    def score(name: str, piece: Any) -> float:
        if piece.type == _proto.USER_DEFINED:
            return own_score(name)
        if piece.type == _proto.UNUSED:
            # SentencePiece never looks for these, so any other spelling has to beat them.
            return float(len(name) * lowest - 1)
        return float(piece.score)

    model = {
        "type": "Unigram",
        "unk_id": kinds.index(_proto.UNKNOWN),
        "byte_fallback": _proto.BYTE in kinds,
        "vocab": [
            [name, score(name, piece)] for name, piece in zip(names, proto.pieces, strict=True)
        ],
    }
    pre_tokenizers = []
    if "▁" in names and not any("▁" in name[1:] for name in names):
        # No piece reaches across a word's start, and short pieces are the faster to search.
        pre_tokenizers.append(_metaspace("▁", "never") | {"split": True})
    if _proto.BYTE in kinds:
        # The search would take the text "<0x41>" for a byte.
        pre_tokenizers.append(_split("<(?=0x[0-9A-F]{2}>)", "MergedWithPrevious"))
    return model, pre_tokenizers


def own_score(name: str) -> float:
    """Return what SentencePiece's Unigram scores a user-defined piece."""
    return 0.1 * (len(name.encode()) - 1)


def alternatives(pattern: str) -> list[str]:
    """Return the pieces that a pattern of `_bpe` cuts out."""
    escaped = re.findall(r"(?:\\.|[^|\\])+", pattern, re.DOTALL)
    return [re.sub(r"\\(.)", r"\1", name) for name in escaped]


def _replace(kind: str, pattern: str, content: str) -> Step:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def _split(regex: str, behavior: str) -> Step:
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": behavior, "invert": False}


def _metaspace(mark: str, scheme: str) -> Step:
    return {"type": "Metaspace", "replacement": mark, "prepend_scheme": scheme, "split": False}


def _escaped(text: str) -> str:
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)
