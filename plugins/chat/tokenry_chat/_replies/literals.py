"""Finding what a template writes around its fields, in text that a model may space otherwise."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from tokenry_chat._replies.markers import TAG, symbols_in

T = TypeVar("T")

#: The longest run of whitespace that counts as spacing. The limit bounds what a reader holds back.
MAX_SPACING = 64
SPACING = rf"\s{{0,{MAX_SPACING}}}"
_WORD = re.compile(rf"{TAG.pattern}|\d+|[^\W\d]+|.", re.DOTALL)


def words(literal: str) -> list[str]:
    """Split a literal into tags, numbers, words and single characters."""
    return _WORD.findall(literal)


def common_start(*literals: str) -> str:
    """Return the whole words with which all the literals start."""
    shared = []
    for first, *others in zip(*map(words, literals), strict=False):
        if any(other != first for other in others):
            break
        shared.append(first)
    return "".join(shared)


def pattern(literal: str, *, or_its_start: bool = False) -> str:
    """Return a regex for a literal with any spacing between its words, and none around it.

    A number matches any number, since it counts the calls. With `or_its_start`, the regex also
    matches a text that ends within the literal.
    """
    parts = []
    for word in words(literal):
        if not word.isspace():
            characters = [r"\d{1,9}"] if word.isdecimal() else map(re.escape, word)
            parts.append("".join(rf"(?:{c}|\Z)" if or_its_start else c for c in characters))
    # Spacing is all that tells the word "all" from the start of a name such as "allow".
    ends_in_a_word = re.search(r"\w\s+\Z", literal)
    after = (r"(?!\S)" if or_its_start else r"(?=\s)") if ends_in_a_word else ""
    return SPACING.join(parts) + after


def spaced(literal: str) -> str:
    """Return `pattern(literal)` with any spacing before it."""
    return SPACING + pattern(literal) if literal.strip() else ""


def without_start(text: str, literal: str) -> str:
    """Return the text after the literal, or all of it if it starts otherwise."""
    found = re.match(spaced(literal), text)
    return text[found.end() :] if found else text


def is_distinct(opening: str) -> bool:
    """Say whether an opening marks a call. One such as `[` may as well start an answer."""
    return bool(symbols_in(opening)) or len(opening.strip()) > 2


def leading_space(text: str) -> str:
    """Return the whitespace with which a text starts."""
    return text[: len(text) - len(text.lstrip())]


def trailing_space(text: str) -> str:
    """Return the whitespace with which a text ends."""
    return text[len(text.rstrip()) :]


class Padding(NamedTuple):
    """The whitespace at one edge of a field that is the template's, and not the message's."""

    written: str = ""
    #: The characters that the template trims off the field, so that no message can hold them.
    trimmed: str = ""

    def off_start(self, text: str) -> str:
        """Return a field without the padding before it."""
        return text[len(common_start(self.written, text[: len(self.written)])) :].lstrip(
            self.trimmed
        )

    def off_end(self, text: str) -> str:
        """Return a field without the padding after it."""
        written = self.written
        while not text.endswith(written):
            written = written[1:]
        return text.removesuffix(written).rstrip(self.trimmed)


@dataclass
class Found(Generic[T]):
    """A literal's place in a text. Its meaning is None while more text could change the answer."""

    start: int
    end: int
    meaning: T | None


class Literals(Generic[T]):
    """Looks for any of several literals in a text that is still arriving."""

    def __init__(self, meanings: Iterable[tuple[str, T]]) -> None:
        listed = [(literal.lstrip(), meaning) for literal, meaning in meanings if literal.strip()]
        #: A text with none of these characters cannot start any literal.
        self.first_characters = frozenset(literal[0] for literal, _ in listed)
        starts = [pattern(literal, or_its_start=True) for literal, _ in listed]
        self._any_start = re.compile(rf"(?!\Z)(?:{'|'.join(starts) or '(?!)'})")
        self._each = [
            (re.compile(start), re.compile(pattern(literal)), meaning)
            for start, (literal, meaning) in zip(starts, listed, strict=True)
        ]

    def search(self, text: str) -> Found[T] | None:
        """Return the first literal that the text holds or may be about to hold."""
        found = self._any_start.search(text)
        return self.match(text, found.start()) if found else None

    def match(self, text: str, start: int) -> Found[T] | None:
        """Return the longest literal at `start`. Of two that are equal, the first listed wins."""
        if start == len(text):
            return None
        longest = None
        for begun, whole, meaning in self._each:
            if found := whole.match(text, start):
                if longest is None or found.end() > longest.end:
                    longest = Found(start, found.end(), meaning)
            elif begun.match(text, start):
                return Found(start, len(text), None)
        return longest
