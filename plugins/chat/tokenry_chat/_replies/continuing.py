"""Carrying a conversation on in ids, without writing its history again.

The chat format writes the new messages after a stand-in for the history: one question and one
reply. What it writes after that reply is what it would write after the real one.
"""

from __future__ import annotations

import bisect
import itertools
import secrets
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from tokenry.errors import ChatError
from tokenry_chat._replies import probes
from tokenry_chat._replies.history import History
from tokenry_chat._replies.learnt import learnt_about
from tokenry_chat._replies.literals import common_start
from tokenry_chat._replies.numbering import renumbered
from tokenry_chat._replies.pairing import paired
from tokenry_chat._replies.probes import Message, assistant, user
from tokenry_chat._replies.stream import as_sequence
from tokenry_chat._replies.switches import quoted_switches

if TYPE_CHECKING:
    from tokenry.plugin import ChatFormat, ChatRequest

# These stand beside the caller's text, so no message or tool may be able to spell them. Each ends
# in a digit, which no token joins to what follows. The anchor is the stand-in's last word.
_ANCHOR, _UNKNOWN_NAME, _NEW_TEXT = (f"z{secrets.token_hex(8)}7" for _ in range(3))
_EARLIER_ROUND = [assistant(probes.CONTENT), user(probes.FOLLOW_UP)]


