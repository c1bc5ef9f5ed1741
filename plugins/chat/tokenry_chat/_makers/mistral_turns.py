"""Groups a conversation into Mistral's turns, and refuses what `mistral-common` refuses."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from tokenry import ChatError
from tokenry_chat._messages import Message, is_parts, text_of, text_part

_MAY_FOLLOW = {
    "system": ("system", "user", "assistant"),
    "user": ("system", "user", "assistant"),
    "assistant": ("user", "assistant", "tool"),
    "tool": ("user", "assistant", "tool"),
}
_CALL_ID = re.compile(r"[a-zA-Z0-9]{9}")


class Thought(NamedTuple):
    """Reasoning, which stands between `[THINK]` and `[/THINK]`."""

    text: str
    closed: bool = True


class Turn(NamedTuple):
    """One message, or several in a row from the user or the assistant. `source` is the last's."""

    source: int | None
    role: str
    parts: list[str | Thought]
    message: Message
    calls: list[dict[str, Any]]

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))


def turns_of(messages: list[Message], version: int) -> list[Turn]:
    """Return the turns in the order in which they are written."""
    _check_roles(messages)
    _check_results(messages, version)
    turns: list[Turn] = []
    for (role, _), group in groupby(enumerate(messages), key=lambda pair: _speaker(pair[1])):
        numbered = list(group)
        if role in ("user", "assistant"):
            turns.append(_merged(role, numbered, version))
            continue
        if role == "tool" and version >= 11:
            # These versions pair results with calls by their order.
            places = {call.get("id"): place for place, call in enumerate(turns[-1].calls)}
            places.pop(None, None)
            numbered.sort(key=lambda pair: places.get(pair[1].get("tool_call_id"), len(places)))
        turns += (_merged(role, [pair], version) for pair in numbered)
    return turns


def _role(message: Message) -> str:
    return "system" if message["role"] == "developer" else str(message["role"])


def _speaker(message: Message) -> tuple[str, bool]:
    """An answer that is left out of the mask does not merge with one that is learnt."""
    return _role(message), message["role"] == "assistant" and message.get("weight") == 0


def _merged(role: str, numbered: list[tuple[int, Message]], version: int) -> Turn:
    between_parts = "" if version >= 15 else "\n\n"
    parts: list[str | Thought] = []
    for index, message in numbered:
        separator = "\n\n"
        for part in _parts(index, message):
            if isinstance(part, str) and parts and isinstance(parts[-1], str):
                parts[-1] += separator + part
            else:
                parts.append(part)
            separator = between_parts
    calls = [call for _, message in numbered for call in message.get("tool_calls", ())]
    index, message = numbered[-1]
    return Turn(index, role, parts, message, calls)


def _parts(index: int, message: Message) -> Iterator[str | Thought]:
    """Yield a message's reasoning, and those of its texts that are not empty."""
    content = message["content"]
    if message["role"] == "assistant" and message.get("reasoning_content"):
        yield Thought(message["reasoning_content"])
    for part in content if is_parts(content) else [text_part(text_of(message))]:
        match part:
            case {"type": "text", "text": str(text)}:
                if text:
                    yield text
            case {"type": "thinking", "thinking": str(text)} if _may_think(message):
                yield Thought(text, part.get("closed", True))
            case _:
                raise ChatError(
                    f"Message {index} has a part that is not text: {part!r:.60}. "
                    "Remove it, or use mistral-common, which encodes images and sound."
                )


def _may_think(message: Message) -> bool:
    return _role(message) in ("system", "assistant")


def _check_roles(messages: list[Message]) -> None:
    roles = [_role(message) for message in messages]
    for index, role in enumerate(roles):
        if role not in _MAY_FOLLOW:
            raise ChatError(
                f"Message {index} has the role {role!r:.40}, which Mistral's format lacks. "
                "Use system, user, assistant or tool."
            )
        if role != "assistant" and "tool_calls" in messages[index]:
            raise ChatError(f"Message {index} has tool calls, so its role must be assistant.")
    for index, (previous, role) in enumerate(pairwise(["user", *roles])):
        if role not in _MAY_FOLLOW[previous]:
            place = f"after the role {previous}" if index else "first"
            raise ChatError(
                f"Message {index} has the role {role}, which Mistral's format does not allow "
                f"{place}. Move or remove the message."
            )


def _check_results(messages: list[Message], version: int) -> None:
    """Check that each call is answered once, before the assistant speaks again."""
    open_calls: list[str | None] = []
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            if open_calls:
                raise ChatError(
                    f"A tool call before message {index} has no result. Mistral's format needs "
                    "a message with the role tool for each call."
                )
            open_calls = [call.get("id") for call in message.get("tool_calls", ())]
            for call_id in open_calls:
                if call_id is not None or index < len(messages) - 1:
                    _check_call_id(index, call_id, version)
        elif message["role"] == "tool":
            call_id = message.get("tool_call_id")
            _check_call_id(index, call_id, version)
            needs_match = version >= 11 and call_id is not None and None not in open_calls
            if not open_calls or (needs_match and call_id not in open_calls):
                raise ChatError(
                    f"Message {index} is the result of no call that is still open. Check its "
                    "tool_call_id against the assistant's last message."
                )
            open_calls.pop(open_calls.index(call_id) if call_id in open_calls else 0)


def _check_call_id(index: int, call_id: Any, version: int) -> None:
    writes_ids = 3 <= version < 13
    if writes_ids and not (isinstance(call_id, str) and _CALL_ID.fullmatch(call_id)):
        raise ChatError(
            f"Message {index} has the tool call id {call_id!r:.60}, but version {version} of "
            "Mistral's format writes ids of exactly 9 letters and digits. Give the call and its "
            "result such an id, as in 'call00001'."
        )
