"""Finds the blocks of a text: sections, paragraphs, fenced code and definitions.

A boundary is a position at which a chunk may start. Its depth says how much a cut there hurts:
the further a line is indented, the more. The unit that starts at a boundary runs to the next one
that is no deeper, so a function holds its body and an item of a list its paragraphs.

Prose, Markdown and source code share one set of rules, because documents mix them.
"""

import re
from functools import lru_cache
from typing import NamedTuple

PARAGRAPH = 0
#: More than any indentation, so that its multiples order the kinds of boundaries.
LEVEL = 1_000_000

_PADDING = "\n\n"  # makes the first line look like any other that follows an empty one
_LONGEST_HEADINGS = 400  # characters; a longer run of headings is a list, and may be cut
_LONGEST_STRING = 10_000  # characters; quotes that stay open for longer opened no string
_LONGEST_COMMENT = 3_000  # characters; a longer one does not stay with its function
_LONGEST_BODY = 50_000  # characters; the end of a longer definition is not looked for
_LONGEST_SIGNATURE = 1_000  # characters
_HEADING_INDENTS = (" ", "  ", "   ")  # in Markdown, a line that is indented further is code
_LONG_QUOTES = ('"""', "'''", "`")  # of strings that may have several lines
_COMMENT_MARKS = ("#", "//", "/*", "--")

_ENDS_IN_BRACE = r"[^\n]*+(?:(?<=\{)|(?<=\{[ ]))"
_CLASS = r"class[ ]\w++[(:\[]"
_FUNCTION = rf"""
    def[ ][\w.?!]++[ ]?[(\[\n] | async[ ]def[ ] | func[ ][\w ]*+[(\[] | sub[ ]\w++[ ]\{{
    | (?=[acdefpu]) (?:(?:pub[^\n ]*+|export|default|async|const|unsafe)[ ])*+
      (?: fn[ ]\w++[(<] | function\*?[ ][\w$]*+[(<] )
    # A signature of one line or more that ends in a brace, and is no control statement.
    | (?=[^\n]*+(?:(?<=[({{])|(?<=[({{][ ]))) (?!(?:if|else|for|while|switch|catch)\b|[}})]) (?:
        (?={_ENDS_IN_BRACE}) (?: [^\n(]++\( | [^\n>]++(?<==)> )
      | [^\n(]++\([ ]?\n (?:[ \t]*+[^\n)][^\n]*+\n){{1,20}}+ [ \t]*+\){_ENDS_IN_BRACE} )
"""
#: A line that goes on with the statement above it, though it is not indented further.
CONTINUATION = r"""
    [\])}{][^\w\n]*+(?:\n|else|catch|finally) | \)(?:[ ]->|:) | end[ ]*+\n | where[ ]*+\n
    | (?:else|elif|except|finally)\b[^\n]*[:{][ ]*+\n
"""
#: The first row of a table. It starts with a bar, or else has one and stands above a row of rules.
TABLE_HEAD = r"\| | [^\n|]++\|[^\n]*+\n [ \t]*+:?-++:?[ ]*+\|"
# A fence may open in a quotation, or on the line of an item's bullet or number.
_FENCE = r"(?:[-*+>][ ]++|\d{1,3}[.)][ ]++)?+ (?:```++[^`\n]*+\n|~~~)"
# Each alternative ends in an empty group that names it: `re` rejects a line much sooner when the
# alternatives start with a literal than when they start with a group.
_BLOCK_START = re.compile(
    rf"""
    \n
    # Only for speed: most lines are of none of the kinds below, and are rejected here.
    (?= [ \t]*+ (?: [-=^*`~\#@+>\d\n] | def|async|class|fn|func|pub|export | [^\n]*+(?<=[({{ ]) ) )
    (?P<blank> (?:[ \t]*+\n)++ )?+
    (?= (?P<indent> [ \t]*+ ) (?:
        ~~~ (?P<tildes>)
      | (?=[-`*+>\d]) {_FENCE} (?P<fence>)
      | \#(?<=\n\#)\#{{0,5}}[ \t] (?P<heading>)
      | \#(?: \#{{1,5}}[ ] | [ ][^\n]*+\n[ \t]*+\n ) (?P<indented_heading>)
      | [-=^*](?<=\n.)[-=^*]++[ ]*+\n (?P<underline>)
      | \*/[ ]*+\n (?P<comment_end>)
      | \{{[ ]*+\n (?P<brace>)
      | @\w (?P<decorator>) | \#\[ (?P<attribute>)
      | (?: {_CLASS} | {_FUNCTION} ) (?P<definition>)
      | (?(blank) (?: (?:{CONTINUATION}) (?P<continuation>)
                    | (?<=\n)(?:\#|\w++:[ ]*+\n) (?P<margin>) )?
                | (?!) )
    ) )
    """,
    re.VERBOSE,
)
_NEXT_LINE = re.compile(r"[^\n]*+\n(?P<blank>(?:[ \t]*+\n)*+)(?P<indent>[ \t]*+)")
_INDENTED_LINE_FOLLOWS = re.compile(r"[^\n]*+\n(?:#[^\n]*+\n|[ \t]*+\n){0,40}+[ \t]")
# An empty line, a comment, a directive, the end of a statement, or a label such as `public:`.
_ABOVE_SIGNATURE = re.compile(
    r"""[ \t]*+ (?: (?:\#|//|/\*) .* | (?!.*/\*) .*\*/ | .*[;{}] | \w++: )? [ ]*+""", re.VERBOSE
)
_SIGNATURE = re.compile(r"\s*+(?!(?:if|else|for|foreach|while|switch|catch|using)\b)[^(]++\(")
_FENCE_MARK = re.compile(r"`+|~+")
_SOLID = re.compile(
    # The last alternative is a signature whose brace opens on a later line.
    rf"""[ \t]*+ (?: {_FENCE} | {TABLE_HEAD} | @\w | {_FUNCTION}
                   | (?:[^\n]++\n){{1,8}}?[ \t]*+\{{[ ]*+\n )""",
    re.VERBOSE,
)
# Quotes that follow an operator or a bracket, and end their line, close no string.
_SURELY_OPENING = re.compile(r"""(?:[=(,\[]|return)[ ]?[rbfRBF]{0,2}["']{3}\\?[ ]?\n\Z""")
_CLASS_START = re.compile(rf"[ \t]*+{_CLASS}")


