"""Messages to ids, and ids to messages. Tokenry finds this by its entry point."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tokenry.plugin import hookimpl

if TYPE_CHECKING:
    from tokenry import Tokenizer


@hookimpl
def tokenry_chat(tokenizer: Tokenizer) -> Any:
    """Return a tokenizer's chat methods."""
    from tokenry_chat._chats import Chats

    return Chats(tokenizer)


@hookimpl
def tokenry_chat_formats() -> list[Any]:
    """Offer Mistral's chat format and Harmony."""
    from tokenry_chat._makers import FORMATS

    return FORMATS
