"""What `continue_chat` needs to know of a history in ids. Only its last turn is looked at."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tokenry.errors import ChatError
from tokenry_chat._replies.builder import ReplyBuilder
from tokenry_chat._replies.learnt import Learnt
from tokenry_chat._replies.probes import Message
from tokenry_chat._replies.reader import LayoutReader

if TYPE_CHECKING:
    from tokenry.plugin import ChatRequest

_LONGEST_ENDING = 8


class LastReply(NamedTuple):
    """The reply with which a history ends."""

    #: Its calls, as in `Reply.message`.
    calls: list[Message]
    #: How many calls came before them, where the format numbers its calls across turns.
    earlier_calls: int = 0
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
        learnt, turns = self._learnt, self._learnt.turns
        if learnt.has_special_reader:
            stream = learnt.stream(self._chat, ())
            stream.step(self._ids[turns.start_of_last_reply(self._ids, self._end) :])
            return LastReply(stream.finish().message.get("tool_calls", []))
        try:
            grammar = learnt.grammar()
        except ChatError:
            return LastReply([])
        builder = ReplyBuilder(None)
        reader = LayoutReader(grammar, builder)
        reader.text(turns.last_reply(self._ids, self._end))
        ends_in_content = reader.is_in_content
        reader.end()
        number = next(iter(reader.numbers), None) or 0
        earlier_calls = max(number - grammar.layout.first_number, 0)
        calls = builder.reply().message.get("tool_calls", [])
        return LastReply(calls, earlier_calls, ends_in_content)
