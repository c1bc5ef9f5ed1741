"""A text's boundaries, with the number of tokens up to each."""

from itertools import accumulate, pairwise
from typing import NamedTuple

from tokenry_chunks._blocks import PARAGRAPH, Blocks, find_blocks
from tokenry_chunks._budget import Budget
from tokenry_chunks._lines import find_lines
from tokenry_chunks._sentences import find_sentences


class Outline(NamedTuple):
    """The boundaries of a text in order, from its start to its end.

    `totals` sums the tokens of the spans between them, each counted alone. That is only an
    estimate for several spans together, because tokens can merge or part where they meet.
    """

    positions: list[int]
    depths: list[int]
    totals: list[int]
    blocks: Blocks


def with_line_feeds(text: str) -> str:
    """Return a copy that is easier to search, in which every character keeps its position."""
    if "\r" in text:
        text = text.replace("\r\n", " \n").replace("\r", "\n")
    if text.isascii():
        return text
    if text.startswith("\ufeff"):  # which must not hide a heading or fence on the first line
        text = "\n" + text[1:]
    return text.replace("\u2028", "\n").replace("\u2029", "\n")


def outline_of(budget: Budget, layout: str, room: int, density: float) -> Outline:
    """Return the blocks, with those larger than `room` divided into lines and sentences."""
    blocks = find_blocks(layout)
    depths, lead_ins = blocks.depths, blocks.lead_ins
    depths[0] = depths[len(layout)] = PARAGRAPH

    # Spans that look too large are divided before anything is counted. If one fits after all, no
    # harm is done: its parts still form a unit.
    longest = int(room * density * 1.3)
    for start, end in pairwise(sorted(depths)):
        if end - start > longest:
            depths.update(_divided(layout, start, end, longest))
    positions = sorted(depths)
    sizes = budget.count_spans(positions[:-1], positions[1:])

    # A block that fits, but not under its heading, must be divided too.
    starts: list[int] = []
    ends: list[int] = []
    for (start, end), size in zip(pairwise(positions), sizes, strict=True):
        if size <= room // 2 or size + start - lead_ins.get(start, start) <= room:
            continue
        if found := _divided(layout, start, end, (end - start) * room // (2 * size)):
            depths.update(found)
            inner = sorted(found)
            starts += (start, *inner)
            ends += (*inner, end)
    if starts:
        size_at = dict(zip(positions, sizes, strict=False))
        size_at.update(zip(starts, budget.count_spans(starts, ends), strict=True))
        positions = sorted(depths)
        sizes = list(map(size_at.__getitem__, positions[:-1]))

    totals = [0, *accumulate(sizes)]
    return Outline(positions, list(map(depths.__getitem__, positions)), totals, blocks)


def _divided(layout: str, start: int, end: int, longest: int) -> dict[int, int]:
    """Return the lines of a span, and the sentences of those with over `longest` characters."""
    found = find_lines(layout, start, end)
    if not found:
        return find_sentences(layout, start, end)
    for line_start, line_end in pairwise([start, *sorted(found), end]):
        if line_end - line_start > longest:
            found.update(find_sentences(layout, line_start, line_end))
    return found
