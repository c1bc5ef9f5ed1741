"""Takes a document from a record: a text, or a chat."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from tokenry_tools._files import why_not_text
from tokenry_tools._inputs.blocks import Record, RecordError
from tokenry_tools._inputs.json_values import json_name
from tokenry_tools._inputs.reading import (
    MESSAGES,
    SHAREGPT_MESSAGES,
    SHAREGPT_SYSTEM,
    TOOLS,
    Reading,
)
from tokenry_tools._wording import listed

Objects = list[dict[str, Any]]


class Chat(NamedTuple):
    messages: Objects
    tools: Objects | None


def document_of(record: Record, reading: Reading) -> str | Chat | RecordError:
    """The record's document, or the reason that it has none."""
    if isinstance(record, RecordError):
        return record
    try:
        if isinstance(record, str):
            return _chat({MESSAGES: record}, MESSAGES) if reading.chat else record
        if reading.chat:
            return _chat(record, reading.required_fields[0])
        return reading.separator.join([_text(record, field) for field in reading.required_fields])
    except RecordError as error:
        return error
    except UnicodeDecodeError as error:
        return RecordError(why_not_text(error))


def group_of(record: Record, field: str) -> str:
    """The record's value in a field, as text. Where it has none, that is "null"."""
    try:
        value = look_up(record, field) if isinstance(record, Mapping) else None
    except RecordError:
        value = None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _text(record: Mapping[str, Any], field: str) -> str:
    value = look_up(record, field)
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        # In a cell, what looks like a byte-order mark is part of the text.
        return value.decode()
    raise RecordError(f"{field!r} is {json_name(value)}, not a string")


def _chat(record: Mapping[str, Any], field: str) -> Chat:
    if field == MESSAGES and record.get(field) is None and SHAREGPT_MESSAGES in record:
        field = SHAREGPT_MESSAGES
    messages = _objects(look_up(record, field), field)
    if not messages:
        raise RecordError(f"{field!r} has no messages")
    if field == SHAREGPT_MESSAGES and record.get(SHAREGPT_SYSTEM):
        messages = _with_system(messages, _text(record, SHAREGPT_SYSTEM))
    tools = record.get(TOOLS)
    has_tools = tools is not None and not (isinstance(tools, str | bytes) and not tools.strip())
    return Chat(messages, (_objects(tools, TOOLS) or None) if has_tools else None)


def _with_system(messages: Objects, prompt: str) -> Objects:
    """ShareGPT keeps the system prompt beside the conversation, unless that starts with one."""
    first = messages[0]
    if str(first.get("from") or first.get("role")).lower() == "system":
        return messages
    if "from" in first:
        return [{"from": "system", "value": prompt}, *messages]
    return [{"role": "system", "content": prompt}, *messages]


def _objects(value: Any, name: str) -> Objects:
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, str) and (value.lstrip().startswith("[") or value == "null"):
        # Tables often keep these as JSON in a string, since their keys vary from row to row.
        try:
            value = json.loads(value) or []
        except (ValueError, RecursionError) as error:
            raise RecordError(f"the JSON in {name!r} cannot be read ({error})") from None
    if not isinstance(value, list):
        raise RecordError(f"{name!r} is {json_name(value)}, not an array of objects")
    for item in value:
        if item is None or isinstance(item, str | int | float | list):
            raise RecordError(f"{name!r} holds {json_name(item)}, not only objects")
    return value


def look_up(record: Mapping[str, Any], field: str) -> Any:
    """A field's value. Dots lead into nested objects, unless a key has that very name."""
    parent, rest, where = record, field, "the record"
    while rest not in parent:
        step, _, rest = rest.partition(".")
        if step not in parent:
            raise RecordError(f"no field {field!r} ({where} has {listed(parent)})")
        parent, where = parent[step], repr(step)
        if not isinstance(parent, Mapping):
            raise RecordError(f"no field {field!r} ({where} is {json_name(parent)})")
    return parent[rest]
