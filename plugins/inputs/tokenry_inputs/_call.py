"""Calling a tokenizer: by the engine in one step where it can, and otherwise row by row."""

from __future__ import annotations

from typing import Any

from tokenry import OptionError
from tokenry.plugin import ParseSpecial, TokenCodec
from tokenry_inputs._columns import finish
from tokenry_inputs._plan import Plan, plan_for
from tokenry_inputs._rows import row_by_row
from tokenry_inputs._samples import read_samples
from tokenry_inputs._shape import Padding

# A lone row is its own longest, so this adds nothing to it.
_TO_ITSELF = Padding(pad_id=0, length=None, multiple=1, left=False)


def call(
    codec: TokenCodec,
    texts: Any,
    pairs: Any,
    *,
    parse_special: ParseSpecial,
    text_target: Any = None,
    text_pair_target: Any = None,
    **options: Any,
) -> dict[str, Any]:
    """Do what `Tokenizer.__call__` describes."""
    words = options["is_split_into_words"]
    if options["return_attention_mask"] is None:
        options["return_attention_mask"] = codec.settings.attention_mask
    if text_target is None and text_pair_target is None:
        return _model_inputs(codec, *read_samples(texts, pairs, words), parse_special, options)
    targets, one_target = read_samples(text_target, text_pair_target, words)
    labels = _model_inputs(codec.target, targets, one_target, parse_special, options)
    if texts is None and pairs is None:
        return labels

    sides, is_single = read_samples(texts, pairs, words)
    if (is_single, len(sides[0])) != (one_target, len(targets[0])):
        raise OptionError(
            f"There are {len(sides[0])} texts and {len(targets[0])} targets. Give one of each, "
            "or two lists of the same length."
        )
    if options["return_overflowing_tokens"]:
        raise OptionError(
            "The windows of texts and of their targets do not pair up. Encode them in two calls."
        )
    inputs = _model_inputs(codec, sides, is_single, parse_special, options)
    return inputs | {"labels": labels["input_ids"]}


def _model_inputs(
    codec: TokenCodec,
    sides: list[list[Any]],
    is_single: bool,
    parse: ParseSpecial,
    options: dict[str, Any],
) -> dict[str, Any]:
    plan = plan_for(codec, len(sides) == 2, options)
    if plan.is_fillable and (filled := _filled_by_engine(codec, sides, plan, parse)):
        return filled if plan.library else finish(filled, None, is_single)
    columns = row_by_row(codec, sides, plan, parse)
    # One text may overflow into several rows, so it is a batch then.
    return finish(columns, plan.library, is_single and plan.stride is None)


def _filled_by_engine(
    codec: TokenCodec, sides: list[list[str]], plan: Plan, parse: ParseSpecial
) -> dict[str, Any] | None:
    """Return the columns, or None to leave them to the general way, which explains any fault."""
    truncation, padding, _ = plan.shape
    rows = len(sides[0])
    if padding is None and rows == 1:
        padding = _TO_ITSELF
    encode_padded = codec.calls_for(parse).encode_padded
    if encode_padded is None or padding is None:
        return None
    try:
        filled = encode_padded(sides, plan.slots, truncation, padding, plan.keys, plan.threads)
    except (TypeError, UnicodeEncodeError):
        return None
    except BaseException as error:
        codec.backend.fail(error)
    if filled is None:
        return None
    buffer, width = filled
    size, library = rows * width, plan.library
    if size == 0:
        return None  # neither PyTorch nor a memoryview takes an empty buffer
    if library is None:
        planes = memoryview(buffer).cast("B").cast("q", (len(plan.keys), rows, width)).tolist()
        return dict(zip(plan.keys, planes, strict=True))
    columns = {}
    for number, key in enumerate(plan.keys):
        flat = library.frombuffer(buffer, dtype=library.int64, count=size, offset=number * size * 8)
        columns[key] = flat.reshape(rows, width)
    return columns
