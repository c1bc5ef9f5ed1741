"""Padding inputs that are already encoded, as a `DataLoader` collates them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tokenry import AnnotatedChat, OptionError
from tokenry.plugin import TokenCodec
from tokenry_inputs._columns import (
    FILLERS,
    Columns,
    finish,
    pad_columns,
    pad_rows,
    tensor_library,
)
from tokenry_inputs._shape import Padding, settle

_IGNORED_LABEL = -100  # what PyTorch's losses leave out


def pad(
    codec: TokenCodec,
    inputs: Any,
    *,
    padding: Any,
    max_length: int | None,
    return_tensors: str | None,
    pad_to_multiple_of: int | None,
    padding_side: str | None,
    pad_id: int | None,
    return_attention_mask: bool | None,
) -> dict[str, Any]:
    """Do what `Tokenizer.pad` describes."""
    shape = settle(
        codec,
        padding=padding,
        max_length=max_length,
        pad_to_multiple_of=pad_to_multiple_of,
        padding_side=padding_side,
        pad_id=pad_id,
    )
    library = tensor_library(return_tensors)
    columns, is_single = _read_columns(inputs)
    lengths = [len(ids) for ids in columns["input_ids"]]
    _check_lengths(columns, lengths)

    if return_attention_mask is None:
        return_attention_mask = codec.settings.attention_mask or "attention_mask" in columns
    if not return_attention_mask:
        columns.pop("attention_mask", None)
    elif "attention_mask" not in columns:
        columns["attention_mask"] = [[1] * length for length in lengths]
    columns = pad_columns(columns, shape)
    if shape.padding and "labels" in columns:
        columns["labels"] = _pad_labels(columns["labels"], lengths, shape.padding)
    return finish(columns, library, is_single)


def _read_columns(inputs: Any) -> tuple[Columns, bool]:
    """Return the inputs as columns of plain values, and whether they are one row and no batch."""
    inputs = _chat_as_row(inputs)
    if not isinstance(inputs, Mapping):
        inputs = _by_column(inputs)
    if "input_ids" not in inputs:
        raise OptionError(f"There is no 'input_ids' to pad among {list(inputs)!r:.200}.")
    if "encodings" in inputs:
        raise OptionError("'encodings' cannot be padded afterwards. Pass padding= to the call.")
    columns = {key: _plain(column) for key, column in inputs.items()}
    ids = columns["input_ids"]
    is_single = len(ids) > 0 and isinstance(_plain(ids[0]), int)
    if is_single:
        return {key: [row] for key, row in columns.items()}, True
    return {key: [_plain(row) for row in rows] for key, rows in columns.items()}, False


def _chat_as_row(row: Any) -> Any:
    if isinstance(row, AnnotatedChat):
        return {"input_ids": row.ids, "assistant_masks": row.assistant_mask}
    return row


def _by_column(rows: Iterable[Any]) -> dict[str, list[Any]]:
    """Turn rows into columns. A row is a mapping, or just its ids."""
    rows = map(_chat_as_row, rows)
    named = [row if isinstance(row, Mapping) else {"input_ids": row} for row in rows]
    keys = named[0].keys() if named else {"input_ids"}
    for number, row in enumerate(named):
        if set(row) != set(keys):
            raise OptionError(
                f"Row {number} has the keys {list(row)}, and row 0 has {list(keys)}. "
                "Give every row the same."
            )
    return {key: [row[key] for row in named] for key in keys}


def _plain(value: Any) -> Any:
    """Return a tensor, an array or a tuple as a list."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def _check_lengths(columns: Columns, lengths: list[int]) -> None:
    if not all(isinstance(ids, list) for ids in columns["input_ids"]):
        raise TypeError("pad takes rows of ids. To encode and pad texts, call the tokenizer")
    for key, rows in columns.items():
        if len(rows) != len(lengths):
            raise OptionError(f"{key!r} has {len(rows)} rows, and 'input_ids' has {len(lengths)}.")
        if key in FILLERS and [len(row) for row in rows] != lengths:
            raise OptionError(f"{key!r} needs an entry for each of 'input_ids', in every row.")


def _pad_labels(labels: list[Any], lengths: list[int], padding: Padding) -> list[Any]:
    if not all(isinstance(row, list) for row in labels):
        return labels  # a class or a score for each row
    own_lengths = [len(row) for row in labels]
    width = max(own_lengths, default=0)  # a target text has a length of its own
    if own_lengths == lengths:
        width = padding.width(width)
    return pad_rows(labels, _IGNORED_LABEL, width, padding.left)
