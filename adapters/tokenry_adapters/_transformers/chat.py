"""`apply_chat_template`, where it gives ids.

transformers renders a chat and then encodes the text, so a message that spells `<|im_end|>` ends
its turn. Here the ids come from `encode_chat`, and only their padding from transformers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

from transformers import BatchEncoding, PreTrainedTokenizerBase
from transformers.tokenization_utils_base import TruncationStrategy

from tokenry import ChatError, OptionError, Tokenizer
from tokenry_adapters._transformers.rows import LazyRows

# The `tokenizer_kwargs` that need only ids. Any other, such as offsets, needs the prompt's text.
_PADDING_KEYWORDS = frozenset({"pad_to_multiple_of", "padding_side", "return_attention_mask"})
_PROMPT_SWITCHES = ("add_generation_prompt", "continue_final_message")


class Chats(NamedTuple):
    """The conversations of one call, with the keywords that `Tokenizer.render_chat` takes."""

    tok: Tokenizer
    conversations: list[Any]
    is_batch: bool
    keywords: dict[str, Any]

    def prompts(self) -> list[str]:
        """Return each conversation's text."""
        return [self.tok.render_chat(messages, **self.keywords) for messages in self.conversations]


def template_variables(keywords: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords that are meant for the template, and refuse a misspelt switch."""
    for name in keywords:
        if meant := get_close_matches(name, _PROMPT_SWITCHES, n=1, cutoff=0.9):
            raise OptionError(f"Nothing reads the keyword {name}=. Did you mean {meant[0]}=?")
    # Many programs pass this one, which does nothing in transformers and which Tokenry refuses.
    return {name: value for name, value in keywords.items() if name != "add_special_tokens"}


def read_chats(tok: Tokenizer, conversation: Any, keywords: dict[str, Any]) -> Chats:
    """Tell one conversation from a batch of them, as transformers does."""
    is_list = isinstance(conversation, list | tuple)
    if is_list and not conversation:
        raise OptionError("The conversation is empty. Give at least one message.")
    first = conversation[0] if is_list else None
    is_batch = isinstance(first, list | tuple) or hasattr(first, "messages")
    given = conversation if is_batch else [conversation]
    return Chats(tok, [getattr(chat, "messages", chat) for chat in given], is_batch, keywords)


def chat_inputs(
    adapter: PreTrainedTokenizerBase,
    chats: Chats,
    call_keywords: dict[str, Any],
    *,
    guarded: bool,
    with_masks: bool,
    return_tensors: Any,
) -> BatchEncoding:
    """Return a model's inputs. `call_keywords` are those of the call that pad and truncate."""
    keywords = chats.keywords if guarded else chats.keywords | {"parse_special": True}
    if with_masks:
        annotated = [chats.tok.annotate_chat(chat, **keywords) for chat in chats.conversations]
        ids = [chat.ids for chat in annotated]
    else:
        ids = [chats.tok.encode_chat(chat, **keywords) for chat in chats.conversations]

    encode_prompts = partial(_encode_prompts, adapter, chats, ids, call_keywords)
    from_ids = call_keywords.keys() <= {"padding", "truncation", "max_length", *_PADDING_KEYWORDS}
    if from_ids:
        columns = _truncate_and_pad(adapter, ids, **call_keywords)
        rows = LazyRows(len(ids), lambda: list(encode_prompts().encodings))
    else:
        inputs = encode_prompts()
        columns, rows = dict(inputs), inputs.encodings

    if with_masks:
        if "overflow_to_sample_mapping" in columns:
            raise OptionError("A chat's assistant mask cannot overflow into windows. Truncate it.")
        masks = [chat.assistant_mask for chat in annotated]
        columns["assistant_masks"] = _fit_masks(adapter, masks, call_keywords)
    if not (chats.is_batch or return_tensors or "overflow_to_sample_mapping" in columns):
        columns = {key: column if key == "length" else column[0] for key, column in columns.items()}
    has_rows = chats.tok.supports("offsets")
    return BatchEncoding(columns, rows if has_rows else None, return_tensors, n_sequences=1)


def _truncate_and_pad(
    adapter: PreTrainedTokenizerBase,
    rows: Sequence[list[int]],
    *,
    padding: Any,
    truncation: Any,
    max_length: int | None,
    **padding_keywords: Any,
) -> dict[str, Any]:
    """Shape rows of ids as the call shapes those of texts."""
    padding, truncation, max_length, _ = adapter._get_padding_truncation_strategies(
        padding, truncation, max_length, padding_keywords.get("pad_to_multiple_of")
    )
    if truncation == TruncationStrategy.DO_NOT_TRUNCATE:
        adapter._eventual_warn_about_too_long_sequence(max(rows, key=len), max_length, True)
    elif adapter.truncation_side == "left":
        rows = [row[max(len(row) - max_length, 0) :] for row in rows]
    else:
        rows = [row[:max_length] for row in rows]

    columns = {"input_ids": rows}
    if "token_type_ids" in adapter.model_input_names:
        columns["token_type_ids"] = [[0] * len(row) for row in rows]
    padded = adapter.pad(columns, padding, max_length, verbose=False, **padding_keywords)
    return dict(padded)


def _fit_masks(
    adapter: PreTrainedTokenizerBase, masks: list[list[int]], call_keywords: dict[str, Any]
) -> list[list[int]]:
    """Truncate and pad masks as their rows are, with 0 on the padding."""
    shaping = {"padding", "truncation", "max_length", *_PADDING_KEYWORDS} & call_keywords.keys()
    keywords = {key: call_keywords[key] for key in shaping} | {"return_attention_mask": True}
    shaped = _truncate_and_pad(adapter, masks, **keywords)
    return [
        [said if is_token else 0 for said, is_token in zip(mask, attention, strict=True)]
        for mask, attention in zip(shaped["input_ids"], shaped["attention_mask"], strict=True)
    ]


def _encode_prompts(
    adapter: PreTrainedTokenizerBase,
    chats: Chats,
    ids: list[list[int]],
    call_keywords: dict[str, Any],
) -> BatchEncoding:
    """Encode the chats' text, for offsets and their like. That must give the guarded `ids`."""
    prompts = chats.prompts()
    call: Callable[..., BatchEncoding] = partial(
        adapter, prompts, add_special_tokens=False, split_special_tokens=False
    )
    if call(verbose=False)["input_ids"] != ids:
        raise ChatError(
            "A message spells a control token, which stays text, so the prompt's text does not "
            "give this chat's ids. Ask only for ids and masks, and not for offsets or windows."
        )
    return call(**call_keywords)
