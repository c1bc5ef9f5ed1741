"""From messages and tools as people store them to the *clean* ones that every format gets.

A clean message is in OpenAI's layout, and has no nulls:

- `role` is in lower case if it is a usual one, and has OpenAI's name;
- `content` is always there: a text, a list of parts or, for a tool's result, any JSON value;
- `reasoning_content` is the assistant's reasoning, whatever name it had;
- each of `tool_calls` has a `function` with a `name` and `arguments`, which are a dict unless
  they were no JSON object;
- a tool's result has the `name` of the call whose id it gives.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from inspect import isfunction, ismethod
from typing import Any, TypeGuard

from tokenry import ChatError
from tokenry_chat._functions import describe
from tokenry_chat._plain import plain, plain_message, records

Message = dict[str, Any]
#: The roles whose messages are not a tool's result.
SPEAKERS = frozenset({"system", "developer", "user", "assistant"})
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
MEDIA = re.compile("image|audio|video|file")

_ROLES = {
    **{role: role for role in (*SPEAKERS, "tool", "ipython")},
    **dict.fromkeys(("gpt", "chatgpt", "model", "chatbot", "bot", "ai"), "assistant"),
    "human": "user",
    "function": "tool",
}
_SHAREGPT_ROLES = {"observation": "tool", "function_response": "tool", "function_call": "assistant"}
_TEXT_TYPES = ("text", "input_text", "output_text", "refusal")
_MEDIA_TYPES = [
    form.format(medium)
    for medium in ("image", "audio", "video")
    for form in ("{}", "{}_url", "input_{}")
]


class Parts(list[dict[str, Any]]):
    """Content that is a list of parts, each with a `type`, as against a result that is a list."""


def clean_messages(messages: Any) -> list[Message]:
    """Return a clean message for each one given."""
    given = records("messages", messages)
    # A table gives each row all the keys that any row has, even in a call's arguments. Elsewhere
    # a null among those is meant. The table shows by the null keys of the messages themselves.
    is_from_table = any(
        value is None
        for message in given
        if len(message) > 2 and message.get("role") != "assistant"
        for value in message.values()
    )
    call_names: dict[Any, str] = {}
    clean = []
    for index, message in enumerate(given):
        role, content = message.get("role"), message.get("content")
        if len(message) == 2 and type(content) is type(role) is str and role in SPEAKERS:
            clean.append({"role": role, "content": content})
        else:
            fields = plain_message(message)
            clean.append(
                _clean(without_nulls(fields) if is_from_table else fields, index, call_names)
            )
    return clean


def _clean(message: Message, index: int, call_names: dict[Any, str]) -> Message:
    if "role" not in message and "from" in message:
        message = _from_sharegpt(message)
    role = message.get("role")
    if not isinstance(role, str):
        raise ChatError(
            f"Message {index} has no role. Give it 'role' and 'content', or 'from' and 'value'."
        )
    role = message["role"] = _ROLES.get(role.lower(), role)
    if "content" not in message and not message.keys().isdisjoint(("value", "text", "parts")):
        raise ChatError(f"Message {index} has its text under another key. Put it in 'content'.")
    content = message.get("content", message.pop("refusal", ""))
    message["content"] = _clean_content(content, is_result=role not in SPEAKERS)
    for key in reversed(REASONING_KEYS):
        if key in message:
            message["reasoning_content"] = message.pop(key)
    calls = message.pop("tool_calls", None) or message.pop("function_call", None)
    if calls:
        message["tool_calls"] = [_clean_call(call, index) for call in _listed(calls, "tool_calls")]
        call_names |= {
            str(call.get("id")): call["function"]["name"] for call in message["tool_calls"]
        }
    if "tool_call_id" in message and (name := call_names.get(str(message["tool_call_id"]))):
        message.setdefault("name", name)
    return message


def _from_sharegpt(message: Message) -> Message:
    speaker = str(message.pop("from"))
    if "value" in message:
        message["tool_calls" if speaker == "function_call" else "content"] = message.pop("value")
    return {"role": _SHAREGPT_ROLES.get(speaker.lower(), speaker), **message}


def _listed(value: Any, name: str) -> list[Any]:
    """Return one item or many as a list. Data sets often keep these as JSON text."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError as error:
            raise ChatError(
                f"{name} is a text, but no JSON ({error}). Give a list of dicts."
            ) from None
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _clean_content(content: Any, is_result: bool) -> Any:
    if not isinstance(content, (list, tuple)):
        return content
    if is_result:
        # A result may be any list. It has parts only if each is a text or a medium.
        parts = [_part(part) if _looks_like_part(part) else None for part in content]
    else:
        parts = [text_part(part) if isinstance(part, str) else _part(part) for part in content]
    if not parts or None in parts:
        return content if parts or is_result else ""
    return Parts(filter(None, parts))


