"""Unigram: of all the ways to spell a piece, take the one with the highest sum of scores."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from tokenry.plugin import EngineError
from tokenry_bpe._components import Unigram
from tokenry_bpe._python.bpe import byte_tokens
from tokenry_bpe._python.draws import Chance
from tokenry_bpe._python.piece import Token

# An unknown character scores so much less than the worst token.
UNKNOWN_PENALTY = 10.0


class Lattice:
    """All the ways in which some tokens spell a text."""

    def __init__(self, scores: Mapping[str, float]) -> None:
        self.scores = scores
        self._beginnings = {name[:end] for name in scores for end in range(1, len(name))}

    def tokens_at(self, text: str, start: int) -> Iterator[tuple[str, float]]:
        """Yield the name and score of each token that starts here, the shortest first."""
        for end in range(start + 1, len(text) + 1):
            name = text[start:end]
            if name in self.scores:
                yield name, self.scores[name]
            if name not in self._beginnings:
                break

    def resample(self, best: list[str], chance: Chance, unknown: str | None = None) -> list[str]:
        """Cut the text of the best tokens in a random way. `unknown` names a token to leave out.

        What is unknown there stays as it is, so that every sample decodes alike.
        """
        names: list[str] = []
        offset = 0
        for is_known, run in groupby(best, lambda name: name in self.scores and name != unknown):
            parts = list(run)
            text = "".join(parts)
            names += self._sample(text, offset, chance, unknown) if is_known else parts
            offset += len(text.encode())
        return names

    def _sample(self, text: str, offset: int, chance: Chance, unknown: str | None) -> Iterator[str]:
        """Draw one way by its weight, which is `exp(alpha * score)`.

        Going backwards, each place draws the token that is taken if the sample comes by there.
        """
        places = list(accumulate((len(character.encode()) for character in text), initial=offset))
        # The logarithm of the weight of all ways from each place to the end, if there is any way.
        remaining = {len(text): 0.0}
        chosen: dict[int, str] = {}
        for start in reversed(range(len(text))):
            ways = {
                name: chance.strength * score + remaining[start + len(name)]
                for name, score in self.tokens_at(text, start)
                if start + len(name) in remaining and name != unknown
            }
            if ways:
                heaviest = max(ways.values())
                totals = list(accumulate(math.exp(way - heaviest) for way in ways.values()))
                target = chance.draws.uniform(places[start]) * totals[-1]
                chosen[start] = list(ways)[sum(total <= target for total in totals[:-1])]
                remaining[start] = heaviest + math.log(totals[-1])
        start = 0
        while start < len(text):
            yield chosen[start]
            start += len(chosen[start])


class _Path(NamedTuple):
    """The best way to spell the text up to some place: its score, and its last token."""

    score: float
    start: int
    token_id: int | None


class UnigramModel:
    """Searches among the tokens that are not `hidden`.

    Special tokens are entries like any other, so text that must stay text has to hide them.
    """

    def __init__(
        self,
        rules: Unigram,
        scored: Sequence[tuple[str, float]],
        hidden: frozenset[int] = frozenset(),
    ) -> None:
        self._rules = rules
        self._unknown_score = min(score for _, score in scored) - UNKNOWN_PENALTY
        self._ids = {name: at for at, (name, _) in enumerate(scored) if at not in hidden}
        self._lattice = Lattice({name: scored[at][1] for name, at in self._ids.items()})
        unknown = (name for name, token_id in self._ids.items() if token_id == rules.unknown_id)
        self._unknown = next(unknown, None)

    def tokenize(self, piece: str) -> list[Token]:
        """Return the best tokens."""
        return self._tokens(self._best_parts(piece))

    def sample(self, piece: str, chance: Chance) -> list[Token]:
        """Return tokens that are drawn by their scores."""
        return self._tokens(self._lattice.resample(self._best_parts(piece), chance, self._unknown))

    def _tokens(self, parts: list[str]) -> list[Token]:
        """Give the parts their ids. Each byte token of a part has the offsets of all of it."""
        tokens: list[Token] = []
        start = 0
        for part in parts:
            end = start + len(part.encode())
            tokens += [(token_id, start, end) for token_id in self._ids_of(part)]
            start = end
        return tokens

    def _best_parts(self, piece: str) -> list[str]:
        best = {0: _Path(0.0, 0, None)}
        for start in range(len(piece)):
            for end, token_id, score in self._steps(piece, start):
                total = best[start].score + score
                # Of equal sums the first stays, which has the longest last token.
                if end not in best or total > best[end].score:
                    if token_id is None:
                        raise _no_unknown_token(piece[start])
                    best[end] = _Path(total, start, token_id)

        cuts, after_unknown = [len(piece)], False
        while cuts[-1] > 0:
            path = best[cuts[-1]]
            is_unknown = path.token_id == self._rules.unknown_id
            if is_unknown and after_unknown:
                cuts.pop()  # Unknown neighbours make one part.
            cuts.append(path.start)
            after_unknown = is_unknown
        return [piece[start:end] for start, end in pairwise(reversed(cuts))]

    def _steps(self, piece: str, start: int) -> Iterator[tuple[int, int | None, float]]:
        """Yield the end, id and score of each token that starts here."""
        if piece[start] not in self._ids:
            yield start + 1, self._rules.unknown_id, self._unknown_score
        for name, score in self._lattice.tokens_at(piece, start):
            yield start + len(name), self._ids[name], score

    def _ids_of(self, part: str) -> list[int]:
        if part in self._ids:
            return [self._ids[part]]
        if self._rules.byte_fallback and (names := byte_tokens(part, self._ids)):
            return [self._ids[name] for name in names]
        assert self._rules.unknown_id is not None
        return [self._rules.unknown_id]

    def can_emit(self, name: str) -> bool:
        """Say whether a token that an engine ignores may still come out. It is hidden, so no."""
        return False


def _no_unknown_token(character: str) -> EngineError:
    return EngineError(
        f"The vocabulary has no token for {character!r}, and the file names no unknown token. "
        "Set unk_id in its model, or remove the character from the text."
    )
