"""Finding out whether a history has a switch such as `/no_think`, which changes later prompts.

Many templates take the switch out of its message, so only what they wrote for it can tell.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from tokenry_chat._replies import probes
from tokenry_chat._replies.probes import Message, Prober
from tokenry_chat._replies.turns import Turns

_QUOTED_SWITCH = re.compile(r"""["'](/\w+)["']""")
_LABEL_LENGTH = 16
_SPARE_IDS = 32  # since a date before the label may be longer than the probe's
_QUESTION = probes.user(probes.QUESTION)


def quoted_switches(source: str) -> list[str]:
    """Return the words in a template that may be switches."""
    return list(dict.fromkeys(_QUOTED_SWITCH.findall(source)))


def learn_switches(prober: Prober, turns: Turns) -> list[Switch]:
    """Return the switches that change the template's generation prompt."""
    switches: list[Switch] = []
    for word in quoted_switches(prober.source):
        system = {"role": "system", "content": f"{probes.INSTRUCTION} {word}"}
        openings = [system, _QUESTION], [probes.user(f"{probes.QUESTION} {word}")]
        tried = (Switch(word, opening, prober, turns) for opening in openings)
        switches += itertools.islice((switch for switch in tried if switch.has_effect), 1)
    return switches


class Switch:
    """A word in one of a conversation's first messages, and the traces that it leaves.

    Attributes:
        opening: Those messages.
        has_effect: Whether the word changes the generation prompt.
    """

    def __init__(self, word: str, opening: list[Message], prober: Prober, turns: Turns) -> None:
        self.opening = opening
        self._word, self._markers, self._turns = word, prober.markers, turns
        head, _, prompt = prober.write_prompt(opening).rpartition(probes.QUESTION)
        # What the prompt has of the reply with the word, and without it.
        self._begun = turns.reply_in(prompt)
        self._usually_begun = turns.reply_in(prober.write([], prompt=True))
        self.has_effect = bool(prompt) and self._begun != self._usually_begun

        self._is_kept = f"{probes.INSTRUCTION} {word}" in head
        # A template may state the switch at the top, after a label such as `Mode: `.
        before_word = head.partition(word)[0] if word in head else ""
        self._label = probes.PROBE_WORD.split(before_word)[-1][-_LABEL_LENGTH:].lstrip()
        self._head_length = len(prober.markers.spell(before_word + word).encode()) + _SPARE_IDS

        answer = probes.assistant(probes.CONTENT)
        usual = [prober.write([answer, *then]) for then in ([], [probes.user(probes.FOLLOW_UP)])]
        self._shows_in_turn = not any(self._begins(turns.reply_in(text)) for text in usual)

    def is_in(self, ids: Sequence[int], end: int) -> bool:
        """Say whether a history, whose last turn reaches `end`, was written with the switch."""
        if self._label:
            head = self._markers.mark(ids[: self._head_length])
            if self._label in head:
                return head.partition(self._label)[2].startswith(self._word)
        if self._is_kept:
            first_turn = itertools.takewhile(lambda token: token not in self._turns.stop_ids, ids)
            if self._word in self._markers.mark(first_turn):
                return True
        return self._shows_in_turn and self._begins(self._turns.last_turn(ids, end)[0])

    def _begins(self, reply: str) -> bool:
        """Say whether a reply starts more like the prompt with the switch than the usual one."""
        starts = filter(reply.startswith, (self._begun, self._usually_begun))
        return max(starts, key=len, default=None) == self._begun
