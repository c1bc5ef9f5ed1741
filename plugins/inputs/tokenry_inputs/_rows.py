"""The general way to a batch: encode, truncate, apply the post-processor and pad, row by row."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tokenry import Encoding
from tokenry.plugin import ParseSpecial, Spans, TokenCodec, token_ids
from tokenry_inputs._annotate import encode_row, fill
from tokenry_inputs._columns import Columns, pad_columns
from tokenry_inputs._encoding import LazyEncoding, Part
from tokenry_inputs._plan import Plan
from tokenry_inputs._samples import check_texts
from tokenry_inputs._shape import Padding
from tokenry_inputs._truncation import overflow, truncate

# How each column with an entry for every token is read from a row.
_COLUMNS: dict[str, Callable[[Encoding], list[Any]]] = {
    "input_ids": lambda row: row.ids,
    "token_type_ids": lambda row: row.type_ids,
    "attention_mask": lambda row: [1] * len(row),
    "special_tokens_mask": lambda row: row.special_mask,
    "offset_mapping": lambda row: row.offsets,
    "word_ids": lambda row: row.word_ids,
}


class _Row(NamedTuple):
    """A post-processed sample, and the number of the sample that it came from."""

    parts: list[Part]
    sample: int


def row_by_row(
    codec: TokenCodec, sides: list[list[Any]], plan: Plan, parse: ParseSpecial
) -> Columns:
    """Return the columns for a batch of texts and, for pairs, that of their second texts."""
    if not plan.words:
        check_texts(sides)
    samples = _encode(codec, sides, plan, parse)
    rows = _make_rows(samples, plan)
    return _make_columns(codec, rows, plan)


def _encode(
    codec: TokenCodec, sides: list[list[Any]], plan: Plan, parse: ParseSpecial
) -> list[tuple[Spans, ...]]:
    """Encode each text with its pair, with no more than the keys need."""
    offsets = "offset_mapping" in plan.keys or "encodings" in plan.keys
    if plan.words or offsets or "word_ids" in plan.keys:
        encoded = [[encode_row(codec, text, parse, offsets) for text in side] for side in sides]
    else:
        batches = (codec.encode_batch(side, parse) for side in sides)
        encoded = [[Spans(ids, [], ()) for ids in batch] for batch in batches]
    return list(zip(*encoded, strict=True))


def _make_rows(samples: list[tuple[Spans, ...]], plan: Plan) -> list[_Row]:
    """Cut each sample, into one row or several, and put it into the post-processor."""
    truncation, added_around = plan.shape.truncation, len(token_ids(plan.slots))
    rows = []
    for number, texts in enumerate(samples):
        if truncation is None:
            windows = [list(texts)]
        elif plan.stride is None:
            windows = [truncate(texts, truncation, added_around)]
        else:
            windows = overflow(texts, truncation, added_around, plan.stride)
        rows += [_Row(fill(plan.slots, window), number) for window in windows]
    return rows


def _make_columns(codec: TokenCodec, rows: list[_Row], plan: Plan) -> Columns:
    encodings: list[Encoding] = [
        LazyEncoding(row.parts, codec.id_to_token, codec.token_bytes) for row in rows
    ]
    per_token = {key: list(map(_COLUMNS[key], encodings)) for key in plan.keys if key in _COLUMNS}
    columns = pad_columns(per_token, plan.shape)
    if "encodings" in plan.keys:
        if plan.shape.padding:
            encodings = _padded_encodings(codec, rows, encodings, plan.shape.padding)
        columns["encodings"] = encodings
    if "overflow_to_sample_mapping" in plan.keys:
        columns["overflow_to_sample_mapping"] = [row.sample for row in rows]
    return columns


def _padded_encodings(
    codec: TokenCodec, rows: list[_Row], unpadded: list[Encoding], padding: Padding
) -> list[Encoding]:
    """Return encodings whose look-ups give positions in the padded rows."""
    width = padding.width(max(map(len, unpadded), default=0))
    padded: list[Encoding] = []
    for row, encoding in zip(rows, unpadded, strict=True):
        filler = Part.outside_text(padding.pad_id, 0, width - len(encoding))
        parts = [filler, *row.parts] if padding.left else [*row.parts, filler]
        padded.append(LazyEncoding(parts, codec.id_to_token, codec.token_bytes))
    return padded
