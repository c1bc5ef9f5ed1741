"""Writes a Unigram or character BPE tokenizer as a `.model` file."""

from __future__ import annotations

from binascii import a2b_base64
from collections.abc import Iterator, Mapping
from typing import Any

from tokenry.plugin import AddedToken, ConversionError, Source, SourceFile, Written
from tokenry_pretrained import Pipeline
from tokenry_sentencepiece import _normalizing, _proto
from tokenry_sentencepiece._convert import Step, alternatives, own_score, restate

_NAME = "tokenizer.model"
_BYTE_NAMES = frozenset(f"<0x{byte:02X}>" for byte in range(256))
_SPACE_RUNS = {"Regex": " {2,}"}
# The check meets every kind of text on which one of these could differ from a model's own rules.
_CHECKABLE = {
    *("Precompiled", "Prepend", "Strip"),
    *("Metaspace", "WhitespaceSplit", "Digits", "Punctuation"),
}


def write(source: Source, added: Mapping[AddedToken, int]) -> Written:
    """Return the file. Raises `ConversionError` if there can be none."""
    if source.file.format == "sentencepiece":
        return _as_it_is(source)
    pipeline: Pipeline | None = source.pipeline
    model = pipeline.model() if pipeline else {}
    is_byte_level = pipeline and "ByteLevel" in (step["type"] for step in _steps(pipeline))
    if pipeline is None or is_byte_level or model["type"] not in ("Unigram", "BPE"):
        raise ConversionError("it is neither a Unigram tokenizer nor a BPE over characters")
    if model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        raise ConversionError("its tokens mark where words go on or end, and not by ▁")

    proto = _proto.Model()
    _set_pieces(proto, model, added, _user_defined(pipeline, model))
    _set_roles(proto, source.roles, added)
    _set_normalizer(proto, pipeline)
    objection = next(_objections(pipeline, proto), None)
    return Written({_NAME: proto.SerializeToString()}, objection=objection)


def _as_it_is(source: Source) -> Written:
    proto = _proto.read(source.file)
    usual_prefix = proto.normalizer.add_dummy_prefix
    if (
        source.rules - {"prefix_after_tokens"}
        or len(source.files) > 1
        or _normalizing.is_needed(source)
        or source.options.get("add_prefix_space", usual_prefix) != usual_prefix
    ):
        raise ConversionError("its ids depend on rules or options that lie outside its .model file")
    return Written({_NAME: source.file.data})


def _steps(pipeline: Pipeline) -> list[Step]:
    return [*pipeline.steps("normalizer"), *pipeline.steps("pre_tokenizer")]


def _user_defined(pipeline: Pipeline, model: Step) -> list[str]:
    """Return the user-defined pieces of the model that a pipeline was converted from, if any."""
    if model["type"] == "Unigram":
        return [name for name, score in model["vocab"] if abs(score - own_score(name)) < 1e-9]
    if not model.get("ignore_merges"):
        return []
    # A token that no merge makes is then found whole. A single character may be cut out too.
    made = {left + right for left, right in model["merges"]}
    patterns = (
        step["pattern"].get("Regex", "") for step in _steps(pipeline) if step["type"] == "Split"
    )
    cut_out = {name for pattern in patterns for name in alternatives(pattern)}
    return [
        name for name in model["vocab"] if name in cut_out or (len(name) > 1 and name not in made)
    ]


def _set_pieces(
    proto: Any, model: Step, added: Mapping[AddedToken, int], user_defined: list[str]
) -> None:
    is_unigram = model["type"] == "Unigram"
    if is_unigram:
        entries = dict(enumerate(model["vocab"]))
        unknown_id = model.get("unk_id")
    else:
        entries = _scored_by_merges(model)
        unknown_id = model["vocab"].get(model.get("unk_token"))
    if unknown_id is None:
        raise ConversionError("it has no unknown token, which SentencePiece needs")

    types = dict.fromkeys(user_defined, _proto.USER_DEFINED)
    for token, token_id in added.items():
        entries.setdefault(token_id, (token.content, 0.0))
        types[token.content] = _proto.CONTROL if token.special else _proto.USER_DEFINED
    if model.get("byte_fallback"):
        if missing := _BYTE_NAMES - {name for name, _ in entries.values()}:
            raise ConversionError(f"it falls back to bytes, but has no token {min(missing)}")
        types |= dict.fromkeys(_BYTE_NAMES, _proto.BYTE)
    types[entries[unknown_id][0]] = _proto.UNKNOWN

    for token_id in range(len(entries)):
        if token_id not in entries:
            raise ConversionError(f"no token has the id {token_id}, and a .model has no gaps")
        name, score = entries[token_id]
        if "\0" in name:
            raise ConversionError(
                f"the token {name!r} holds a NUL, which SentencePiece can write only as a byte "
                "(train with byte_fallback)"
            )
        kind = types.get(name, _proto.NORMAL)
        score = score if kind == _proto.NORMAL else 0.0
        proto.pieces.add(piece=name.encode(), score=score, type=kind)

    trainer = proto.trainer
    trainer.model_type = _proto.UNIGRAM if is_unigram else _proto.BPE
    trainer.vocab_size, trainer.byte_fallback = len(entries), bool(model.get("byte_fallback"))
    trainer.unk_id, trainer.unk_piece = unknown_id, entries[unknown_id][0].encode()


