"""Carrying a conversation on in ids, without writing its history again.

The chat format writes the new messages after a stand-in for the history: one question and one
reply. What it writes after that reply is what it would write after the real one.
"""

from __future__ import annotations

import bisect
import itertools
import re
import secrets
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tokenry import Reply
from tokenry.errors import ChatError
from tokenry_chat._replies import probes
from tokenry_chat._replies.builder import ReplyBuilder
from tokenry_chat._replies.learnt import Learnt, learnt_about
from tokenry_chat._replies.literals import common_start
from tokenry_chat._replies.markers import TAG
from tokenry_chat._replies.probes import Message, assistant, user
from tokenry_chat._replies.reader import LayoutReader
from tokenry_chat._replies.stream import as_sequence

if TYPE_CHECKING:
    from tokenry.plugin import ChatFormat, ChatRequest

# These stand beside the caller's text, so no message or tool may be able to spell them.
_ANCHOR, _UNKNOWN_NAME, _INSTRUCTION = (f"z{secrets.token_hex(8)}7" for _ in range(3))


class _LastReply(NamedTuple):
    """The reply with which the history ends."""

    #: Its calls, as in `Reply.message`.
    calls: list[Message]
    #: How many calls came before them, where the format numbers calls across turns.
    earlier_calls: int = 0
    ends_in_content: bool = True


class _Sequel(NamedTuple):
    """The ids that the format writes after the stand-in's last word."""

    #: What closes the reply's last part, before the stop.
    closing: list[int]
    #: The id that ends the turn, if one does.
    stop: list[int]
    #: The new messages and the generation prompt.
    rest: list[int]


def continue_chat(chat_format: ChatFormat, chat: ChatRequest, ids: Iterable[int]) -> list[int]:
    """Return the ids, then the end of their last turn if it is missing, then the next prompt."""
    history = as_sequence(ids)
    chat = chat._replace(add_generation_prompt=True)
    if own := getattr(chat_format, "continue_chat", None):
        return list(own(list(history), chat))
    if not history:
        return chat_format.encode(chat)
    return [*history, *_Continuation(chat_format, chat, history).new_ids()]


