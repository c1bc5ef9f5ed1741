"""The heart of BPE: join the best pair of neighbours until no pair can be joined."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush


def merge(piece: str, rank_of: Callable[[str, str], int | None]) -> list[str]:
    """Split a piece into characters and merge them, the lowest rank first, then the leftmost.

    >>> ranks = {("b", "c"): 0, ("a", "b"): 1, ("bc", "d"): 2}
    >>> merge("abcd", lambda left, right: ranks.get((left, right)))
    ['a', 'bcd']

    A heap keeps this at n log n, where searching for the best pair each time is quadratic.
    """
    size = len(piece)
    # A token is piece[start : end_of[start]]. Where no token starts any more, end_of is 0.
    end_of = list(range(1, size + 1))
    start_before = list(range(-1, size))
    candidates: list[tuple[int, int, int]] = []

    def consider(start: int) -> None:
        if start >= 0 and (middle := end_of[start]) < size:
            rank = rank_of(piece[start:middle], piece[middle : end_of[middle]])
            if rank is not None:
                heappush(candidates, (rank, start, end_of[middle]))

    for start in range(size):
        consider(start)
    while candidates:
        _, start, end = heappop(candidates)
        middle = end_of[start]
        if 0 < middle < size and end_of[middle] == end:
            end_of[start], end_of[middle], start_before[end] = end, 0, start
            consider(start_before[start])
            consider(start)
    return [piece[start:end] for start, end in enumerate(end_of) if end]
