"""`split` and `truncate`, as `Tokenizer` forwards them."""

import operator
from typing import Any

from tokenry import Chunk, LengthError, OptionError, Tokenizer
from tokenry_chunks._budget import Budget
from tokenry_chunks._splitter import split_text
from tokenry_chunks._truncate import fitting_end, fitting_start


def split(
    tokenizer: Tokenizer, text: str, max_tokens: int, *, overlap: int, **keywords: Any
) -> list[Chunk]:
    """Do what `Tokenizer.split` describes."""
    budget = Budget(tokenizer, text, max_tokens, **keywords)
    if not 0 <= operator.index(overlap) < max(budget.tokens, 1):
        raise LengthError(
            f"overlap={overlap} must be at least 0, and less than the {budget.tokens} tokens that "
            f"max_tokens={max_tokens} leaves for text. Lower it."
        )
    return split_text(budget, overlap) if text else []


def truncate(
    tokenizer: Tokenizer, text: str, max_tokens: int, *, side: str, **keywords: Any
) -> str:
    """Do what `Tokenizer.truncate` describes."""
    budget = Budget(tokenizer, text, max_tokens, **keywords)
    if side not in ("left", "right"):
        raise OptionError(f"side is 'left' or 'right', not {side!r:.80}.")
    kept = text[: fitting_end(budget)] if side == "right" else text[fitting_start(budget) :]
    if text and not kept and budget.tokens:
        raise budget.too_small(f"the character {text[0 if side == 'right' else -1]!r}")
    return kept