class _Continuation:
    """One call of `continue_chat`."""

    def __init__(self, chat_format: ChatFormat, chat: ChatRequest, history: Sequence[int]) -> None:
        self._format, self._chat, self._history = chat_format, chat, history
        self._learnt: Learnt = learnt_about(chat_format, chat)
        self._markers, self._turns = self._learnt.markers, self._learnt.turns
        self._stop_ids = {*self._learnt.stop_ids, *map(self._markers.ids.get, self._turns.stops)}
        # The history may have the line break that follows a stop token, as `encode_chat` gives it.
        self._end = len(history)
        if (
            len(history) > 1
            and history[-2] in self._stop_ids
            and self._text(history[-1:]).isspace()
        ):
            self._end -= 1
        self._has_stopped = history[self._end - 1] in self._stop_ids

    def new_ids(self) -> list[int]:
        """Return what follows the history."""
        if self._turns.are_numbered:
            raise ChatError(
                "The chat template writes a turn differently according to how many came before, "
                "so new messages cannot be written alone. Use encode_chat on the whole chat."
            )
        results = list(itertools.takewhile(lambda new: new["role"] == "tool", self._chat.messages))
        sequel = self._after_calls(results) if results else self._after(assistant(_ANCHOR))
        rest = sequel.rest
        if self._end < len(self._history) and rest[:1] == [self._history[-1]]:
            rest = rest[1:]
        return [*self._missing_end(sequel, is_answer=not results), *rest]

    def _missing_end(self, sequel: _Sequel, is_answer: bool) -> list[int]:
        """Return what the history's last turn still lacks."""
        if self._has_stopped:
            # The model may have ended with another of its stop tokens, which does as well unless
            # the template's also says who speaks next.
            says_who_is_next = self._turns.stop_opens_next_turn or sequel.stop != [
                self._markers.ids.get(self._turns.answer_stop)
            ]
            is_there = sequel.stop == [self._history[self._end - 1]]
            return sequel.stop if says_who_is_next and not is_there else []
        closing = self._text(sequel.closing)
        is_closed = self._text(self._history[-len(closing) - 1 :]).endswith(closing)
        if is_answer and not is_closed and self._last_reply().ends_in_content:
            return [*sequel.closing, *sequel.stop]
        return sequel.stop

    def _after_calls(self, results: list[Message]) -> _Sequel:
        """Write the new messages after the calls that their results answer."""
        last_reply = self._last_reply()
        names = {call["id"]: call["function"]["name"] for call in last_reply.calls}
        if not all(result.get("tool_call_id") in names for result in results):
            # The caller has ids of its own, or none. Its results are then in the calls' order.
            in_order = itertools.chain(list(names.values()), itertools.repeat(_UNKNOWN_NAME))
            names = {}
            for index, result in enumerate(results):
                call_id = result.get("tool_call_id", f"zq{index:07}")
                names[call_id] = result.get("name", name := next(in_order)) or name
        named = [
            {"name": names.get(result.get("tool_call_id", f"zq{index:07}")), **result}
            for index, result in enumerate(results)
        ]
        messages = [*named, *self._chat.messages[len(results) :]]
        earlier = {f"zp{number:07}": probes.NAME for number in range(last_reply.earlier_calls)}
        calls = [probes.call({}, call_id, name) for call_id, name in (earlier | names).items()]
        calls[-1]["function"]["arguments"] = {probes.KEY: _ANCHOR}
        # Some templates take one call only, and some take results but write no calls.
        for stand_in in (assistant(calls=calls), assistant(calls=calls[-1:])):
            if _ANCHOR in (self._learnt.prober.write([stand_in]) or ""):
                return self._after(stand_in, messages)
        return self._after(assistant(_ANCHOR), messages)

    def _after(self, stand_in: Message, messages: list[Message] | None = None) -> _Sequel:
        """Write the new messages after a stand-in for the last reply, and divide up the ids."""
        messages = self._chat.messages if messages is None else messages
        self._refuse_instructions_that_move(stand_in, messages)
        ids = self._encode([stand_in, *messages])
        pieces = list(self._markers.pieces(ids))
        text = "".join(pieces)
        start = text.index(_ANCHOR) + len(_ANCHOR)
        if _UNKNOWN_NAME in text[start:]:
            raise ChatError(
                "The chat template writes the tool's name with a result, and the ids do not end "
                "in a call that tells it. Give the result a 'name'."
            )
        end_of_closing, end_of_stop = self._end_of_turn(stand_in, text, start)
        offsets = [0, *itertools.accumulate(map(len, pieces))]
        first, stop, rest = (
            bisect.bisect_left(offsets, place) for place in (start, end_of_closing, end_of_stop)
        )
        return _Sequel(ids[first:stop], ids[stop:rest], ids[rest:])

    def _end_of_turn(self, stand_in: Message, text: str, start: int) -> tuple[int, int]:
        """Return where the stand-in's stop token starts and ends. It is empty if there is none."""
        alone = (self._learnt.prober.write([stand_in]) or "").partition(_ANCHOR)[2]
        own_end = start + len(common_start(text[start : start + len(alone) + 1], alone))
        stops = "|".join(self._turns.stops) or "(?!)"
        found = re.compile(f"(?P<stop>{stops})").search(text, start, own_end)
        # A last turn may be left open, or end in another token than an earlier one does.
        found = found or re.compile(rf"(?:{TAG.pattern}|\s)*?(?P<stop>{stops})").match(
            text, own_end
        )
        return found.span("stop") if found else (own_end, own_end)

    def _refuse_instructions_that_move(self, stand_in: Message, messages: list[Message]) -> None:
        """Many templates gather system messages at the top, where nothing can be added."""
        marked = [
            {**message, "content": _INSTRUCTION}
            if message["role"] in ("system", "developer")
            else message
            for message in messages
        ]
        if marked != messages:
            new_text = self._text(self._encode([stand_in, *marked])).partition(_ANCHOR)[2]
            if new_text.count(_INSTRUCTION) < sum(new["content"] == _INSTRUCTION for new in marked):
                raise ChatError(
                    "The chat template writes a system message only at the start of a prompt, so "
                    "it cannot be appended. Give it the role 'user', or use encode_chat."
                )

    def _last_reply(self) -> _LastReply:
        """Read the last turn of the history."""
        end = self._end - 1 if self._has_stopped else self._end
        builder = ReplyBuilder(None)
        if hasattr(self._format, "reply_reader") or self._learnt.harmony:
            start = self._turns.start_of_last_reply(self._history, end)
            stream = self._learnt.stream(self._chat, ())
            stream.step(self._history[start : self._end])
            return _LastReply(_calls_of(stream.finish()))
        try:
            reader = LayoutReader(self._learnt.grammar(), builder)
        except ChatError:
            return _LastReply([])
        reader.text(self._turns.last_turn(self._history, end)[0])
        ends_in_content = reader.is_in_content
        reader.end()
        number = next(iter(reader.numbers), None) or 0
        return _LastReply(_calls_of(builder.reply()), min(number, end), ends_in_content)

    def _encode(self, messages: list[Message]) -> list[int]:
        return self._format.encode(self._chat._replace(messages=[user(probes.QUESTION), *messages]))

    def _text(self, ids: Sequence[int]) -> str:
        return self._markers.mark(ids)


def _calls_of(reply: Reply) -> list[Message]:
    return list(reply.message.get("tool_calls", ()))
