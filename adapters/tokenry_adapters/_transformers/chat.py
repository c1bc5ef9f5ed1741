"""Assistant masks for templates without `{% generation %}`, where transformers gives all zeros."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from transformers import BatchEncoding, PreTrainedTokenizerBase

from tokenry import ChatError, Tokenizer
from tokenry_adapters._transformers.rows import Row


def wants_mask(given: Mapping[str, Any]) -> bool:
    """Say whether a mask is asked for, and in a way that transformers does not refuse."""
    gives_dict = given.get("tokenize", True) and given.get("return_dict", True)
    clashes = given.get("continue_final_message") or given.get("sanitize_control_tokens")
    return bool(given.get("return_assistant_tokens_mask") and gives_dict and not clashes)


def marks_generation(template: str) -> bool:
    """Say whether a template itself marks what the assistant says."""
    return re.search(r"\{%[-+]?\s*generation\s*[-+]?%\}", template) is not None


def with_masks(
    tok: Tokenizer,
    adapter: PreTrainedTokenizerBase,
    template: str,
    given: Mapping[str, Any],
    inputs: BatchEncoding,
) -> BatchEncoding:
    """Add `assistant_masks` to what `apply_chat_template` made of the arguments `given`."""
    conversation = given["conversation"]
    is_batch = isinstance(conversation[0], list | tuple)
    variables = {**adapter.special_tokens_map, **given.get("kwargs", {})}
    for key in ("tools", "documents", "add_generation_prompt"):
        if key in given:
            variables[key] = given[key]

    masks = []
    conversations = conversation if is_batch else [conversation]
    for messages, row in zip(conversations, inputs.encodings, strict=True):
        # transformers' ids are those of the rendered prompt, whatever the messages spell.
        chat = tok.annotate_chat(messages, chat_template=template, parse_special=True, **variables)
        masks.append(_fitted(chat.ids, chat.assistant_mask, row, adapter.truncation_side))

    tensors = given.get("return_tensors")
    inputs["assistant_masks"] = masks if is_batch or tensors else masks[0]
    return inputs.convert_to_tensors(tensors)


def _fitted(ids: list[int], mask: list[int], row: Row, truncation_side: str) -> list[int]:
    """Truncate and pad a conversation's mask as its row is."""
    positions = [at for at, sequence in enumerate(row.sequence_ids) if sequence is not None]
    start = len(ids) - len(positions) if truncation_side == "left" else 0
    kept = slice(start, start + len(positions))

    row_ids = row.ids
    if ids[kept] != [row_ids[at] for at in positions]:
        raise ChatError(
            "The assistant's tokens cannot be found: transformers encodes this conversation in "
            "another way than annotate_chat. Mark them with {% generation %} in the template."
        )
    fitted = [0] * len(row)
    for at, value in zip(positions, mask[kept], strict=True):
        fitted[at] = value
    return fitted
