"""Reads a pipeline's model: its type, its options and its vocabulary."""

from __future__ import annotations

import json

from tokenry.plugin import DeclinedError, bytes_to_name
from tokenry_bpe._components import (
    MAX_MERGES,
    TEXT_BYTES,
    Bpe,
    Unigram,
    Vocabulary,
    WordPiece,
)
from tokenry_bpe._pipeline import fields
from tokenry_bpe._pipeline.fields import Component
from tokenry_pretrained import Pipeline

_HEAD_BYTES = 2048
# Sums of such scores stay finite, and each is read in the same way by every JSON parser's rule.
_MAX_SCORE_EXPONENT = 280


def model_type(pipeline: Pipeline) -> str:
    """Name the model's type, from the keys before its vocabulary if they tell."""
    keys = leading_keys(pipeline)
    if "type" in keys:
        return str(keys["type"])
    # Older files have no type.
    if keys.get("vocab") == []:
        return "Unigram"
    if "dropout" in keys:
        return "BPE"
    if "max_input_chars_per_word" in keys:
        return "WordPiece"
    return str(pipeline.model()["type"])


def leading_keys(pipeline: Pipeline) -> Component:
    """Return the model up to its vocabulary, which is left empty. Most files put options there."""
    head = pipeline.file.data[pipeline.model_start : pipeline.model_start + _HEAD_BYTES]
    before, _, after = head.partition(b'"vocab"')
    emptied = b"[]" if after.lstrip(b": \t\r\n").startswith(b"[") else b"{}"
    try:
        return dict(json.loads(before + b'"vocab": ' + emptied + b"}"))
    except (ValueError, RecursionError):
        return {}


def read_algorithm(model: Component) -> Bpe | WordPiece | Unigram:
    """Read the options of a model, whose vocabulary and merges may have been emptied."""
    is_scored = isinstance(model["vocab"], list)
    if is_scored:
        model.setdefault("type", "Unigram")
    model.setdefault("type", "BPE" if "merges" in model else "WordPiece")

    if model["type"] == "BPE" and not is_scored:
        return _read_bpe(model)
    if model["type"] == "WordPiece" and not is_scored:
        return WordPiece(
            unknown=fields.text(model, "unk_token"),
            prefix=fields.text(model, "continuing_subword_prefix"),
            max_characters=fields.number(model, "max_input_chars_per_word"),
        )
    if model["type"] == "Unigram" and is_scored:
        unknown_id = None if model.get("unk_id") is None else fields.number(model, "unk_id")
        return Unigram(unknown_id, fields.flag(model, "byte_fallback", default=False))
    raise DeclinedError(f"its model is {model['type']!s:.80}, or has another model's vocabulary")


def _read_bpe(model: Component) -> Bpe:
    dropout = model.get("dropout")
    if dropout is not None and not (type(dropout) in (int, float) and 0 <= dropout <= 1):
        raise DeclinedError("the dropout of its model is not a number from 0 to 1")
    bpe = Bpe(
        whole_pieces=fields.flag(model, "ignore_merges", default=False),
        unknown=None if model.get("unk_token") is None else fields.text(model, "unk_token"),
        fuse_unknown=fields.flag(model, "fuse_unk", default=False),
        byte_fallback=fields.flag(model, "byte_fallback", default=False),
        prefix=fields.text(model, "continuing_subword_prefix", default=""),
        suffix=fields.text(model, "end_of_word_suffix", default=""),
        dropout=dropout or None,
    )
    # `tokenizers` would spell the prefix or suffix in bytes too, at offsets beyond the piece.
    if bpe.byte_fallback and (bpe.prefix or bpe.suffix):
        raise DeclinedError("its model has byte fallback together with a prefix or a suffix")
    return bpe


def read_vocabulary(pipeline: Pipeline, byte_level: bool) -> Vocabulary:
    """Parse and check the whole model."""
    model = pipeline.model()
    vocab = model["vocab"]
    options: Component = model | {"vocab": type(vocab)(), "merges": []}
    algorithm, notes = read_algorithm(options), json.dumps(options)
    if isinstance(algorithm, Unigram):
        scored = _read_scores(pipeline)
        if (algorithm.unknown_id or 0) >= len(scored):
            raise pipeline.file.invalid(f"its unk_id {algorithm.unknown_id} is past its last id")
        ids = {name: token_id for token_id, (name, _) in enumerate(scored)}
        return Vocabulary(ids, None, notes, scored)
    if isinstance(algorithm, WordPiece):
        if algorithm.unknown not in vocab:
            raise pipeline.file.invalid(
                f"its unknown token {algorithm.unknown!r:.80} is not in the vocabulary"
            )
        return Vocabulary(vocab, None, notes)
    _check_bpe(algorithm, vocab, model["merges"], byte_level)
    return Vocabulary(vocab, model["merges"], notes)


def _check_bpe(bpe: Bpe, vocab: dict[str, int], merges: list[list[str]], byte_level: bool) -> None:
    if len(merges) > MAX_MERGES:
        raise DeclinedError(f"it has more than {MAX_MERGES} merges")
    if bpe.prefix and not all(right.startswith(bpe.prefix) for _, right in merges):
        raise DeclinedError("one of its merges has a right side without the subword prefix")
    has_fallback = bpe.unknown is not None or bpe.byte_fallback
    if byte_level and has_fallback and not vocab.keys() >= set(bytes_to_name(TEXT_BYTES)):
        raise DeclinedError("it has a fallback for bytes that its vocabulary lacks")
    may_need_unknown = not byte_level or bpe.prefix or bpe.suffix
    if may_need_unknown and bpe.unknown is not None and bpe.unknown not in vocab:
        raise DeclinedError(f"its unknown token {bpe.unknown!r:.80} is not in the vocabulary")


def _read_scores(pipeline: Pipeline) -> list[tuple[str, float]]:
    content = json.loads(pipeline.file.data, parse_float=_Spelling, parse_int=_Spelling)
    entries = content["model"]["vocab"]
    for name, score in entries:
        if not isinstance(score, _Spelling):
            raise pipeline.file.invalid(f"the score of the token {name!r:.80} is not a number")
    return [(name, _as_tokenizers_reads(score)) for name, score in entries]


class _Spelling(str):
    """A number as the file writes it."""

    __slots__ = ()


def _as_tokenizers_reads(number: str) -> float:
    """Round the digits to a float, and only then scale them.

    That is not always the nearest float. A quarter of all scores differ in their last bit, which
    is enough to decide a tie.
    """
    decimal, _, power = number.lower().partition("e")
    whole, _, fraction = decimal.lstrip("-").partition(".")
    digits = (whole + fraction).lstrip("0") or "0"
    kept = digits[:20] if int(digits[:20]) < 2**64 else digits[:19]
    exponent = float(power or 0) - len(fraction) + len(digits) - len(kept)
    if abs(exponent) > _MAX_SCORE_EXPONENT:
        raise DeclinedError(f"it has the score {number:.40}, which is too large or too small")
    scale = float(10 ** int(abs(exponent)))
    size = float(kept) * scale if exponent >= 0 else float(kept) / scale
    return -size if number.startswith("-") else size
