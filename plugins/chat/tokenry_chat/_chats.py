"""The chat methods of one tokenizer."""

from typing import Any

from tokenry import AnnotatedChat, Tokenizer
from tokenry_chat._jinja.openai import estimate
from tokenry_chat._jinja.prompt import Chat


class Chats:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._codec = tokenizer._codec

    def supported(self) -> bool:
        return bool(self._codec.settings.chat_templates)

    def _chat(self, chat_template: str | None, now: Any, **variables: Any) -> Chat:
        return Chat(self._codec, chat_template, variables)

    def render_chat(self, **keywords: Any) -> str:
        return self._chat(**keywords).render()

    def encode_chat(self, parse_special: Any, **keywords: Any) -> list[int]:
        return self._chat(**keywords).encode(parse_special)

    def annotate_chat(self, parse_special: Any, train_on: str, **keywords: Any) -> AnnotatedChat:
        return self._chat(**keywords).annotate(parse_special)

    def estimate_openai_chat(self, messages: Any, tools: Any) -> int:
        return estimate(self._codec, messages, tools)
