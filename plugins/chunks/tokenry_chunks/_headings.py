"""Finds headings: Markdown's `#`, and a title over a row of `=`, `-` or the like."""

import re

_LONGEST = 400  # characters of a title, and of a run of headings that stays together
_UNDERLINE = r"(?:===++|---++|~~~~++|\^\^\^++|\*\*\*\*++)[ ]*+\n"
_HEADING = re.compile(rf"#{{1,6}}+[ ]|(?:{_UNDERLINE})?\S[^\n]*+\n{_UNDERLINE}")
_RULE = re.compile(_UNDERLINE)
# A single `#` right under text is more often a comment in code.
_SECTION = rf"\n(?=\#\#++[ ]|(?:(?<=\n\n)|(?<=\n[ ]\n))\#[ ](?![^\n]*+\n+[ \t])|(?<=[^\n][^\n]\n){_UNDERLINE})"
_NEXT_SECTION = re.compile(_SECTION)
_LAST_SECTION = re.compile(".*" + _SECTION, re.DOTALL)


def start_with_headings(text: str, start: int) -> int:
    """Return the start of the headings right above a position, or the position if it has none."""
    floor = max(start - _LONGEST, 0)
    while text[start - 1 : start] == "\n":
        above = text[floor:start].rstrip()
        line = floor + above.rfind("\n") + 1
        if not above or line == floor > 0 or text[line] not in "#=-~^*":
            break
        if text[line] == "#":
            is_comment = text.startswith("# ", line) and _follows_comment(text, line)
            heading = None if is_comment or not _HEADING.match(text, line) else line
        else:
            heading = _start_of_title(text, line) if _RULE.match(text, line) else None
        if heading is None:
            break
        start = heading
    return start


def last_section(text: str, floor: int, ceiling: int) -> int | None:
    """Return the start of the last section between two positions."""
    found = _LAST_SECTION.match(text, floor, ceiling)
    if found is None:
        return None
    line = found.end()
    heading = line if text[line] == "#" else _start_of_title(text, line)
    return None if heading is None else start_with_headings(text, heading)


def section_ends_before(text: str, start: int, ceiling: int) -> bool:
    """Say whether another section, or the end of the text, follows before `ceiling`."""
    return ceiling >= len(text) or _NEXT_SECTION.search(text, start, ceiling) is not None


def _follows_comment(text: str, line: int) -> bool:
    above = text.rfind("\n", max(line - _LONGEST, 0), max(line - 1, 0)) + 1
    return above < line and text.startswith(("# ", "#\n"), above)


def _start_of_title(text: str, underline: int) -> int | None:
    """A title is a paragraph's first line, or its second if a rule stands above it too."""
    *lines, _ = ("\n\n" + text[max(underline - _LONGEST, 0) : underline]).split("\n")
    if not lines[-1][:1].strip():
        return None
    title = underline - len(lines[-1]) - 1
    if not lines[-2].strip():
        return title
    return title - len(lines[-2]) - 1 if _RULE.match(lines[-2] + "\n") else None
