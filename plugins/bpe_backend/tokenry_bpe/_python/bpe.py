"""BPE: start from characters, and join the best pair of neighbours until none can be joined."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from heapq import heappop, heappush
from itertools import count
from typing import Literal, NamedTuple

from tokenry_bpe._components import Bpe, Vocabulary
from tokenry_bpe._python.draws import Chance
from tokenry_bpe._python.piece import Token

Verdict = Literal["merge", "postpone", "forget"]
"""What becomes of a merge whose turn has come. A postponed one has a turn after the next merge."""


class Symbol(NamedTuple):
    """A token's name, and the bytes of its piece that it stands for."""

    name: str
    start: int = 0
    end: int = 0


def merge(
    symbols: list[Symbol],
    rank_of: Callable[[str, str], float | None],
    prefix: str = "",
    judge: Callable[[Symbol], Verdict] | None = None,
) -> list[Symbol]:
    """Merge neighbours, the lowest rank first, then the leftmost. The right one loses `prefix`.

    >>> ranks = {("b", "c"): 0, ("a", "b"): 1, ("bc", "d"): 2}
    >>> merged = merge(list(map(Symbol, "abcd")), lambda left, right: ranks.get((left, right)))
    >>> [symbol.name for symbol in merged]
    ['a', 'bcd']

    A heap keeps this at n log n, where searching for the best pair each time is quadratic.
    `judge` is shown each symbol that is about to be made.
    """
    size = len(symbols)
    merged = list(symbols)
    # merged[first] covers symbols[first : after[first]]. Where none starts any more, after is 0.
    after = list(range(1, size + 1))
    before = list(range(-1, size))
    candidates: list[tuple[float, int, int]] = []
    postponed: list[tuple[float, int, int]] = []

    def consider(first: int) -> None:
        if first >= 0 and (second := after[first]) < size:
            rank = rank_of(merged[first].name, merged[second].name)
            if rank is not None:
                heappush(candidates, (rank, first, after[second]))

    for first in range(size):
        consider(first)
    while candidates:
        _, first, end = candidate = heappop(candidates)
        second = after[first]
        if not (0 < second < size and after[second] == end):
            continue  # one of the two has merged since
        left, right = merged[first], merged[second]
        name = left.name + right.name.removeprefix(prefix)
        made = Symbol(name, min(left.start, right.start), max(left.end, right.end))
        verdict = judge(made) if judge else "merge"
        if verdict == "postpone":
            postponed.append(candidate)
        elif verdict == "merge":
            merged[first] = made
            after[first], after[second], before[end] = end, 0, first
            consider(before[first])
            consider(first)
            while postponed:
                heappush(candidates, postponed.pop())
    return [symbol for symbol, end in zip(merged, after, strict=True) if end]


def byte_tokens(text: str, ids: Mapping[str, int]) -> list[str] | None:
    """Return the names such as `<0x0A>` that spell a text, if all are tokens."""
    names = [f"<0x{byte:02X}>" for byte in text.encode()]
    return names if all(name in ids for name in names) else None


class BpeModel:
    """Turns a piece into tokens by a list of merges, or by the ranks of the tokens themselves."""

    def __init__(self, rules: Bpe, vocabulary: Vocabulary) -> None:
        self._rules = rules
        self._ids = vocabulary.ids
        self._ranks = None
        if vocabulary.merges is not None:
            self._ranks = {(a, b): rank for rank, (a, b) in enumerate(vocabulary.merges)}

    def tokenize(self, piece: str) -> list[Token]:
        """Return the tokens."""
        if self._rules.whole_pieces and piece in self._ids:
            return [(self._ids[piece], 0, len(piece.encode()))]
        return self._merged_tokens(piece, None)

    def sample(self, piece: str, chance: Chance) -> list[Token]:
        """Return the tokens under BPE-dropout: at each step, each merge may be left out."""
        draws = map(chance.draws.uniform, count())
        return self._merged_tokens(
            piece, lambda _: "postpone" if next(draws) < chance.strength else "merge"
        )

    def _merged_tokens(self, piece: str, judge: Callable[[Symbol], Verdict] | None) -> list[Token]:
        symbols = merge(list(self._symbols(piece)), self._rank, self._rules.prefix, judge)
        return [(self._ids[name], start, end) for name, start, end in symbols]

    def _symbols(self, piece: str) -> Iterator[Symbol]:
        rules, end = self._rules, 0
        # As in `tokenizers`, an unknown token waits while byte tokens overtake it.
        waiting: list[Symbol] = []
        for index, character in enumerate(piece):
            prefix = rules.prefix if index > 0 else ""
            suffix = rules.suffix if index == len(piece) - 1 else ""
            start, end = end, end + len(character.encode())
            if (name := prefix + character + suffix) in self._ids:
                yield from waiting
                yield Symbol(name, start, end)
                waiting = []
            elif rules.byte_fallback and (names := byte_tokens(character, self._ids)):
                yield from (Symbol(name, at, at + 1) for at, name in enumerate(names, start))
            elif rules.unknown is not None:
                if waiting and rules.fuse_unknown:
                    start = waiting.pop().start
                yield from waiting
                waiting = [Symbol(rules.unknown, start, end)]
        yield from waiting

    def _rank(self, left: str, right: str) -> int | None:
        if self._ranks is None:
            return self._ids.get(left + right)
        return self._ranks.get((left, right))

    def can_emit(self, name: str) -> bool:
        """Say whether some piece may give this token."""
        rules = self._rules
        if rules.whole_pieces or name in self._made or name == rules.unknown:
            return True
        is_byte = rules.byte_fallback and name.startswith("<0x")
        return is_byte or len(name) <= len(rules.prefix) + 1 + len(rules.suffix)

    @cached_property
    def _made(self) -> frozenset[str]:
        pairs = self._ranks or ()
        return frozenset(left + right.removeprefix(self._rules.prefix) for left, right in pairs)
