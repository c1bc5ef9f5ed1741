"""Reads a regex as tiktoken or Oniguruma does, into a form that every regex library reads alike.

That form has only groups, alternation, quantifiers and look-around over explicit sets of code
points, so it depends on no library's Unicode version. Anything else is refused.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from tokenry_bpe._components import Pattern, Ranges, Runs, UnsupportedPattern
from tokenry_bpe._unicode import complement, contains, intersection, named, union

Parts = list[str | Ranges]
"""A regex, as syntax and sets in the order in which they are written."""

_MAX_LENGTH = 8192
_MAX_DEPTH = 16
# Regex libraries unroll counted repeats, so a short pattern can be a large program.
_MAX_WEIGHT = 100_000

_GROUP = re.compile(r"\((\?(?:[:=!>]|i:|<[=!]))?")
_LOOK_AROUNDS = ("?=", "?!", "?<=", "?<!")
_QUANTIFIER = re.compile(r"(?:([?*+])|\{([0-9]{1,3})(,([0-9]{0,3}))?\})([?+]?)")
_SIGNS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_PROPERTY = re.compile(r"([pP])\{([A-Z][a-z]*)\}")
_HEX = re.compile(r"x\{([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4})|x([0-7][0-9a-fA-F])")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "v": "\v"}
_SHORTHANDS = {"s": "space", "d": "Nd", "w": "word"}
_ANYTHING = complement(())
_NOT_NEWLINE = complement(((10, 10),))
_FOLDS_FROM_BEYOND_ASCII = {"k": "\u212a", "s": "\u017f"}
# Oniguruma lets one character, such as ß or a ligature, match these when case is ignored.
_LIGATURES = re.compile("ss|st|ff|fi|fl")


def parse(source: str, oniguruma: bool, may_insert: bool = False) -> Parts:
    """Read a regex, or raise `UnsupportedPattern`. `may_insert` admits `is_insertion`."""
    if not source:
        raise UnsupportedPattern("it is empty")
    if len(source) > _MAX_LENGTH:
        raise UnsupportedPattern(f"it is longer than {_MAX_LENGTH} characters")
    if any("\ud800" <= character <= "\udfff" for character in source):
        raise UnsupportedPattern("it holds a lone surrogate")
    parser = _Parser(source, oniguruma)
    may_be_empty = parser.alternatives(depth=0, fold=False)
    if may_be_empty and not (may_insert and is_insertion(parser.parts)):
        raise UnsupportedPattern("it can match an empty string")
    return parser.parts


def is_insertion(parts: Parts) -> bool:
    """Say whether a regex matches only empty strings, and only after a character.

    Regex libraries disagree on an empty match that touches another match, and `tokenizers` fails
    on one at the start of a text.
    """
    outermost = _outermost(parts)
    return "(?<=" in outermost and set(outermost) <= {f"({kind}" for kind in _LOOK_AROUNDS}


def _outermost(parts: Parts) -> Parts:
    """Return the parts that are in no group, with each group's opening."""
    outermost, depth = [], 0
    for part in parts:
        if depth == 0:
            outermost.append(part)
        if isinstance(part, str):
            depth += part.startswith("(") - (part == ")")
    return outermost


def guard_of(step: Pattern) -> Ranges | None:
    """Return the set of a regex that opens with `(?=[set])`, and so matches only at a member."""
    parts = parse(step.source, step.oniguruma, may_insert=True)
    match parts:
        case ["(?=", tuple() as members, ")", *_] if "|" not in _outermost(parts):
            return members
    return None


def translate(step: Pattern, spell: Callable[[Ranges], str]) -> str:
    """Write a step's regex for a library in which `spell` writes a set."""
    parts = parse(step.source, step.oniguruma, may_insert=True)
    return "".join(part if isinstance(part, str) else spell(part) for part in parts)


def as_runs(step: Pattern) -> Runs | None:
    """Return the same step without a regex, if it only repeats one set, as `[0-9]{1,3}` does."""
    members, *rest = parse(step.source, step.oniguruma, may_insert=True)
    if isinstance(members, str) or not step.keep_unmatched:
        return None
    if all(part == members for part in rest):
        return Runs(members, len(rest) + 1, len(rest) + 1)
    if len(rest) == 1 and isinstance(rest[0], str) and rest[0].endswith("}"):
        least, most = rest[0][1:-1].split(",")
        return Runs(members, int(least), int(most) if most else None)
    return None


