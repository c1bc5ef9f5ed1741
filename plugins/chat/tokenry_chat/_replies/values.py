"""Reading a value that is written as JSON, or as a Python literal."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any, Self

from tokenry_chat._replies.markers import END, SYMBOLS

MAX_DEPTH = 64
_SPACE = re.compile(r"\s*")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,3999})(\.[0-9]+)?([eE][-+]?[0-9]+)?(?![\w.])")
_JSON_STRING = re.compile(
    r'"([^"\\\x00-\x1f]*(?:\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})[^"\\\x00-\x1f]*)*)"'
)
_PYTHON_STRING = re.compile(
    r"""(?s)"{3}((?:[^\\]|\\.)*?)"{3}|'{3}((?:[^\\]|\\.)*?)'{3}"""
    r"""|"([^"\\]*(?:\\.[^"\\]*)*)"|'([^'\\]*(?:\\.[^'\\]*)*)'"""
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)")
_ESCAPED = dict(zip("bfnrt\"'\\/", "\b\f\n\r\t\"'\\/", strict=True))
_BARE_KEY = re.compile(rf"[^\s:,{{}}\"'{SYMBOLS}][^\n:,{{}}{SYMBOLS}]*")
_JSON_WORDS = {"true": True, "false": False, "null": None}
_PYTHON_WORDS = {"True": True, "False": False, "None": None}


class MalformedError(Exception):
    """The text is not a whole call, or not a whole value. It never reaches the caller."""


class WrittenFloat(float):
    """A number with its spelling, since a schema may say that `3.10` is a string."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


class Notation:
    """Reads values from marked text: JSON, and unless `strict` Python's literals and bare keys.

    `quotes` are a template's own opening and closing quote, between which nothing is escaped.
    """

    def __init__(
        self, spell: Callable[[str], str], strict: bool, quotes: tuple[str, str] | None = None
    ) -> None:
        self.spell, self._strict, self._quotes = spell, strict, quotes
        self._strings = _JSON_STRING if strict else _PYTHON_STRING
        self._words = _JSON_WORDS if strict else _JSON_WORDS | _PYTHON_WORDS

    def read(self, text: str, start: int, depth: int = 0) -> tuple[Any, int]:
        """Return the value at `start`, and where it ends."""
        start = _after_space(text, start)
        if depth > MAX_DEPTH:
            raise MalformedError
        if string := self._string(text, start):
            return string
        if text.startswith("{", start):
            pairs, end = self._items(text, start + 1, "}", self._pair, depth)
            return dict(pairs), end
        if text.startswith("[", start):
            return self._items(text, start + 1, "]", self.read, depth)
        if number := _NUMBER.match(text, start):
            if not any(number.groups()):
                return int(number[0]), number.end()
            if math.isfinite(float(number[0])):
                return WrittenFloat(number[0]), number.end()
        for word, value in self._words.items():
            if text.startswith(word, start):
                return value, start + len(word)
        raise MalformedError

    def read_all(self, text: str) -> Any:
        """Return the one value that is all of the text."""
        value, end = self.read(text, 0)
        if text[end:].strip().removesuffix(END):
            raise MalformedError
        return value

    def _string(self, text: str, start: int) -> tuple[str, int] | None:
        if self._quotes and text.startswith(self._quotes[0], start):
            start += len(self._quotes[0])
            end = text.find(self._quotes[1], start)
            if end < 0:
                raise MalformedError
            return self.spell(text[start:end]), end + len(self._quotes[1])
        found = self._strings.match(text, start)
        if found is None:
            return None
        # Markers are spelled first, so that an escape such as \ud800 cannot pass for one.
        return _unescaped(self.spell(found[found.lastindex or 0])), found.end()

    def _pair(self, text: str, start: int, depth: int) -> tuple[tuple[str, Any], int]:
        start = _after_space(text, start)
        if quoted := self._string(text, start):
            key, end = quoted
        elif not self._strict and (bare := _BARE_KEY.match(text, start)):
            key, end = bare[0].rstrip(), bare.end()
        else:
            raise MalformedError
        value, end = self.read(text, _after(":", text, end), depth)
        return (key, value), end

    def _items(
        self,
        text: str,
        position: int,
        bracket: str,
        read_item: Callable[[str, int, int], tuple[Any, int]],
        depth: int,
    ) -> tuple[list[Any], int]:
        items: list[Any] = []
        while not text.startswith(bracket, position := _after_space(text, position)):
            if items:
                position = _after(",", text, position)
            item, position = read_item(text, position, depth + 1)
            items.append(item)
        return items, position + 1


def _after_space(text: str, position: int) -> int:
    return _SPACE.match(text, position).end()  # type: ignore[union-attr]


def _after(punctuation: str, text: str, position: int) -> int:
    position = _after_space(text, position)
    if not text.startswith(punctuation, position):
        raise MalformedError
    return position + 1


def _unescaped(string: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, escape[0])

    # The way through UTF-16 joins the halves of a surrogate pair, and replaces a lone one.
    halves = _ESCAPE.sub(character, string)
    return halves.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
