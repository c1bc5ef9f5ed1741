"""The families whose vocabulary is a SentencePiece model."""

from tokenry_pretrained._families.bpe import ROBERTA
from tokenry_pretrained._families.family import Decoding, Family, roles
from tokenry_pretrained._families.wordpiece import BERT

PREFIXES = frozenset({"prefix_after_tokens"})
MASK = ("mask_token",)
STRIPS = Decoding(strips=True)
PLAIN_ROLES = roles(bos="<s>", eos="</s>", unk="<unk>", pad="<pad>")
_AS_WRITTEN = {"do_lower_case": False, "keep_accents": True}

XLMR = ROBERTA._replace(
    format="sentencepiece", config={}, rules=PREFIXES | {"fairseq_ids"}, appended=("<mask>",)
)
T5 = Family(
    "sentencepiece",
    roles(eos="</s>", unk="<unk>", pad="<pad>"),
    "A eos",
    "A eos B eos",
    {"extra_ids": 100},
    rules=PREFIXES,
)
_ALBERT = BERT._replace(
    format="sentencepiece",
    roles={**BERT.roles, **roles(bos="[CLS]", eos="[SEP]", unk="<unk>", pad="<pad>")},
    config={"do_lower_case": True, "keep_accents": False},
    rules=PREFIXES | {"plain_quotes", "comma_after_digit"},
)
_LLAMA = Family(
    "sentencepiece",
    roles(bos="<s>", eos="</s>", unk="<unk>"),
    config={"add_bos_token": True, "legacy": False, "padding_side": "left"},
    rules_if={"legacy": "prefix_after_tokens"},
)
_GEMMA = Family(
    "sentencepiece",
    roles(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>"),
    config={"add_bos_token": True, "padding_side": "left"},
)
_CTC = Decoding(ctc="skipped_is_blank", with_pipeline=True)
_INFILLING = roles(prefix="▁<PRE>", middle="▁<MID>", suffix="▁<SUF>", eot="▁<EOT>")

FAMILIES = {
    "albert": _ALBERT,
    "barthez": XLMR._replace(
        rules=PREFIXES, appended=(), lstrip=MASK, traits=frozenset({"keeps_stored_template"})
    ),
    "bartpho": XLMR._replace(
        rules=PREFIXES,
        files=("sentencepiece.bpe.model", "dict.txt"),
        lstrip=MASK,
        decoding=STRIPS,
    ),
    "bertgeneration": Family(
        "sentencepiece", PLAIN_ROLES | roles(sep="<::::>"), rules=PREFIXES, decoding=STRIPS
    ),
    "bigbird": Family(
        "sentencepiece",
        {**BERT.roles, **PLAIN_ROLES},
        BERT.single,
        BERT.pair,
        rules=PREFIXES,
        lstrip=MASK,
    ),
    "camembert": XLMR._replace(rules=PREFIXES | {"camembert_ids"}, lstrip=MASK),
    "codellama": _LLAMA._replace(
        roles={**_LLAMA.roles, **_INFILLING},
        config={**_LLAMA.config, "fill_token": "<FILL_ME>"},
    ),
    "debertav2": BERT._replace(
        format="sentencepiece",
        roles={**BERT.roles, **roles(bos="[CLS]", eos="[SEP]")},
        config={"do_lower_case": False, "split_by_punct": False},
        rules=PREFIXES,
        files=("spm.model",),
        needs_unless={"split_by_punct": (False, "its tokenizer.json, to split at punctuation")},
    ),
    "ergo": Family(
        "sentencepiece",
        roles(bos="<bos>", eos="<ctrl100>", unk="<unk>", pad="<pad>"),
        config={"add_prefix_space": False, "padding_side": "left"},
    ),
    "fnet": _ALBERT._replace(
        config={**_AS_WRITTEN, "model_input_names": ["input_ids", "token_type_ids"]},
        traits=frozenset({"keeps_stored_template", "pipeline_outranks_config"}),
    ),
    "gemma": _GEMMA,
    "gptsw3": Family(
        "sentencepiece",
        PLAIN_ROLES | roles(eos="<|endoftext|>"),
        rules=PREFIXES | {"printable_nfc"},
    ),
    "lasr": T5._replace(
        config={**T5.config, "group_tokens": True},
        decoding=_CTC,
        traits=frozenset({"extra_ids_rise"}),
    ),
    "layoutxlm": XLMR._replace(lstrip=MASK),
    "llama": _LLAMA,
    "mluke": XLMR._replace(
        roles={**XLMR.roles, **roles(entity_1="<ent>", entity_2="<ent2>")},
        lstrip=MASK,
        traits=frozenset({"keeps_stored_template"}),
    ),
    "parakeet": Family("sentencepiece", config={"group_tokens": True}, decoding=_CTC),
    "pegasus": T5._replace(
        roles={**T5.roles, **roles(mask="<mask_2>")},
        pair="A B eos",
        config={"offset": 103},
        rules=PREFIXES | {"pegasus_ids"},
        needs_unless={"offset": (103, "its tokenizer.json, to number its tokens")},
    ),
    "reformer": Family("sentencepiece", roles(eos="</s>", unk="<unk>"), rules=PREFIXES),
    "rembert": _ALBERT._replace(
        config=_AS_WRITTEN,
        type_ids=False,
        rules=PREFIXES | {"plain_quotes"},
        files=("sentencepiece.model",),
    ),
    "siglip": T5._replace(
        roles=roles(eos="</s>", unk="<unk>", pad="</s>"),
        config={"do_lower_case": True, "model_max_length": 64},
        rules=frozenset({"bare_words"}),
        lstrip=("eos_token", "unk_token"),
        rstrip=("eos_token", "unk_token"),
        decoding=STRIPS,
    ),
    "siglip2": _GEMMA._replace(
        config={"do_lower_case": True, "padding_side": "left"},
        traits=frozenset({"defaults_outrank_pipeline"}),
    ),
    "speecht5": Family(
        "sentencepiece",
        PLAIN_ROLES,
        "A eos",
        "A B eos",
        {"normalize": False},
        rules=PREFIXES,
        files=("spm_char.model",),
        decoding=STRIPS,
        needs_unless={"normalize": (False, "a phonemiser's front end, to spell numbers as words")},
    ),
    "t5": T5,
    "tipsv2": Family(
        "sentencepiece",
        roles(unk="<unk>", pad="<pad>"),
        config={"do_lower_case": True, "model_max_length": 64},
        rules=PREFIXES,
    ),
    "udop": T5._replace(roles={**T5.roles, **roles(sep="</s>")}, config={}),
    "videoprism": T5._replace(single=None, pair=""),
    "xglm": XLMR._replace(
        roles=PLAIN_ROLES | roles(sep="</s>", cls="<s>"),
        single="eos A",
        pair="eos A eos eos B",
        appended=tuple(f"<madeupword{number}>" for number in range(7)),
    ),
    "xlmroberta": XLMR,
    "xlnet": Family(
        "sentencepiece",
        PLAIN_ROLES | roles(sep="<sep>", cls="<cls>", mask="<mask>"),
        "A sep cls:2",
        "A sep B:1 sep:1 cls:2",
        {"do_lower_case": False, "keep_accents": False, "padding_side": "left"},
        rules=_ALBERT.rules,
        lstrip=MASK,
    ),
}
