"""Learning where an assistant's turn starts, and which tokens end it."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Collection, Sequence
from functools import cached_property

from tokenry.errors import ChatError
from tokenry_chat._replies import probes
from tokenry_chat._replies.literals import common_start, words
from tokenry_chat._replies.markers import TAG, symbols_in
from tokenry_chat._replies.probes import Prober, assistant

#: What the name of a tag around reasoning holds.
REASONING_TAG = re.compile("think|thought|reason", re.IGNORECASE)
_BLOCK = 128  # how many ids are decoded at a time in the search for a header of plain text


class Turns:
    """The edges of an assistant's turn, as marked text.

    Attributes:
        header: The end of what precedes every reply, from the last marker that tells it apart.
        answer_stop, call_stop: The symbol that ends an answer, and a turn with calls, in the
            middle of a conversation. Each is empty where the format ends turns with plain text.
        stops: Every symbol that can end a turn.
        stop_ids: The ids at which to stop generating.
        stop_opens_next_turn: Whether an answer ends only where the next speaker's token stands.
    """

    def __init__(self, prober: Prober, known_stop_ids: Sequence[int]) -> None:
        self._prober, self._markers = prober, prober.markers
        known = [self._markers.symbol(token_id) for token_id in known_stop_ids]
        prompt = prober.write_or_raise([], prompt=True)
        answer = prober.write_or_raise([assistant(probes.CONTENT)])
        if probes.CONTENT not in answer:
            raise ChatError("The chat template does not write the text of an assistant's message.")
        reasoned = prober.write_reasoning(assistant(probes.CONTENT)) or ""
        before_reply = self._before_reply(prompt, answer, reasoned)
        self.header = _header(before_reply, reply=answer.removeprefix(before_reply))
        self._headers_before_reply = before_reply.count(self.header)

        called = prober.write([assistant(probes.CONTENT, probes.ONE_CALL)]) or ""
        within = probes.between(probes.REASONING, probes.CONTENT, reasoned)
        within += probes.between(probes.CONTENT, probes.VALUE, called)
        last_ending = answer.rpartition(probes.CONTENT)[2]
        question_stop = symbols_in(prober.write([]) or "")[-1:]
        self.answer_stop = self._answer_stop(last_ending, {*known, *question_stop}, within)
        self.call_stop = self._call_stop({*known, self.answer_stop})
        self.stops = [
            stop for stop in dict.fromkeys([self.answer_stop, self.call_stop, *known]) if stop
        ]
        self.stop_opens_next_turn = not any(stop in last_ending for stop in self.stops)
        # A server that stopped at a token which stands within a reply would lose the rest.
        self.stop_ids = tuple(
            self._markers.ids[stop] for stop in self.stops if stop in known or stop not in within
        )
        # Where no header follows a result, its closing is all that parts it from the next reply.
        answered = prober.write(probes.CALL_AND_RESULT, prompt=True) or ""
        after_result = answered.partition(probes.RESULT)[2]
        closings = [symbol for symbol in symbols_in(after_result) if symbol not in called + prompt]
        self._edges = {*self.stops, *([] if self.header in after_result else closings[:1])}

    def reply_in(self, text: str | None) -> str:
        """Return the reply in a probe's text, without its stop token; "" for a refused probe."""
        if text is None:
            return ""
        if self.header:
            text = text.split(self.header, self._headers_before_reply)[-1]
        if next_turn := re.search(f"{probes.RESULT}|{probes.FOLLOW_UP}", text):
            # The next turn's header may repeat a call's name or id.
            text = text[: next_turn.start()]
            last_stop = max((text.rfind(stop) for stop in self.stops), default=-1)
            text = text[: last_stop + 1] or text
        last_field = max((word.end() for word in probes.PROBE_WORD.finditer(text)), default=0)
        ends = [end for stop in self.stops if (end := text.find(stop, last_field)) >= 0]
        return text[: min(ends, default=len(text))]

    def last_turn(self, ids: Sequence[int], end: int) -> tuple[str, bool]:
        """Return the marked text of the turn that reaches `end`, and whether a header starts it.

        Some templates write no header after a tool's result. The text then has the result too.
        """
        text = self._markers.mark(ids[self.last_edge(ids, end) : end])
        if self.header and self.header in text:
            return text.rpartition(self.header)[2], True
        return text.lstrip("".join(self._edges)), False

    def rest_of_header(self, prompt_ids: Sequence[int]) -> str:
        """Return what a prompt lacks of the header, as it may if a token spans the header's end."""
        text = self._markers.mark(prompt_ids[-len(self.header) :]) if self.header else ""
        solid = self.header.rstrip()
        begun = text[text.rfind(solid) :] if solid and solid in text else self.header
        return self.header.removeprefix(begun) if self.header.startswith(begun) else ""

    def start_of_last_reply(self, ids: Sequence[int], end: int) -> int:
        """Return the index of the first id of the reply that reaches `end`."""
        start = self.last_edge(ids, end)
        # Where each call is a turn with a stop token of its own, the reply starts with the first.
        own_stop = self.call_stop != self.answer_stop and self._markers.ids.get(self.call_stop)
        while start > 0 and own_stop and ids[start - 1] == own_stop:
            start, end = self.last_edge(ids, start - 1), start - 1
        lengths = list(map(len, self._markers.pieces(ids[start:end])))
        before_reply = sum(lengths) - len(self.last_turn(ids, end)[0])
        return start + bisect.bisect_left([0, *itertools.accumulate(lengths)], before_reply)

    def last_reply(self, ids: Sequence[int], end: int) -> str:
        """Like `last_turn`, but with all the turns that some templates write for one reply."""
        if not self._calls_are_turns:
            return self.last_turn(ids, end)[0]
        start = next((index for index in reversed(range(end)) if ids[index] in self.stop_ids), 0)
        return self._markers.mark(ids[start:end]).split(self.header, 1)[-1]

    @cached_property
    def first_result_ids(self) -> frozenset[int]:
        """The markers that are written before a conversation's first result, and no later one."""
        text = self._prober.write([*probes.CALL_AND_RESULT, *probes.OTHER_CALL_AND_RESULT]) or ""
        gaps = re.findall(f"{probes.VALUE}(.*?){probes.RESULT}", text, re.DOTALL)
        only_first = set(symbols_in(gaps[0])) - set(gaps[-1]) if gaps else set()
        return frozenset(self._markers.ids[symbol] for symbol in only_first)

    @cached_property
    def _calls_are_turns(self) -> bool:
        text = self._prober.write([assistant(calls=probes.TWO_CALLS)]) or ""
        return bool(self.header) and self.header in probes.between(probes.VALUE, probes.VALUE, text)

    def last_edge(self, ids: Sequence[int], end: int) -> int:
        """Return the index of the last stop token, header or result's end before `end`, or else 0.

        For a header of plain text, the index may lie somewhat before it.
        """
        is_plain = bool(self.header) and not symbols_in(self.header)
        for index in reversed(range(end)):
            symbol = self._markers.symbols.get(ids[index])
            if symbol in self._edges or (symbol == self.header[:1] and self._is_header(ids, index)):
                return index
            if is_plain and (end - index) % _BLOCK == 0:
                block = ids[index : min(index + _BLOCK + len(self.header), end)]
                if self.header in self._markers.mark(block):
                    return index
        return 0

    def _is_header(self, ids: Sequence[int], index: int) -> bool:
        return self._markers.mark(ids[index : index + len(self.header)]).startswith(self.header)

    def _before_reply(self, prompt: str, answer: str, reasoned: str) -> str:
        """Return what stands between a question and any reply, up to a tag of reasoning."""
        called = self._prober.write([assistant(calls=probes.ONE_CALL)]) or answer
        shared = common_start(prompt, answer, called)
        after_reasoned, after_answer = (
            text.removeprefix(shared).lstrip() for text in (reasoned, answer)
        )
        # A tag opens the reasoning, whatever its name, if no answer may follow it directly.
        opens_reasoning = after_reasoned.startswith(probes.REASONING)
        opens_reasoning &= not after_answer.startswith(probes.CONTENT)
        kept = words(shared)
        for place in reversed(range(len(kept))):
            if TAG.fullmatch(kept[place]):
                # The name may be the word after a marker, as in `<|open|>think`.
                name = self._markers.spell("".join(kept[place : place + 2]))
                if not opens_reasoning and not REASONING_TAG.search(name):
                    break
                del kept[place:]
                opens_reasoning = False
        return "".join(kept)

    def _answer_stop(self, last_ending: str, likely: Collection[str], within: str) -> str:
        """`likely` has the known stop tokens, and the token that ends a user's turn.

        `within` is what stands between the parts of a reply.
        """
        ending = self._prober.between_turns() or last_ending
        symbols = symbols_in(ending)
        closing = symbols_in(common_start(ending, last_ending))
        if len(closing) > 1 and closing[-2] in within and closing[-1] not in within:
            # One token ends each part of a reply, and another the whole.
            return closing[-1]
        special = list(filter(self._markers.is_special, symbols))
        candidates = [*(symbol for symbol in symbols if symbol in likely), *closing[::-1], *special]
        return next(iter([*candidates, *symbols]), "")

    def _call_stop(self, likely: Collection[str]) -> str:
        for calls in (probes.TWO_CALLS, probes.ONE_CALL):
            message = assistant(calls=calls)
            last = self._prober.write([message]) or ""
            if last.count(probes.VALUE) == len(calls):
                break
        else:
            return ""
        *_, between, last_ending = last.split(probes.VALUE)
        text = self._prober.write([message, *probes.results_of(calls)]) or last
        ending = text.partition(probes.RESULT)[0].rpartition(probes.VALUE)[2]
        if stop := next((symbol for symbol in symbols_in(ending) if symbol in likely), ""):
            return stop
        # The stop is the last token that closes the calls, or else the first that opens a result.
        one_call_closed = len(common_start(between, ending)) if len(calls) > 1 else 0
        all_closed = len(common_start(ending, last_ending))
        closing, opening = ending[one_call_closed:all_closed], ending[all_closed:]
        candidates = [*symbols_in(closing)[::-1], *symbols_in(opening)]
        return next(filter(self._markers.is_special, candidates), "")


def _header(before_reply: str, reply: str) -> str:
    """Return the shortest end of `before_reply` that starts with a marker and is not in a reply."""
    starts = [place for place, character in enumerate(before_reply) if symbols_in(character)]
    endings = [before_reply[start:] for start in reversed(starts)] or [before_reply]
    return next((ending for ending in endings if ending not in reply), endings[0])
