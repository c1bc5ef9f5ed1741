"""A batch as columns, each with an entry for every row: padding them, and making tensors."""

from __future__ import annotations

from array import array
from importlib import import_module
from itertools import chain
from typing import Any

from tokenry import LengthError, MissingPluginError, OptionError
from tokenry_inputs._shape import Shape, choose

Columns = dict[str, list[Any]]

# The columns that run beside `input_ids`, token for token, and what fills them where it is padded.
FILLERS: dict[str, Any] = {
    "token_type_ids": 0,
    "attention_mask": 0,
    "special_tokens_mask": 1,
    "offset_mapping": (0, 0),
    "word_ids": None,
    "assistant_mask": 0,
    "assistant_masks": 0,  # as transformers names it
}
# These stay lists: any number in place of a word id's None would pass for an index.
_NEVER_TENSORS = ("word_ids", "encodings")
_LIBRARIES = {None: None, "np": "numpy", "pt": "torch"}


def pad_columns(columns: Columns, shape: Shape) -> Columns:
    """Pad `input_ids` and the columns that run beside it."""
    longest = max(map(len, columns["input_ids"]), default=0)
    shape.check_length(longest)
    padding = shape.padding
    if padding is None:
        return columns
    width = padding.width(longest)
    fillers = {"input_ids": padding.pad_id, **FILLERS}
    return {
        key: pad_rows(rows, fillers[key], width, padding.left) if key in fillers else rows
        for key, rows in columns.items()
    }


def pad_rows(rows: list[list[Any]], filler: Any, width: int, left: bool) -> list[list[Any]]:
    """Fill up each row that is shorter than `width`."""
    if left:
        return [[filler] * (width - len(row)) + row for row in rows]
    return [row + [filler] * (width - len(row)) for row in rows]


def tensor_library(return_tensors: str | None) -> Any:
    """Return NumPy or PyTorch, or None for lists."""
    name = choose("return_tensors", return_tensors, _LIBRARIES)
    if name is None:
        return None
    try:
        return import_module(name)
    except ImportError as error:
        raise MissingPluginError(
            f"return_tensors={return_tensors!r} needs {name}. Run: pip install {name}"
        ) from error


def finish(columns: Columns, library: Any, is_single: bool) -> dict[str, Any]:
    """Return tensors with a row for each text, or else lists, which for one text are flat."""
    if library is None:
        return {key: rows[0] for key, rows in columns.items()} if is_single else columns
    if len(set(map(len, columns["input_ids"]))) > 1:
        raise LengthError(
            "Rows of different lengths make no tensor. Pass padding=True and truncation=True."
        )
    return {key: _tensor(key, rows, library) for key, rows in columns.items()}


def _tensor(key: str, rows: list[Any], library: Any) -> Any:
    if key in _NEVER_TENSORS:
        return rows
    if key == "offset_mapping" and any(rows):
        # Both libraries are several times slower at reading nested tuples.
        flat = array("q", chain.from_iterable(chain.from_iterable(rows)))
        return library.frombuffer(flat, dtype=library.int64).reshape(len(rows), len(rows[0]), -1)
    if key in ("input_ids", "overflow_to_sample_mapping", *FILLERS):
        return library.asarray(rows, dtype=library.int64)
    try:
        return library.asarray(rows)  # the caller's own column, which may hold floats
    except (TypeError, ValueError) as error:
        raise OptionError(
            f"The column {key!r} makes no tensor ({error}). Leave it out, or pad it yourself."
        ) from error
