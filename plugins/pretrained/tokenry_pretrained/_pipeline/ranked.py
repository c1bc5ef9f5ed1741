"""A BPE model's short form: `ranked` lists tokens, best first, in the place of `merges`.

Two neighbours in the list that spell a third merge, in the order of that third. What happens
inside a token does not depend on the text around it, so it always forms from the same two parts.
Its other pairs never meet: listing them too does no harm, and spares finding which.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from tokenry.plugin import SourceFile

Merge = tuple[str, str]

# The work, and the size of the merges, go by the squares of the tokens' lengths.
_MAX_SQUARED_LENGTHS = 2**27


def listed_merges(ranked: Any, file: SourceFile) -> list[list[str]]:
    """Check a model's `ranked`, and return its `merges`."""
    if not isinstance(ranked, list) or not all(isinstance(token, str) for token in ranked):
        raise file.invalid("its BPE model's ranked tokens are not a list of names")
    if sum(len(token) ** 2 for token in ranked) > _MAX_SQUARED_LENGTHS:
        raise file.invalid("its tokens are too long for their merges to be worked out")
    return list(map(list, merges_of(ranked)))


def merges_of(ranked: Sequence[str]) -> Iterator[Merge]:
    """Yield each way in which two of these tokens spell a third."""
    known = set(ranked)
    for token in ranked:
        for before, after in _cuts(len(token)):
            if (left := token[before]) in known and (right := token[after]) in known:
                yield left, right


@lru_cache(maxsize=64)
def _cuts(length: int) -> list[tuple[slice, slice]]:
    """Return each way to cut a token in two. Making these anew is a quarter of the work."""
    return [(slice(cut), slice(cut, None)) for cut in range(1, length)]
