"""Fitting a text or a pair into `max_length`: cutting it, or spreading it over several rows."""

from __future__ import annotations

from collections.abc import Sequence

from tokenry import LengthError
from tokenry.plugin import Spans
from tokenry_inputs._annotate import cut, slide
from tokenry_inputs._shape import Truncation


def truncate(texts: Sequence[Spans], how: Truncation, added_around: int) -> list[Spans]:
    """Return what is left of each text, beside a post-processor of `added_around` tokens."""
    left_over = []
    for spans, size in zip(texts, _sizes(texts, how, added_around), strict=True):
        excess = len(spans.ids) - size
        if excess:
            spans = cut(spans, slice(excess, None) if how.left else slice(size))
        left_over.append(spans)
    return left_over


def overflow(
    texts: Sequence[Spans], how: Truncation, added_around: int, stride: int
) -> list[list[Spans]]:
    """Return the truncated texts, and then further rows that hold what was cut off."""
    windows = []
    for spans, size in zip(texts, _sizes(texts, how, added_around), strict=True):
        if len(spans.ids) > size and size <= stride:
            raise LengthError(
                f"There is no room for a window: max_length={how.max_length} leaves {size} tokens "
                f"for a text of {len(spans.ids)}, which must be more than stride={stride}. "
                "Raise max_length, lower stride or shorten the other text."
            )
        windows.append(slide(spans, size, stride, backwards=how.left))
    if len(windows) == 1:
        return [[window] for window in windows[0]]

    # Every window of one text meets every window of the other, in the order of `tokenizers`.
    (first, *more_firsts), seconds = windows
    return [
        [first, seconds[0]],
        *([later, second] for later in more_firsts for second in seconds),
        *([first, second] for second in seconds[1:]),
    ]


def _sizes(texts: Sequence[Spans], how: Truncation, added_around: int) -> list[int]:
    """Return how many tokens each text keeps."""
    lengths = [len(spans.ids) for spans in texts]
    room = how.max_length - added_around
    excess = sum(lengths) - room
    if excess <= 0:
        return lengths
    if how.strategy == "longest_first" and room >= 0:
        return _levelled(lengths, room)

    giving_way = 1 if how.strategy == "only_second" else 0
    if giving_way < len(lengths):
        sizes = list(lengths)
        sizes[giving_way] -= excess
        # As in `tokenizers`, the text must keep a token, unless the post-processor fills the row.
        if sizes[giving_way] >= (1 if room else 0):
            return sizes
    raise LengthError(
        f"truncation={how.strategy!r} cannot fit texts of {lengths} tokens and a post-processor of "
        f"{added_around} into max_length={how.max_length}. Raise it, or cut the other text."
    )


def _levelled(lengths: list[int], room: int) -> list[int]:
    """The longer text gives way until the two are level. It keeps the odd token."""
    if len(lengths) == 1:
        return [room]
    first, second = lengths
    shorter = min(first, second, room // 2)
    return [room - shorter, shorter] if first > second else [shorter, room - shorter]
