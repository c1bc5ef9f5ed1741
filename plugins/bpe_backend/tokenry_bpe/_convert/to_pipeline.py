"""Restates a rank file or a Tekken file as the pipeline of a `tokenizer.json`."""

from __future__ import annotations

from typing import Any

from tokenry.plugin import Source
from tokenry_bpe._components import Components, Pattern
from tokenry_bpe._convert.patterns import portable
from tokenry_bpe._patterns import GPT2
from tokenry_bpe._readers import reader_for
from tokenry_pretrained import merges_by_score


def restate(source: Source) -> dict[str, Any]:
    """Return the normalizer, pre-tokenizer, decoder and model that give the source's ids."""
    reader = reader_for(source)
    vocabulary = reader.read()
    components = reader.components(vocabulary.notes)
    scores = {name: -rank for name, rank in vocabulary.ids.items()}
    return {
        "normalizer": {"type": "NFC"} if components.normalizers else None,
        "pre_tokenizer": _pre_tokenizer(components),
        "decoder": _byte_level(),
        "model": {
            "type": "BPE",
            # tiktoken takes a piece that is a token as it is, even one that no merge would form.
            "ignore_merges": True,
            "vocab": vocabulary.ids,
            "merges": list(merges_by_score(scores)),
        },
    }


def _pre_tokenizer(components: Components) -> dict[str, Any]:
    (step,) = components.pre_tokenizers
    assert isinstance(step, Pattern)
    regex = portable(step)
    if regex == GPT2:
        return _byte_level(use_regex=True, add_prefix_space=components.prefix_space)

    split = {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}
    steps = [split, _byte_level()]
    if components.prefix_space:
        # After a split, ByteLevel would put its space before every piece.
        space = {"replacement": " ", "prepend_scheme": "always", "split": False}
        steps.insert(0, {"type": "Metaspace", **space})
    return {"type": "Sequence", "pretokenizers": steps}


def _byte_level(use_regex: bool = False, add_prefix_space: bool = False) -> dict[str, Any]:
    return {
        "type": "ByteLevel",
        "add_prefix_space": add_prefix_space,
        "trim_offsets": False,
        "use_regex": use_regex,
    }
