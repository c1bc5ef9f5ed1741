"""`Tokenizer.split`. Tokenry finds this by its entry point."""

from types import SimpleNamespace
from typing import Any

from tokenry.plugin import hookimpl


@hookimpl
def tokenry_chunks() -> Any:
    """Return the function that cuts a text into chunks."""
    from tokenry._features.chunks import Chunker

    def split(tokenizer: Any, text: str, max_tokens: int, overlap: int, **keywords: Any) -> Any:
        return Chunker(tokenizer._codec, text, max_tokens, *keywords.values()).split(overlap)

    def truncate(tokenizer: Any, text: str, max_tokens: int, side: str, **keywords: Any) -> Any:
        return Chunker(tokenizer._codec, text, max_tokens, *keywords.values()).truncate(side)

    return SimpleNamespace(split=split, truncate=truncate)
