"""From messages and tools as people store them to the *clean* ones that every format gets.

A clean message is in OpenAI's layout, and has no nulls:

- `role` is in lower case if it is a usual one, and has OpenAI's name;
- `content` is always there: a text, a list of parts or, for a tool's result, any JSON value;
- `reasoning_content` is the assistant's reasoning, whatever name it had;
- each of `tool_calls` has a `function` with a `name` and `arguments`, which are a dict unless
  they were no JSON object;
- a tool's result has the `name` of the call whose id it gives or, in ShareGPT, that it follows.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from inspect import isfunction, ismethod
from typing import Any, TypeGuard

from tokenry import ChatError
from tokenry_chat._functions import describe
from tokenry_chat._plain import is_null, plain, plain_message, records

Message = dict[str, Any]
#: The roles whose messages are not a tool's result.
SPEAKERS = frozenset({"system", "developer", "user", "assistant"})
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
MEDIA = re.compile("image|audio|video|file")

_ROLES = {
    **{role: role for role in (*SPEAKERS, "tool", "ipython", "observation")},
    **dict.fromkeys(("gpt", "chatgpt", "bard", "bing"), "assistant"),
    **dict.fromkeys(("model", "chatbot", "bot", "ai"), "assistant"),
    "human": "user",
    "function": "tool",
    "function_response": "tool",
}
_TEXT_TYPES = ("text", "input_text", "output_text", "refusal")
_MEDIA_TYPES = [
    form.format(medium)
    for medium in ("image", "audio", "video")
    for form in ("{}", "{}_url", "input_{}")
]
_OTHER_KEYS_OF_TEXT = ("value", "text", "parts", "audio")


class Parts(list[dict[str, Any]]):
    """Content that is a list of parts, each with a `type`, as against a result that is a list."""


def clean_messages(messages: Any) -> list[Message]:
    """Return a clean message for each one given."""
    given = records("messages", messages)
    # A table gives each row all the keys that any row has, even in a call's arguments. Elsewhere
    # a null among those is meant. The table shows by the null keys of the messages themselves.
    is_from_table = any(
        is_null(value)
        for message in given
        if len(message) > 2 and message.get("role") != "assistant"
        for value in message.values()
    )
    call_names: dict[Any, str] = {}
    clean: list[Message] = []
    for index, message in enumerate(given):
        role, content = message.get("role"), message.get("content")
        if len(message) == 2 and type(content) is type(role) is str and role in SPEAKERS:
            clean.append({"role": role, "content": content})
            continue
        fields = plain_message(message)
        if is_from_table:
            fields = without_nulls(fields)
        if "role" not in fields and "from" in fields:
            fields = _from_sharegpt(fields, clean)
        clean.append(_clean(fields, index, call_names))
    return clean


def _clean(message: Message, index: int, call_names: dict[Any, str]) -> Message:
    role = message.get("role")
    if not isinstance(role, str):
        raise ChatError(
            f"Message {index} has no role. Give it 'role' and 'content', or 'from' and 'value'."
        )
    if role.lower() == "function_call":  # Some data sets give calls a role of their own.
        role, message["tool_calls"] = "assistant", message.pop("content", None)
    role = message["role"] = _ROLES.get(role.lower(), role)
    if "content" not in message and any(map(message.get, _OTHER_KEYS_OF_TEXT)):
        raise ChatError(f"Message {index} has its text under another key. Put it in 'content'.")
    if message.get("images"):  # as in Ollama's requests
        raise ChatError(
            f"Message {index} has 'images' beside its content, where a template would drop them. "
            "Give each as a part of the content, such as {'type': 'image', 'image': …}."
        )
    if refusal := message.pop("refusal", None):
        message["content"] = message.get("content") or refusal
    message["content"] = _clean_content(message.get("content", ""), is_result=role not in SPEAKERS)
    for key in reversed(REASONING_KEYS):
        if key in message:
            message["reasoning_content"] = message.pop(key)
    calls = _listed(message.pop("tool_calls", []), "tool_calls")
    if calls := calls or _listed(message.pop("function_call", []), "function_call"):
        message["tool_calls"] = [_clean_call(call, index) for call in calls]
        call_names |= {
            str(call.get("id")): call["function"]["name"] for call in message["tool_calls"]
        }
    if "tool_call_id" in message and (name := call_names.get(str(message["tool_call_id"]))):
        message.setdefault("name", name)
    return message


def _from_sharegpt(message: Message, earlier: list[Message]) -> Message:
    role = str(message.pop("from"))
    if "value" in message:
        message["content"] = message.pop("value")
    if role.lower() in ("observation", "function_response", "function", "tool"):
        role = "tool"
        if "tool_call_id" not in message and (name := _first_unanswered(earlier)):
            message.setdefault("name", name)
    return {"role": role, **message}


def _first_unanswered(messages: list[Message]) -> str | None:
    """Return the name of the call whose result is due, if results come in the calls' order."""
    for results, message in enumerate(reversed(messages)):
        if message["role"] != "tool":
            calls = message.get("tool_calls", ())
            return calls[results]["function"]["name"] if results < len(calls) else None
    return None


