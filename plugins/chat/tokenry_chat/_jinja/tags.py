"""Tags: texts that no message has, which show where a template puts what."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from tokenry_chat._messages import Message, Parts, is_parts, text_part


def new_secret() -> str:
    """Return a text that no message has. Digits pass unchanged through `upper` and `tojson`."""
    return str(10**15 + int.from_bytes(os.urandom(6)))


SECRET = new_secret()
TAG = re.compile(SECRET + r"(\d{8})")


def tag(number: int) -> str:
    """Return the tag of a number, which `TAG` finds."""
    return f"{SECRET}{number:08}"


def text_after(prompt: str, tag: str) -> str:
    """Return what follows a tag's last occurrence, up to any next tag."""
    _, found, after = prompt.rpartition(tag)
    return after.partition(SECRET)[0] if found else ""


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
    return message | {"content": _with_texts(content, change)}


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Change the texts in a JSON value, but for a `type`, by which a template may choose."""
    if isinstance(value, dict):
        return {
            key: item if key == "type" else _with_texts(item, change) for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return type(value)(_with_texts(item, change) for item in value)
    return change(value) if isinstance(value, str) else value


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


class Tagged:
    """A conversation with tags around its texts and after the names in its calls.

    A *needle* is something that the template may look for in a text, such as `</think>`.
    """

    def __init__(self, messages: list[Message], needles: re.Pattern[str], by_id: bool) -> None:
        self._needles, self._by_id = needles, by_id
        #: For each tag, its message's index and whether it stands in a call.
        self.owners: list[tuple[int, bool]] = []
        #: For a text's last tag, the needles that follow it in that text.
        self.tails: dict[int, str] = {}
        #: For each message, the last needle so far in what the model is told, such as `/no_think`.
        self.switches: list[str] = []
        self.messages: list[Message] = []
        for message in messages:
            self.messages.append(self._tag_message(message))

    def _new_tag(self, is_call: bool = False) -> str:
        self.owners.append((len(self.messages), is_call))
        return tag(len(self.owners) - 1)

    def _tag_message(self, message: Message) -> Message:
        count = len(self.owners)
        is_told = message["role"] != "assistant" and isinstance(message["content"], str)
        needles = self._needles.findall(message["content"]) if is_told else []
        self.switches.append(["", *self.switches[-1:], *needles][-1])
        tagged = with_content(message, self._tag_text)
        tagged = with_calls(tagged, lambda _: self._new_tag(is_call=True), self._by_id)
        # An empty message has a place too, but an empty system message often changes the prompt.
        is_empty = len(self.owners) == count and message["role"] not in ("system", "developer")
        # Of an answer that ends in `</think>`, the template may keep nothing.
        may_vanish = message["role"] == "assistant" and self.tails.get(len(self.owners) - 1)
        if is_empty or may_vanish:
            tagged["content"] = _with_tag(tagged["content"], self._new_tag())
        if isinstance(message.get("reasoning_content"), str):
            tagged["reasoning_content"] = self._tag_text(message["reasoning_content"])
        return tagged

    def _tag_text(self, text: str) -> str:
        """Leave spaces and needles outside the tags, for the template to strip or split at."""
        pieces = self._needles.split(text)
        for place in range(0, len(pieces), 2):
            if words := pieces[place].strip():
                before, _, after = pieces[place].partition(words)
                pieces[place] = f"{before}{self._new_tag()}{words}{self._new_tag()}{after}"
        tagged = "".join(pieces)
        if tagged != text:
            last = len(self.owners) - 1
            self.tails[last] = text_after(tagged, tag(last)).rstrip()
        return tagged


def _with_tag(content: Any, tag_text: str) -> Any:
    """Add a tag to content that has no words."""
    if is_parts(content):
        return Parts([*content, text_part(tag_text)])
    if isinstance(content, list) and content and isinstance(content[-1], (dict, list, str)):
        return [*content[:-1], _with_tag(content[-1], tag_text)]
    if isinstance(content, dict) and content:
        last = next(reversed(content))
        return {f"{key}{tag_text}" if key == last else key: item for key, item in content.items()}
    return f"{content}{tag_text}"
