"""Leaving the last message open: the prompt is cut where a secret ending of it shows."""

from __future__ import annotations

from tokenry import ChatError
from tokenry_chat._jinja.tags import new_secret
from tokenry_chat._messages import REASONING_KEYS, Message, Parts, is_parts

_CUT = new_secret()


def with_cut(messages: list[Message], field: bool | str) -> tuple[list[Message], str]:
    """End the last message's text with `_CUT` and a space. Also return that text as it was."""
    if not messages:
        raise ChatError("There is no message to continue. Give at least one.")
    key = field if isinstance(field, str) else "content"
    key = "reasoning_content" if key in REASONING_KEYS else key
    *earlier, last = messages
    value = last.get(key)
    if isinstance(value, str):
        return [*earlier, last | {key: f"{value}{_CUT} "}], value
    parts = Parts(value if is_parts(value) else ())
    for index, part in reversed(list(enumerate(parts))):
        if part["type"] == "text":
            parts[index] = part | {"text": f"{part['text']}{_CUT} "}
            return [*earlier, last | {key: parts}], part["text"]
    raise ChatError(f"The last message has no text in {key!r} to continue. Give it some, or ''.")


def cut_position(text: str, last_text: str) -> int:
    before, found, after = text.rpartition(_CUT)
    if not found or last_text.strip() not in before or _CUT in before:
        raise ChatError(
            "The chat template does not print the last message's text once and unchanged, so it "
            "cannot be continued. Check the message, and the template."
        )
    # A template that took the space off the ending would have taken any off the text.
    return len(before if after.startswith(" ") else before.rstrip())
