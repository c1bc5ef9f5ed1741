"""SentencePiece's models, as plugins hand them to each other and restate them as a pipeline.

Its BPE joins the neighbours that spell the token with the best score, and of equals the
leftmost. A pipeline knows no equals, so they are put in an order that has the same effect on
every text. Real vocabularies have few of them: mostly runs of spaces.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from tokenry.plugin import SupportsNormalization
from tokenry_pretrained._pipeline.ranked import Merge, merges_of


class SentencePieceModel(NamedTuple):
    """A `.model` file with its family's rules applied. The format's `parse` returns it.

    Attributes:
        algorithm: `"unigram"` or `"bpe"`.
        read_pieces: Returns the names, scores and types of the pieces, in order of id. A type is
            `"normal"`, `"unknown"`, `"control"`, `"user_defined"`, `"unused"` or `"byte"`.
        edits: What the rules do to the pieces. With the file, it is a key for a cache of them.
        roles: The piece of each role, which counts if it is a control or the unknown piece.
        byte_fallback: Whether a character without a piece is spelt in bytes.
        character_map: The precompiled rules for normalising, or no bytes.
        dummy_prefix: Whether a text gets a space in front.
        prefix_after_tokens: Whether the text after an added token gets that space too.
        trims_spaces: Whether spaces at the ends go, and a run of them becomes one.
        space_ends_words: Whether the dummy space goes after the text instead.
        normalizer: What the family does to text before all of this, if anything.
    """

    algorithm: str
    read_pieces: Callable[[], tuple[Sequence[str], Sequence[float], Sequence[str]]]
    edits: Sequence[str]
    roles: Mapping[str, str]
    byte_fallback: bool
    character_map: bytes
    dummy_prefix: bool
    prefix_after_tokens: bool
    trims_spaces: bool
    space_ends_words: bool
    normalizer: SupportsNormalization | None


def ranked_by_score(scores: Mapping[str, float]) -> list[str]:
    """Return the tokens of `scores` as a BPE model's `ranked`, best first.

    Raises `ValueError` if tokens have the same score, and no order is sure to fit.
    """
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    rivals: set[str] = set()
    for place in _ties(scores):
        tied = ranked[place]
        merges = {token: merge for token in tied if (merge := _last_merge(token, scores))}
        if len(merges) > 1:
            rivals.update(merges)
            ranked[place] = _leftmost_first(merges) + [name for name in tied if name not in merges]
    if rivals:
        _refuse_overtaking(rivals, scores)
    return ranked


def merges_by_score(scores: Mapping[str, float]) -> Iterator[Merge]:
    """Return the same order as a list of merges, which any library reads."""
    return merges_of(ranked_by_score(scores))


def _ties(scores: Mapping[str, float]) -> Iterator[slice]:
    """Yield the places of tokens with one score, among all tokens from best to worst."""
    start = 0
    for count in Counter(sorted(scores.values(), reverse=True)).values():
        if count > 1:
            yield slice(start, start + count)
        start += count


def _last_merge(token: str, scores: Mapping[str, float]) -> Merge | None:
    """Return the two parts from which a token forms, if it ever does."""
    if not any(token[:cut] in scores and token[cut:] in scores for cut in range(1, len(token))):
        return None
    symbols = list(token)
    while len(symbols) > 2:
        joined = [left + right for left, right in pairwise(symbols)]
        best = max(filter(scores.__contains__, joined), key=scores.__getitem__, default=None)
        if best is None:
            return None
        at = joined.index(best)
        symbols[at : at + 2] = [best]
    left, right = symbols
    return (left, right) if left in scores and right in scores else None


def _leftmost_first(merges: Mapping[str, Merge]) -> list[str]:
    """Order tokens of one score: where two merges want the same symbol, the left one gets it.

    So it goes first, and so do the merges of this score that form its own left part.
    """
    from graphlib import CycleError, TopologicalSorter

    from_left: dict[str, list[str]] = defaultdict(list)
    from_right: dict[str, list[str]] = defaultdict(list)
    for token, (left, right) in merges.items():
        # A step that also forms the symbol has been taken on the left by the time that it exists.
        shared = _steps_to(right, merges)
        from_left[right] += [
            token,
            *(step for step in _steps_to(left, merges) if step not in shared),
        ]
        from_right[left].append(token)

    order: TopologicalSorter[str | tuple[str]] = TopologicalSorter(dict.fromkeys(merges, ()))
    for symbol, later in from_right.items():
        earlier = dict.fromkeys(from_left[symbol])
        # One node parts the two sides. A merge can be on both, and its leftmost place goes first.
        middle = next((token for token in later if token in earlier), (symbol,))
        order.add(middle, *(token for token in earlier if token != middle))
        for token in later:
            if token != middle:
                order.add(token, middle)
    try:
        return [node for node in order.static_order() if isinstance(node, str)]
    except CycleError as error:
        first, second, *_ = (node for node in error.args[1] if isinstance(node, str))
        raise ValueError(
            f"tokens such as {first!r:.40} and {second!r:.40} overlap and have the same "
            "score, which no list of merges can state"
        ) from None


def _steps_to(token: str, merges: Mapping[str, Merge]) -> list[str]:
    """Return the tokens of `merges` that form on the way to a token, itself included."""
    steps = [token]
    for step in steps:
        steps += merges.get(step, ())
    return [step for step in steps if step in merges]


def _refuse_overtaking(rivals: Set[str], scores: Mapping[str, float]) -> None:
    """Refuse a token that scores above a tied part of it. It may take a symbol from a rival."""
    starts, ends = {name[:2] for name in rivals}, {name[-2:] for name in rivals}
    for token in (name for name in scores if name[:2] in starts or name[-2:] in ends):
        for part in _last_merge(token, scores) or ():
            if part in rivals and scores[part] < scores[token]:
                raise ValueError(
                    f"the token {token!r:.40} scores above its part {part!r:.40}, which has the "
                    "same score as other tokens, so no list of merges is sure to give its ids"
                )