def is_class(text: str, position: int) -> bool:
    """Say whether the definition of a class starts here."""
    return _CLASS_START.match(text, position) is not None


def is_solid(text: str, position: int) -> bool:
    """Say whether a fenced block, a table or a function starts here: these are cut last."""
    return _SOLID.match(text, position) is not None


class Blocks(NamedTuple):
    """What `find_blocks` knows of a text. All but the depths are positions.

    Attributes:
        depths: The depth of each boundary.
        lead_ins: For a unit, the start of the heading, comment or decorator that stays with it.
        ends: For a definition that other code follows with no empty line, where it ends.
        sections: The start of each section.
    """

    depths: dict[int, int]
    lead_ins: dict[int, int]
    ends: dict[int, int]
    sections: list[int]


def find_blocks(text: str) -> Blocks:
    """Return the blocks of a text whose lines end in line feeds."""
    scanner = _Scanner(_PADDING + text)
    scanner.scan()
    shift = len(_PADDING)
    depths = {position - shift: depth for position, depth in scanner.depths.items()}
    lead_ins = {position - shift: lead - shift for position, lead in scanner.lead_ins.items()}
    if depths and 0 not in depths:
        lead_ins[min(depths)] = 0  # empty lines at the start are no chunk of their own
    ends = {position - shift: end - shift for position, end in scanner.ends.items()}
    return Blocks(depths, lead_ins, ends, [position - shift for position in scanner.sections])


@lru_cache(maxsize=64)
def _line_after_body(indent: int) -> re.Pattern[str]:
    """Return a pattern for the line end before the first line that is outside a definition."""
    deeper = rf"[ \t]{{{indent + 1}}}"
    closes_it = rf"[ \t]{{{indent}}} (?:{CONTINUATION})"
    comment_or_label = r"\# | \w++:[ ]*+\n"
    return re.compile(rf"\n(?! {deeper} | [ \t]*+\n | {closes_it} | {comment_or_label} )", re.X)


