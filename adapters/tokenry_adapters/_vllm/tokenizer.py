"""The adapter for transformers, with the rest of vLLM's protocol `TokenizerLike`."""

from __future__ import annotations

from typing import Any, Self

from tokenry import Tokenizer
from tokenry_adapters._transformers.adapter import TransformersAdapter


class VllmTokenizer(TransformersAdapter):
    """vLLM's structured outputs and tool parsers expect transformers' class, so this is one."""

    def __init__(self, tok: Tokenizer) -> None:
        super().__init__(tok)
        # vLLM reads these for every request.
        self.max_token_id = tok.vocab_size - 1
        self.max_chars_per_token = max(map(len, tok.get_vocab()))

    @classmethod
    def from_pretrained(cls, name: Any, **keywords: Any) -> Self:
        """Load a tokenizer with the keywords that vLLM passes."""
        keywords.setdefault("cache_dir", keywords.pop("download_dir", None))
        tokenizer = super().from_pretrained(name, **keywords)
        # vLLM streams replies through this. If there is none, the server must not start.
        tokenizer._holder.backend()
        return tokenizer

    def apply_chat_template(self, *arguments: Any, **keywords: Any) -> Any:
        """Do as the adapter does, but by default return a plain list of ids, as vLLM expects."""
        if "messages" in keywords:
            keywords.setdefault("conversation", keywords.pop("messages"))
        keywords.setdefault("return_dict", False)
        # A request's `chat_template_kwargs` arrive here, and a client must not lift the guard.
        keywords.pop("sanitize_control_tokens", None)
        keywords.pop("parse_special", None)
        return super().apply_chat_template(*arguments, **keywords)
