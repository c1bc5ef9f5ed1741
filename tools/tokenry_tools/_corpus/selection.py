"""The documents of a view: their numbers in the whole corpus, in the view's order."""

import operator
from typing import Any

from tokenry.errors import OptionError
from tokenry_tools._corpus.arrays import NDArray, Numbers, np
from tokenry_tools._corpus.store import ShardStore

_AT_ONCE = 1 << 16


def every_number(count: int) -> Numbers:
    """0 up to `count`, in four bytes each where those are enough."""
    return np.arange(count, dtype=np.uint32 if count < 2**32 else np.int64)


def permutation(count: int, seed: int) -> Numbers:
    seed = operator.index(seed)
    if not 0 <= seed < 2**32:
        raise OptionError(f"a seed is a whole number from 0 to {2**32 - 1}, not {seed}")
    order = every_number(count)
    # Unlike `Generator`, `RandomState` gives the same numbers in every release of NumPy.
    np.random.RandomState(seed).shuffle(order)
    return order


def split_positions(count: int, fraction: float, seed: int) -> tuple[Numbers, Numbers]:
    """The positions that stay, and those that are held out. Both are in order."""
    if not 0 < fraction < 1:
        raise OptionError(f"fraction is a share between 0 and 1, such as 0.01, not {fraction!r}")
    held_out = round(count * fraction)
    if count > 1:  # Neither part is ever empty.
        held_out = min(max(held_out, 1), count - 1)
    order = permutation(count, seed)
    rest, share = order[held_out:], order[:held_out]
    rest.sort()
    share.sort()
    return rest, share


def positions_of(index: Any, count: int, what: str) -> Numbers:
    """An array or list of indices, or of a truth value for each item, counted from the start."""
    array = np.asarray(index)
    if array.ndim != 1 or (array.dtype.kind not in "biu" and len(array)):
        raise TypeError(
            "an index is a whole number, a slice, or a flat array of numbers or booleans"
        )
    if array.dtype.kind == "b":
        if len(array) != count:
            raise IndexError(f"{len(array)} booleans cannot choose from a corpus of {count}")
        return np.flatnonzero(array)
    outside = array[(array >= count) | (array < -count)]
    if len(outside):
        raise IndexError(f"{what} {outside[0]} is outside a corpus of {count}")
    positions: Numbers = array.astype(np.int64) % max(count, 1)
    return positions


def lengths_of(store: ShardStore, order: Numbers | None) -> NDArray[np.uint32]:
    """The length of each document. Taken in parts, it needs no memory but the result's."""
    starts = store.starts
    lengths = np.empty(len(starts) - 1 if order is None else len(order), np.uint32)
    for first in range(0, len(lengths), _AT_ONCE):
        last = min(first + _AT_ONCE, len(lengths))
        documents = np.arange(first, last) if order is None else order[first:last].astype(np.int64)
        part = starts[documents + 1] - starts[documents]
        if part.max() >= 2**31:
            raise OptionError("a document has more than 2,147,483,647 tokens: cut it into parts")
        lengths[first:last] = part
    return lengths
