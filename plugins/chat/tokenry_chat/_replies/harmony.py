"""Reading Harmony, in which a reply is a run of messages, each on a channel.

Its templates put a call's recipient before the channel, while its models put it after, and add
`<|constrain|>`. Probes cannot show that, so this reader follows the format's own rules.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from tokenry_chat._replies.builder import ReplyBuilder, Shortcut
from tokenry_chat._replies.markers import Markers
from tokenry_chat._replies.values import MalformedError, Notation

_RECIPIENT = re.compile(r"\bto=(?:functions\.)?([^\s<]+)")
_CHANNEL = re.compile(r"<\|channel\|>\s*(\w+)")
_PLAIN_HEADER = re.compile(r"(?:<\|start\|>\w*)?\s*(?:<\|channel\|>\w*)?\s*")
_OWN_START = "<|start|>assistant"
_JSON = Notation(str, strict=True)


class Harmony:
    """The format's tokens in one vocabulary."""

    def __init__(self, markers: Markers) -> None:
        names = ("start", "channel", "constrain", "message", "end", "call", "return")
        symbols = {name: markers.named(f"<|{name}|>") for name in names}
        self.ids = {
            name: markers.ids[mark] for name, mark in symbols.items() if mark in markers.ids
        }
        self.stop_ids = tuple(self.ids[name] for name in ("return", "call") if name in self.ids)
        self.names = {token_id: name for name, token_id in self.ids.items() if name != "return"}
        self.token_bytes = markers.token_bytes
        fields = ("content", "reasoning_content", None)
        self.shortcuts = {field: Shortcut(field, (), holds_space=False) for field in fields}

    def is_format_of(self, ids: Sequence[int]) -> bool:
        """Say whether these are the tokens of Harmony's replies."""
        return all(self.ids.get(name) in ids for name in ("start", "channel", "message"))


class HarmonyReader:
    """A `ReplyReader`. The analysis channel is reasoning, and a message with a recipient a call."""

    def __init__(self, harmony: Harmony, reply: ReplyBuilder) -> None:
        self._harmony, self._reply = harmony, reply
        self.markers = harmony.names
        self._header: str | None = None  # None until it is complete
        self._field: str | None = None  # None while text is kept: a header, or a call's arguments
        self._is_over = False

    def start_after(self, prompt_ids: Sequence[int]) -> None:
        """Take up in the message that the prompt has begun, if it has."""
        start = len(prompt_ids)
        while start > 0 and self.markers.get(prompt_ids[start - 1]) not in ("start", "end"):
            if prompt_ids[start - 1] in self._harmony.stop_ids:
                return
            start -= 1
        if start == 0 or self.markers[prompt_ids[start - 1]] == "end":
            return
        for token_id in prompt_ids[start - 1 :]:
            if token_id in self.markers:
                self.marker(token_id)
            else:
                self.text(self._harmony.token_bytes[token_id].decode(errors="replace"))
        self._reply.forget()

    def text(self, text: str) -> None:
        if self._field is None:
            self._reply.kept.append(text)
        else:
            self._reply.add_text(self._field, text)
        self._reply.shortcut = self._harmony.shortcuts[self._field]

    def marker(self, token_id: int) -> None:
        name = self.markers[token_id]
        if self._is_over:
            return
        if name in ("end", "call"):
            header = self._header or ""
            ends_turn = _channel(header) in ("final", None) or _RECIPIENT.search(header)
            self._end_message()
            self._reply.finished |= name == "call" or bool(ends_turn)
        elif name == "message" and self._header is None:
            self._start_body()
        else:
            if name == "start":
                self._end_message()
            self.text(f"<|{name}|>")

    def end(self) -> None:
        self._end_message()

    def _start_body(self) -> None:
        header = self._reply.take_kept()
        # A history has several calls in a row, so only another speaker ends a turn for good.
        if self._reply.finished and not header.startswith(_OWN_START):
            self._is_over = True
            return
        self._header, self._reply.finished = header, False
        if _RECIPIENT.search(self._header):
            return
        self._field = "reasoning_content" if _channel(self._header) == "analysis" else "content"
        if self._reply.texts[self._field]:
            self._reply.add_text(self._field, "\n")
        self._reply.shortcut = self._harmony.shortcuts[self._field]

    def _end_message(self) -> None:
        header, kept = self._header, self._reply.take_kept()
        self._header = self._field = self._reply.shortcut = None
        if header is None:
            is_own = not self._reply.finished or kept.startswith(_OWN_START)
            if is_own and not self._is_over and not _PLAIN_HEADER.fullmatch(kept):
                self._reply.add_content(_without_role(kept))
        elif recipient := _RECIPIENT.search(header):
            try:
                arguments = _JSON.read_all(kept)
            except MalformedError:
                arguments = None
            if isinstance(arguments, dict):
                self._reply.add_call(recipient[1], arguments)
            else:
                self._reply.add_content(f"{_without_role(header)}<|message|>{kept}")


def _channel(header: str) -> str | None:
    found = _CHANNEL.search(header)
    return found[1] if found else None


def _without_role(header: str) -> str:
    return header.removeprefix(_OWN_START)
