"""Fits whole documents into rows of one length, and leaves little room unused.

A row takes the longest document that is left, and is filled as exactly as possible with others.
Only the number of documents of each length matters, so one filling serves for many
rows, and the time hardly grows with the corpus.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any, NamedTuple

from tokenry_tools._corpus.arrays import Numbers, np

# Among more sizes than this, exact fits are easy to find in any order.
_FEW_SIZES = 2048
_ITEMS_TO_SOLVE_FOR = 4


class Packing(NamedTuple):
    """Row `i` has the items `items[firsts[i] : firsts[i] + counts[i]]`."""

    items: Numbers
    firsts: Numbers
    counts: Numbers


def pack(sizes: Numbers, room: int) -> Packing:
    """Put each item in a row. None may be larger than `room`, and empty ones are left out.

    Items of one size are taken in their order, and rows are in the order of their first items.
    """
    index_type: type[np.integer[Any]] = np.uint32 if len(sizes) < 2**32 else np.int64
    by_size = np.argsort(sizes, kind="stable").astype(index_type)
    distinct, counts = np.unique(sizes, return_counts=True)
    next_item = dict(zip(distinct.tolist(), (counts.cumsum() - counts).tolist(), strict=True))
    stock = dict(zip(distinct.tolist(), counts.tolist(), strict=True))
    stock.pop(0, None)

    items = np.empty(sum(stock.values()), index_type)
    row_counts, filled = [np.empty(0, np.uint32)], 0
    for filling, rows in _fillings(stock, room):
        width = sum(filling.values())
        block = items[filled : filled + rows * width].reshape(rows, width)
        column = 0
        for size, times in filling.items():
            taken = by_size[next_item[size] : next_item[size] + rows * times]
            block[:, column : column + times] = taken.reshape(rows, times)
            next_item[size] += rows * times
            column += times
        row_counts.append(np.full(rows, width, np.uint32))
        filled += rows * width

    counts = np.concatenate(row_counts)
    firsts = (counts.cumsum() - counts).astype(index_type)
    # Or a model would meet all the long documents first. A row's longest item decides its place.
    order = np.argsort(items[firsts], kind="stable")
    return Packing(items, firsts[order], counts[order])


def _fillings(stock: dict[int, int], room: int) -> Iterator[tuple[dict[int, int], int]]:
    """Each way to fill a row, as a count for each size, and the number of rows filled so."""
    sizes = sorted(stock)
    while sizes:
        longest = sizes[-1]
        stock[longest] -= 1
        filling = {longest: 1}
        left = room - longest
        pair = _exact_pair(sizes, stock, left) if len(sizes) > _FEW_SIZES else None
        for size in pair or _fullest(_candidates(sizes, stock, left), left):
            filling[size] = filling.get(size, 0) + 1
        stock[longest] += 1
        rows = min(stock[size] // times for size, times in filling.items())
        for size, times in filling.items():
            stock[size] -= rows * times
            if not stock[size]:
                del sizes[bisect_right(sizes, size) - 1]
        yield filling, rows


def _exact_pair(sizes: list[int], stock: dict[int, int], room: int) -> list[int] | None:
    """A shortcut for long rows: one or two items that fill the room."""
    for place in reversed(range(bisect_right(sizes, room // 2), bisect_right(sizes, room))):
        size = sizes[place]
        if stock[size] and (size == room or stock.get(room - size)):
            return [size] if size == room else [size, room - size]
    return None


def _candidates(sizes: list[int], stock: dict[int, int], room: int) -> Iterator[int]:
    """The size of each item that might be put in this room, with the preferred ones first."""
    fitting = sizes[: bisect_right(sizes, room)]
    if len(sizes) <= _FEW_SIZES:
        # Otherwise many items of one size are left at the end, and they seldom fill a row.
        fitting.sort(key=lambda size: size * stock[size])
    for size in reversed(fitting):
        yield from repeat(size, min(stock[size], room // size))


def _fullest(candidates: Iterator[int], room: int) -> list[int]:
    """The candidates whose sum comes closest to `room`, with early ones preferred.

    This is the subset-sum problem. Bit `n` of a number says that a sum of `n` can be reached.
    """
    taken = []
    for size in candidates:  # While there is much room, any item will do.
        if room < _ITEMS_TO_SOLVE_FOR * size:
            candidates = chain([size], candidates)
            break
        taken.append(size)
        room -= size
    within_room = (2 << room) - 1
    reachable = 1
    steps: list[tuple[int, int]] = []  # A size, and the sums that could be reached without it.
    for size in candidates:
        more = (reachable | reachable << size) & within_room
        if more != reachable:
            steps.append((size, reachable))
            reachable = more
        if reachable >> room:
            break
    total = reachable.bit_length() - 1
    for size, without_it in reversed(steps):
        if not without_it >> total & 1:
            taken.append(size)
            total -= size
    return taken
