"""A caller's data in JSON's types. Other objects could run code inside a template."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from tokenry import ChatError

_MOST_LEVELS = 100
_SCALARS = frozenset({str, bool, int, float, type(None)})


def plain(value: Any, media: bool = False, level: int = 0) -> Any:
    """Copy a value into JSON's types. With `media`, any other object becomes its type's name."""
    if type(value) in _SCALARS:
        return value
    if level > _MOST_LEVELS:
        raise ChatError(f"The chat's data nests more than {_MOST_LEVELS} levels, or holds itself.")
    if type(value) is dict or isinstance(value, Mapping):
        return {
            key if type(key) is str else plain(key): plain(item, media, level + 1)
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        items = [plain(item, media, level + 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, date):
        return value
    # pandas gives a row's lists as NumPy arrays of objects. Another array may be an image.
    if hasattr(value, "ndim") and not (media and value.ndim and value.dtype != object):
        return plain(value.tolist(), media, level + 1)
    if (fields := _fields(value)) is not None:
        return plain(fields, media, level + 1)
    if media:
        return f"<{type(value).__name__}>"
    raise TypeError(f"A chat holds dicts, lists, text and numbers, not {type(value).__name__}")


def _fields(value: Any) -> Mapping[str, Any] | None:
    """Return the fields of a dict, a dataclass, or a Pydantic model such as OpenAI's messages."""
    if type(value) is dict or isinstance(value, Mapping):
        return value
    if isinstance(value, type):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.model_dump() if hasattr(value, "model_dump") else None


def records(name: str, items: Any) -> list[Mapping[str, Any]]:
    """Return the fields of each item of a list, or raise a `TypeError` that names the list."""
    items = items.tolist() if hasattr(items, "tolist") else items
    is_list = isinstance(items, Sequence) and not isinstance(items, str)
    found = [fields for fields in map(_fields, items) if fields is not None] if is_list else []
    if not is_list or len(found) < len(items):
        raise TypeError(
            f"{name} must be a list of dicts. Of a data set's row, pass that one field."
        )
    return found


def plain_message(message: Mapping[str, Any]) -> dict[str, Any]:
    """Copy a message without its empty fields. A template only asks whether a part has an image."""
    return {
        plain(key): plain(value, media=key == "content" and _is_list(value))
        for key, value in message.items()
        if not is_null(value)
    }


def is_null(value: Any) -> bool:
    """Say whether a field is missing, which pandas shows as NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def _is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or hasattr(value, "ndim")
