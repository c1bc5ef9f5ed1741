"""From places in a prompt's text to a mask and spans over its tokens."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container
from operator import itemgetter
from typing import NamedTuple

from tokenry import AnnotatedChat

Span = tuple[int, int]
_START, _END = itemgetter(0), itemgetter(1)


class Regions(NamedTuple):
    """What the model generates in a prompt, and where the messages are, in characters.

    The first message begins at `start`. Each of `ends` is a message's index and where it ends,
    which is where the next one begins.
    """

    generated: list[Span]
    start: int
    ends: list[tuple[int, int]]

    def moved(self, move: Callable[[int], int]) -> Regions:
        """Return the same regions in another text."""
        return Regions(
            [(move(start), move(end)) for start, end in self.generated],
            move(self.start),
            [(message, move(end)) for message, end in self.ends],
        )

    def over_tokens(
        self, ids: list[int], offsets: list[Span], control_ids: Container[int], messages: int
    ) -> AnnotatedChat:
        """Return the ids with their mask. A token is generated if any of its characters is."""

        def first_token(position: int) -> int:
            first = bisect_right(offsets, position, key=_END)
            # A control token may take the whitespace after it, and stays on its own side even so.
            if first < len(ids) and offsets[first][0] < position and ids[first] in control_ids:
                return first + 1
            # A space that the tokenizer puts in has no width, and goes with what follows.
            while first and offsets[first - 1] == (position, position):
                first -= 1
            return first

        mask = [0] * len(ids)
        stop_at = {}
        for start, end in self.generated:
            first = first_token(start)
            stop_at[end] = max(first, bisect_left(offsets, end, key=_START))
            mask[first : stop_at[end]] = [1] * (stop_at[end] - first)
        found: dict[int, Span] = {}
        first = first_token(self.start)
        for message, end in self.ends:
            stop = max(first, stop_at.get(end) or first_token(end))
            found[message] = (found[message][0] if message in found else first, stop)
            first = stop
        spans: list[Span] = []
        for message in range(messages):
            end_of_previous = spans[-1][1] if spans else 0
            spans.append(found.get(message, (end_of_previous, end_of_previous)))
        return AnnotatedChat(ids, mask, spans)
