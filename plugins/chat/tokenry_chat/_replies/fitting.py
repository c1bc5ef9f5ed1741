"""Dropping a conversation's oldest rounds until its prompt fits a window."""

from __future__ import annotations

import bisect
import itertools
import operator
from typing import TYPE_CHECKING

from tokenry.errors import LengthError
from tokenry_chat._replies.probes import Message

if TYPE_CHECKING:
    from tokenry.plugin import ChatFormat, ChatRequest

_CHARACTERS_PER_TOKEN = 4  # only for the first guess
_MOST_ESTIMATES = 5


def fit_chat(chat_format: ChatFormat, chat: ChatRequest, max_tokens: int) -> list[int]:
    """Return the indexes of the messages that fit, with the generation prompt, in `max_tokens`."""
    max_tokens = operator.index(max_tokens)
    messages = chat.messages
    opening = list(itertools.takewhile(_is_instruction, messages))
    # From here on a choice is an index into `starts`: 0 keeps one round, 1 keeps two, and so on.
    starts = _round_starts(messages, len(opening))[::-1]
    size_of_last = [0, *itertools.accumulate(len(str(message)) for message in messages[::-1])]
    sizes = [size_of_last[len(messages) - start] for start in starts]

    def count(choice: int) -> int:
        kept = [*opening, *messages[starts[choice] :]]
        return len(chat_format.encode(chat._replace(messages=kept, add_generation_prompt=True)))

    counts = {0: count(0)}
    if counts[0] > max_tokens:
        raise LengthError(
            f"The system message, the tools and the last round alone take {counts[0]} tokens, and "
            f"max_tokens is {max_tokens}. Shorten one of them, or raise max_tokens."
        )
    fits, too_long, latest = 0, len(starts), 0
    while too_long - fits > 1:
        if len(counts) > _MOST_ESTIMATES:
            # The sizes mislead, as they do where a template drops much of each message.
            choice = (fits + too_long) // 2
        else:
            tokens, characters = counts[latest] - counts[0], sizes[latest] - sizes[0]
            rate = characters / tokens if tokens > 0 else _CHARACTERS_PER_TOKEN
            size = sizes[latest] + (max_tokens - counts[latest]) * rate
            choice = min(max(bisect.bisect_right(sizes, size) - 1, fits + 1), too_long - 1)
        counts[choice], latest = count(choice), choice
        fits, too_long = (choice, too_long) if counts[choice] <= max_tokens else (fits, choice)
    return [*range(len(opening)), *range(starts[fits], len(messages))]


def _is_instruction(message: Message) -> bool:
    return message["role"] in ("system", "developer")


def _round_starts(messages: list[Message], first: int) -> list[int]:
    """Return where each round starts: at a user's message, unless a call awaits its result."""
    starts = [first]
    last_answer = first
    for index in range(first, len(messages)):
        role = messages[index]["role"]
        if role == "user" and index > first:
            starts.append(index)
        elif role == "assistant":
            last_answer = index
        elif role == "tool":
            while starts[-1] > last_answer:
                starts.pop()
    return starts
