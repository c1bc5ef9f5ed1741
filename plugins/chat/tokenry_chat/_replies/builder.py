"""Collecting what a reader finds, as deltas and as a `Reply`."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, Protocol

from tokenry import Reply, ToolCall
from tokenry_chat._replies.literals import MAX_SPACING
from tokenry_chat._replies.schemas import Schemas

Delta = dict[str, Any]


class ReplyReader(Protocol):
    """Turns one reply's text and markers into calls of a `ReplyBuilder`."""

    @property
    def markers(self) -> Collection[int]:
        """The ids that go to `marker`. All others arrive as text, in whole characters."""

    def text(self, text: str) -> None:
        """Take the text that follows."""

    def marker(self, token_id: int) -> None:
        """Take the marker that follows."""

    def end(self) -> None:
        """Write out whatever is held back, since the reply has stopped or was cut off."""


class Shortcut:
    """A reader's promise that it would just pass on any text without some characters.

    A stream then does so by itself, which is what makes most steps cheap.

    Attributes:
        field: The delta's key for the text, or None if the text is only to be kept.
        holds_space: Whether whitespace at the end waits for what follows it.
        known: For each id met so far that passes, its text and the whitespace that then waits.
    """

    def __init__(self, field: str | None, unless: Collection[str], holds_space: bool) -> None:
        self.field, self.holds_space = field, holds_space
        self.known: dict[int, tuple[str, str]] = {}
        # The replacement character stands for part of a character, which must wait for the rest.
        self._unless = frozenset({*unless, "\ufffd"})

    def learn(self, token_id: int, text: str) -> tuple[str, str] | None:
        """Note a token's text if it passes, and return its entry in `known`."""
        if not 0 < len(text) <= MAX_SPACING or not self._unless.isdisjoint(text):
            return None
        passed = text.rstrip() if self.holds_space else text
        return self.known.setdefault(token_id, (passed, text[len(passed) :]))


class ReplyBuilder:
    """What a reader writes to.

    Attributes:
        finished: Whether the model has ended its turn.
        shortcut: What the stream may do in the reader's place, until it next calls the reader.
        space: The whitespace that waits under the shortcut. The reader takes it back.
        kept: The text that a shortcut without a field has kept for the reader.
    """

    def __init__(self, tools: list[dict[str, Any]] | None) -> None:
        self.schemas = Schemas(tools)
        self.deltas: list[Delta] = []
        self.texts: dict[str, list[str]] = {"content": [], "reasoning_content": []}
        self.calls: list[ToolCall] = []
        self.finished = False
        self.shortcut: Shortcut | None = None
        self.space = ""
        self.kept: list[str] = []

    def add_content(self, text: str) -> None:
        """Add to the content. The text of a malformed call belongs here too."""
        self.add_text("content", text)

    def add_reasoning(self, text: str) -> None:
        """Add to the reasoning."""
        self.add_text("reasoning_content", text)

    def add_text(self, field: str, text: str) -> None:
        """Add to the text that a delta has under this key."""
        if text:
            self.texts[field].append(text)
            self.deltas.append({field: text})

    def add_call(self, name: str, arguments: dict[str, Any], id: str | None = None) -> None:
        """Add a whole call. Its arguments get the types of the tool's schema."""
        call, index = ToolCall(name, self.schemas.typed(name, arguments), id), len(self.calls)
        self.calls.append(call)
        self.deltas.append({"tool_calls": [{"index": index, **call.as_openai(index)}]})

    def take_kept(self) -> str:
        """Return the text that has been kept, and keep it no longer."""
        text = "".join(self.kept)
        self.kept.clear()
        return text

    def forget(self) -> None:
        """Drop what has been written so far, because it came from the prompt."""
        self.texts = {field: [] for field in self.texts}
        self.deltas, self.calls, self.space, self.finished = [], [], "", False

    def reply(self) -> Reply:
        """Return all that has been written."""
        content, reasoning = map("".join, self.texts.values())
        return Reply(content, reasoning, list(self.calls), self.finished)
