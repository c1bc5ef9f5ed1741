"""Cuts inside a sentence: between words, or else between characters."""

import re
import unicodedata
from collections.abc import Iterator

from tokenry_chunks._budget import Budget

_LONGEST_CLUSTER = 32
_FIRST_UNSPACED_SCRIPT = "\u0e00"  # Thai; the scripts of East Asia come after it

_LAST_LINE_END = re.compile(r".*\S[^\S\n]*+\n(?:[^\S\n]*+\n)*+", re.DOTALL)
# A short word with a full stop, such as "Dr." or "2.", and a bullet stay with the next word.
_LAST_WORD_END = re.compile(
    r".*(?:[^\s.](?<![\s][-*+•#])|(?<=\w{5})\.)[^\S\n\xa0\u202f]++(?=.)|.*[，、；：،]", re.DOTALL
)
_ANY_WORD_END = re.compile(r".*\S\s", re.DOTALL)
_MARKER = re.compile(r"\s*+(?:(?:[-*+•]|#++|\d{1,3}[.)])[ ]++)?+")
_SHORT_WORD = re.compile(
    rf"{_MARKER.pattern}[^\s{_FIRST_UNSPACED_SCRIPT}-\U0010ffff]{{1,30}}+(?!\S)"
)
_FLAG_LETTERS = re.compile("[\U0001f1e6-\U0001f1ff]*+")
_WORD_START = re.compile(r"(?<=\s)\S")
_LINE_OR_SENTENCE_START = re.compile(r"\n(?![^\S\n]*+\n)|(?<=\w{4})[.!?] ++(?=\S)|[。！？]")


def cut_inside_span(
    budget: Budget, layout: str, start: int, floor: int, reach: int, room: int
) -> int:
    """Return an end up to `reach` that fits, or `start` if not even one character does.

    If it can, the cut is after a word that lies past `floor`, the end of the chunk's heading.
    """
    text = budget.text
    if reach == len(text):
        return reach
    floor = floor if start < floor < reach else start
    if end := _cut_after_word(budget, layout, start, floor, reach, room):
        return end
    if room < budget.tokens:  # rather than be cut, a word takes the room of the overlap
        further = budget.reach(start, len(text), budget.tokens, (reach - start) / room)
        if end := _cut_after_word(budget, layout, start, floor, further, budget.tokens):
            return end
    if floor > start and _SHORT_WORD.match(layout, floor) and budget.count(start, floor) <= room:
        return floor  # the heading, comment or decorator leaves no room for one word
    step = 1
    while reach > start:
        end = _character_end(text, start, reach)
        if end > start and budget.count(start, end) <= room:
            return end
        reach, step = end - step, step * 2
    end = start + 1 + parts_surrogates(text, start + 1)
    return end if budget.count(start, end) <= budget.tokens else start


def _cut_after_word(
    budget: Budget, layout: str, start: int, floor: int, reach: int, room: int
) -> int | None:
    step = 1
    while reach > floor and (end := _word_end(layout, floor, reach)):
        if budget.count(start, end) <= room:
            return end
        reach, step = end - step, step * 2
    return None


def _word_end(layout: str, start: int, limit: int) -> int | None:
    """Return the end of the last line, or else word, after `start` and up to `limit`."""
    if line := _LAST_LINE_END.match(layout, start, limit):
        return line.end()
    marker = _MARKER.match(layout, start, limit)
    assert marker is not None
    first_word = marker.end()
    found = _LAST_WORD_END.match(layout, first_word, limit + 1)
    if found is None or found.end() > limit:
        found = _ANY_WORD_END.match(layout, first_word, limit)
    if found is None:
        return limit if first_word < limit and layout[limit : limit + 1].isspace() else None
    # Where words have no spaces between them, a far space is no reason for a short chunk.
    is_far = found.end() - start < limit - found.end()
    return None if is_far and layout[limit - 1] >= _FIRST_UNSPACED_SCRIPT else found.end()


def _character_end(text: str, start: int, limit: int) -> int:
    """Move a cut back, so that it parts no surrogates and, if it can, no marks or emoji."""
    if limit < len(text):
        for end in range(limit, max(start, limit - _LONGEST_CLUSTER), -1):
            if not _continues(text, end):
                return end - _parts_flag(text, start, end)
    return limit - parts_surrogates(text, limit)


def _parts_flag(text: str, start: int, at: int) -> bool:
    """Say whether a cut would part the two letters that spell a flag, and can move before it."""
    if not _FLAG_LETTERS.fullmatch(text, at - 1, at + 1):
        return False
    letters = _FLAG_LETTERS.match(text[start:at][::-1])
    return at - start > 1 and letters is not None and letters.end() % 2 == 1


def overlap_starts(text: str, layout: str, earliest: int, end: int) -> Iterator[int]:
    """Yield the places from `earliest` on at which an overlap may start, the best first."""
    if found := _LINE_OR_SENTENCE_START.search(layout, earliest - 1, (earliest + end) // 2):
        yield found.end()
    for word in _WORD_START.finditer(layout, earliest, end):
        before = layout[max(word.start() - 200, 0) : word.start()].rstrip(" \t")
        if not before.endswith("\n") or layout[word.start() - 1] == "\n":
            yield word.start()  # and not a line's first word, without its indentation
    if not _WORD_START.search(layout, earliest, end):
        starts = range(earliest, min(earliest + _LONGEST_CLUSTER, end))
        yield from (start for start in starts if not _continues(text, start))


def parts_surrogates(text: str, at: int) -> bool:
    """Say whether a cut would part two surrogates, which are encoded as one character."""
    return 0 < at < len(text) and "\ud800" <= text[at - 1] < "\udc00" <= text[at] <= "\udfff"


def _continues(text: str, at: int) -> bool:
    """Say whether a character belongs to the one before: a mark, a joiner or a skin tone."""
    return (
        unicodedata.category(text[at])[0] == "M"
        or "\u200d" in text[at - 1 : at + 1]
        or "\U0001f3fb" <= text[at] <= "\U0001f3ff"
        or text[at - 1 : at + 1] == "\r\n"
        or parts_surrogates(text, at)
    )
