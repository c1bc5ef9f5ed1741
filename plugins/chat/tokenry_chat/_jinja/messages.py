"""A caller's messages, tools and variables as plain data. Other objects could run code."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from inspect import isfunction, ismethod
from typing import Any

from tokenry.errors import ChatError

Message = dict[str, Any]
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_MOST_LEVELS = 100


def plain(value: Any, level: int = 0, media: bool = False) -> Any:
    """Copy a value into JSON's types. With `media`, any other object becomes its type's name."""
    if isinstance(value, str):
        return str.__str__(value)
    if value is None or type(value) in (bool, int, float) or isinstance(value, datetime):
        return value
    if level > _MOST_LEVELS:
        raise ChatError(f"The chat's data nests more than {_MOST_LEVELS} levels, or holds itself.")
    if isinstance(value, Mapping):
        return {plain(key): plain(item, level + 1, media) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item, level + 1, media) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if getattr(value, "ndim", None) == 0:  # one of NumPy's numbers
        return plain(value.item(), level + 1, media)
    if (fields := _fields(value)) is not None:
        return plain(fields, level + 1, media)
    if media:
        return f"<{type(value).__name__}>"
    raise TypeError(f"A chat holds dicts, lists, text and numbers, not {type(value).__name__}")


def _fields(value: Any) -> Mapping[str, Any] | None:
    """Return the fields of a dict, a dataclass, or a Pydantic model such as OpenAI's messages."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, type):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.model_dump() if hasattr(value, "model_dump") else None


def _records(name: str, items: Any) -> list[Mapping[str, Any]]:
    is_list = isinstance(items, Sequence) and not isinstance(items, str)
    records = [it for it in map(_fields, items) if it is not None] if is_list else []
    if not is_list or len(records) < len(items):
        raise TypeError(f"{name} must be a list of dicts")
    return records


def plain_messages(messages: Any) -> list[Message]:
    """Copy the messages without their empty fields, which a dataset gives every row."""
    return [
        {
            # A template only asks whether a part has an image or a sound.
            plain(key): plain(value, media=key == "content" and isinstance(value, list | tuple))
            for key, value in message.items()
            if value is not None
        }
        for message in _records("messages", messages)
    ]


def plain_tools(tools: Any) -> list[dict[str, Any]] | None:
    """Copy the tools, describing those that are Python functions."""
    if tools is None:
        return None
    if isinstance(tools, list | tuple):
        tools = list(map(_described, tools))
    return list(map(plain, _records("tools", tools)))


def _described(tool: Any) -> Any:
    if not (isfunction(tool) or ismethod(tool)):
        return tool
    from tokenry_chat._jinja.functions import describe

    return describe(tool)


def with_reasoning(message: Message) -> Message:
    """Templates know an assistant's reasoning by different keys, and transformers fills in two."""
    for key in REASONING_KEYS:
        if key in message:
            return {"thinking": message[key], **message, "reasoning_content": message[key]}
    return message


def with_text_content(message: Message) -> Message:
    """Join a message's parts into one text, for a reader that knows nothing of parts."""
    parts = message.get("content")
    if not isinstance(parts, list | tuple):
        return message
    if not all(isinstance(part, dict) and "type" in part for part in parts):
        return message
    others = [part for part in parts if not isinstance(part.get("text"), str)]
    # A tool's result may be any list.
    if message.get("role") in ("tool", "ipython") and (others or not parts):
        return message
    if others:
        raise ChatError(
            f"A message has a part of type {others[0]['type']!r:.80}, and only text can be taken "
            "here. Leave the part out, or use a template that reads parts."
        )
    return message | {"content": "".join(part["text"] for part in parts)}


def unique_tag() -> str:
    """Return a text that no message has, in digits, which filters leave alone."""
    return str(int.from_bytes(os.urandom(12)) + 10**30)


def with_ending(message: Message, key: str, ending: str) -> tuple[Message, str]:
    """Add to the end of a field's text, or of its last part. Also return the text as it was."""
    value = message.get(key)
    if isinstance(value, str):
        keys = REASONING_KEYS if key in REASONING_KEYS else [key]
        return message | {it: value + ending for it in keys if message.get(it) == value}, value
    parts = list(value) if isinstance(value, list | tuple) else []
    for index, part in reversed(list(enumerate(parts))):
        if isinstance(part, dict) and isinstance(part.get("text"), str):
            parts[index] = part | {"text": part["text"] + ending}
            return message | {key: parts}, part["text"]
    raise ChatError(f"The last message has no text in {key!r} to continue. Give it some, or ''.")
