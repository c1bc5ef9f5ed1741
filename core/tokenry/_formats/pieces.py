"""BPE that merges by the scores of tokens, as SentencePiece and tiktoken do, as a list of merges.

Such a BPE joins the neighbours that spell the token with the best score, and of equals the
leftmost. What happens inside a token does not depend on the text around it, so each token always
forms from the same two parts. Listing its other pairs too does no harm, and spares finding which.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby, pairwise

Merge = tuple[str, str]


def merges_by_score(scores: Mapping[str, float]) -> Iterator[Merge]:
    """Yield the merges that form the tokens of `scores`, best first.

    Raises `ValueError` if tokens with one score overlap so that no order of merges fits.
    """
    known = set(scores)  # quicker to ask than a large dictionary
    best_first = sorted(scores, key=scores.__getitem__, reverse=True)
    for _, (token, *tied) in groupby(best_first, scores.__getitem__):
        if tied:
            last_merges = (_last_merge(it, scores) for it in (token, *tied))
            yield from _leftmost_first(filter(None, last_merges))
            continue
        for before, after in _cuts(len(token)):
            if (left := token[before]) in known and (right := token[after]) in known:
                yield left, right


@lru_cache(maxsize=64)
def _cuts(length: int) -> list[tuple[slice, slice]]:
    """Return each way to cut a token in two. Making these anew is a quarter of the work."""
    return [(slice(cut), slice(cut, None)) for cut in range(1, length)]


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


def _leftmost_first(merges: Iterable[Merge]) -> list[Merge]:
    """Order merges of one score: where two want the same symbol, the left one gets it."""
    from graphlib import CycleError, TopologicalSorter

    # Each symbol stands between the merges that end in it and those that start with it. A merge
    # of a symbol with itself does both, and so has a place on either side.
    order: TopologicalSorter[tuple[str, str] | tuple[str, int]] = TopologicalSorter()
    for left, right in merges:
        order.add((left, right), (left, 0 if left == right else 1))
        order.add((right, 1 if left == right else 0), (left, right))
        order.add((right, 1), (right, 0))
    try:
        return [(left, right) for left, right in order.static_order() if isinstance(right, str)]
    except CycleError as error:
        tokens = [left + right for left, right in error.args[1] if isinstance(right, str)]
        raise ValueError(
            f"tokens such as {tokens[0]!r:.40} and {tokens[1]!r:.40} overlap and have the same "
            "score, which no list of merges can state"
        ) from None
