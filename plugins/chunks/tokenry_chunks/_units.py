"""Finds the units of a text that a cut at some position would part.

Prose, Markdown and source code share one set of rules, because documents mix them. A line and the
lines that are indented under it form a block, be that a function or an item of a list. Blocks
with no empty line between them form a paragraph.

Only the text near a cut is looked at, and nearly all of that inside `re`: a loop in Python over
every line, or even every paragraph, would cost more than encoding the text.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from tokenry_chunks._layout import FOLD, folded, with_line_feeds
from tokenry_chunks._sentences import sentence_around

Span = tuple[int, int]

_DEEPEST = 120  # characters of indentation; deeper lines count as equal
_ITEM = r"(?:[-*+•]|\d{1,3}[.)]|[a-z]\)|\(\w{1,3}\))[ ]"
# What goes on with the block above it, though it is not indented under its first line.
_CLOSER = r"""
    [\])}] | end[ ]*+\n | (?:else|elif|except|finally)\b[^\n]*[:{][ ]*+\n
    | \{ (?=[ ]*+\n) (?: (?<=[\w)]\n\{) | (?<=[\w)][ ]\n\{) | (?<=\)\n[ ]{4}\{) | (?<=\)\n\t\{) )
"""
# A comment, directive or label that stands at the margin in the middle of indented code.
_INTERRUPTION = r"""
    (?<=\n) (?: \# | // | (?:(?<=[;}]\n)|(?<=[;}]\n\n)) \w++: )
    [^\n]*+\n (?:(?:\#|//)[^\n]*+\n|[ \t]*+\n){0,40}+ (?:[ \t]|\Z)
"""
_LINE = re.compile(
    rf"[ \t]*+ (?= (?P<closer>{_CLOSER}) | (?P<interruption>{_INTERRUPTION}) | )", re.VERBOSE
)
_HAS_NO_BODY = re.compile(
    rf"(?![ \t]*+(?:{_ITEM}|def[ ]|class[ ])) [^\n]*[^\s:{{(\[] [ ]*+\n[ \t]*+\n", re.VERBOSE
)
_SPACE = re.compile(r"\s*+")
_LAST_BLANK_LINE = re.compile(r".*\n[ \t]*+\n", re.DOTALL)
_BLANK_LINES = re.compile(r"\n(?:[ \t]*+\n)++")
_ITEM_START = re.compile(rf"\n(?:(?:[ \t]*+\n)++|(?=[ \t]*+(?:{_ITEM}|\||```|#++ )))")
_LAST_ITEM_START = re.compile(".*" + _ITEM_START.pattern, re.DOTALL)
_SEVERAL_LINES = re.compile(r"[^\n]*+\s++\S")
_TABLE_ROWS = re.compile(r"(?:[ \t]*+\|[^\n]*+\n?)++")
# A line that stops without punctuation, before one that starts with neither a capital nor a sign.
_WRAP = re.compile(r"\n(?:(?<=[\w,`]\n)|(?<=[\w,`] \n))[ \t]*+[^\W\dA-ZА-Я_]")
_CODE = re.compile(r" = |[;{][ ]?\n|\):[ ]?\n|\n[ \t]*+(?:import |return\b|[\w-]++: )")
_SOLID = re.compile(r"[ \t]*+(?:```|~~~|\||def |class |[^\n]*[:{(,)][ ]*+\n++[ \t{])")
_NOTES = ("#", "//", "/*", "* ", "*/", "*\n", "@", "--")


@lru_cache(maxsize=2 * _DEEPEST)
def _line_start(indent: int, prefix: str = "") -> re.Pattern[str]:
    """Return the pattern of a line end before a block that is indented by at most this much."""
    pattern = rf"\n (?= [ \t]{{0,{indent}}}+ (?![ \t\n]|{_CLOSER}|{_INTERRUPTION}|\Z) )"
    return re.compile(prefix + pattern, re.VERBOSE | re.DOTALL)


class Units:
    """The shape of one text. `plain` and `folded` are the copies that `_layout` describes."""

    def __init__(self, text: str) -> None:
        self.plain = with_line_feeds(text)
        self.folded = folded(self.plain)

    def is_solid(self, start: int) -> bool:
        """Say whether a fenced block, a table or a definition starts here: these are cut last."""
        return _SOLID.match(self.plain, start) is not None

    def around(self, position: int, floor: int, ceiling: int) -> Iterator[Span]:
        """Yield the units around a position from the largest to the sentence.

        Those that start before `floor` are left out, and none is followed past `ceiling`.
        """
        text = self.plain
        if text[position].isspace():
            position = min(_end_of(_SPACE, text, position, ceiling), len(text) - 1)
        for layout in (self.folded, text):
            line = layout.rfind("\n", max(floor - 1, 0), position) + 1
            line_end = layout.find("\n", position, ceiling) + 1 or ceiling
            if line < floor:
                line = floor
            else:
                for unit in _blocks_around(layout, line, floor, ceiling):
                    yield unit
                    floor = unit[0]
            if layout.find(FOLD, line, line_end) < 0:
                break
            floor, ceiling = line, line_end
            yield floor, ceiling
        if table := _table_around(text, line, floor, ceiling):
            yield table
        elif _is_wrapped_prose(text, floor, line_end):
            item = _item_around(text, line, floor, ceiling)
            if item[0] > floor:
                yield item
            yield sentence_around(text, item[0], position, item[1])
            return
        yield line, line_end
        yield sentence_around(text, line, position, line_end)


def _end_of(pattern: re.Pattern[str], text: str, start: int, ceiling: int) -> int:
    found = pattern.match(text, start, ceiling)
    return found.end() if found else start


def _indent(text: str, line: int) -> int:
    """Return how deep a line lies: its indentation, or more if it belongs to a block above."""
    found = _LINE.match(text, line)
    assert found is not None
    if found.lastgroup == "interruption":
        return _DEEPEST
    return min(found.end() - line + (found.lastgroup == "closer"), _DEEPEST)


def _parent(text: str, line: int, indent: int, floor: int) -> int | None:
    """Return the start of the nearest line above that is indented less."""
    if found := _line_start(indent - 1, ".*").match(text, max(floor - 1, 0), line):
        return found.end()
    return 0 if floor == 0 < line and _indent(text, 0) < indent else None


def _block_end(text: str, line: int, indent: int, ceiling: int) -> int:
    if _HAS_NO_BODY.match(text, line, ceiling):
        return text.find("\n", line) + 1
    following = _line_start(indent).search(text, line, ceiling)
    return following.end() if following else ceiling


def _paragraph_end(text: str, position: int, ceiling: int) -> int:
    blank = _BLANK_LINES.search(text, position, ceiling)
    return blank.end() if blank else ceiling


def _blocks_around(text: str, line: int, floor: int, ceiling: int) -> Iterator[Span]:
    """Yield the paragraphs and blocks that hold a line and more, from the outermost."""
    heads = [(line, _indent(text, line))]
    while heads[-1][1] and (parent := _parent(text, *heads[-1], floor)) is not None:
        heads.append((parent, _indent(text, parent)))
    paragraph_end = _paragraph_end(text, line, ceiling)
    for head, indent in reversed(heads):
        end = _block_end(text, head, indent, ceiling)
        if end <= line:
            continue
        paragraph = _paragraph_start(text, head, indent, floor)
        if paragraph is not None:
            yield paragraph, max(end, paragraph_end)
        notes = _start_of_notes(text, head, floor)
        if notes < head:
            yield notes, end
        if (head != paragraph or end < paragraph_end) and _SEVERAL_LINES.match(text, head, end):
            yield head, end
        floor = head + 1


def _paragraph_start(text: str, head: int, indent: int, floor: int) -> int | None:
    """Return the start of the paragraph that a block is in, unless that is before `floor`."""
    blank = _LAST_BLANK_LINE.match(text, max(floor - 3, 0), head)
    start = blank.end() if blank else 0
    if start < floor:
        return None
    if start < head and text[start] in " \t" and (first_indent := _indent(text, start)) > indent:
        # Prose indents a paragraph's first line. In code, it is the end of the block before.
        parent = _parent(text, start, first_indent, floor)
        if parent is not None and not _HAS_NO_BODY.match(text, parent, head):
            return None
    return start


def _start_of_notes(text: str, line: int, floor: int) -> int:
    """Return the start of the comments and decorators right above a line."""
    while line > floor:
        above = text.rfind("\n", max(floor - 1, 0), line - 1) + 1
        if above < floor or not text[above:line].lstrip(" \t").startswith(_NOTES):
            break
        line = above
    return line


def _table_around(text: str, line: int, floor: int, ceiling: int) -> Span | None:
    rows = _TABLE_ROWS.match(text, line, ceiling)
    if rows is None:
        return None
    while line > floor:
        above = text.rfind("\n", max(floor - 1, 0), line - 1) + 1
        if above < floor or not _TABLE_ROWS.match(text, above, line):
            break
        line = above
    return line, rows.end()


def _is_wrapped_prose(text: str, start: int, end: int) -> bool:
    """Say whether the lines before `end` stop where the page does, and not where the sense does."""
    start, end = max(start, end - 500), end + 40
    start = _end_of(_LAST_BLANK_LINE, text, start, end - 41)
    line_count = text.count("\n", start, end)
    wrap_count = len(_WRAP.findall(text, start, end))
    return 0 < line_count <= 4 * wrap_count and 5 * len(_CODE.findall(text, start, end)) < line_count


def _item_around(text: str, line: int, floor: int, ceiling: int) -> Span:
    """Return the wrapped lines from an item's marker or a paragraph's start up to the next."""
    before = _LAST_ITEM_START.match(text, floor, line + _DEEPEST)
    while before and before.end() > line:
        before = _LAST_ITEM_START.match(text, floor, before.end() - 1)
    after = _ITEM_START.search(text, line, ceiling)
    return before.end() if before else floor, after.end() if after else ceiling
