"""For each algorithm, the tokens that take a token's place once it is gone."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import pairwise

from tokenry_pretrained import TokenizerJson

Parts = Callable[[str], list[str]]
"""Returns shorter tokens that spell a token, or none."""


def merged_parts(document: TokenizerJson) -> Parts:
    """BPE: the two tokens whose merge makes it."""
    ranks = {(left, right): rank for rank, (left, right) in enumerate(document.model["merges"])}
    makers: dict[str, list[tuple[str, str]]] = {}
    for left, right in ranks:
        if (name := left + right[len(document.prefix) :]) not in (left, right):
            makers.setdefault(name, []).append((left, right))

    @cache
    def parts(name: str) -> list[str]:
        candidates = makers.get(name, [])
        if len(candidates) < 2:
            return [part for pair in candidates for part in pair]
        # A converted vocabulary lists every way to join a token, and only one ever happens:
        # wherever it arises, its letters have merged as they do when they stand alone.
        symbols = _letters_of(document, name)
        while len(symbols) > 2:
            found = [(ranks[two], at) for at, two in enumerate(pairwise(symbols)) if two in ranks]
            if not found:
                break
            _, at = min(found)
            symbols[at : at + 2] = [symbols[at] + symbols[at + 1][len(document.prefix) :]]
        return symbols if tuple(symbols) in candidates else list(candidates[0])

    return parts


def longest_parts(document: TokenizerJson) -> Parts:
    """WordPiece: the longest other token from the left, again and again."""
    vocab = document.model["vocab"]

    @cache
    def parts(name: str) -> list[str]:
        rest, found = document.bare(name), []
        prefix = name.removesuffix(rest)
        while rest:
            starts = (prefix + rest[:size] for size in range(len(rest), 0, -1))
            part = next((start for start in starts if start in vocab and start != name), None)
            if part is None:
                return []
            found.append(part)
            rest, prefix = rest[len(part) - len(prefix) :], document.prefix
        return found

    return parts


def likeliest_parts(document: TokenizerJson) -> Parts:
    """Unigram: the other tokens with the highest sum of scores."""
    scores = dict(document.model["vocab"])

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


def _letters_of(document: TokenizerJson, name: str) -> list[str]:
    """Return the letters of a token that need not be a whole word."""
    letters = document.letters(document.bare(name))
    if name.startswith(document.prefix):
        letters[0] = document.prefix + letters[0]
    if not name.endswith(document.suffix):
        letters[-1] = letters[-1].removesuffix(document.suffix)
    return letters
