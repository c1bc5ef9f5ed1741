"""Harmony, the chat format of gpt-oss, with the ids of `openai-harmony`.

An assistant's message becomes several of Harmony's, each on a channel: reasoning on `analysis`,
tool calls and the text beside them on `commentary`, and an answer on `final`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tokenry import ChatError, OptionError, Tokenizer
from tokenry.plugin import ChatFormat, ChatPiece, ChatRequest
from tokenry_chat._makers.tools import as_json
from tokenry_chat._makers.typescript import declare_tools
from tokenry_chat._messages import text_of

_MARKERS = ("start", "channel", "constrain", "message", "end", "call", "return")
_DEFAULTS = {
    "model_identity": "You are ChatGPT, a large language model trained by OpenAI.",
    "knowledge_cutoff": "2024-06",
    "reasoning_effort": "medium",
}
_CHANNELS = (
    "# Valid channels: analysis, commentary, final. Channel must be included for every message."
)
_CHANNEL_OF_CALLS = "Calls to these tools must go to the commentary channel: 'functions'."


class _Message(NamedTuple):
    """One of Harmony's messages. `source` is the index of the caller's message that it is from."""

    source: int | None
    author: str
    text: str
    channel: str | None = None
    recipient: str | None = None
    name: str | None = None

    @property
    def is_call(self) -> bool:
        return self.author == "assistant" and self.recipient is not None


class HarmonyFormat(ChatFormat):
    """The format of a tokenizer that has Harmony's special tokens, such as `o200k_harmony`."""

    name = "harmony"
    keywords = frozenset({*_DEFAULTS, "auto_drop_analysis"})

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        if not self.fits(tokenizer):
            raise ChatError(
                f"{tokenizer.name} lacks Harmony's special tokens, such as <|channel|>. "
                'Load "o200k_harmony" for this chat format.'
            )
        self._ids = {marker: tokenizer.special_tokens[f"<|{marker}|>"] for marker in _MARKERS}
        self.stop_ids = (self._ids["return"], self._ids["call"])

    @classmethod
    def fits(cls, tokenizer: Tokenizer) -> bool:
        return all(f"<|{marker}|>" in tokenizer.special_tokens for marker in _MARKERS)

    def pieces(self, chat: ChatRequest) -> Iterator[ChatPiece]:
        messages = _without_old_analysis(list(_harmony_messages(chat)), chat)
        if chat.continue_final_message:
            messages = _up_to_continued_text(messages, chat)
        previous_source = None
        for position, message in enumerate(messages, start=1):
            is_generated = message.author == "assistant"
            # The generation prompt supplies the opening of an answer's first message only.
            generates_opening = is_generated and message.source == previous_source
            for content in (self._ids["start"], message.author):
                yield ChatPiece(content, message.source, generates_opening)
            ending = self._ending(message, chat, is_last=position == len(messages))
            for content in (*self._header(message), message.text, *ending):
                yield ChatPiece(content, message.source, is_generated)
            previous_source = message.source
        if chat.add_generation_prompt:
            yield ChatPiece(self._ids["start"])
            yield ChatPiece("assistant")

    def _header(self, message: _Message) -> Iterator[int | str]:
        """Yield what stands between the author and the text. Each text is encoded alone."""
        if message.name:
            yield f":{message.name}"
        if message.recipient:
            yield f" to={message.recipient}"
        if message.channel:
            yield from (self._ids["channel"], message.channel)
        if message.is_call:
            yield from (" ", self._ids["constrain"], "json")
        yield self._ids["message"]

    def _ending(self, message: _Message, chat: ChatRequest, is_last: bool) -> list[int]:
        if is_last and chat.continue_final_message:
            return []
        if is_last and message.channel == "final" and not chat.add_generation_prompt:
            return [self._ids["return"]]
        return [self._ids["call" if message.is_call else "end"]]


