"""A chat format for a model that has no Jinja template: `<speaker>text<over>` for each turn."""

from collections.abc import Iterator

from tokenry import ChatError, Tokenizer
from tokenry.plugin import ChatFormat, ChatPiece, ChatRequest, hookimpl

SPEAKERS = {"system": "<rules>", "developer": "<rules>", "user": "<human>", "assistant": "<robot>"}
OVER = "<over>"


class Dialogue(ChatFormat):
    """Tokenry cleans the messages first, and makes ids, masks and replies of the pieces."""

    name = "dialogue"

    @classmethod
    def fits(cls, tokenizer: Tokenizer) -> bool:
        return {*SPEAKERS.values(), OVER} <= tokenizer.special_tokens.keys()

    def pieces(self, chat: ChatRequest) -> Iterator[ChatPiece]:
        if chat.tools or chat.continue_final_message:
            raise ChatError("This model takes no tools, and continues no message.")
        ids = self.tokenizer.special_tokens
        for index, message in enumerate(chat.messages):
            role, text = message["role"], message["content"]
            if role not in SPEAKERS or not isinstance(text, str) or "tool_calls" in message:
                raise ChatError(f"Message {index} must be a speaker's plain text for this model.")
            yield ChatPiece(ids[SPEAKERS[role]], index)
            yield ChatPiece(text, index, generated=role == "assistant")
            yield ChatPiece(ids[OVER], index, generated=role == "assistant")
        if chat.add_generation_prompt:
            yield ChatPiece(ids[SPEAKERS["assistant"]])


@hookimpl
def tokenry_chat_formats() -> list[type[ChatFormat]]:
    return [Dialogue]
