"""Small conversations that show how a chat format writes a reply.

Each field of a probe holds a word of its own, which is then looked for in what the format writes.
The words are lower-case letters, which no template escapes, and sort in the order of their use.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tokenry.errors import ChatError
from tokenry_chat._replies.markers import Markers, symbols_in

if TYPE_CHECKING:
    from tokenry.plugin import ChatFormat, ChatRequest

Message = dict[str, Any]

QUESTION, FOLLOW_UP, RESULT = "zqquestion", "zqfollowup", "zqresult"
INSTRUCTION, CONTENT, REASONING = "zqinstruction", "zqcontent", "zqreasoning"
NAME, KEY, OTHER_KEY, VALUE = "zqname", "zqkeya", "zqkeyb", "zqvalue"
# Mistral's templates insist on ids of nine characters.
CALL_ID, OTHER_CALL_ID = "zqcallida", "zqcallidb"
_UNREAD = "zqunread"
PROBE_WORD = re.compile("zq[a-z]+")

_THINKING_ON = {"enable_thinking": True, "thinking": True}
_PARAMETERS = {
    "type": "object",
    "properties": {KEY: {"type": "string", "description": "A value."}},
    "required": [KEY],
}
_TOOL = {
    "type": "function",
    "function": {"name": NAME, "description": "A tool.", "parameters": _PARAMETERS},
}


def user(content: str) -> Message:
    """Return a user's message."""
    return {"role": "user", "content": content}


def assistant(content: Any = "", calls: Sequence[Message] = ()) -> Message:
    """Return an assistant's message."""
    message = {"role": "assistant", "content": content}
    return {**message, "tool_calls": list(calls)} if calls else message


def call(arguments: Mapping[str, Any], call_id: str = CALL_ID, name: str = NAME) -> Message:
    """Return an item of `tool_calls`."""
    return {"type": "function", "id": call_id, "function": {"name": name, "arguments": arguments}}


def result(call_id: str = CALL_ID, name: str = NAME) -> Message:
    """Return a tool's message."""
    return {"role": "tool", "content": RESULT, "tool_call_id": call_id, "name": name}


def results_of(calls: Sequence[Message]) -> list[Message]:
    """Return a result for each call."""
    return [result(call.get("id", CALL_ID), call["function"]["name"]) for call in calls]


def between(first: str, last: str, text: str) -> str:
    """Return what a text has between two words, or "" if it lacks them in this order."""
    return text.partition(first)[2].rpartition(last)[0]


ONE_CALL = [call({KEY: VALUE})]
TWO_CALLS = [*ONE_CALL, call({KEY: VALUE}, OTHER_CALL_ID)]
THREE_CALLS = [*TWO_CALLS, call({KEY: VALUE}, "zqcallidc")]
CALL_AND_RESULT = [assistant(calls=ONE_CALL), result()]
OTHER_CALL_AND_RESULT = [assistant(calls=TWO_CALLS[1:]), result(OTHER_CALL_ID)]


class Prober:
    """Has a chat format write probes, under one request's variables."""

    def __init__(self, chat_format: ChatFormat, chat: ChatRequest, markers: Markers) -> None:
        self.markers = markers
        #: The template's text. A format that is no template has none.
        self.source: str = getattr(chat_format, "source", "")
        self._format = chat_format
        self._chat = chat._replace(tools=[_TOOL], continue_final_message=False, parse_special=False)
        #: What the format puts after every conversation, such as a reminder or an unasked header.
        self.trailer = ""
        if self.write([], prompt=True) is None:
            self._chat = self._chat._replace(tools=None)
        after_question = self.write([]) or ""
        if len(symbols := symbols_in(after_question)) > 1:
            rest = after_question.partition(symbols[0])[2].lstrip()
            # What also stands between two turns is only the rest of a turn's end.
            if rest not in self.between_turns():
                self.trailer = rest

    def between_turns(self) -> str:
        """Return the marked text from an answer to the user's next message."""
        text = self.write([assistant(CONTENT), user(FOLLOW_UP)]) or ""
        return text.rpartition(CONTENT)[2].partition(FOLLOW_UP)[0]

    def write(
        self, messages: list[Message], *, prompt: bool = False, thinking: bool = False
    ) -> str | None:
        """Return the marked text that follows a question, or None if the format refuses."""
        try:
            return self.write_or_raise(messages, prompt=prompt, thinking=thinking)
        except ChatError:
            return None

    def write_or_raise(
        self, messages: list[Message], *, prompt: bool = False, thinking: bool = False
    ) -> str:
        """Return the marked text that follows a question."""
        chat = self._chat._replace(
            messages=[user(QUESTION), *messages],
            add_generation_prompt=prompt,
            variables={**self._chat.variables, **(_THINKING_ON if thinking else {})},
        )
        _, found, after = self.markers.learn(self._format.encode(chat)).rpartition(QUESTION)
        if not found:
            raise ChatError("The chat template does not write the text of a user's message.")
        return after if prompt else after.removesuffix(self.trailer)

    def write_prompt(self, messages: list[Message]) -> str:
        """Return the marked text of a whole prompt, or "" if the format refuses."""
        chat = self._chat._replace(messages=messages, add_generation_prompt=True)
        try:
            return self.markers.learn(self._format.encode(chat))
        except ChatError:
            return ""

    def write_reasoning(
        self, message: Message, reasoning: str = REASONING, then: Sequence[Message] = ()
    ) -> str | None:
        """Like `write`, for a message with reasoning in whichever way makes the format write it."""
        for shaped in self._with_reasoning(message, reasoning):
            for thinking in (False, True) if "thinking" in self.source else (False,):
                text = self.write([shaped, *then], thinking=thinking)
                if text and REASONING in text and _UNREAD not in text:
                    return text
        return None

    def _with_reasoning(self, message: Message, reasoning: str) -> Iterator[Message]:
        yield {**message, "reasoning_content": reasoning}
        if "tool_calls" in message:
            return
        # Some templates take reasoning only as a part of the content. The extra field gives away
        # those that merely print the parts.
        content, extra = message["content"], {_UNREAD: _UNREAD}
        if "thinking" in self.source:
            thought = {"type": "thinking", "thinking": reasoning, **extra}
            yield assistant([thought, {"type": "text", "text": content}])
        if "thoughts" in self.source:
            thought = {"type": "thoughts", "text": reasoning, **extra}
            yield assistant({"blocks": [thought, {"type": "response", "text": content}]})