class _Sequel(NamedTuple):
    """The ids that the format writes after the anchor."""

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

    def __init__(self, chat_format: ChatFormat, chat: ChatRequest, ids: Sequence[int]) -> None:
        learnt = learnt_about(chat_format, chat)
        self._format, self._chat = chat_format, chat
        self._markers, self._turns = learnt.markers, learnt.turns
        self._trailer, self._turn_numbers = learnt.prober.trailer, learnt.turn_numbers
        self._uses_tools = any(
            message["role"] == "tool" or "tool_calls" in message for message in chat.messages
        )
        self._ids, self._history = ids, History(ids, learnt, chat)
        #: What precedes the stand-in.
        self._opening = [*self._first_messages(), *self._earlier_result()]

    def _first_messages(self) -> list[Message]:
        """Return a question, with the switch that the history has if it has one."""
        if quoted_switches(getattr(self._format, "source", "")):
            # A switch that only restates the default leaves no trace, so it yields to keywords.
            by_default = learnt_about(self._format, self._chat._replace(variables={}))
            for switch in filter(self._history.has_switch, by_default.switches):
                return switch.opening
        return [user(probes.QUESTION)]

    def _earlier_result(self) -> list[Message]:
        """Return a call and its result, if the history has one and later ones are written apart."""
        if self._uses_tools and any(token in self._ids for token in self._turns.first_result_ids):
            return probes.OTHER_CALL_AND_RESULT
        return []

    def new_ids(self) -> list[int]:
        """Return what follows the history."""
        messages = self._chat.messages
        results = list(itertools.takewhile(lambda message: message["role"] == "tool", messages))
        stand_in = assistant(_ANCHOR)
        if results:
            calls, results = paired(self._history.last_reply.calls, results, _UNKNOWN_NAME)
            messages = [*results, *messages[len(results) :]]
            stand_in = self._with_calls(calls) or stand_in
        elif self._ends_in_calls():
            unanswered = assistant(calls=[probes.call({probes.KEY: _ANCHOR})])
            if self._after_anchor([unanswered, *messages]) is not None:
                stand_in = unanswered
        self._refuse_instructions_that_move(stand_in, messages)
        sequel = self._sequel(stand_in, messages)
        pairs = zip(self._history.after_stop, sequel.rest, strict=False)
        already_there = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))
        is_answer = "tool_calls" not in stand_in
        return [*self._missing_end(sequel, is_answer), *sequel.rest[already_there:]]

    def _ends_in_calls(self) -> bool:
        """Say whether the last turn ends as one with calls does, where that is its own way."""
        history, turns = self._history, self._turns
        if turns.call_stop == turns.answer_stop:
            return False
        stop = self._markers.symbols.get(history.stop) if history.stop is not None else None
        return stop != turns.answer_stop and bool(history.last_reply.calls)

    def _missing_end(self, sequel: _Sequel, is_answer: bool) -> list[int]:
        """Return what the history's last turn still lacks."""
        history, turns = self._history, self._turns
        if history.stop is not None and sequel.stop:
            # The model may have ended with another of its stop tokens. That does as well, unless
            # the template's also says who speaks next.
            is_usual = self._markers.mark(sequel.stop) == turns.answer_stop
            says_who_is_next = turns.stop_opens_next_turn or not is_usual
            return sequel.stop if says_who_is_next and sequel.stop != [history.stop] else []
        if (
            is_answer
            and not history.ends_with(sequel.closing)
            and history.last_reply.ends_in_content
        ):
            return [*sequel.closing, *sequel.stop]
        return sequel.stop

    def _with_calls(self, calls: list[Message]) -> Message | None:
        """Return a stand-in with the calls. Some templates take only one, and some write none."""
        calls[-1]["function"]["arguments"] = {probes.KEY: _ANCHOR}
        for some in (calls, calls[-1:]):
            if self._after_anchor([assistant(calls=some), *probes.results_of(some)]) is not None:
                return assistant(calls=some)
        return None

    def _sequel(self, stand_in: Message, messages: list[Message]) -> _Sequel:
        """Write the new messages after the stand-in, and divide up the ids."""
        ids = self._ids_after_anchor([stand_in, *messages])
        pieces = list(self._markers.pieces(ids))
        if _UNKNOWN_NAME in "".join(pieces):
            raise ChatError(
                "The chat template writes the tool's name with a result, and the ids do not end "
                "in a call that tells it. Give the result a 'name'."
            )
        offsets = [0, *itertools.accumulate(map(len, pieces))]
        span = self._place_of_stop(stand_in, messages, "".join(pieces))
        stop, rest = (bisect.bisect_left(offsets, place) for place in span)
        return _Sequel(ids[:stop], ids[stop:rest], ids[rest:])

    def _ids_after_anchor(self, messages: list[Message]) -> list[int]:
        """Return the ids after the anchor, as they are after as many turns as the history has."""
        earlier, rounds = _EARLIER_ROUND, Fraction(0)
        if self._turn_numbers:
            rounds = self._turn_numbers.earlier_rounds(self._ids, self._markers)
        elif self._uses_tools:
            earlier = probes.CALL_AND_RESULT
            rounds = Fraction(
                self._history.count_calls(with_last_reply="tool_calls" not in messages[0])
            )

        ids = self._encode(messages)
        pieces = list(self._markers.pieces(ids))
        before, anchor, _ = "".join(pieces).partition(_ANCHOR)
        if not anchor:
            raise ChatError(
                "The chat template does not write the reply before these messages, so it is not "
                "clear where they start. Use encode_chat on the whole chat."
            )
        offsets = [0, *itertools.accumulate(map(len, pieces))]
        ids = ids[bisect.bisect_left(offsets, len(before + anchor)) :]
        if not rounds:
            return ids
        one_round_later = self._after_anchor([*earlier, *messages]) or ""
        return renumbered(ids, one_round_later, rounds, self._format.tokenizer, self._markers)

    def _place_of_stop(
        self, stand_in: Message, messages: list[Message], text: str
    ) -> tuple[int, int]:
        """Return the span of the stop token in the text after the anchor. It may be empty."""
        marked = [message | {"content": _NEW_TEXT} for message in messages]
        before_new_text = (self._after_anchor([stand_in, *marked]) or text).partition(_NEW_TEXT)[0]
        for character in before_new_text:
            if character in self._turns.stops and character in text:
                return text.index(character), text.index(character) + 1
        # The turn has no stop token, so it ends with what is written for it alone.
        alone = self._after_anchor([stand_in], prompt=False) or ""
        end = len(common_start(text[: len(before_new_text)], alone))
        return end, end

    def _refuse_instructions_that_move(self, stand_in: Message, messages: list[Message]) -> None:
        """Many templates gather system messages at the top, where nothing can be added."""
        roles = ("system", "developer")
        count = sum(message["role"] in roles for message in messages)
        marked = [
            message | {"content": _NEW_TEXT} if message["role"] in roles else message
            for message in messages
        ]
        if count and (self._after_anchor([stand_in, *marked]) or "").count(_NEW_TEXT) < count:
            raise ChatError(
                "The chat template writes a system message only at the start of a prompt, so it "
                "cannot be appended. Give it the role 'user', or use encode_chat."
            )

    def _after_anchor(self, messages: list[Message], prompt: bool = True) -> str | None:
        """Return the marked text after the anchor, or None if the format does not write that."""
        try:
            ids = self._encode(messages, prompt)
        except ChatError:
            return None
        _, anchor, after = self._markers.mark(ids).partition(_ANCHOR)
        return after.removesuffix("" if prompt else self._trailer) if anchor else None

    def _encode(self, messages: list[Message], prompt: bool = True) -> list[int]:
        messages = [*self._opening, *messages]
        return self._format.encode(
            self._chat._replace(messages=messages, add_generation_prompt=prompt)
        )
