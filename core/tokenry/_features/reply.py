"""What `parse_reply` returns."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ToolCall:
    """A call that the model made. Its `id` is None unless the model wrote one."""

    name: str
    arguments: dict[str, Any]
    id: str | None = None

    def as_openai(self, index: int = 0) -> dict[str, Any]:
        """Return the call as the item `index` of a message's `tool_calls`, which needs an id.

        Examples:
            >>> ToolCall("add", {"a": 1}, "call_7").as_openai()["function"]
            {'name': 'add', 'arguments': '{"a": 1}'}
        """
        function = {"name": self.name, "arguments": json.dumps(self.arguments, ensure_ascii=False)}
        # Nine letters and digits suit every template, and a hash gives equal replies equal ids.
        made_up = hashlib.sha256(ascii((index, function)).encode()).hexdigest()[:9]
        return {"id": self.id or made_up, "type": "function", "function": function}


@dataclass(frozen=True)
class Reply:
    """What the model said, thought and called, and whether it ended its turn."""

    content: str
    reasoning: str
    tool_calls: list[ToolCall]
    finished: bool

    @property
    def message(self) -> dict[str, Any]:
        """The reply as OpenAI's assistant message, ready to append to the chat."""
        calls = [call.as_openai(index) for index, call in enumerate(self.tool_calls)]
        optional = {"reasoning_content": self.reasoning, "tool_calls": calls}
        given = {key: value for key, value in optional.items() if value}
        return {"role": "assistant", "content": self.content, **given}
