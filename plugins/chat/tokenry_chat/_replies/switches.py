"""Finding out whether a history has a switch such as `/no_think`, which changes later prompts.

Templates take the switch out of the message, so only what they wrote because of it can tell.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from tokenry_chat._replies import probes
from tokenry_chat._replies.markers import Markers
from tokenry_chat._replies.probes import Message, Prober
from tokenry_chat._replies.turns import Turns

_QUOTED_SWITCH = re.compile(r"""["'](/\w+)["']""")
_LABEL_LENGTH = 16
_SPARE_IDS = 32  # since a date before the label may be longer than the probe's


class Switch(NamedTuple):
    """A word that changes the generation prompt. All texts here are spelled out, not marked."""

    word: str
    #: A conversation's first messages, with the word in one of them.
    opening: list[Message]
    #: What the prompt has of the reply with the word, and without it.
    begun: str
    usually_begun: str
    #: What precedes the word where the template states it at the top, as in `Mode: /no_think`.
    label: str
    #: How many of a history's first ids may hold the label.
    head_length: int

    def is_on(self, ids: Sequence[int], last_turn: str, markers: Markers) -> bool:
        """Say whether a history was written with the switch."""
        if self.label:
            head = markers.spell(markers.mark(ids[: self.head_length]))
            if self.label in head:
                return head.partition(self.label)[2].startswith(self.word)
        if last_turn.startswith(self.usually_begun) and len(self.usually_begun) > len(self.begun):
            return False
        return last_turn.startswith(self.begun)


def quoted_switches(source: str) -> list[str]:
    """Return the words in a template that may be switches."""
    return list(dict.fromkeys(_QUOTED_SWITCH.findall(source)))


def learn_switches(prober: Prober, turns: Turns) -> list[Switch]:
    """Return the switches that change the template's generation prompt."""

    def head_and_begun(opening: list[Message]) -> tuple[str, str]:
        head, _, prompt = prober.write_prompt(opening).rpartition(probes.QUESTION)
        return prober.markers.spell(head), prober.markers.spell(turns.reply_in(prompt))

    question = probes.user(probes.QUESTION)
    _, usually_begun = head_and_begun([question])
    switches = []
    for word in quoted_switches(prober.source):
        system = {"role": "system", "content": f"{probes.INSTRUCTION} {word}"}
        for opening in ([system, question], [probes.user(f"{probes.QUESTION} {word}")]):
            head, begun = head_and_begun(opening)
            if begun == usually_begun or not prober.write_prompt(opening):
                continue
            before_word = head.partition(word)[0] if word in head else ""
            label = probes.PROBE_WORD.split(before_word)[-1][-_LABEL_LENGTH:].lstrip()
            head_length = len(f"{before_word}{word}".encode()) + _SPARE_IDS
            switches.append(Switch(word, opening, begun, usually_begun, label, head_length))
            break
    return switches
