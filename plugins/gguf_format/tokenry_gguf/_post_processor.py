"""The tokens that llama.cpp puts around a text, as the post-processor of a `tokenizer.json`."""

from __future__ import annotations

from tokenry_gguf._metadata import Metadata
from tokenry_gguf._pre_tokenizers import PRE_RULES, PreRules
from tokenry_gguf._steps import Step
from tokenry_gguf._vocabulary import GgufVocabulary

_TEXTS = ("A", "B")
_SEPARATING_PRES = ("roberta-bpe", "jina-v1-en", "jina-v2-code")


def post_processor(
    metadata: Metadata, vocabulary: GgufVocabulary, model: str, rules: PreRules | None
) -> Step:
    """Return the step, given the file's `tokenizer.ggml.model` and the rules of its `pre`."""
    single, pair = _layouts(metadata, vocabulary, model, rules)
    names = {}
    for role in pair:
        if role not in _TEXTS:
            if role not in vocabulary.role_ids:
                raise metadata.file.invalid(f"it adds a {role} token to each text, and names none")
            names[role] = vocabulary.names[vocabulary.role_ids[role]]
    return {
        "type": "TemplateProcessing",
        "single": _slots(single, names),
        "pair": _slots(pair, names),
        "special_tokens": {
            name: {"id": name, "ids": [vocabulary.role_ids[role]], "tokens": [name]}
            for role, name in names.items()
        },
    }


def _layouts(
    metadata: Metadata, vocabulary: GgufVocabulary, model: str, rules: PreRules | None
) -> tuple[list[str], list[str]]:
    """Return the order of roles and texts for one text, and for a pair."""
    if model == "bert":
        return ["cls", "A", "sep"], ["cls", "A", "sep", "B", "sep"]
    adds_bos = metadata.get(".add_bos_token", rules.bos if rules else model == "llama")
    # llama.cpp overrules the file for Gemma 4, whose early conversions were wrong.
    start = ["bos"] if adds_bos or rules is PRE_RULES["gemma4"] else []
    end = ["eos"] if metadata.get(".add_eos_token", model == "t5") else []
    separates = metadata.get(".add_sep_token", metadata.get(".pre", "") in _SEPARATING_PRES)
    between = ["sep"] if separates and "sep" in vocabulary.role_ids else start
    single = [*start, "A", *end]
    return single, [*single, *between, "B", *end]


def _slots(layout: list[str], names: dict[str, str]) -> list[Step]:
    slots: list[Step] = []
    type_id = 0
    for word in layout:
        if word == "B":
            type_id = 1
        if word in _TEXTS:
            slots.append({"Sequence": {"id": word, "type_id": type_id}})
        else:
            slots.append({"SpecialToken": {"id": names[word], "type_id": type_id}})
    return slots
