"""vLLM's renderer of chats, made to take the guarded ids."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from vllm.renderers.hf import HfRenderer
from vllm.renderers.params import ChatParams

from tokenry_adapters._vllm.tokenizer import VllmTokenizer


class GuardedRenderer(HfRenderer):  # type: ignore[misc, unused-ignore]
    """The base class asks for a chat's text and encodes that, which lets a message forge a turn."""

    def __init__(self, config: Any, tokenizer: Any) -> None:
        if tokenizer is not None and not isinstance(tokenizer, VllmTokenizer):
            # For a few model types vLLM loads transformers' tokenizer whatever the mode.
            tokenizer = VllmTokenizer.from_pretrained(
                config.model_config.tokenizer,
                revision=config.model_config.tokenizer_revision,
                truncation_side=tokenizer.truncation_side,
            )
        super().__init__(config, tokenizer)

    def render_messages(self, messages: Any, params: ChatParams) -> Any:
        return super().render_messages(messages, _asking_for_ids(params))

    async def render_messages_async(self, messages: Any, params: ChatParams) -> Any:
        return await super().render_messages_async(messages, _asking_for_ids(params))


def _asking_for_ids(params: ChatParams) -> ChatParams:
    return replace(params, chat_template_kwargs={**params.chat_template_kwargs, "tokenize": True})