def _looks_like_part(item: Any) -> bool:
    kind = item.get("type") if isinstance(item, dict) else None
    return kind in _TEXT_TYPES or kind in _MEDIA_TYPES


def _part(item: Any) -> dict[str, Any] | None:
    if not isinstance(item, dict):
        return None
    part: dict[str, Any] = without_nulls(item)
    if "type" not in part and len(part) == 1:  # Some write {"image": …} and {"text": …}.
        part = {"type": next(iter(part)), **part}
    if part.get("type") in _TEXT_TYPES:
        text = part.get("text", part.get("refusal"))
        return part | text_part(text) if isinstance(text, str) else None
    return part if isinstance(part.get("type"), str) else None


def _clean_call(call: Any, index: int) -> dict[str, Any]:
    function = (call.get("function") or call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise ChatError(
            f"A tool call in message {index} has no function's name. Write it as "
            "{'type': 'function', 'function': {'name': …, 'arguments': …}}."
        )
    arguments = function.get("arguments", function.get("parameters", function.get("args"))) or {}
    if isinstance(arguments, str):
        arguments = _parsed_object(arguments)
    kept = {
        key: value
        for key, value in call.items()
        if value is not None and key not in ("name", "arguments")
    }
    typed = kept if "type" in kept else {"type": "function", **kept}
    return typed | {"function": {"name": function["name"], "arguments": arguments}}


def _parsed_object(text: str) -> Any:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return plain(parsed) if isinstance(parsed, dict) else text


def clean_tools(tools: Any) -> list[dict[str, Any]] | None:
    """Copy the tools without nulls, and describe those that are Python functions."""
    if tools is None or (isinstance(tools, str) and not tools):
        return None
    if isinstance(tools, (str, list, tuple)):
        tools = [
            describe(tool) if isfunction(tool) or ismethod(tool) else tool
            for tool in _listed(tools, "tools")
        ]
    return [without_nulls(plain(tool)) for tool in records("tools", tools)]


def without_nulls(value: Any) -> Any:
    """Copy plain data without the keys that are null, but for the default of a nullable type."""
    if isinstance(value, dict):
        return {
            key: item if type(item) is str else without_nulls(item)
            for key, item in value.items()
            if item is not None or (key == "default" and _is_nullable(value))
        }
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def _is_nullable(schema: dict[str, Any]) -> bool:
    types = [schema.get("type"), schema.get("anyOf"), schema.get("oneOf")]
    return bool(schema.get("nullable")) or "'null'" in repr(types)


def map_leaves(value: Any, change: Callable[[Any], Any], keys: bool = False) -> Any:
    """Copy plain data, with `change` applied to all that is no container, and perhaps to keys."""
    if isinstance(value, dict):
        return {
            change(key) if keys else key: map_leaves(item, change, keys)
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return type(value)(map_leaves(item, change, keys) for item in value)
    return change(value)


def text_part(text: str) -> dict[str, Any]:
    """Return a text as a part of a message's content."""
    return {"type": "text", "text": text}


def is_parts(content: Any) -> TypeGuard[Parts]:
    """Say whether a clean message's content is a list of parts."""
    return isinstance(content, Parts)


def text_of(message: Mapping[str, Any], separator: str = "\n") -> str:
    """Return a clean message's content as one text, or raise `ChatError` if it has an image."""
    content = message["content"]
    if not is_parts(content):
        return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    for part in content:
        if part["type"] != "text":
            raise ChatError(
                f"A message has a part of type {part['type']!r:.80}, and this model takes only "
                f"text from the role {message['role']!r}. Leave the part out."
            )
    return separator.join(part["text"] for part in content)
