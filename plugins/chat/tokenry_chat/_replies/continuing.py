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
from tokenry_chat._replies.probes import Message, assistant, user
from tokenry_chat._replies.stream import as_sequence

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
        self._ids, self._history = ids, History(ids, learnt, chat)

    def new_ids(self) -> list[int]:
        """Return what follows the history."""
        messages = self._chat.messages
        results = list(itertools.takewhile(lambda message: message["role"] == "tool", messages))
        stand_in = assistant(_ANCHOR)
        if results:
            calls, results = self._paired(results)
            messages = [*results, *messages[len(results) :]]
            stand_in = self._with_calls(calls) or stand_in
        self._refuse_instructions_that_move(stand_in, messages)
        sequel = self._sequel(stand_in, messages)
        pairs = zip(self._history.after_stop, sequel.rest, strict=False)
        already_there = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))
        is_answer = "tool_calls" not in stand_in
        return [*self._missing_end(sequel, is_answer), *sequel.rest[already_there:]]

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

    def _paired(self, results: list[Message]) -> tuple[list[Message], list[Message]]:
        """Return stand-ins for the last reply's calls, and the results with their tools' names."""
        made = self._history.last_reply.calls
        names = {call["id"]: call["function"]["name"] for call in made}
        ids = [result.get("tool_call_id", f"zq{index:07}") for index, result in enumerate(results)]
        if not names.keys() >= set(ids):
            # The caller has ids of its own, or none. Its results are then in the calls' order.
            in_order = [call["function"]["name"] for call in made] + [_UNKNOWN_NAME] * len(ids)
            given = [result.get("name") for result in results]
            names = {ids[index]: name or in_order[index] for index, name in enumerate(given)}
        calls = [probes.call({}, call_id, name) for call_id, name in names.items()]
        return calls, [{"name": names[ids[at]], **result} for at, result in enumerate(results)]

    def _with_calls(self, calls: list[Message]) -> Message | None:
        """Return a stand-in with the calls. Some templates take only one, and some write none."""
        calls[-1]["function"]["arguments"] = {probes.KEY: _ANCHOR}
        for some in (calls, calls[-1:]):
            results = [probes.result(call["id"], call["function"]["name"]) for call in some]
            if self._after_anchor([assistant(calls=some), *results]) is not None:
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
        elif "tool_calls" in messages[0]:
            earlier = probes.CALL_AND_RESULT
            rounds = Fraction(self._history.last_reply.earlier_calls)
            if any(token_id in self._ids for token_id in self._turns.first_result_ids):
                messages = [*probes.OTHER_CALL_AND_RESULT, *messages]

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
        messages = [user(probes.QUESTION), *messages]
        return self._format.encode(
            self._chat._replace(messages=messages, add_generation_prompt=prompt)
        )
