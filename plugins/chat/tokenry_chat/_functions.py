"""A Python function as a tool: the JSON schema of its signature and its Google-style docstring."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from tokenry import ChatError

Schema = dict[str, Any]
_JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    list: "array",
    tuple: "array",
    dict: "object",
}
_HEADING = re.compile(r"(?:^|\n)\s*(Args|Returns|Raises):")
_ARGUMENT = re.compile(r"(\s*)(\w+)\s*(?:\(.*?\))?:(.*)")
_CHOICES = re.compile(r"\(choices:(.*)\)$", re.IGNORECASE)


def describe(function: Callable[..., Any]) -> Schema:
    """Return a tool in the shape that transformers gives it, since models were trained on that."""
    try:
        return {"type": "function", "function": _described(function)}
    except (ValueError, NameError) as error:
        raise ChatError(
            f"The function {function.__name__} cannot be described as a tool: {error}. "
            "Change the function, or pass the tool's JSON schema as a dict."
        ) from None


def _described(function: Callable[..., Any]) -> Schema:
    docstring = inspect.getdoc(function)
    if not docstring:
        raise ValueError("it has no docstring")
    summary, *rest = (part.rstrip() for part in _HEADING.split(docstring))
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    hints = get_type_hints(function)
    described = {
        "name": function.__name__,
        "description": summary.strip(),
        "parameters": _parameters(function, hints, _argument_texts(sections.get("Args", ""))),
    }
    # A model never writes the result, so a tool works without its type.
    with suppress(KeyError, ValueError):
        returned = described["return"] = _schema(hints["return"])
        returned["description"] = sections["Returns"].strip()
    return described


def _parameters(function: Callable[..., Any], hints: Schema, texts: dict[str, str]) -> Schema:
    properties, required = {}, []
    for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if name not in hints:
            if position == 0 and name in ("self", "cls"):
                continue
            raise ValueError(f"{name} has no type hint")
        if name not in texts:
            raise ValueError(f"the docstring has no line for {name} under Args:")
        schema, text = _schema(hints[name]), texts[name]
        if choices := _CHOICES.search(text):
            listed = json.loads(choices[1])
            schema["enum"] = [item.strip() if isinstance(item, str) else item for item in listed]
            text = text[: choices.start()].strip()
        properties[name] = schema | {"description": text}
        if parameter.default is parameter.empty:
            required.append(name)
    described = {"type": "object", "properties": properties}
    return described | {"required": required} if required else described


def _argument_texts(section: str) -> dict[str, str]:
    """Read `name: text` lines. A line that is indented further goes on with the one above."""
    lines: dict[str, list[str]] = {}
    current: list[str] = []
    indent = None
    for line in section.splitlines():
        found = _ARGUMENT.fullmatch(line)
        if found and (indent is None or len(found[1]) <= indent):
            indent, current = len(found[1]), [found[3].strip()]
            lines[found[2]] = current
        else:
            current.append(line.strip())
    return {name: " ".join(filter(None, parts)) for name, parts in lines.items()}


def _schema(hint: Any) -> Schema:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint is Any:
        return {}
    if origin in (Union, UnionType):
        return _one_of(arguments)
    if origin is Literal:
        return _choice(arguments)
    if isinstance(hint, type) and issubclass(hint, Enum):
        return _choice([member.value for member in hint])
    if origin not in _JSON_TYPES:
        raise ValueError(f"JSON has no type for {hint!r}")
    schema: Schema = {"type": _JSON_TYPES[origin]}
    if not arguments:
        return schema
    if origin is dict:
        return schema | {"additionalProperties": _schema(arguments[-1])}
    if origin is list or ... in arguments:
        return schema | {"items": _schema(arguments[0])}
    return schema | {"prefixItems": list(map(_schema, arguments))}


def _one_of(hints: Sequence[Any]) -> Schema:
    schemas = [_schema(hint) for hint in hints if hint is not NoneType]
    if len(schemas) == 1:
        schema = schemas[0]
    elif all(list(option) == ["type"] for option in schemas):
        schema = _typed(sorted(option["type"] for option in schemas))
    else:
        schema = {"anyOf": schemas}
    return schema | {"nullable": True} if NoneType in hints else schema


def _choice(values: Sequence[Any]) -> Schema:
    if not values or not all(type(value) in (str, int, float, bool, NoneType) for value in values):
        raise ValueError(f"JSON cannot list the choices {list(values)!r}")
    return _typed([_JSON_TYPES[type(value)] for value in values]) | {"enum": list(values)}


def _typed(names: list[str]) -> Schema:
    distinct = list(dict.fromkeys(names))
    return {"type": distinct if len(distinct) > 1 else distinct[0]}
