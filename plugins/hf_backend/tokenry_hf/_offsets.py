"""Offsets that point at their token's text, also in the two places where `tokenizers`' lag.

1. Where a `Precompiled` normalizer removes the first characters of a text, or the first after an
   added token, the library forgets them, and every later offset is that much too early.
2. Where BPE drops a character that has no token, the later offsets in that word are too early.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import Any

import tokenizers
from tokenizers import normalizers

from tokenry.plugin import Spans, bytes_to_name
from tokenry_pretrained import Pipeline

Offsets = list[tuple[int, int]]

# A character map goes by graphemes. Each of these is one by itself, whatever stands beside it.
_CONTROLS = [chr(code) for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\0\r"]
_PLACEHOLDER = "\U000e0000"
_UTF8_BYTES = bytes([*range(0xC0), *range(0xC2, 0xF5)])
_BYTE_TOKEN = re.compile("<0x[0-9A-F]{2}>")
_DROPPED = "\0a character without a token"


class OffsetFinder:
    """Encodes with offsets. `tokenizer` gives the ids, and its model has the tokens `names`."""

    def __init__(self, pipeline: Pipeline, names: Collection[str], tokenizer: Any) -> None:
        self._tokenizer = self._aligned = tokenizer
        steps = pipeline.steps("normalizer")
        if any(step["type"] == "Precompiled" for step in steps):
            self._aligned = _variant(tokenizer, tokenizer.model, _shielded(steps))
        self._unmerged = None
        if _may_drop(tokenizer.model, pipeline):
            model = _unmerged(tokenizer.model, names)
            self._unmerged = _variant(tokenizer, model, self._aligned.normalizer)

    def spans(self, text: str) -> Spans:
        """Return a text's ids, offsets and word ids."""
        found = self._spans(text)
        if self._aligned is self._tokenizer or not found.offsets:
            return found
        ids = self._tokenizer.encode_batch_fast([text], add_special_tokens=False)[0].ids
        if found.ids == ids:
            return found
        # `Metaspace` may mark only the word at offset 0, so there the lag has a say in the ids.
        # They are those of the text without its removed characters.
        removed = self._count_removed(text)
        found = self._spans(text[removed:])
        if found.ids == ids:
            shifted = [(removed + start, removed + end) for start, end in found.offsets]
            return found._replace(offsets=shifted)
        lagging = self._tokenizer.encode(text, add_special_tokens=False)
        return Spans(lagging.ids, lagging.offsets, lagging.word_ids)

    def _count_removed(self, text: str) -> int:
        normalize = self._tokenizer.normalizer.normalize_str
        kept = (index for index, character in enumerate(text) if normalize(character))
        return next(kept, len(text))

    def _spans(self, text: str) -> Spans:
        encoding = self._aligned.encode(text, add_special_tokens=False)
        offsets = encoding.offsets
        if self._unmerged is not None:
            symbols = self._unmerged.encode(text, add_special_tokens=False)
            if _DROPPED in symbols.tokens:
                prefix = self._tokenizer.model.continuing_subword_prefix or ""
                offsets = _offsets_around_drops(encoding, symbols, prefix)
        return Spans(encoding.ids, offsets, encoding.word_ids)


def _variant(tokenizer: Any, model: Any, normalizer: Any) -> Any:
    """Return a tokenizer that cuts a text into the same words."""
    variant = tokenizers.Tokenizer(model)
    variant.normalizer = normalizer
    variant.pre_tokenizer = tokenizer.pre_tokenizer
    added = tokenizer.get_added_tokens_decoder()
    variant.add_tokens([added[token_id] for token_id in sorted(added)])
    variant.encode_special_tokens = True
    return variant


# A character map that removes characters


def _shielded(steps: list[dict[str, Any]]) -> Any:
    """Return the same normalizer, with each character map between steps that keep offsets true."""
    chain = []
    for step in steps:
        document = {"normalizer": step, "model": {"type": "BPE", "vocab": {}, "merges": []}}
        normalizer = tokenizers.Tokenizer.from_str(json.dumps(document)).normalizer
        chain += _around_map(normalizer) if step["type"] == "Precompiled" else [normalizer]
    return normalizers.Sequence(chain)


