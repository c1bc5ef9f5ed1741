"""Finds the matches of a literal, a run or a regex, with the `regex` library."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import regex

from tokenry.plugin import DeclinedError, EngineError
from tokenry_bpe._components import Pattern, Ranges, Runs
from tokenry_bpe._dialect import translate
from tokenry_bpe._unicode import named

Finder = Callable[[str], Iterable[tuple[int, int]]]
"""Yields the span of each match in a text. Only an insertion's is empty."""

# What a regex of the file's or caller's own may spend on a text. The kernel allows the same.
_SECONDS = 2.0
_SECONDS_PER_CHARACTER = 50e-6


def finder(sought: str | Runs | Pattern) -> Finder:
    """Return the finder for a literal or a step."""
    if isinstance(sought, str):
        return matches_of(regex.escape(sought))
    if isinstance(sought, Runs):
        return matches_of(f"{spell(sought.members)}{{{sought.least},{sought.most or ''}}}")
    source = translate(sought, spell)
    return matches_of(source) if sought.scanner else _within_time(_compile(source))


def matches_of(source: str) -> Finder:
    """Return the finder for a regex of our own, which takes linear time."""
    compiled = _compile(source)
    return lambda text: (match.span() for match in compiled.finditer(text))


def _within_time(compiled: regex.Pattern[str]) -> Finder:
    def find(text: str) -> Iterator[tuple[int, int]]:
        timeout = _SECONDS + _SECONDS_PER_CHARACTER * len(text)
        try:
            # The library's clock would run on while a lazy caller works between two matches.
            return iter([match.span() for match in compiled.finditer(text, timeout=timeout)])
        except (TimeoutError, MemoryError):
            raise EngineError(
                "The tokenizer's regex backtracks too much on this text. Simplify the regex."
            ) from None

    return find


@lru_cache(maxsize=64)
def _compile(source: str) -> regex.Pattern[str]:
    try:
        return regex.compile(source, regex.VERSION1)
    except (MemoryError, RecursionError):
        raise DeclinedError("its regex is too large or too deeply nested to compile") from None


def one_of(name: str) -> str:
    """Write a set of `unicode.txt` for a regex."""
    return spell(named(name))


def spell(members: Ranges) -> str:
    """Write a set as a search tree, because `regex` tries the ranges of a flat one in turn."""
    if not members:
        return "(?:(?!))"
    if len(members) <= 8:
        return "[" + "".join(rf"\U{first:08x}-\U{last:08x}" for first, last in members) + "]"
    size = -(-len(members) // 6)
    groups = (members[at : at + size] for at in range(0, len(members), size))
    branches = (rf"[\U{part[0][0]:08x}-\U{part[-1][1]:08x}&&{spell(part)}]" for part in groups)
    return "[" + "".join(branches) + "]"
