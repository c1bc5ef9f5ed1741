"""The families whose vocabulary is a `vocab.json` with its `merges.txt`, or Tekken."""

from typing import Any

from tokenry_pretrained._families.family import Family, roles
from tokenry_pretrained._families.wordpiece import BERT, BERT_NORMALIZER

_END = "<|endoftext|>"
_BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
_DIGITS = {"type": "Digits", "individual_digits": True}
_NFC = {"type": "NFC"}


def _in_turn(*steps: dict[str, Any]) -> dict[str, Any]:
    return {"type": "Sequence", "pretokenizers": list(steps)}


def _split(pattern: dict[str, str], behavior: str, invert: bool = False) -> dict[str, Any]:
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}


ROBERTA = Family(
    "vocab.json",
    roles(bos="<s>", eos="</s>", unk="<unk>", sep="</s>", pad="<pad>", cls="<s>", mask="<mask>"),
    "cls A sep",
    "cls A sep sep B sep",
    {"trim_offsets": True},
)
GPT2 = Family("vocab.json", roles(bos=_END, eos=_END, unk=_END))
QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_QWEN = Family(
    "vocab.json",
    roles(eos=_END, unk=_END, pad=_END),
    pattern=QWEN_PATTERN,
)
# BPE over the characters of BERT's words, each of which ends in a mark.
_WORDS = {
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "model": {"end_of_word_suffix": "</w>"},
    "decoder": {"type": "BPEDecoder", "suffix": "</w>"},
}
_CLIP_WORDS = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
)
_CLIP_SPACES = {"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "}

FAMILIES = {
    "blenderbot": ROBERTA._replace(
        single="A eos",
        pair="A eos",
        config={"add_prefix_space": True},
        lstrip=("mask_token",),
        traits=frozenset({"keeps_stored_template"}),
    ),
    "clip": Family(
        "vocab.json",
        roles(bos="<|startoftext|>", eos=_END, unk=_END, pad=_END),
        "bos A eos",
        "bos A eos eos B eos",
        pipeline={
            "normalizer": {
                "type": "Sequence",
                "normalizers": [_NFC, _CLIP_SPACES, {"type": "Lowercase"}],
            },
            "pre_tokenizer": _in_turn(_split({"Regex": _CLIP_WORDS}, "Removed", True), _BYTES),
            "model": _WORDS["model"],
        },
    ),
    "codegen": GPT2._replace(config={"return_token_type_ids": False}),
    "cohere": Family(
        "vocab.json",
        roles(bos="<BOS_TOKEN>", eos="<|END_OF_TURN_TOKEN|>", unk="<UNK>", sep="<SEP>")
        | roles(pad="<PAD>", cls="<CLS>", mask="<MASK_TOKEN>"),
        config={"padding_side": "left"},
        pipeline={"normalizer": _NFC, "pre_tokenizer": _in_turn(_DIGITS, _BYTES)},
    ),
    "deberta": Family(
        "vocab.json",
        {**BERT.roles, **roles(bos="[CLS]", eos="[SEP]")},
        "cls A sep",
        "cls A sep sep B sep",
        type_ids=True,
    ),
    "gpt2": GPT2,
    "gptneox": GPT2._replace(
        roles={**GPT2.roles, **roles(pad="<|padding|>")},
        pipeline={"normalizer": _NFC},
    ),
    "herbert": Family(
        "vocab.json",
        roles(unk="<unk>", sep="</s>", pad="<pad>", cls="<s>", mask="<mask>"),
        BERT.single,
        BERT.pair,
        pipeline={**_WORDS, "normalizer": BERT_NORMALIZER | {"strip_accents": False}},
    ),
    "layoutlmv3": ROBERTA._replace(config={**ROBERTA.config, "add_prefix_space": True}),
    "luke": ROBERTA._replace(roles={**ROBERTA.roles, **roles(entity_1="<ent>", entity_2="<ent2>")}),
    "markuplm": ROBERTA._replace(
        pair="cls A sep B sep", config={}, type_ids=True, lstrip=("mask_token",)
    ),
    "mistralcommon": Family("tekken", config={"add_bos_token": True, "padding_side": "left"}),
    "nougat": Family(
        "vocab.json",
        roles(bos="<s>", eos="</s>", unk="<unk>", pad="<pad>"),
        "bos A eos",
        "A B:1",
        pipeline={
            "normalizer": {"type": "NFKC"},
            "pre_tokenizer": _in_turn(
                _split({"String": "SPL1T-TH1S-Pl3A5E"}, "Removed"),
                _DIGITS,
                _split({"String": "\n"}, "Isolated"),
                _BYTES,
            ),
        },
    ),
    "openaigpt": Family(
        "vocab.json",
        roles(unk="<unk>"),
        pipeline={**_WORDS, "normalizer": BERT_NORMALIZER | {"lowercase": True}},
    ),
    "qwen2": _QWEN,
    "qwen35": _QWEN._replace(
        pattern=r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
        r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
    "roberta": ROBERTA,
}