def _set_roles(proto: Any, roles: Mapping[str, str], added: Mapping[AddedToken, int]) -> None:
    """Name the control pieces that the library's `bos_id()` and its like return."""
    controls = {token.content: token_id for token, token_id in added.items() if token.special}
    for role, usual in {"bos": "<s>", "eos": "</s>", "pad": "<pad>"}.items():
        name = roles.get(f"{role}_token", usual)
        setattr(proto.trainer, f"{role}_id", controls.get(name, -1))
        setattr(proto.trainer, f"{role}_piece", name.encode())


def _scored_by_merges(model: Step) -> dict[int, tuple[str, float]]:
    """Score each token by the first merge that makes it. Those that none makes come last."""
    ranks: dict[str, int] = {}
    for left, right in model["merges"]:
        ranks.setdefault(left + right, len(ranks))
    for name in model["vocab"]:
        ranks.setdefault(name, len(ranks))
    return {token_id: (name, -1.0 - ranks[name]) for name, token_id in model["vocab"].items()}


def _set_normalizer(proto: Any, pipeline: Pipeline) -> None:
    """Choose the settings that are nearest to the pipeline's steps. The check has the last word."""
    normalizer = proto.normalizer
    normalizer.name = b"identity"
    normalizer.add_dummy_prefix = normalizer.remove_extra_whitespaces = False
    for step in _steps(pipeline):
        match step["type"]:
            case "Precompiled":
                normalizer.name = b"user_defined"
                normalizer.precompiled_charsmap = a2b_base64(step["precompiled_charsmap"])
            case "Prepend":
                normalizer.add_dummy_prefix = True
            case "Metaspace":
                usual = "always" if step.get("add_prefix_space", True) else "never"
                normalizer.add_dummy_prefix |= step.get("prepend_scheme", usual) != "never"
            case "WhitespaceSplit" | "Strip":
                normalizer.remove_extra_whitespaces = True
            case "Replace" if step["pattern"] == _SPACE_RUNS:
                normalizer.remove_extra_whitespaces = True


def _objections(pipeline: Pipeline, proto: Any) -> Iterator[str]:
    """Yield a sentence for each thing that the pipeline does and the model cannot."""
    marks = [step["replacement"] for step in _steps(pipeline) if step["type"] == "Metaspace"]
    prepends = any(step["type"] == "Prepend" for step in _steps(pipeline))
    keeps_spaces = not proto.normalizer.remove_extra_whitespaces
    if marks[:1] == ["▁"] and proto.normalizer.add_dummy_prefix and keeps_spaces and not prepends:
        yield "SentencePiece adds a ▁ even to a text that starts with a space, and it does not"
    unusual = [
        step
        for step in _steps(pipeline)
        if step["type"] not in _CHECKABLE
        and step.get("pattern") not in (_SPACE_RUNS, {"String": " "})
    ]
    if not unusual:
        return
    # The pipeline may itself have been converted from a model, which takes many odd steps.
    file = SourceFile(_NAME, proto.SerializeToString(), "sentencepiece")
    own_steps = []
    for rules in (frozenset[str](), frozenset({"prefix_after_tokens"})):
        restated = restate(Source(file, {_NAME: file}, {}, rules=rules))
        own_steps += restated["normalizer"]["normalizers"]
        own_steps += restated["pre_tokenizer"]["pretokenizers"]
    for step in unusual:
        if step not in own_steps:
            yield f"it has a step of type {step['type']}, which a .model file cannot state"
