"""Two copies of a text that are easier to search. Both keep every character's position."""

import re

#: Stands for the line ends inside a fenced block or a string, which then reads as one line.
FOLD = "\r"

# These start with a literal, which `re` finds far sooner than the start of a line.
_FENCES = {"`": re.compile(r"```++(?![^`\n]*+`)"), "~": re.compile(r"~~~++")}
_BEFORE_FENCE = re.compile(r"[ \t]*+(?:(?:[-*+]|\d++[.)])[ ]++)?")
# Quotes that stand in a string themselves open nothing.
_STRINGS = (
    re.compile(r'"""(?<![\'`\\]""")(?:[^"\\]++|\\.|"(?!""))*+(?:""")?', re.DOTALL),
    re.compile(r"'''(?<![\"`\\]''')(?:[^'\\]++|\\.|'(?!''))*+(?:''')?", re.DOTALL),
)
_LINE_END = re.compile(r"[ \t]*+(?:\n|\Z)")
_LINE_AT_MARGIN = re.compile(r"\n\S")
_DEEPEST_FENCE = 40  # characters of indentation
_LONGEST_STRING = 10_000  # characters; quotes that stay open for longer opened no string


def with_line_feeds(text: str) -> str:
    """Return the text with every line ended by a line feed, and without a byte-order mark."""
    if "\r" in text:
        text = text.replace("\r\n", " \n").replace("\r", "\n")
    if text.isascii():
        return text
    if text.startswith("\ufeff"):
        text = "\n" + text[1:]
    return text.replace("\u2028", "\n").replace("\u2029", "\n")


def folded(text: str) -> str:
    """Fold what would look like paragraphs, headings or top-level code, and is not."""
    for mark, fence in _FENCES.items():
        if mark in text:
            text = _with_fenced_blocks_folded(text, fence)
    if "\ndef " in text or "\nclass " in text or text.startswith(("def ", "class ")):
        for pattern in _STRINGS:
            text = pattern.sub(_fold_string, text)
    return text


def _with_fenced_blocks_folded(text: str, fence: re.Pattern[str]) -> str:
    parts: list[str] = []
    done = 0
    opening = None
    for mark in fence.finditer(text):
        start, end = mark.span()
        before = text[max(start - _DEEPEST_FENCE, 0) : start].rpartition("\n")[2]
        if before and not _BEFORE_FENCE.fullmatch(before):
            continue
        if opening is None:
            if not _underlines_title(text, mark):
                opening = mark
        elif len(mark[0]) >= len(opening[0]) and _LINE_END.match(text, end):
            parts += (text[done : opening.end()], text[opening.end() : end].replace("\n", FOLD))
            done, opening = end, None
    return "".join([*parts, text[done:]])


def _underlines_title(text: str, mark: re.Match[str]) -> bool:
    """In reStructuredText, a row of tildes under a line makes it a heading."""
    start, end = mark.span()
    return end - start > 3 and text[start] == "~" and bool(text[max(start - 3, 0) : start].strip())


def _fold_string(string: re.Match[str]) -> str:
    content = string[0]
    if len(content) < _LONGEST_STRING and _LINE_AT_MARGIN.search(content):
        return content.replace("\n", FOLD)
    return content
