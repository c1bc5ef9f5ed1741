"""Cuts inside a sentence: between words, or else between characters."""

import re
import unicodedata
from collections.abc import Iterator

_LONGEST_CLUSTER = 32
_FIRST_UNSPACED_SCRIPT = "\u0e00"  # Thai; the scripts of East Asia come after it

_LAST_LINE_END = re.compile(r".*\S[^\S\n]*+\n(?:[^\S\n]*+\n)*+", re.DOTALL)
# A short word with a full stop, such as "Dr." or "2.", and a bullet stay with the next word.
_LAST_WORD_END = re.compile(
    r".*(?:[^\s.](?<![\s][-*+•#])|(?<=\w{5})\.)[^\S\n\xa0\u202f]++(?=.)|.*[，、；：،]", re.DOTALL
)
_ANY_WORD_END = re.compile(r".*\S\s", re.DOTALL)
_MARKER = re.compile(r"\s*+(?:(?:[-*+•]|#++|\d{1,3}[.)])[ ]++)?+")
_WORD_START = re.compile(r"(?<=\s)\S")
_LINE_OR_SENTENCE_START = re.compile(r"\n(?![^\S\n]*+\n)|(?<=\w{4})[.!?] ++(?=\S)|[。！？]")


def word_end(layout: str, start: int, limit: int) -> int | None:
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


def character_end(text: str, start: int, limit: int) -> int:
    """Move a cut back, so that it parts no surrogates and, if it can, no marks or emoji."""
    if limit < len(text):
        for end in range(limit, max(start, limit - _LONGEST_CLUSTER), -1):
            if not _continues(text, end):
                return end
    return limit - parts_surrogates(text, limit)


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
