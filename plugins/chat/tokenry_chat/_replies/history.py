"""What `continue_chat` needs to know of a history in ids. Its last turn tells nearly all."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tokenry.errors import ChatError
from tokenry_chat._replies.builder import ReplyBuilder
from tokenry_chat._replies.grammar import Grammar
from tokenry_chat._replies.learnt import Learnt
from tokenry_chat._replies.reader import LayoutReader
from tokenry_chat._replies.switches import Switch

if TYPE_CHECKING:
    from tokenry import ToolCall
    from tokenry.plugin import ChatRequest

_LONGEST_ENDING = 8


class LastReply(NamedTuple):
    """The reply with which a history ends."""

    calls: list[ToolCall]
    #: The running number of the first, where the format writes one.
    number: int | None = None
    ends_in_content: bool = True


class History:
    """The ids of a conversation that ends with a reply.

    Attributes:
        stop: The id that ended the reply, or None if it was cut off.
        after_stop: The line breaks and further stop tokens that follow that id.
    """

    def __init__(self, ids: Sequence[int], learnt: Learnt, chat: ChatRequest) -> None:
        self._ids, self._learnt, self._chat = ids, learnt, chat
        markers = learnt.markers
        stop_ids = {*learnt.stop_ids, *(markers.ids[stop] for stop in learnt.turns.stops)}

        def is_ending(index: int) -> bool:
            return ids[index] in stop_ids or markers.token_bytes[ids[index]].isspace()

        last_few = range(len(ids))[-_LONGEST_ENDING:]
        ending = itertools.takewhile(is_ending, reversed(last_few))
        self._end = min((index for index in ending if ids[index] in stop_ids), default=len(ids))
        self.stop = ids[self._end] if self._end < len(ids) else None
        self.after_stop = ids[self._end + 1 :]

    def ends_with(self, ids: Sequence[int]) -> bool:
        """Say whether the history ends with the text of these ids, in whatever tokens."""
        text = self._learnt.markers.mark(ids)
        return self._learnt.markers.mark(self._ids[-len(text) - 1 :]).endswith(text)

    @cached_property
    def last_reply(self) -> LastReply:
        """As much of the last reply as the format lets us read."""
        return self._reply_before(self._end)

    def count_calls(self, with_last_reply: bool) -> int:
        """Return how many calls have been made, where the format numbers them, and otherwise 0."""
        first_number = self._grammar.layout.first_number if self._grammar else None
        if first_number is None:
            return 0
        reply, end = self.last_reply, self._end
        if reply.number is not None and not with_last_reply:
            return max(reply.number - first_number, 0)
        while reply.number is None:
            end = self._learnt.turns.last_edge(self._ids, end)
            if end == 0:
                return 0
            reply = self._reply_before(end)
        return max(reply.number - first_number, 0) + len(reply.calls)

    def has_switch(self, switch: Switch) -> bool:
        """Say whether the history was written with a switch such as `/no_think`."""
        return switch.is_in(self._ids, self._end)

    @cached_property
    def _grammar(self) -> Grammar | None:
        try:
            return None if self._learnt.has_special_reader else self._learnt.grammar()
        except ChatError:
            return None

    def _reply_before(self, end: int) -> LastReply:
        learnt, turns = self._learnt, self._learnt.turns
        if learnt.has_special_reader:
            stream = learnt.stream(self._chat, ())
            stream.step(self._ids[turns.start_of_last_reply(self._ids, end) :])
            return LastReply(stream.finish().tool_calls)
        if self._grammar is None:
            return LastReply([])
        builder = ReplyBuilder(None)
        reader = LayoutReader(self._grammar, builder)
        reader.text(turns.last_reply(self._ids, end))
        ends_in_content = reader.is_in_content
        reader.end()
        return LastReply(builder.calls, next(iter(reader.numbers), None), ends_in_content)