class _Scanner:
    """Goes once through the lines that may start a block."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.depths: dict[int, int] = {}
        self.lead_ins: dict[int, int] = {}
        self.ends: dict[int, int] = {}
        self.sections: list[int] = []
        self._previous = len(_PADDING)
        self._base_depth = PARAGRAPH  # that of a line at the margin, which is more inside a fence
        self._fence_close = 0  # where the closing line of the open fence starts
        self._unclosed_marks: set[str] = set()
        self._decorator = 0  # where the decorators start that still wait for their definition
        kinds_of_quotes = ('"""', "'''") if "def " in text else ()
        self._triple_quotes = {quotes: 0 for quotes in kinds_of_quotes if quotes in text}
        self._quotes_counted_to = 0

    def scan(self) -> None:
        for line in _BLOCK_START.finditer(self.text):
            position, kind = line.end(), line.lastgroup
            indent = line.end("indent") - position
            if position >= self._fence_close:
                self._base_depth = PARAGRAPH
                if position == self._fence_close:
                    continue
            depth = self._base_depth + indent
            if self._triple_quotes and depth == PARAGRAPH and self._is_in_string(position, kind):
                if line["blank"]:
                    self._add(position, LEVEL - 1)
            elif kind == "indent":  # the last group of a paragraph's ordinary first line
                self.depths[position] = depth
                self._previous = position
            else:
                self._read_marked_line(line, kind, depth)

    def _add(self, position: int, depth: int) -> None:
        self.depths[position] = depth
        self._previous = position

    def _read_marked_line(self, line: re.Match[str], kind: str | None, depth: int) -> None:
        position, follows_blank = line.end(), line["blank"] is not None
        in_fence = position < self._fence_close
        if kind in ("definition", "decorator", "attribute"):
            self._read_definition(line, depth, is_decorator=kind != "definition")
        elif kind == "comment_end":
            self._read_comment_end(position)
        elif kind == "brace" and not follows_blank:
            self._read_lone_brace(line, depth)
        elif kind in ("heading", "margin") and self._interrupts_indented_code(line):
            pass
        elif kind in ("heading", "indented_heading") and not in_fence and self._is_heading(line):
            self._add_heading(position, position)
        elif kind in ("underline", "tildes") and not in_fence and self._underlines_title(line):
            self._add_heading(self._previous, position)
        elif kind in ("fence", "tildes") and not in_fence:
            self._open_fence(line, depth)
        elif follows_blank:
            self._add(position, depth + (kind in ("continuation", "brace")))

    def _add_heading(self, start: int, last_line: int) -> None:
        self._add(start, PARAGRAPH)
        lead_in = self.lead_ins.get(start, start)
        if lead_in == start:
            self.sections.append(start)
        following = _NEXT_LINE.match(self.text, last_line)
        if following is not None:
            position, text_start = following.span("indent")
            self._add(position, PARAGRAPH + text_start - position)
            self.lead_ins[position] = lead_in if start - lead_in < _LONGEST_HEADINGS else start

    def _is_heading(self, line: re.Match[str]) -> bool:
        """Say whether a `#` opens a heading. An indented one may be a comment in some code."""
        if not line["indent"]:
            return True
        above = self._line_above(line).rstrip()
        is_in_block = above.startswith((" ", "\t")) or above.endswith(("{", "(", "[", ":", ")"))
        return line["indent"] in _HEADING_INDENTS and line["blank"] is not None and not is_in_block

    def _line_above(self, line: re.Match[str]) -> str:
        """Return the last line before this one that is not empty."""
        return self.text[self.text.rfind("\n", 0, line.start()) + 1 : line.start()]

    def _underlines_title(self, line: re.Match[str]) -> bool:
        """A title is a paragraph's first line, or its second if a rule stands above it too."""
        text, start = self.text, self._previous
        if line["blank"] or not 0 < line.start() - start < _LONGEST_HEADINGS:
            return False
        *above, title = text[start : line.start()].split("\n")
        rule = text[line.end() : text.find("\n", line.end())].rstrip()
        if rule[0] == "~" and len(rule) < max(len(title.strip()), 4):  # which opens a fence
            return False
        is_rule = len(set(rule)) == 1 and not title.startswith(rule)
        return is_rule and (not above or (len(above) == 1 and above[0].rstrip() == rule))

    def _open_fence(self, line: re.Match[str], depth: int) -> None:
        position = line.end()
        self._add(position, depth)
        opening = _FENCE_MARK.search(self.text, position)
        assert opening is not None
        quoted = ">" if self.text[line.end("indent")] == ">" else ""
        mark = rf"{quoted}[ \t]*+{opening[0]}"
        if mark in self._unclosed_marks:
            return
        closing_line = re.compile(rf"\n[ \t]*+{mark}++[ \t]*+(?=\n|\Z)")
        closing = closing_line.search(self.text, position)
        if closing is None:
            self._unclosed_marks.add(mark)  # so that no later line searches the rest in vain
            return
        self._fence_close = closing.start() + 1
        self._base_depth = depth + 1
        if following := _NEXT_LINE.match(self.text, self._fence_close):
            self.depths[following.start("indent")] = PARAGRAPH + len(following["indent"])

    def _read_definition(self, line: re.Match[str], depth: int, is_decorator: bool) -> None:
        position = line.end()
        lead_in = position
        if not line["blank"] and self._decorator == self._previous:
            if is_decorator:
                return
            lead_in = self._decorator
        elif not line["blank"] and position not in self.lead_ins:
            lead_in = self._start_of_comments(position, line["indent"])
        self._lead(lead_in, position, depth)
        self._add(position, depth)
        self._decorator = position if is_decorator else 0
        if not is_decorator:
            self._mark_end(position, line, depth)

    def _read_lone_brace(self, line: re.Match[str], depth: int) -> None:
        """Add the function whose signature stands above a brace, as is usual in C and C#."""
        text, brace = self.text, line.end()
        start = brace
        while start > max(self._previous, brace - _LONGEST_SIGNATURE):
            above = text.rfind("\n", 0, start - 1) + 1
            if _ABOVE_SIGNATURE.fullmatch(text, above, start - 1):
                break
            start = above
        if not _SIGNATURE.match(text, start, brace):
            return
        if start > self._previous:
            self._lead(self._start_of_comments(start, line["indent"]), start, depth)
            self._add(start, depth)
        self._mark_end(start, line, depth)

    def _mark_end(self, position: int, line: re.Match[str], depth: int) -> None:
        """Add a boundary after the definition that a line opens, unless an empty line gives one."""
        text, after_body = self.text, _line_after_body(len(line["indent"]))
        found = after_body.search(text, line.end(), position + _LONGEST_BODY)
        if found is None or text.endswith(("\n", "\n "), 0, found.start()):
            return
        end = found.end()
        is_in_string = any(text.count(quotes, position, end) % 2 for quotes in _LONG_QUOTES)
        if not is_in_string:
            self.ends[position] = end
            self.depths[end] = depth + 1  # so what follows stays with it, if there is room

    def _lead(self, lead_in: int, position: int, depth: int) -> None:
        if lead_in < position:
            self.depths[lead_in] = min(self.depths.get(lead_in, depth), depth)
            first = self.lead_ins.get(lead_in, lead_in)
            self.lead_ins[position] = first if lead_in - first < _LONGEST_COMMENT else lead_in

    def _start_of_comments(self, position: int, indent: str) -> int:
        """Return the start of the comments right above a line, or of the class that it opens."""
        text, start = self.text, position
        while start > self._previous:
            above = text.rfind("\n", 0, start - 1) + 1
            words = text[above:start].strip()
            is_outer = above == self._previous and not text.startswith(indent, above)
            opens_class = is_outer and words.endswith((":", "{"))
            if words.endswith("*/") and (opening := text.rfind("/*", self._previous, start)) >= 0:
                above = text.rfind("\n", 0, opening) + 1
                words = text[above:start].strip()
            if not words.startswith(_COMMENT_MARKS) and not opens_class:
                break
            start = above
        return start

    def _read_comment_end(self, position: int) -> None:
        following = _NEXT_LINE.match(self.text, position)
        opening = self.text.rfind("/*", max(self._previous, position - _LONGEST_COMMENT), position)
        if following is None or following["blank"] or opening < 0:
            return
        start = self.text.rfind("\n", 0, opening) + 1
        depth = self._base_depth + len(following["indent"])
        self._lead(start, following.start("indent"), depth)
        self._add(following.start("indent"), depth)

    def _interrupts_indented_code(self, line: re.Match[str]) -> bool:
        """Say whether a line at the margin is a comment, directive or label inside a function."""
        text = self.text
        if not _INDENTED_LINE_FOLLOWS.match(text, line.end()):
            return False
        above = self._line_above(line)
        if text[line.end()] != "#":  # a label in C, and not a key in YAML
            return above.rstrip().endswith((";", "}"))
        is_inside = self.depths.get(self._previous, 0) > self._base_depth
        return above.startswith((" ", "\t")) or (above.startswith("#") and is_inside)

    def _is_in_string(self, position: int, kind: str | None) -> bool:
        """Say whether a line at the margin is inside one of Python's triple-quoted strings."""
        text, counts = self.text, self._triple_quotes
        start, self._quotes_counted_to = self._quotes_counted_to, position
        is_inside = False
        for quotes in counts:
            counts[quotes] += text.count(quotes, start, position)
            # A miscount must not spoil the rest of a file, so a definition starts the count again.
            is_in_doubt = kind == "definition" and counts[quotes] % 2
            if is_in_doubt and not self._follows_opening(position, quotes):
                counts[quotes] = 0
            if counts[quotes] % 2 and text.find(quotes, position, position + _LONGEST_STRING) >= 0:
                is_inside = True
        return is_inside

    def _follows_opening(self, position: int, quotes: str) -> bool:
        """Say whether the last quotes before a line surely open a string, which may hold code."""
        text = self.text
        last = text.rfind(quotes, max(position - _LONGEST_STRING, 0), position)
        line_start, line_end = text.rfind("\n", 0, max(last, 0)), text.find("\n", last) + 1
        return last >= 0 and _SURELY_OPENING.search(text, line_start, line_end) is not None
