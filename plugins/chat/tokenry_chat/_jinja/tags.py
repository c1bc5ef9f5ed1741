"""Tags: texts that no message has, which show where a template puts what."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from tokenry_chat._messages import Message, Parts, is_parts, map_leaves


def new_secret() -> str:
    """Return a text that no message has. Digits pass unchanged through `upper` and `tojson`."""
    return str(10**15 + int.from_bytes(os.urandom(6)))


SECRET = new_secret()
TAG = re.compile(SECRET + r"(\d{8})")


def tag(number: int) -> str:
    """Return the tag of a number, which `TAG` finds."""
    return f"{SECRET}{number:08}"


def with_content(message: Message, change: Callable[[str], str]) -> Message:
    """Return a message in which `change` has been applied to each text of the content."""
    content = message["content"]
    if isinstance(content, str):
        return message | {"content": change(content)}
    if is_parts(content):
        parts = Parts(
            part | {"text": change(part["text"])} if part["type"] == "text" else part
            for part in content
        )
        return message | {"content": parts}
    # A tool's result may be any JSON value.
    changed = map_leaves(content, lambda leaf: change(leaf) if isinstance(leaf, str) else leaf)
    return message | {"content": changed}


def with_calls(message: Message, new_tag: Callable[[str], str], by_id: bool) -> Message:
    """Return a message with `new_tag(name)` after each call's name or, `by_id`, after its id."""

    def tagged(call: dict[str, Any]) -> dict[str, Any]:
        name = call["function"]["name"]
        if by_id and "id" in call:
            return call | {"id": f"{call['id']}{new_tag(name)}"}
        return call | {"function": call["function"] | {"name": name + new_tag(name)}}

    if "tool_calls" not in message:
        return message
    return message | {"tool_calls": list(map(tagged, message["tool_calls"]))}
