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
from tokenry_chat._replies.probes import Prober, assistant, user

#: What the name of a tag around reasoning holds.
REASONING_TAG = re.compile("think|thought|reason", re.IGNORECASE)


class Turns:
    """The edges of an assistant's turn, as marked text.

    Attributes:
        header: The end of what precedes every reply, from its last marker on.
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
        markers = symbols_in(before_reply)
        self.header = before_reply[before_reply.rindex(markers[-1]) :] if markers else before_reply
        self._headers_before_reply = before_reply.count(self.header)

        last_ending = answer.rpartition(probes.CONTENT)[2]
        self.answer_stop = self._answer_stop(last_ending, {*known, *markers[:1]})
        self.call_stop = self._call_stop({*known, self.answer_stop})
        self.stops = [
            stop for stop in dict.fromkeys([self.answer_stop, self.call_stop, *known]) if stop
        ]
        self.stop_opens_next_turn = not any(stop in last_ending for stop in self.stops)
        # A server that stopped at a token which also ends the reasoning would lose the answer.
        within = reasoned.partition(probes.REASONING)[2].rpartition(probes.CONTENT)[0]
        self.stop_ids = tuple(
            self._markers.ids[stop] for stop in self.stops if stop in known or stop not in within
        )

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
        text = self._markers.mark(ids[self._last_edge(ids, end) : end])
        if self.header and self.header in text:
            return text.rpartition(self.header)[2], True
        return text.lstrip("".join(self.stops)), False

    def rest_of_header(self, prompt_ids: Sequence[int]) -> str:
        """Return what a prompt lacks of the header, as it may if a token spans the header's end."""
        text = self._markers.mark(prompt_ids[-len(self.header) :]) if self.header else ""
        solid = self.header.rstrip()
        begun = text[text.rfind(solid) :] if solid and solid in text else self.header
        return self.header.removeprefix(begun) if self.header.startswith(begun) else ""

    def start_of_last_reply(self, ids: Sequence[int], end: int) -> int:
        """Return the index of the first id of what `last_turn` gives."""
        start = self._last_edge(ids, end)
        lengths = list(map(len, self._markers.pieces(ids[start:end])))
        before_reply = sum(lengths) - len(self.last_turn(ids, end)[0])
        return start + bisect.bisect_left([0, *itertools.accumulate(lengths)], before_reply)

    @cached_property
    def are_numbered(self) -> bool:
        """Whether a turn is written differently according to how many came before it."""
        one_round = [assistant(probes.CONTENT), user(probes.FOLLOW_UP)]
        texts = (self._prober.write(one_round * rounds, prompt=True) for rounds in (1, 2))
        return len({text.rpartition(probes.CONTENT)[2] for text in texts if text}) > 1

    def _last_edge(self, ids: Sequence[int], end: int) -> int:
        """Return the index of the last stop token or header's token before `end`, or else 0."""
        edges = {self._markers.ids[symbol] for symbol in (*self.stops, *symbols_in(self.header))}
        return next((index for index in reversed(range(end)) if ids[index] in edges), 0)

    def _before_reply(self, prompt: str, answer: str, reasoned: str) -> str:
        """Return what stands between a question and any reply, up to a tag of reasoning."""
        called = self._prober.write([assistant(calls=probes.ONE_CALL)]) or answer
        shared = common_start(prompt, answer, called)
        opens_reasoning = reasoned.removeprefix(shared).lstrip().startswith(probes.REASONING)
        kept = words(shared)
        for place in reversed(range(len(kept))):
            if TAG.fullmatch(kept[place]):
                if not opens_reasoning and not REASONING_TAG.search(
                    self._markers.spell(kept[place])
                ):
                    break
                del kept[place:]
                opens_reasoning = False
        return "".join(kept)

    def _answer_stop(self, last_ending: str, likely: Collection[str]) -> str:
        """`likely` has the known stop tokens, and the token that ends a user's turn."""
        text = self._prober.write([assistant(probes.CONTENT), user(probes.FOLLOW_UP)]) or ""
        ending = text.rpartition(probes.CONTENT)[2].partition(probes.FOLLOW_UP)[0] or last_ending
        symbols = symbols_in(ending)
        closing = symbols_in(common_start(ending, last_ending))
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
        results = [probes.result(call["id"]) for call in calls]
        text = self._prober.write([message, *results]) or last
        ending = text.partition(probes.RESULT)[0].rpartition(probes.VALUE)[2]
        if stop := next((symbol for symbol in symbols_in(ending) if symbol in likely), ""):
            return stop
        # The stop is the last token that closes the calls, or else the first that opens a result.
        one_call_closed = len(common_start(between, ending)) if len(calls) > 1 else 0
        all_closed = len(common_start(ending, last_ending))
        closing, opening = ending[one_call_closed:all_closed], ending[all_closed:]
        candidates = [*symbols_in(closing)[::-1], *symbols_in(opening)]
        return next(filter(self._markers.is_special, candidates), "")
