"""The families whose vocabulary is a `vocab.txt` of word pieces."""

from tokenry_pretrained._families.family import Family, roles

BERT = Family(
    "vocab.txt",
    roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]"),
    "cls A sep",
    "cls A sep B:1 sep:1",
    {"do_lower_case": True},
    type_ids=True,
)
BERT_NORMALIZER = {
    "type": "BertNormalizer",
    "clean_text": True,
    "handle_chinese_chars": True,
    "strip_accents": None,
    "lowercase": False,
}
_OWN_SPLITTING = "a way to split words that tokenizer.json cannot state"
# The classes that keep BERT's first tokenizer, written in Python.
_BASIC = BERT._replace(
    config={**BERT.config, "do_basic_tokenize": True, "never_split": None},
    type_ids=False,
    pipeline={
        "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, BERT_NORMALIZER]},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": False},
    },
    traits=frozenset({"exact_lines"}),
    needs_unless={
        "do_basic_tokenize": (True, _OWN_SPLITTING),
        "never_split": (None, _OWN_SPLITTING),
    },
)
_DPR = BERT._replace(traits=frozenset({"pipeline_outranks_config"}))

FAMILIES = {
    "bert": BERT,
    "distilbert": BERT._replace(type_ids=False),
    "dpr": _DPR,
    "dprreader": _DPR._replace(type_ids=False),
    "funnel": Family(
        "vocab.txt",
        roles(unk="<unk>", sep="<sep>", pad="<pad>", cls="<cls>", mask="<mask>")
        | roles(bos="<s>", eos="</s>"),
        "cls:2 A sep",
        "cls:2 A sep B:1 sep:1",
        {**BERT.config, "clean_text": True},
        needs_unless={"clean_text": (True, _OWN_SPLITTING)},
    ),
    "layoutlmv2": BERT._replace(config={**BERT.config, "model_max_length": 512}),
    "mpnet": Family(
        "vocab.txt",
        roles(bos="<s>", eos="</s>", unk="[UNK]", sep="</s>", pad="<pad>", cls="<s>")
        | roles(mask="<mask>"),
        "cls A sep",
        "cls A sep sep B sep",
        BERT.config,
    ),
    "prophetnet": _BASIC._replace(
        roles=roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", mask="[MASK]", x_sep="[X_SEP]"),
        single="A sep",
        pair="A sep B:1 sep:1",
        files=("prophetnet.tokenizer",),
    ),
    "rocbert": _BASIC,
    "splinter": BERT._replace(
        roles={**BERT.roles, **roles(question="[QUESTION]")},
        pair="cls A question . sep B:1 sep:1",
        type_ids=False,
    ),
    "tapas": _BASIC._replace(
        roles={**BERT.roles, **roles(empty="[EMPTY]")},
        pair="cls A sep B:1",
        config={**_BASIC.config, "model_max_length": 512},
    ),
}
