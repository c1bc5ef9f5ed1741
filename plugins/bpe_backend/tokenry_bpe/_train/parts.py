"""For each algorithm, the tokens that take a token's place once it is gone."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import pairwise

from tokenry_pretrained import TokenizerJson

Parts = Callable[[str], list[str]]
"""Returns shorter tokens that spell a token, or none."""


def merged_parts(draft: TokenizerJson) -> Parts:
    """BPE: the two tokens whose merge makes it."""
    ranks = {(left, right): rank for rank, (left, right) in enumerate(draft.model["merges"])}
    makers: dict[str, list[tuple[str, str]]] = {}
    for left, right in ranks:
        if (name := left + right[len(draft.prefix) :]) not in (left, right):
            makers.setdefault(name, []).append((left, right))

    @cache
    def parts(name: str) -> list[str]:
        candidates = makers.get(name, [])
        if len(candidates) < 2:
            return [part for pair in candidates for part in pair]
        # A converted vocabulary lists every way to join a token, and only one ever happens:
        # wherever it arises, its letters have merged as they do when they stand alone.
        symbols = _letters_of(draft, name)
        while len(symbols) > 2:
            found = [(ranks[it], at) for at, it in enumerate(pairwise(symbols)) if it in ranks]
            if not found:
                break
            _, at = min(found)
            symbols[at : at + 2] = [symbols[at] + symbols[at + 1][len(draft.prefix) :]]
        return symbols if tuple(symbols) in candidates else list(candidates[0])

    return parts


def longest_parts(draft: TokenizerJson) -> Parts:
    """WordPiece: the longest other token from the left, again and again."""
    vocab = draft.model["vocab"]

    @cache
    def parts(name: str) -> list[str]:
        rest, found = draft.bare(name), []
        prefix = name.removesuffix(rest)
        while rest:
            starts = (prefix + rest[:size] for size in range(len(rest), 0, -1))
            part = next((it for it in starts if it in vocab and it != name), None)
            if part is None:
                return []
            found.append(part)
            rest, prefix = rest[len(part) - len(prefix) :], draft.prefix
        return found

    return parts


def likeliest_parts(draft: TokenizerJson) -> Parts:
    """Unigram: the other tokens with the highest sum of scores."""
    scores = dict(draft.model["vocab"])

    @cache
    def parts(name: str) -> list[str]:
        # For each start of the name that can be spelt, the best score and its tokens.
        best: dict[int, tuple[float, list[str]]] = {0: (0.0, [])}
        for end in range(1, len(name) + 1):
            ways = [
                (score + scores[last], [*before, last])
                for start, (score, before) in best.items()
                if (last := name[start:end]) in scores and last != name
            ]
            if ways:
                best[end] = max(ways)
        return best[len(name)][1] if len(name) in best else []

    return parts


def _letters_of(draft: TokenizerJson, name: str) -> list[str]:
    """Return the letters of a token that need not be a whole word."""
    letters = draft.letters(draft.bare(name))
    if name.startswith(draft.prefix):
        letters[0] = draft.prefix + letters[0]
    if not name.endswith(draft.suffix):
        letters[-1] = letters[-1].removesuffix(draft.suffix)
    return letters
