"""Writes tools as the TypeScript declarations that Harmony shows to a model.

The layout is that of `openai-harmony`, down to its spaces and to the keywords of JSON Schema that
it passes over: it writes `anyOf` and `$ref`, for instance, as `any`.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from tokenry_chat._makers.tools import as_json, function_of

Schema = dict[str, Any]


def declare_tools(tools: list[dict[str, Any]]) -> str:
    """Return the section of the developer's message that declares the tools."""
    declarations = "".join(_declare_function(function_of(tool)) for tool in tools)
    namespace = f"namespace functions {{\n\n{declarations}}} // namespace functions"
    return f"# Tools\n\n## functions\n\n{namespace}"


def _declare_function(function: dict[str, Any]) -> str:
    lines = (_text(function, "description") or "").replace("\r\n", "\n").split("\n")
    if not lines[-1]:
        lines.pop()
    comment = "".join(f"// {line}\n" for line in lines)
    argument = f"_: {_type(function['parameters'], '')}" if "parameters" in function else ""
    return f"{comment}type {function['name']} = ({argument}) => any;\n\n"


def _type(value: Any, indent: str) -> str:
    schema = _schema(value)
    if isinstance(schema.get("oneOf"), list):
        variants = map(_schema, schema["oneOf"])
        return "".join(
            "\n" + _variant(variant, indent, _text(variant, "description"), quote_enum=True)
            for variant in variants
        )
    match schema.get("type"):
        case list() if names := _strings(schema, "type"):
            return " | ".join("number" if name == "integer" else name for name in names)
        case "object":
            return _object(schema, indent)
        case "string":
            return " | ".join(f'"{choice}"' for choice in _strings(schema, "enum")) or "string"
        case "number" | "integer":
            return "number"
        case "boolean":
            return "boolean"
        case "array":
            return f"{_type(schema['items'], indent)}[]" if "items" in schema else "Array<any>"
    return "any"


def _nullable_type(schema: Schema, indent: str) -> str:
    written = _type(schema, indent)
    lacks_null = schema.get("nullable") is True and "null" not in written
    return f"{written} | null" if lacks_null else written


def _object(schema: Schema, indent: str) -> str:
    description = _text(schema, "description")
    lines = ["{"] if description is None else [f"{indent}// {description}", "{"]
    required = _strings(schema, "required")
    for name, value in _schema(schema.get("properties")).items():
        label = name if name in required else f"{name}?"
        lines += _property(label, _schema(value), indent)
    return "\n".join([*lines, f"{indent}}}"])


def _property(label: str, schema: Schema, indent: str) -> Iterator[str]:
    if (title := _text(schema, "title")) is not None:
        yield f"{indent}// {title}"
        yield f"{indent}//"
    if "oneOf" not in schema and (description := _text(schema, "description")) is not None:
        yield f"{indent}// {description}"
    if _list(schema, "examples"):
        yield f"{indent}// Examples:"
        yield from (f'{indent}// - "{example}"' for example in _strings(schema, "examples"))
    if isinstance(schema.get("oneOf"), list):
        yield from _union_property(label, schema, indent)
        return
    line = f"{indent}{label}: {_nullable_type(schema, indent + '    ')},"
    has_default = "default" in schema and "oneOf" not in schema
    yield f"{line} // {_default(schema)}" if has_default else line


def _union_property(label: str, schema: Schema, indent: str) -> Iterator[str]:
    variants = [_schema(variant) for variant in schema["oneOf"]]
    shared = _text(schema, "description")
    notes = [_text(variant, "description") for variant in variants]
    if shared is not None and notes[:1] != [shared]:
        yield f"{indent}// {shared}"
        notes[:1] = [None]
    if "default" in schema:
        yield f"{indent}// {_default(schema)}"
    yield f"{indent}{label}:"
    for variant, note in zip(variants, notes, strict=False):
        yield _variant(variant, indent, None if note == shared else note)
    yield f"{indent},"


def _variant(schema: Schema, indent: str, note: str | None, quote_enum: bool = False) -> str:
    notes = [] if note is None else [note]
    if "default" in schema:
        notes.append(_default(schema, quote_enum))
    line = f"{indent} | {_nullable_type(schema, indent + '   ')}"
    return f"{line} // {' '.join(notes)}" if notes else line


def _default(schema: Schema, quote_enum: bool = False) -> str:
    value = schema["default"]
    if isinstance(value, str) and not _list(schema, "enum"):
        return f'default: "{value}"'
    if isinstance(value, str) and not quote_enum:
        return f"default: {value}"
    return f"default: {_compact_json(value)}"


def _compact_json(value: Any) -> str:
    """Return JSON as Rust writes it: without spaces, and with its own notation for floats."""
    if isinstance(value, dict):
        fields = (f"{as_json(key)}:{_compact_json(item)}" for key, item in value.items())
        return "{" + ",".join(fields) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_compact_json, value)) + "]"
    if isinstance(value, float) and "e" in repr(value):
        digits, exponent = repr(value).split("e")
        return f"{Decimal(repr(value)):f}" if exponent == "-05" else f"{digits}e{int(exponent)}"
    return as_json(value)


def _schema(value: Any) -> Schema:
    """JSON Schema allows `true` in place of a schema, which says as little as an empty one."""
    return value if isinstance(value, dict) else {}


def _text(schema: Schema, key: str) -> str | None:
    value = schema.get(key)
    return value if isinstance(value, str) else None


def _list(schema: Schema, key: str) -> list[Any]:
    value = schema.get(key)
    return value if isinstance(value, list) else []


def _strings(schema: Schema, key: str) -> list[str]:
    return [item for item in _list(schema, key) if isinstance(item, str)]
