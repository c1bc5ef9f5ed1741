"""Cuts text into the pieces that the Python engine merges."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex

from tokenry.plugin import EngineError
from tokenry_bpe._dialect import translate
from tokenry_bpe._recipe import Pattern, Ranges, Runs

# What a regex of the file's or caller's own may spend on a text. The kernel allows the same.
_SECONDS = 2.0
_SECONDS_PER_CHARACTER = 50e-6


class Splitter:
    """Applies steps in turn, each to the pieces of the one before."""

    def __init__(self, steps: Sequence[Pattern | Runs]) -> None:
        self._steps = [(step, _compile(step)) for step in steps]

    def split(self, text: str) -> list[tuple[int, str]]:
        """Return each piece with its start."""
        pieces = [(0, text)]
        for step, compiled in self._steps:
            pieces = [
                (offset + start, piece[start:end])
                for offset, piece in pieces
                for start, end in _cut(piece, step, compiled)
                if start < end
            ]
        return pieces


def _cut(
    text: str, step: Pattern | Runs, compiled: regex.Pattern[str]
) -> Iterator[tuple[int, int]]:
    is_linear = isinstance(step, Runs) or step.scanner is not None
    keep_unmatched = isinstance(step, Runs) or step.keep_unmatched
    timeout = None if is_linear else _SECONDS + _SECONDS_PER_CHARACTER * len(text)
    done = 0
    try:
        for match in compiled.finditer(text, timeout=timeout):
            if keep_unmatched:
                yield done, match.start()
            yield match.span()
            done = match.end()
    except (TimeoutError, MemoryError):
        raise EngineError(
            "The tokenizer's regex backtracks too much on this text. Simplify the regex."
        ) from None
    if keep_unmatched:
        yield done, len(text)


@lru_cache(maxsize=32)
def _compile(step: Pattern | Runs) -> regex.Pattern[str]:
    if isinstance(step, Pattern):
        source = translate(step, _spell)
    elif step.members:
        source = f"{_spell(step.members)}{{{step.least},{step.most or ''}}}"
    else:
        source = "(?!)"
    return regex.compile(source, regex.VERSION1)


def _spell(members: Ranges) -> str:
    """Write a set as a search tree, because `regex` tries the ranges of a flat one in turn."""
    if len(members) <= 8:
        return "[" + "".join(rf"\U{first:08x}-\U{last:08x}" for first, last in members) + "]"
    size = -(-len(members) // 6)
    groups = (members[at : at + size] for at in range(0, len(members), size))
    branches = (rf"[\U{part[0][0]:08x}-\U{part[-1][1]:08x}&&{_spell(part)}]" for part in groups)
    return "[" + "".join(branches) + "]"