def _around_map(character_map: Any) -> list[Any]:
    steps, mapped = [character_map], character_map.normalize_str
    # The map books a removed character on the one before it, so that the "i" of a ligature "fi"
    # would point at a control character that follows. `Replace` removes these in its place.
    removed = "".join(rf"\x{{{ord(control):x}}}" for control in _CONTROLS if not mapped(control))
    if removed and mapped(_PLACEHOLDER) == _PLACEHOLDER:
        hide = normalizers.Replace(tokenizers.Regex(f"[{removed}]"), _PLACEHOLDER)
        steps = [hide, *steps, normalizers.Replace(_PLACEHOLDER, "")]
    # Any other needs a character before it, and whatever the map makes of that is taken off again.
    if shield := next(filter(mapped, _CONTROLS), None):
        at_start = tokenizers.Regex(rf"\A[\s\S]{{{len(mapped(shield))}}}")
        steps = [normalizers.Prepend(shield), *steps, normalizers.Replace(at_start, "")]
    return steps


# BPE that drops a character


def _may_drop(model: Any, pipeline: Pipeline) -> bool:
    if not isinstance(model, tokenizers.models.BPE) or model.unk_token is not None:
        return False
    last_steps = pipeline.steps("pre_tokenizer")[-1:]
    is_byte_level = [step["type"] for step in last_steps] == ["ByteLevel"]
    if model.byte_fallback:
        alphabet = [f"<0x{byte:02X}>" for byte in _UTF8_BYTES]
    elif is_byte_level and not (model.continuing_subword_prefix or model.end_of_word_suffix):
        alphabet = list(bytes_to_name(_UTF8_BYTES))
    else:
        return True
    return any(model.token_to_id(name) is None for name in alphabet)


def _unmerged(model: Any, names: Collection[str]) -> Any:
    """Return a model that gives the symbols from which merging starts, and marks those dropped."""
    prefix, suffix = model.continuing_subword_prefix or "", model.end_of_word_suffix or ""
    longest = len(prefix) + 1 + len(suffix)
    symbols = [name for name in names if len(name) <= longest or _BYTE_TOKEN.fullmatch(name)]
    return tokenizers.models.BPE(
        {name: symbol_id for symbol_id, name in enumerate([_DROPPED, *symbols])},
        merges=[],
        unk_token=_DROPPED,
        continuing_subword_prefix=prefix,
        end_of_word_suffix=suffix,
        byte_fallback=model.byte_fallback,
    )


def _offsets_around_drops(encoding: Any, symbols: Any, prefix: str) -> Offsets:
    """Give each token the span of the symbols that it was merged from."""
    symbols_by_word = dict(_words(symbols))
    offsets: Offsets = []
    for word_id, tokens in _words(encoding):
        kept = [symbol for symbol in symbols_by_word[word_id] if symbol[0] != _DROPPED]
        merged = _merged_offsets([name for name, _ in tokens], iter(kept), prefix)
        # With `ignore_merges`, a whole word may be a token although a character of it is not.
        offsets += merged or [span for _, span in tokens]
    return offsets


def _words(encoding: Any) -> Iterator[tuple[int, list[tuple[str, tuple[int, int]]]]]:
    """Yield each word's id, with the name and the offsets of each of its tokens."""
    tokens = zip(encoding.word_ids, encoding.tokens, encoding.offsets, strict=True)
    for word_id, word in groupby(tokens, key=lambda token: token[0]):
        yield word_id, [(name, span) for _, name, span in word]


def _merged_offsets(
    names: list[str], symbols: Iterator[tuple[str, tuple[int, int]]], prefix: str
) -> Offsets | None:
    """Join symbols as BPE does until they spell each name in turn. Return None if they do not."""
    offsets = []
    for name in names:
        spelt, spans = "", []
        for symbol, span in symbols:
            spelt += symbol[len(prefix) :] if spelt else symbol
            spans.append(span)
            if len(spelt) >= len(name):
                break
        if spelt != name:
            return None
        offsets.append((spans[0][0], spans[-1][1]))
    return offsets