def _may_match_ligature(source: str) -> bool:
    """Look for letters that may stand side by side. A set parts them, and an escape may be any."""
    without_sets = re.sub(r"\[[a-z]*\]", "|", source.lower())
    letters = re.sub(r"[^a-z|']", "", without_sets)
    return "\\" in source or _LIGATURES.search(letters) is not None


class _Parser:
    """Recursive descent. The methods that add to `parts` say whether that may match nothing."""

    def __init__(self, source: str, oniguruma: bool) -> None:
        self.source = source
        self.oniguruma = oniguruma
        self.at = 0
        self.weight = 0
        self.parts: Parts = []

    def unsupported(self, what: str) -> UnsupportedPattern:
        return UnsupportedPattern(f"it has {what} near character {self.at}")

    def at_end(self) -> bool:
        return self.at == len(self.source)

    def sees(self, *texts: str) -> bool:
        return self.source.startswith(texts, self.at)

    def take(self, text: str) -> bool:
        seen = self.sees(text)
        if seen:
            self.at += len(text)
        return seen

    def match(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        if found := syntax.match(self.source, self.at):
            self.at = found.end()
        return found

    def next(self) -> str:
        if self.at_end():
            raise self.unsupported("an unclosed set")
        self.at += 1
        return self.source[self.at - 1]

    def alternatives(self, depth: int, fold: bool) -> bool:
        may_be_empty = self.sequence(depth, fold)
        while self.take("|"):
            self.parts.append("|")
            may_be_empty |= self.sequence(depth, fold)
        return may_be_empty

    def sequence(self, depth: int, fold: bool) -> bool:
        items = []
        while not self.at_end() and not self.sees("|", ")"):
            items.append(self.repeat(depth, fold))
        if depth > 0 and self.at_end():
            raise self.unsupported("an unclosed group")
        if depth == 0 and self.sees(")"):
            raise self.unsupported("an unmatched parenthesis")
        if not items:
            raise self.unsupported("an empty alternative")
        return all(items)

    def repeat(self, depth: int, fold: bool) -> bool:
        start, weight_before = len(self.parts), self.weight
        may_be_empty = self.atom(depth, fold)
        if quantifier := self.quantifier():
            if may_be_empty:
                raise self.unsupported("a repeat of what may be empty")
            least, most, mode = quantifier
            self.parts.append(f"{{{least},{most or ''}}}" + ("?" if mode == "?" else ""))
            if mode == "+":
                self.parts[start:] = ["(?>", *self.parts[start:], ")"]
            # One library writes out `most` copies, and the other `least` and one more.
            copies = max(most or 0, least + 1)
            self.weight = weight_before + (self.weight - weight_before) * copies
            may_be_empty = least == 0
        if self.weight > _MAX_WEIGHT:
            raise self.unsupported("too many sets or repeats")
        return may_be_empty

    def quantifier(self) -> tuple[int, int | None, str] | None:
        """Read the least and most repeats, and `?` if they are lazy or `+` if possessive."""
        found = self.match(_QUANTIFIER)
        if found is None:
            return None
        sign, least, comma, most, mode = found.groups()
        if sign:
            return (*_SIGNS[sign], mode)
        if not comma:
            most = least
        if most and int(most) < max(int(least), 1):
            raise self.unsupported("a repeat whose upper bound is 0 or below its lower")
        # Oniguruma reads `{1,3}+` and `{2}?` as two repeats.
        if self.oniguruma and (mode == "+" or (mode == "?" and not comma)):
            raise self.unsupported("a repeat of a repeat")
        return int(least), int(most) if most else None, mode

    def atom(self, depth: int, fold: bool) -> bool:
        if opening := self.match(_GROUP):
            if opening[1] is None and self.sees("?"):
                raise self.unsupported("a flag, or a kind of group that is not supported")
            return self.group(opening[1] or "?:", depth + 1, fold)
        if self.take("$"):
            # In Oniguruma it matches at the end of each line.
            self.parts += ["(?!", _NOT_NEWLINE if self.oniguruma else _ANYTHING, ")"]
            return True
        if self.sees("^"):
            raise self.unsupported("the anchor ^")
        if self.sees("?", "*", "+", "{"):
            raise self.unsupported("a repeat that is malformed, over 999, or has nothing to repeat")
        if self.take("."):
            members = _NOT_NEWLINE
        elif self.take("["):
            members = self.bracket(depth + 1, fold)
        else:
            members = self.folded(self.member(), fold)
        if not (members := intersection(members, _ANYTHING)):
            raise self.unsupported("an empty set")
        self.parts.append(members)
        self.weight += len(members)
        return False

    def group(self, kind: str, depth: int, fold: bool) -> bool:
        if depth > _MAX_DEPTH:
            raise self.unsupported("groups nested too deeply")
        start, first_inside = self.at, len(self.parts) + 1
        self.parts.append("(?:" if kind == "?i:" else f"({kind}")
        may_be_empty = self.alternatives(depth, fold or kind == "?i:")
        if kind == "?i:" and self.oniguruma and _may_match_ligature(self.source[start : self.at]):
            raise self.unsupported("letters that a ligature may match, with case ignored")
        if kind.startswith("?<") and any(
            isinstance(part, str) for part in self.parts[first_inside:]
        ):
            raise self.unsupported("a look-behind with more than characters and sets")
        self.take(")")
        self.parts.append(")")
        return may_be_empty or kind in _LOOK_AROUNDS

    def bracket(self, depth: int, fold: bool) -> Ranges:
        negated = self.take("^")
        if depth > _MAX_DEPTH or self.sees(":", "]"):
            raise self.unsupported("a POSIX class, or a set that is empty or nested too deeply")
        members = self.bracket_items(depth, fold)
        while self.take("&&"):
            members = intersection(members, self.bracket_items(depth, fold))
        self.take("]")
        if negated and fold:
            raise self.unsupported("a negated set, with case ignored")
        return complement(members) if negated else members

    def bracket_items(self, depth: int, fold: bool) -> Ranges:
        spans: list[tuple[int, int]] = []
        start = self.at
        while not self.sees("]", "&&"):
            at_edge = self.at == start or self.sees("-]")
            if self.sees("--", "~~") or (self.sees("-") and not at_edge):
                raise self.unsupported("an ambiguous operator in a set")
            if self.take("["):
                spans += self.bracket(depth + 1, fold)
                continue
            members = self.member()
            if not self.sees("-]", "--") and self.take("-"):
                members = self.range(members)
            spans += self.folded(members, fold)
        if self.at == start:
            raise self.unsupported("an empty set")
        return union(spans)

    def range(self, low: Ranges) -> Ranges:
        if not self.sees("[", "&&"):
            high = self.member()
            if low[0][0] == low[-1][1] <= high[0][0] == high[-1][1]:
                return ((low[0][0], high[0][0]),)
        raise self.unsupported("a malformed range")

    def member(self) -> Ranges:
        character = self.next()
        if character != "\\":
            return ((ord(character), ord(character)),)
        if self.at_end():
            raise self.unsupported("a backslash at its end")
        if found := self.match(_PROPERTY):
            try:
                return complement(named(found[2])) if found[1] == "P" else named(found[2])
            except KeyError:
                raise self.unsupported(f"the property {found[2]}") from None
        if found := self.match(_HEX):
            code = int(found[1] or found[2] or found[3], 16)
            if code > 0x10FFFF or not contains(_ANYTHING, chr(code)):
                raise self.unsupported("an escape that is no character")
            return ((code, code),)
        character = self.next()
        # Oniguruma's \w is not the same set inside and outside brackets.
        if character in ("sSdD" if self.oniguruma else "sSdDwW"):
            members = named(_SHORTHANDS[character.lower()])
            return members if character.islower() else complement(members)
        if character in _CONTROLS or character in " !\"#$%&'()*+,-./:;=?@[\\]^_`{|}~":
            code = ord(_CONTROLS.get(character, character))
            return ((code, code),)
        if character in "pPxu":
            raise self.unsupported(f"a malformed or unsupported form of \\{character}")
        raise self.unsupported(f"the escape \\{character}")

    def folded(self, members: Ranges, fold: bool) -> Ranges:
        if not fold:
            return members
        if members[-1][1] > 127:
            raise self.unsupported("characters beyond ASCII, with case ignored")
        lower = {chr(code).lower() for first, last in members for code in range(first, last + 1)}
        cases = (one + one.upper() + _FOLDS_FROM_BEYOND_ASCII.get(one, "") for one in lower)
        return union((ord(character), ord(character)) for character in "".join(cases))
