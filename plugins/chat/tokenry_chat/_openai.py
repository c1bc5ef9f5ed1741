"""Estimating the prompt tokens of a request to OpenAI, by the rule in OpenAI's cookbook."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

from tokenry import Tokenizer, UnsupportedFeatureError
from tokenry_chat._messages import Message, clean_messages, clean_tools, text_of
from tokenry_chat._plain import plain_message, records

_PER_MESSAGE = 3
_PER_NAME = 1
_PER_REPLY = 3
# The rule has figures for cl100k_base and o200k_base, known here by the id of <|endoftext|>.
_PER_TOOL = {100_257: 10, 199_999: 7}
_AFTER_TOOLS = 12
_PER_LIST_ITEM = 3  # a parameter, a choice of an enum, and the list of parameters itself


def estimate(tokenizer: Tokenizer, messages: Any, tools: Any) -> int:
    """Return about how many tokens OpenAI bills for these messages and tools."""
    per_tool = _PER_TOOL.get(tokenizer.special_tokens.get("<|endoftext|>", 0))
    if per_tool is None:
        raise UnsupportedFeatureError(
            "OpenAI's rule is for the models of cl100k_base and o200k_base. For a model with a "
            "chat template, len(encode_chat(…)) is exact."
        )

    def count(value: Any) -> int:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return tokenizer.count(text, add_special_tokens=False, parse_special=False)

    total = _PER_REPLY
    # The rule counts a request as it is sent, so only the content is taken from the clean message.
    for given, clean in zip(records("messages", messages), clean_messages(messages), strict=True):
        message = plain_message(given) | {"content": text_of(clean, separator="")}
        total += _PER_MESSAGE + _PER_NAME * ("name" in message)
        total += sum(map(count, _values(message)))
    if described := clean_tools(tools):
        total += sum(per_tool + _tool(tool.get("function", tool), count) for tool in described)
        total += _AFTER_TOOLS
    return total


def _values(message: Message) -> Iterator[Any]:
    """Yield what is counted. The rule covers text only, so a call counts as name and arguments."""
    for key, value in message.items():
        if key in ("tool_calls", "function_call"):
            for call in value if key == "tool_calls" else [value]:
                yield from call.get("function", call).values()
        elif value:
            yield value


def _tool(function: dict[str, Any], count: Callable[[Any], int]) -> int:
    def line(*labels: Any, described: dict[str, Any]) -> int:
        description = (described.get("description") or "").removesuffix(".")
        return count(":".join(map(str, [*labels, description])))

    total = line(function.get("name", ""), described=function)
    parameters = (function.get("parameters") or {}).get("properties") or {}
    if parameters:
        total += _PER_LIST_ITEM
    for name, schema in parameters.items():
        total += line(name, schema.get("type", ""), described=schema)
        choices = schema.get("enum") or []
        total += _PER_LIST_ITEM * max(len(choices), 1) + sum(map(count, choices))
    return total
