"""Random numbers that follow from a seed and a place, and so from no order of work."""

from __future__ import annotations

from typing import NamedTuple

_MASK = 2**64 - 1


class Draws(NamedTuple):
    """The key to some random numbers. The kernel makes the same ones of it."""

    key: int

    def part(self, number: int) -> Draws:
        """Return the key of a text of a series, or of a piece of a text. This is SplitMix64."""
        bits = (self.key + (number + 1) * 0x9E3779B97F4A7C15) & _MASK
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _MASK
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _MASK
        return Draws(bits ^ bits >> 31)

    def uniform(self, number: int) -> float:
        """Return a numbered draw, from 0 up to but not including 1."""
        return (self.part(number).key >> 11) / 2**53


class Chance(NamedTuple):
    """What a model samples one piece with. `strength` is BPE's dropout or Unigram's alpha."""

    strength: float
    draws: Draws
