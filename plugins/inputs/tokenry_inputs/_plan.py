"""A call's keywords, checked and settled against the tokenizer."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

from tokenry import OptionError
from tokenry.plugin import Slot, TokenCodec, check_flags, thread_count
from tokenry_inputs._annotate import slots
from tokenry_inputs._columns import tensor_library
from tokenry_inputs._shape import Shape, settle

_MOST_PLANS = 64
# The columns that an engine's `encode_padded` can fill.
_FILLABLE = {"input_ids", "token_type_ids", "attention_mask", "special_tokens_mask"}


class Plan(NamedTuple):
    """What to make of any texts."""

    keys: tuple[str, ...]
    slots: tuple[Slot, ...]
    shape: Shape
    stride: int | None  # None where what is cut off is dropped
    words: bool
    library: Any  # NumPy, PyTorch, or None for lists
    is_fillable: bool  # the result is plain numbers, which an engine may fill in at once
    threads: int


def plan_for(codec: TokenCodec, is_pair: bool, options: dict[str, Any]) -> Plan:
    """Return the plan for these keywords. It is kept: making one costs as much as a small batch."""
    plans: dict[tuple[Any, ...], Plan] = codec.memo.setdefault("plans", {})
    key = (is_pair, *options.values())
    try:
        plan = plans.get(key)
    except TypeError:  # such as a length in an array, which has no hash
        return _make_plan(codec, is_pair, **options)
    if plan is None:
        if len(plans) >= _MOST_PLANS:
            plans.clear()
        plan = plans[key] = _make_plan(codec, is_pair, **options)
    return plan


def _make_plan(
    codec: TokenCodec,
    is_pair: bool,
    *,
    stride: int,
    return_tensors: str | None,
    add_special_tokens: bool,
    is_split_into_words: bool,
    return_attention_mask: bool,
    return_token_type_ids: bool | None,
    return_offsets_mapping: bool,
    return_special_tokens_mask: bool,
    return_word_ids: bool,
    return_encodings: bool,
    return_overflowing_tokens: bool,
    **cutting_and_padding: Any,
) -> Plan:
    check_flags(
        add_special_tokens=add_special_tokens,
        is_split_into_words=is_split_into_words,
        return_attention_mask=return_attention_mask,
        return_token_type_ids=return_token_type_ids,
        return_offsets_mapping=return_offsets_mapping,
        return_special_tokens_mask=return_special_tokens_mask,
        return_word_ids=return_word_ids,
        return_encodings=return_encodings,
        return_overflowing_tokens=return_overflowing_tokens,
    )
    shape = settle(codec, **cutting_and_padding)
    if operator.index(stride) < 0:
        raise OptionError(f"stride must not be negative, and is {stride}.")
    if stride and not return_overflowing_tokens:
        raise OptionError("stride is the overlap of windows. Pass return_overflowing_tokens=True.")

    if return_token_type_ids is None:
        return_token_type_ids = codec.settings.type_ids
    wanted = {
        "input_ids": True,
        "token_type_ids": return_token_type_ids,
        "attention_mask": return_attention_mask,
        "special_tokens_mask": return_special_tokens_mask,
        "offset_mapping": return_offsets_mapping,
        "word_ids": return_word_ids,
        "encodings": return_encodings,
        "overflow_to_sample_mapping": return_overflowing_tokens,
    }
    keys = tuple(key for key, is_wanted in wanted.items() if is_wanted)
    return Plan(
        keys=keys,
        slots=slots(codec, 2 if is_pair else 1, add_special_tokens),
        shape=shape,
        stride=stride if return_overflowing_tokens else None,
        words=is_split_into_words,
        library=tensor_library(return_tensors),
        is_fillable=_FILLABLE.issuperset(keys) and shape.limit is None and not is_split_into_words,
        threads=thread_count(),
    )
