"""Giving each argument the type that the tool's schema names."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tokenry_chat._replies.values import MalformedError, Notation, WrittenFloat

Schema = Mapping[str, Any]

_PLAIN_NOTATION = Notation(str, strict=False)
_TYPE_NAMES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    WrittenFloat: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


@dataclass
class Untyped:
    """A value that a template writes alike whether or not it is a string, as `7` or `true`."""

    text: str


@dataclass
class Nested(Untyped):
    """Text that is made of tags: a list, an object, or else a string that holds markup."""

    members: list[tuple[str, Untyped]]
    is_list: bool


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
        return _typed_members(arguments, list(_options(root, root, set())), root)


def _typed_members(members: dict[str, Any], options: list[Schema], root: Schema) -> dict[str, Any]:
    typed = {}
    for key, value in members.items():
        schemas = [
            _member(option, "properties").get(key, option.get("additionalProperties"))
            for option in options
        ]
        typed[key] = _typed(value, {"anyOf": schemas}, root)
    return typed


def _typed(value: Any, schema: Schema, root: Schema) -> Any:
    options = list(_options(schema, root, set()))
    types = {name for option in options for name in _types(option)}
    if isinstance(value, Nested) and ("string" not in types or types & {"array", "object"}):
        is_list = value.is_list and ("array" in types or "object" not in types)
        value = [item for _, item in value.members] if is_list else dict(value.members)
    elif isinstance(value, Untyped):
        value = _from_untyped(value.text, types)
    elif isinstance(value, str) and types and "string" not in types:
        spelled = _spelled_by(value)
        value = spelled if _is_allowed(spelled, types) else value

    if isinstance(value, dict):
        return _typed_members(value, options, root)
    if isinstance(value, list):
        items = {"anyOf": [option.get("items") for option in options]}
        return [_typed(item, items, root) for item in value]
    return _typed_scalar(value, types)


def _typed_scalar(value: Any, types: set[str]) -> Any:
    if isinstance(value, int | float) and "string" in types and not _is_allowed(value, types):
        return value.text if isinstance(value, WrittenFloat) else json.dumps(value)
    if isinstance(value, float):
        is_integer = "number" not in types and _is_allowed(value, types)
        return int(value) if is_integer else float(value)
    return value


def _is_allowed(value: Any, types: set[str]) -> bool:
    if isinstance(value, float) and value.is_integer() and "integer" in types:
        return "string" not in types or "number" in types
    return _TYPE_NAMES.get(type(value)) in types


def _from_untyped(text: str, types: set[str]) -> Any:
    if not text.strip() and "string" not in types and types & {"array", "object"}:
        # Nested tags write nothing for an empty list or object.
        return [] if "array" in types else {}
    spelled = _spelled_by(text)
    return text if "string" in types and not _is_allowed(spelled, types) else spelled


def _spelled_by(text: str) -> Any:
    """Return the number, list or other value that a text spells, or else the text as it is."""
    try:
        value = _PLAIN_NOTATION.read_all(text)
    except MalformedError:
        return text
    return text if isinstance(value, str) else value


def _options(schema: Any, root: Schema, followed: set[str]) -> Iterator[Schema]:
    """Yield a schema, and all those that it combines or refers to."""
    if not isinstance(schema, Mapping):
        return
    yield schema
    for keyword in ("anyOf", "oneOf", "allOf"):
        for option in schema.get(keyword) or ():
            yield from _options(option, root, followed)
    reference = schema.get("$ref")
    if isinstance(reference, str) and reference not in followed:
        followed.add(reference)
        target = root
        for step in reference.split("/")[1:]:
            target = _member(target, step)
        yield from _options(target, root, followed)


def _types(schema: Schema) -> Iterator[str]:
    """Yield the names of the JSON types that a schema itself allows. None at all means any."""
    named = schema.get("type", [])
    for name in named if isinstance(named, list) else [named]:
        yield str(name).lower()
        if str(name).lower() == "number":
            yield "integer"
    if schema.get("nullable"):
        yield "null"
    choices = [schema["const"]] if "const" in schema else schema.get("enum") or ()
    yield from (_TYPE_NAMES.get(type(choice), "string") for choice in choices)


def _member(parent: Any, key: str) -> Schema:
    member = parent.get(key) if isinstance(parent, Mapping) else None
    return member if isinstance(member, Mapping) else {}