def _listed(value: Any, name: str) -> list[Any]:
    """Return one item or many as a list without nulls. Data sets may keep either as JSON text."""
    value = _from_json(value, name)
    items = value if isinstance(value, (list, tuple)) else [value]
    return [_from_json(item, name) for item in items if not _holds_nothing(item)]


def _from_json(value: Any, name: str) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return plain(json.loads(value or "null"))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ChatError(f"{name} is a text, but no JSON ({error}). Give a list of dicts.") from None


def _holds_nothing(value: Any) -> bool:
    """A table may store a missing record as one in which every field is null."""
    return all(map(_holds_nothing, value.values())) if isinstance(value, dict) else is_null(value)


def _clean_content(content: Any, is_result: bool) -> Any:
    if _holds_medium(content) or (not is_result and _has_type_of_part(content)):
        content = [content]
    if not isinstance(content, (list, tuple)):
        return content
    items = [item for item in content if not _holds_nothing(item)]
    if is_result and not _is_result_in_parts(items):
        return content
    parts = [_part(item) for item in items]
    if None not in parts:
        return Parts(part for part in parts if part and part != {"type": "text"}) or ""
    if any(map(_holds_medium, items)):
        raise ChatError("A message has a medium beside a part without a 'type'. Give that one.")
    return content


def _is_result_in_parts(items: list[Any]) -> bool:
    """A result may be any list, so it has parts only if it shows that beyond doubt."""
    if any(map(_holds_medium, items)):
        return True
    return bool(items) and all(
        _has_type_of_part(item) and (item["type"] in _MEDIA_TYPES or "text" in item)
        for item in items
    )


def _has_type_of_part(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") in (*_TEXT_TYPES, *_MEDIA_TYPES)


def _holds_medium(item: Any) -> bool:
    """Tell OpenAI's image, sound or file from a record such as `{"type": "file", "size": 3}`."""
    match item:
        case {"type": "file", "file": dict()} | {"type": "input_file"}:
            return True
        case {"type": str(kind)}:
            return kind in _MEDIA_TYPES and item.get(kind) is not None
    return False


def _part(item: Any) -> dict[str, Any] | None:
    """Return a part with a `type`, or None for something that only a template can know."""
    if not isinstance(item, dict):
        return text_part(item) if isinstance(item, str) else None
    # Some templates take any part that has the key `image_url` for an image.
    part = {key: without_nulls(value) for key, value in item.items() if not _holds_nothing(value)}
    if "type" not in part and len(part) == 1:  # Some write {"image": …} and {"text": …}.
        part = {"type": next(iter(part)), **part}
    if part.get("type") in _TEXT_TYPES and len(part) > 1:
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
    if isinstance(tools, str):
        parsed = _from_json(tools, "tools")
        tools = [parsed] if isinstance(parsed, dict) else parsed
    if is_null(tools):
        return None
    if isinstance(tools, (list, tuple)) or hasattr(tools, "ndim"):
        tools = [
            describe(tool) if isfunction(tool) or ismethod(tool) else _from_json(tool, "tools")
            for tool in tools
            if tool is not None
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
