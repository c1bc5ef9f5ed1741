"""Finds the lines, list items and table rows of a block that is too large for one chunk."""

import re

from tokenry_chunks._blocks import CONTINUATION, LEVEL, TABLE_HEAD

LINE = LEVEL
TABLE_ROW = 2 * LEVEL

_SAMPLE = 400  # characters that tell whether a block is wrapped prose
_ITEM = r"(?:[-*+•]|\d{1,3}[.)]|[a-z]\)|\(\w{1,3}\))[ ]"
# In both, the group is the indentation, with a character more for a line that only continues.
_LINE_START = re.compile(
    rf"\n(?=( [ \t]*+ (?: (?=```|~~~|{CONTINUATION}). | (?=[^\n]) ) ))", re.VERBOSE
)
_ITEM_START = re.compile(rf"\n(?=([ \t]*+){_ITEM})")
_HAS_TEXT = re.compile(r"[ \t]*+\S")
_TABLE = re.compile(
    rf"^(?=([ \t]*+)(?:{TABLE_HEAD})) (?:[^\n|]*+\|[^\n]*+\n?)++", re.MULTILINE | re.VERBOSE
)
# A line that stops without punctuation, before one that starts with neither a capital nor a sign.
_WRAP = re.compile(r"\n(?:(?<=[\w,`]\n)|(?<=[\w,`] \n))[ \t]*+[^\W\dA-ZА-Я_]")
_CODE = re.compile(
    r"\n(?:(?<=[;{]\n)|(?<=[;{] \n)|(?<=\):\n)|[ \t]*+(?:import |return\b|[\w.-]++(?::| =) ))"
)


def find_lines(text: str, start: int, end: int) -> dict[int, int]:
    """Return the depth at each line of a block. In wrapped prose, only items and rows count."""
    if text.find("\n", start, end - 1) < 0:
        return {}
    pattern = _ITEM_START if _is_wrapped_prose(text, start, end) else _LINE_START
    depths = {line.end(): LINE + len(line[1]) for line in pattern.finditer(text, start, end)}
    if text.find("|", start, end) >= 0:
        for table in _TABLE.finditer(text, start, end):
            rows = _LINE_START.finditer(text, *table.span())
            depths.update((row.end(), TABLE_ROW) for row in rows)
            depths[table.start()] = LINE + len(table[1])
            if _HAS_TEXT.match(text, table.end(), end):
                depths.setdefault(table.end(), LINE)
        depths.pop(start, None)
    return depths


def _is_wrapped_prose(text: str, start: int, end: int) -> bool:
    """Say whether a block's lines stop where the page does, and not where the sense does."""
    sample = text[start : min(end, start + _SAMPLE)].rstrip()
    line_ends = sample.count("\n")
    has_wraps = 0 < line_ends <= 4 * len(_WRAP.findall(sample))
    return has_wraps and 5 * len(_CODE.findall(sample)) < line_ends
