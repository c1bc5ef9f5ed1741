"""The call `tokenizer(texts, ...)`: transformers' keywords, as those of a `Tokenizer`."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Sequence
from copy import copy, deepcopy
from functools import cache, partial
from typing import Any

from transformers import BatchEncoding, PreTrainedTokenizerBase
from transformers.tokenization_utils_base import TruncationStrategy
from transformers.utils import PaddingStrategy

from tokenry import OptionError, Tokenizer, TokenryWarning
from tokenry_adapters._transformers.rows import LazyRows, Row


def encode(
    tok: Tokenizer,
    adapter: PreTrainedTokenizerBase,
    text: Any,
    text_pair: Any,
    *,
    is_split_into_words: bool = False,
    return_tensors: Any = None,
    return_length: bool = False,
    verbose: bool = True,
    as_target: bool = False,
    **keywords: Any,
) -> BatchEncoding:
    """Answer `_encode_plus`, with the adapter's state for what the keywords leave open."""
    texts, pairs, is_single = _read_batch(text, text_pair, is_split_into_words)
    options = _our_options(adapter, is_split_into_words=is_split_into_words, **keywords)
    if as_target:
        call = partial(tok, text_target=texts, text_pair_target=pairs, **options)
    else:
        call = partial(tok, texts, pairs, **options)

    # Where rows may differ in length, `BatchEncoding` converts them, under its own rules.
    is_even = options["padding"] == "longest" or (options["padding"] and options["truncation"])
    ours = return_tensors if is_even and return_tensors in ("np", "pt") else None
    columns = call(return_tensors=ours)
    ids = columns["input_ids"]

    if return_length:
        columns["length"] = [len(row) for row in ids]
    if not options["truncation"] and len(ids):
        adapter._eventual_warn_about_too_long_sequence(
            max(ids, key=len), keywords.get("max_length"), verbose
        )
    if is_single and return_tensors is None and not options["return_overflowing_tokens"]:
        # transformers leaves `length` a list even for one text.
        columns = {key: column if key == "length" else column[0] for key, column in columns.items()}

    n_sequences = 1 if pairs is None else 2
    rows = None
    if tok.supports("offsets"):
        rows = LazyRows(len(ids), partial(_make_rows, call, n_sequences, keywords.get("stride", 0)))
    return BatchEncoding(columns, rows, tensor_type=return_tensors, n_sequences=n_sequences)


def _make_rows(call: partial[dict[str, Any]], n_sequences: int, stride: int) -> list[Row]:
    """Encode the batch again, with offsets."""

    def encode_rows(**options: Any) -> tuple[list[Row], Sequence[int]]:
        columns = call(return_attention_mask=True, return_encodings=True, **options)
        masked = zip(columns["encodings"], columns["attention_mask"], strict=True)
        rows = [Row(encoding, mask, n_sequences) for encoding, mask in masked]
        return rows, columns.get("overflow_to_sample_mapping", range(len(rows)))

    @cache
    def windows_by_text() -> dict[int, list[Row]]:
        windows = defaultdict(list)
        overflowed = encode_rows(return_overflowing_tokens=True, stride=stride)
        for window, text in zip(*overflowed, strict=True):
            windows[text].append(window)
        return windows

    def later_windows(text: int) -> list[Row]:
        return windows_by_text()[text][1:]

    rows, texts = encode_rows()
    if call.keywords["truncation"]:
        for number, text in enumerate(texts):
            is_first_window = number == 0 or texts[number - 1] != text
            is_full = sum(rows[number].attention_mask) == call.keywords["max_length"]
            if is_first_window and is_full:
                rows[number].find_overflowing = partial(later_windows, text)
    return rows


def _our_options(
    adapter: PreTrainedTokenizerBase,
    *,
    is_split_into_words: bool,
    add_special_tokens: bool = True,
    padding_strategy: PaddingStrategy = PaddingStrategy.DO_NOT_PAD,
    truncation_strategy: TruncationStrategy = TruncationStrategy.DO_NOT_TRUNCATE,
    max_length: int | None = None,
    stride: int = 0,
    pad_to_multiple_of: int | None = None,
    padding_side: str | None = None,
    return_token_type_ids: bool | None = None,
    return_attention_mask: bool | None = None,
    return_overflowing_tokens: bool = False,
    return_special_tokens_mask: bool = False,
    return_offsets_mapping: bool = False,
    split_special_tokens: bool | None = None,
    **unknown: Any,
) -> dict[str, Any]:
    """Leave out what transformers passes over, such as a `stride` without windows."""
    if unknown:
        message = f"These keywords have no effect, as in transformers: {', '.join(unknown)}."
        warnings.warn(message, TokenryWarning, stacklevel=2)
    if return_token_type_ids is None:
        return_token_type_ids = "token_type_ids" in adapter.model_input_names
    if return_attention_mask is None:
        return_attention_mask = "attention_mask" in adapter.model_input_names
    if split_special_tokens is None:
        split_special_tokens = adapter.split_special_tokens

    options: dict[str, Any] = {
        "add_special_tokens": add_special_tokens,
        "parse_special": not split_special_tokens,
        "is_split_into_words": is_split_into_words,
        "return_token_type_ids": return_token_type_ids,
        "return_attention_mask": return_attention_mask,
        "return_special_tokens_mask": return_special_tokens_mask,
        "return_offsets_mapping": return_offsets_mapping,
        "return_overflowing_tokens": return_overflowing_tokens,
        "stride": stride if return_overflowing_tokens else 0,
        "padding": False,
        "truncation": False,
    }
    if truncation_strategy != TruncationStrategy.DO_NOT_TRUNCATE:
        options["truncation"] = truncation_strategy.value
        options["truncation_side"] = adapter.truncation_side
    if padding_strategy != PaddingStrategy.DO_NOT_PAD:
        options["padding"] = padding_strategy.value
        options["padding_side"] = padding_side or adapter.padding_side
        options["pad_id"] = adapter.pad_token_id
        options["pad_to_multiple_of"] = pad_to_multiple_of
    if options["truncation"] or options["padding"] == "max_length":
        options["max_length"] = max_length
    return options


def _read_batch(text: Any, pair: Any, words: bool) -> tuple[list[Any], list[Any] | None, bool]:
    """Return a batch of texts, that of their pairs, and whether the caller gave just one text."""
    if _is_text(text, words):
        pairs = [copy(pair)] if pair else None  # transformers drops an empty pair here
        return [copy(text)], pairs, True
    texts = _copied(text, words)
    if pair is not None:
        return texts, _copied(pair, words), False
    if not texts or _is_text(texts[0], words):
        return texts, None, False
    if not all(isinstance(item, list | tuple) and len(item) == 2 for item in texts):
        raise OptionError(
            "A batch holds texts, or else pairs of them. For lists of words, pass "
            "is_split_into_words=True."
        )
    firsts, seconds = zip(*texts, strict=True)
    return list(firsts), list(seconds), False


def _is_text(value: Any, words: bool) -> bool:
    if words and isinstance(value, list | tuple):
        return len(value) == 0 or isinstance(value[0], str)
    return isinstance(value, str)


def _copied(batch: Any, words: bool) -> list[Any]:
    """The look-ups read the batch again, by when the caller may have changed it."""
    if not isinstance(batch, list | tuple):
        raise OptionError(
            f"A batch is a list or a tuple of texts, not {type(batch).__name__}. Pass list(texts)."
        )
    return deepcopy(list(batch)) if words else list(batch)