def _harmony_messages(chat: ChatRequest) -> Iterator[_Message]:
    yield _Message(None, "system", _system_text(chat))
    tools = [declare_tools(chat.tools)] if chat.tools else []
    roles = [message["role"] for message in chat.messages]
    if tools and roles[:1] not in (["system"], ["developer"]):
        yield _Message(None, "developer", tools.pop())
    for index, (role, message) in enumerate(zip(roles, chat.messages, strict=True)):
        if role != "assistant" and "tool_calls" in message:
            raise ChatError(f"Message {index} has tool calls, so its role must be assistant.")
        if role in ("system", "developer"):
            text = text_of(message)
            instructions = [f"# Instructions\n\n{text}"] if text else []
            sections = instructions + tools if index == 0 else instructions
            if sections:
                yield _Message(index, "developer", "\n\n".join(sections))
        elif role == "user":
            yield _Message(index, "user", text_of(message), name=message.get("name"))
        elif role == "assistant":
            yield from _assistant_messages(index, message)
        elif role == "tool":
            yield _result(index, message)
        else:
            raise ChatError(
                f"Message {index} has the role {role!r:.40}, which Harmony lacks. "
                "Use system, developer, user, assistant or tool."
            )


def _system_text(chat: ChatRequest) -> str:
    given = {key: value for key, value in chat.variables.items() if value is not None}
    settings = _DEFAULTS | given
    effort = settings["reasoning_effort"]
    if effort not in ("low", "medium", "high"):
        raise OptionError(f"reasoning_effort is 'low', 'medium' or 'high', not {effort!r:.40}.")
    about = f"{settings['model_identity']}\nKnowledge cutoff: {settings['knowledge_cutoff']}"
    if chat.now is not None:
        about += f"\nCurrent date: {chat.now:%Y-%m-%d}"
    channels = f"{_CHANNELS}\n{_CHANNEL_OF_CALLS}" if chat.tools else _CHANNELS
    return f"{about}\n\nReasoning: {effort}\n\n{channels}"


def _assistant_messages(index: int, message: dict[str, Any]) -> Iterator[_Message]:
    text, calls = text_of(message), message.get("tool_calls", [])
    if reasoning := message.get("reasoning_content"):
        yield _Message(index, "assistant", reasoning, "analysis")
    if not calls:
        yield _Message(index, "assistant", text, "final")
    elif text:
        yield _Message(index, "assistant", text, "commentary")
    for call in calls:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        written = arguments if isinstance(arguments, str) else as_json(arguments)
        yield _Message(index, "assistant", written, "commentary", f"functions.{name}")


def _result(index: int, message: dict[str, Any]) -> _Message:
    if not message.get("name"):
        raise ChatError(
            f"Message {index} is a tool's result, and Harmony needs the tool's name. "
            "Give it a name, or the tool_call_id of an earlier call."
        )
    author = f"functions.{message['name']}"
    return _Message(index, author, text_of(message), "commentary", "assistant")


def _without_old_analysis(messages: list[_Message], chat: ChatRequest) -> list[_Message]:
    """Drop the reasoning before the first answer, as `openai-harmony` does between tool loops."""
    channels = [message.channel for message in messages if message.author == "assistant"]
    if channels[-1:] != ["final"]:
        return messages
    first_answer = [message.channel for message in messages].index("final")
    drops = chat.variables.get("auto_drop_analysis")
    if drops is None:
        # An answer that ends the conversation is there to be learnt, with its reasoning.
        drops = chat.add_generation_prompt or first_answer < len(messages) - 1
    if not drops:
        return messages
    kept = [message for message in messages[:first_answer] if message.channel != "analysis"]
    return kept + messages[first_answer:]


def _up_to_continued_text(messages: list[_Message], chat: ChatRequest) -> list[_Message]:
    """Return the messages up to the one that `continue_final_message` leaves open."""
    last = messages[-1]
    if chat.continue_final_message in (True, "content") and not last.is_call:
        return messages
    is_reasoning = chat.continue_final_message in ("reasoning_content", "reasoning", "thinking")
    if is_reasoning and not last.text and messages[-2].channel == "analysis":
        return messages[:-1]
    raise ChatError(
        "continue_final_message needs a last message that ends with the text to go on with: "
        "content without tool calls, or reasoning_content alone."
    )
