"""Sets of code points, pinned to the Unicode versions of the reference libraries."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from tokenry_bpe._components import Ranges

_SURROGATES = (0xD800, 0xDFFF)


@cache
def _lines() -> dict[str, str]:
    lines = Path(__file__).with_name("unicode.txt").read_text("ascii").splitlines()
    return dict(line.split(" ", 1) for line in lines if not line.startswith("#"))


@cache
def named(name: str) -> Ranges:
    """Return a set of `unicode.txt`, or a major category such as `L`. Raises `KeyError`."""
    if len(name) == 1 and name in "LMNPSZC":
        parts = (part for part in _lines() if len(part) == 2 and part[0] == name)
        return union(span for part in parts for span in named(part))
    spans = (span.split("-") for span in _lines()[name].split())
    return tuple((int(span[0], 16), int(span[-1], 16)) for span in spans)


@cache
def lowercase() -> dict[str, str]:
    """Return each character that has a lower case, with that."""
    changes = (change.split(":") for change in _lines()["lowercase"].split())
    return {
        chr(int(old, 16)): "".join(chr(int(code, 16)) for code in new.split("+"))
        for old, new in changes
    }


def contains(members: Ranges, character: str) -> bool:
    """Say whether a character is in a set."""
    after = bisect_right(members, (ord(character), 0x110000))
    return after > 0 and ord(character) <= members[after - 1][1]


def union(spans: Iterable[tuple[int, int]]) -> Ranges:
    """Return the set that covers these ranges."""
    joined: list[tuple[int, int]] = []
    for first, last in sorted(spans):
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return tuple(joined)


def complement(members: Ranges) -> Ranges:
    """Return all other characters."""
    edges = [(-1, -1), *union([*members, _SURROGATES]), (0x110000, 0x110000)]
    gaps = ((edges[at][1] + 1, edges[at + 1][0] - 1) for at in range(len(edges) - 1))
    return tuple(gap for gap in gaps if gap[0] <= gap[1])


def intersection(one: Ranges, other: Ranges) -> Ranges:
    """Return the characters that are in both sets."""
    return complement(complement(one) + complement(other))
