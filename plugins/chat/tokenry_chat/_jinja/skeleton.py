"""A shortcut for ordinary conversations, which needs no rendering besides the prompt's own.

A *skeleton* is the prompt of a conversation that has a slot in place of each text. If filling its
slots gives exactly another conversation's prompt, then all else in that prompt is the template's,
and what the guard and the mask found in the skeleton holds there too.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from tokenry.plugin import ChatRequest
from tokenry_chat._jinja.tags import new_secret
from tokenry_chat._messages import SPEAKERS, Message

_SECRET = new_secret()
_SLOT = re.compile(_SECRET + r"(\d{8})")
_SLOT_LENGTH = len(_SECRET) + 8


def ordinary_texts(messages: list[Message]) -> list[str] | None:
    """Return the messages' texts, or None unless each message is just a usual role and a text."""
    texts = [
        message["content"]
        for message in messages
        if len(message) == 2 and message["role"] in SPEAKERS and type(message["content"]) is str
    ]
    return texts if len(texts) == len(messages) and all(map(str.strip, texts)) else None


def with_slots(chat: ChatRequest) -> ChatRequest:
    """Return the conversation of which a skeleton is made."""
    numbered = enumerate(chat.messages)
    messages = [message | {"content": f"{_SECRET}{slot:08}"} for slot, message in numbered]
    return chat._replace(messages=messages)


class Skeleton:
    """The prompt of a conversation `with_slots`, and the ids of its control tokens."""

    def __init__(self, text: str, control_ids: list[int]) -> None:
        self.control_ids = control_ids
        self._pieces = _SLOT.split(text)
        self._order = list(map(int, self._pieces[1::2]))
        self._slot_ends = [slot.end() for slot in _SLOT.finditer(text)]

    def filling(self, texts: list[str], prompt: str) -> list[str] | None:
        """Return what stands in each slot of a prompt, or None if that is not of this skeleton."""
        pieces = list(self._pieces)
        as_given = [texts[slot] for slot in self._order]
        for filling in (as_given, list(map(str.strip, as_given))):
            pieces[1::2] = filling
            if "".join(pieces) == prompt:
                return filling
        return None

    def mover(self, filling: list[str]) -> Callable[[int], int]:
        """Return a function from positions in the skeleton to those in the filled one."""
        shifts = [0, *accumulate(len(text) - _SLOT_LENGTH for text in filling)]
        return lambda position: position + shifts[bisect_right(self._slot_ends, position)]
