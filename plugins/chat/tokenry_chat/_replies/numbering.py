"""Carrying on the numbers that a template gives to turns or calls, without writing the history.

New messages are written once after no earlier round, and once after one. A number that differs
between the two is a count, and goes up by as much again for each further round.
"""

from __future__ import annotations

import bisect
import itertools
import math
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from tokenry.errors import ChatError
from tokenry_chat._replies import probes
from tokenry_chat._replies.markers import Markers
from tokenry_chat._replies.probes import Prober

if TYPE_CHECKING:
    from tokenry import Tokenizer

_NUMBER = re.compile("[0-9]+")
_CONTEXT = 16  # the characters on each side by which a turn's number is known
_FIRST_WINDOW = 256


class TurnNumbers(NamedTuple):
    """How a template numbers its turns, as in `[Round 3]`."""

    #: Matches the last number before a reply, as its group.
    pattern: re.Pattern[str]
    #: That number after one earlier round, and what each further round adds to it.
    after_one_round: int
    step: int

    @classmethod
    def learn(cls, prober: Prober) -> TurnNumbers | None:
        """Return the numbering, or None if every round is written alike."""
        answer = probes.assistant(probes.CONTENT)
        one_round = [answer, probes.user(probes.FOLLOW_UP)]
        texts = [prober.write([*one_round * rounds, answer]) or "" for rounds in (1, 2)]
        if any(text.count(probes.CONTENT) < 2 for text in texts):
            return None
        # The end of the answer before it is no part of a round, since the first round has none.
        ending = texts[0].rpartition(probes.CONTENT)[2]
        second, third = (text.split(probes.CONTENT)[-2].removeprefix(ending) for text in texts)
        if not (counts := _counts(second, third)):
            return None
        number, step = counts[-1]
        before = probes.PROBE_WORD.split(second[: number.start()])[-1][-_CONTEXT:].lstrip()
        after = probes.PROBE_WORD.split(second[number.end() :])[0][:_CONTEXT].rstrip()
        pattern = f"{_with_any_numbers(before)}([0-9]{{1,9}}){_with_any_numbers(after)}"
        return cls(re.compile(pattern), int(number[0]), step)

    def earlier_rounds(self, ids: Sequence[int], markers: Markers) -> Fraction:
        """Return how many rounds precede a history's last. A lone message may count as half."""
        window = _FIRST_WINDOW
        while not (numbers := self.pattern.findall(markers.mark(ids[-window:]))):
            if window >= len(ids):
                raise _cannot_count("the ids have no turn's number to go on from")
            window *= 4
        return 1 + Fraction(int(numbers[-1]) - self.after_one_round, self.step)


def renumbered(
    ids: list[int], one_round_later: str, rounds: Fraction, tokenizer: Tokenizer, markers: Markers
) -> list[int]:
    """Return the ids as they are `rounds` later, given their marked text one round later."""
    pieces = list(markers.pieces(ids))
    text = "".join(pieces)
    offsets = [0, *itertools.accumulate(map(len, pieces))]
    ids = list(ids)
    for number, step in reversed(_counts(text, one_round_later)):
        digits = str(int(number[0]) + math.floor(step * rounds))
        if number[0].startswith("0"):
            digits = digits.zfill(len(number[0]))
        # A token may hold more than the digits, such as the space before them.
        first = bisect.bisect_right(offsets, number.start()) - 1
        last = bisect.bisect_left(offsets, number.end())
        written = (
            text[offsets[first] : number.start()] + digits + text[number.end() : offsets[last]]
        )
        ids[first:last] = tokenizer.encode(written, continuation=True, parse_special=False)
    return ids


def _counts(text: str, one_round_later: str) -> list[tuple[re.Match[str], int]]:
    """Return each number of a text that is another a round later, and the difference."""
    if _NUMBER.split(text) != _NUMBER.split(one_round_later):
        raise _cannot_count("more than its numbers change")
    pairs = zip(_NUMBER.finditer(text), _NUMBER.findall(one_round_later), strict=True)
    return [(now, int(later) - int(now[0])) for now, later in pairs if now[0] != later]


def _with_any_numbers(literal: str) -> str:
    return "[0-9]+".join(map(re.escape, _NUMBER.split(literal)))


def _cannot_count(reason: str) -> ChatError:
    return ChatError(
        "The chat template writes a turn differently according to how many came before, and "
        f"{reason}. Use encode_chat on the whole chat."
    )
