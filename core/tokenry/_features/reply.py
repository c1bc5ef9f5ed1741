"""What `parse_reply` returns."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ToolCall:
    """A call that the model made."""

    name: str
    arguments: dict[str, Any]
    id: str | None = None


@dataclass(frozen=True)
class Reply:
    """What the model said, thought and called, and whether it ended its turn."""

    content: str
    reasoning: str
    tool_calls: list[ToolCall]
    finished: bool
