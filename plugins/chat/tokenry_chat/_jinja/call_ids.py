"""Ids of tool calls, for templates that insist on them."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from hashlib import sha256
from itertools import count
from typing import Any

from tokenry_chat._messages import Message


def short_id(given: Any) -> str:
    """Return an id of nine characters, as Mistral's templates demand. OpenAI's have about 30."""
    text = str(given)
    return text if len(text) == 9 else sha256(text.encode(errors="replace")).hexdigest()[:9]


def with_ids(messages: list[Message], spell: Callable[[Any], str]) -> list[Message]:
    """Give every call an id, and every result that of its call, as `spell` writes it.

    A result without an id belongs to the first unanswered call of its name, or else of any.
    """
    new_ids = (f"call{number:05}" for number in count(1))
    unanswered: list[dict[str, Any]] = []
    changed = []
    for message in messages:
        changes: Message = {}
        if "tool_calls" in message:
            calls = message["tool_calls"]
            calls = [call | {"id": spell(call.get("id", next(new_ids)))} for call in calls]
            unanswered = list(calls)
            changes = {"tool_calls": calls}
        elif "tool_call_id" in message:
            changes = {"tool_call_id": spell(message["tool_call_id"])}
        elif message["role"] == "tool" and unanswered:
            names = [call["function"]["name"] for call in unanswered]
            place = names.index(message["name"]) if message.get("name") in names else 0
            changes = {"tool_call_id": unanswered.pop(place)["id"]}
        changed.append(message | changes)
    return changed


def without_ids(messages: list[Message]) -> list[Message]:
    """Return a copy of the messages in which no call or result has an id."""
    copies = deepcopy(messages)
    for message in copies:
        message.pop("tool_call_id", None)
        for call in message.get("tool_calls", ()):
            del call["id"]
    return copies
