"""The families that ship their tokenizer as code, beside its files.

That code is never run. Each row says what its published source does.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tokenry.plugin import AddedToken
from tokenry_pretrained._families.bpe import QWEN_PATTERN
from tokenry_pretrained._families.family import Family, roles
from tokenry_pretrained._families.own_code_files import rename_unused_pieces, renumber_ranks
from tokenry_pretrained._families.sentencepiece import PREFIXES

_GLM4_PATTERN = QWEN_PATTERN.replace(r"|\p{N}|", r"|\p{N}{1,3}|")
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_BEFORE_WORD, _CONTRACTION = r"[^\r\n\p{L}\p{N}]?", "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
KIMI_PATTERN = (
    r"[\p{Han}]+"
    f"|{_BEFORE_WORD}{_UPPER}*{_LOWER}+{_CONTRACTION}"
    f"|{_BEFORE_WORD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

_END = "<|endoftext|>"
_EXTRAS = " ".join(f"<|extra_{number}|>" for number in range(205))
_GLM_MASKS = "[MASK] [gMASK] [sMASK]"
_GLM_SPEAKERS = "<|system|> <|user|> <|assistant|> <|observation|>"
_GLM_MEDIA = "<|begin_of_image|> <|end_of_image|> <|begin_of_video|> <|end_of_video|>"
_QWEN_TOKENS = f"{_END} <|im_start|> <|im_end|> {_EXTRAS}"
_QWEN_VISION = "<ref> </ref> <box> </box> <quad> </quad> <img> </img> <imgpad>"


def _special(name: str) -> AddedToken:
    # ChatGLM's "sop" and "eop" must not be found inside "sophist" or "people".
    return AddedToken(name, single_word=name.isalpha(), normalized=False, special=True)


def _in_order(names: str) -> Callable[[int], Sequence[AddedToken]]:
    return lambda first_id: [_special(name) for name in names.split()]


def _kimis_reserved(first_id: int) -> Sequence[AddedToken]:
    ids = range(first_id, first_id + 256)
    return [_special(f"<|reserved_token_{token_id}|>") for token_id in ids]


# A tokenizer.json is the truth, so these classes add no post-processor to one.
_OWN_CODE = Family(traits=frozenset({"ships_code", "keeps_stored_template"}))
_LIKE_LLAMA = _OWN_CODE._replace(
    format="sentencepiece",
    files=("tokenizer.model",),
    roles=roles(bos="<s>", eos="</s>", unk="<unk>"),
    config={"add_bos_token": True},
    rules=PREFIXES,
)
_CHATGLM3 = _LIKE_LLAMA._replace(
    roles=roles(eos="</s>", unk="<unk>", pad="<unk>", sop="sop"),
    single="[gMASK] sop A",
    pair="[gMASK] sop A B eos",
    config={"padding_side": "left"},
    numbered=_in_order(f"{_GLM_MASKS} sop eop {_GLM_SPEAKERS}"),
)
_QWEN = _OWN_CODE._replace(
    format="ranks",
    files=("qwen.tiktoken",),
    roles=roles(eos=_END),
    options={"pattern": QWEN_PATTERN, "nfc": True},
    numbered=_in_order(_QWEN_TOKENS),
    config={"extra_vocab_file": None},
    needs_unless={"extra_vocab_file": (None, "a second rank file")},
)

FAMILIES = {
    "baichuan": _LIKE_LLAMA,
    "chatglm": _CHATGLM3,
    "chatglm2": _CHATGLM3._replace(numbered=_in_order(f"{_GLM_MASKS} sop eop")),
    "chatglm4": _OWN_CODE._replace(
        format="ranks",
        files=("tokenizer.model",),
        roles=roles(eos=_END, pad=_END),
        single="[gMASK] <sop> A",
        pair="[gMASK] <sop> A B eos",
        config={"padding_side": "left"},
        options={"pattern": _GLM4_PATTERN},
        numbered=_in_order(f"{_END} {_GLM_MASKS} <sop> <eop> {_GLM_SPEAKERS} {_GLM_MEDIA}"),
    ),
    "hy": _QWEN._replace(
        files=("hy.tiktoken",),
        roles={},
        numbered=_in_order(f"{_END} <|startoftext|> <|bos|> <|eos|> <|pad|> {_EXTRAS}"),
        rewrite=renumber_ranks,
    ),
    "internlm2": _LIKE_LLAMA._replace(
        roles={**_LIKE_LLAMA.roles, **roles(pad="</s>")},
        config={"add_bos_token": True, "padding_side": "left"},
        rewrite=rename_unused_pieces,
    ),
    "kimi": _OWN_CODE._replace(
        format="ranks",
        files=("tiktoken.model",),
        options={"pattern": KIMI_PATTERN},
        numbered=_kimis_reserved,
    ),
    "qwen": _QWEN,
    "qwenvl": _QWEN._replace(
        numbered=_in_order(f"{_QWEN_TOKENS} {_QWEN_VISION}"),
        traits=_QWEN.traits | {"image_addresses"},
    ),
}
