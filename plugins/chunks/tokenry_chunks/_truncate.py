"""Finds the longest start or end of a text that fits.

The cut falls where a token ends. A slice can have more tokens than it had inside its text, so it
is counted again, and shortened until it fits.
"""

from itertools import accumulate, pairwise

from tokenry_chunks._budget import Budget
from tokenry_chunks._words import parts_surrogates

_MARGIN = 4  # tokens at a window's edge, which the edge may have changed


def fitting_end(budget: Budget) -> int:
    """Return where the text must end, or 0 if not even its first character fits."""
    text, room = budget.text, budget.tokens
    _, spans = _window(budget, at_end=False)
    if len(spans) <= room:
        return len(text)
    end = min(spans[room - 1][1], spans[room][0], len(text) - 1) if room else 0
    step = 1.0
    while (end := end - parts_surrogates(text, end)) > 0:
        if budget.count(0, end) <= room:
            return end
        end, step = end - int(step), step * 1.25
    # The growing steps may have passed over a single character, which could still fit.
    first = 1 + parts_surrogates(text, 1)
    return first if budget.count(0, first) <= room else 0


def fitting_start(budget: Budget) -> int:
    """Return where the text must start, or its length if not even its last character fits."""
    text, room, end = budget.text, budget.tokens, len(budget.text)
    size, spans = _window(budget, at_end=True)
    if len(spans) <= room:
        return 0
    start = end - size + max(spans[-room][0], spans[-room - 1][1]) if room else end
    step = 1.0
    while (start := start + parts_surrogates(text, start)) < end:
        if budget.count(start, end) <= room:
            return start
        start, step = start + int(step), step * 1.25
    last = end - 1 - parts_surrogates(text, end - 1)
    return last if budget.count(last, end) <= room else end


def _window(budget: Budget, at_end: bool) -> tuple[int, list[tuple[int, int]]]:
    """Encode enough of one end of the text. Return its length, and its tokens' offsets."""
    text = budget.text
    size = 5 * (budget.tokens + _MARGIN)
    while True:
        size = min(size, len(text))
        spans = _offsets(budget, text[len(text) - size :] if at_end else text[:size])
        if len(spans) > budget.tokens + _MARGIN or size == len(text):
            return size, spans
        size *= 2


def _offsets(budget: Budget, text: str) -> list[tuple[int, int]]:
    tokenizer, parse_special = budget.tokenizer, budget.parse_special
    if tokenizer.supports("offsets"):
        encoding = tokenizer.annotate(text, add_special_tokens=False, parse_special=parse_special)
        return list(encoding.offsets)
    # Without offsets, the characters in the tokens' bytes say about where they lie.
    ids = tokenizer.encode(text, add_special_tokens=False, parse_special=parse_special)
    lengths = (
        sum(byte & 0xC0 != 0x80 for byte in tokenizer.token_bytes(token_id)) for token_id in ids
    )
    edges = [0, *accumulate(lengths)]
    return list(pairwise(edge * len(text) // max(edges[-1], 1) for edge in edges))
