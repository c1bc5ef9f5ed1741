"""The small conversations on which a template is tried. Each text in them is a tag."""

from __future__ import annotations

from typing import Any

from tokenry_chat._jinja.tags import tag
from tokenry_chat._messages import Message

SYSTEM = {"role": "system", "content": tag(1)}
QUESTION = {"role": "user", "content": tag(2)}
ANSWER = {"role": "assistant", "content": tag(3)}
NEXT_QUESTION = {"role": "user", "content": tag(4)}
NAME, VALUE, TEXT, OTHER_TEXT, UNREAD = f"f{tag(5)}", tag(6), tag(7), tag(8), tag(9)

_PARAMETERS = {"city": {"type": "string", "description": "A city"}}
_SCHEMA = {"type": "object", "properties": _PARAMETERS, "required": ["city"]}
FUNCTION = {"name": "f", "description": "A tool", "parameters": _SCHEMA}
TOOLS = [{"type": "function", "function": FUNCTION}]


def call(count: int = 1) -> Message:
    """Return an assistant's message with some calls. Mistral's templates want ids of 9 letters."""
    function: dict[str, Any] = {"name": NAME, "arguments": {"city": VALUE}}
    calls = [{"type": "function", "id": f"call0000{n}", "function": function} for n in range(count)]
    return {"role": "assistant", "content": "", "tool_calls": calls}


def result(number: int = 0) -> Message:
    """Return the result of one of `call`'s calls."""
    return {
        "role": "tool",
        "content": tag(10 + number),
        "tool_call_id": f"call0000{number}",
        "name": "f",
    }
