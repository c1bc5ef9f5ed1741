"""Reading an argument's value, and giving it the type that the tool's schema names."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tokenry_chat._replies.markers import END, SYMBOLS

_MAX_DEPTH = 64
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
_TYPE_NAMES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


class MalformedError(Exception):
    """The text is not a whole call, or not a whole value. It never reaches the caller."""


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
        if depth > _MAX_DEPTH:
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
                return float(number[0]), number.end()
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


_PLAIN_NOTATION = Notation(str, strict=False)


class Untyped(str):
    """A value that a template writes alike whether or not it is a string, as `7` or `true`."""

    __slots__ = ()


class Schemas:
    """The parameters of the tools that a request offers."""

    def __init__(self, tools: list[dict[str, Any]] | None) -> None:
        functions = [_member(tool, "function") or tool for tool in tools or ()]
        self._parameters = {
            str(function.get("name")): _member(function, "parameters")
            or _member(function, "input_schema")
            for function in functions
            if isinstance(function, Mapping)
        }

    def may_offer(self, name: str) -> bool:
        """Say whether a tool has this name, or the tools are not known."""
        return not self._parameters or name in self._parameters

    def typed(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return a call's arguments, each in a type that its schema allows if it can be."""
        root = self._parameters.get(name, {})
        properties = _member(root, "properties")
        others = root.get("additionalProperties")
        return {
            key: _typed(value, set(_types(properties.get(key, others), root, set())))
            for key, value in arguments.items()
        }


def _typed(value: Any, types: set[str]) -> Any:
    if "number" in types:
        types.add("integer")
    if not isinstance(value, str):
        is_digits = type(value) is int and "string" in types and "integer" not in types
        return str(value) if is_digits else value
    text, is_untyped = str.__str__(value), isinstance(value, Untyped)
    if not is_untyped and (not types or "string" in types):
        return text
    try:
        other = _PLAIN_NOTATION.read_all(text)
    except MalformedError:
        return text
    if isinstance(other, str):
        return text
    if "string" in types or not is_untyped:
        return other if _TYPE_NAMES[type(other)] in types else text
    return other


def _types(schema: Any, root: Mapping[str, Any], followed: set[str]) -> Iterator[str]:
    """Yield the names of the JSON types that a schema allows. None at all means any."""
    if not isinstance(schema, Mapping):
        return
    named = schema.get("type", [])
    yield from (str(name).lower() for name in (named if isinstance(named, list) else [named]))
    if schema.get("nullable"):
        yield "null"
    choices = [schema["const"]] if "const" in schema else schema.get("enum") or ()
    yield from (_TYPE_NAMES.get(type(choice), "string") for choice in choices)
    for keyword in ("anyOf", "oneOf", "allOf"):
        for option in schema.get(keyword) or ():
            yield from _types(option, root, followed)
    reference = schema.get("$ref")
    if isinstance(reference, str) and reference not in followed:
        followed.add(reference)
        target = root
        for step in reference.split("/")[1:]:
            target = _member(target, step)
        yield from _types(target, root, followed)


def _member(parent: Any, key: str) -> Mapping[str, Any]:
    member = parent.get(key) if isinstance(parent, Mapping) else None
    return member if isinstance(member, Mapping) else {}
