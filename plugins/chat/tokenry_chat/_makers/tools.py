"""What both makers' formats need of tools."""

import json
from typing import Any

from tokenry import ChatError


def as_json(value: Any) -> str:
    """Return JSON with the spacing that both formats use."""
    return json.dumps(value, ensure_ascii=False)


def function_of(tool: dict[str, Any]) -> dict[str, Any]:
    """Return a tool's name, description and parameters, with or without OpenAI's wrapping."""
    function = tool.get("function", tool)
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise ChatError(
            f"This chat format takes only tools that are named functions, not {tool!r:.80}. "
            'Give each as {"type": "function", "function": {"name": ..., "parameters": ...}}.'
        )
    return function
