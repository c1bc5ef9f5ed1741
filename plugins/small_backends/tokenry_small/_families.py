"""The families that are a small algorithm of their own, which the backend `small` runs."""

from tokenry_pretrained import Decoding, Family, roles

_WORDS = Decoding(strips=True, spaces_added=True)
_END = "<|endoftext|>"

_BYT5 = Family(
    "small",
    roles(eos="</s>", unk="<unk>", pad="<pad>"),
    "A eos",
    "A eos B eos",
    {"extra_ids": 125},
    algorithm="byt5",
    lstrip=("eos_token", "unk_token", "pad_token"),
    rstrip=("eos_token", "unk_token", "pad_token"),
    traits=frozenset({"extra_ids_rise"}),
)
_ESM = Family(
    "small",
    roles(eos="<eos>", unk="<unk>", pad="<pad>", cls="<cls>", mask="<mask>"),
    "cls A eos?",
    "cls A eos? B:1 eos?:1",
    files=("vocab.txt",),
    algorithm="esm",
    decoding=_WORDS,
)
_PHOBERT = Family(
    "small",
    roles(bos="<s>", eos="</s>", unk="<unk>", pad="<pad>", cls="<s>", sep="</s>", mask="<mask>"),
    "cls A sep",
    "cls A sep sep B sep",
    files=("vocab.txt", "bpe.codes"),
    algorithm="fastbpe",
    decoding=_WORDS,
)
_CTRL = Family(
    "small",
    roles(unk="<unk>"),
    "A",
    "A B",
    files=("vocab.json", "merges.txt"),
    algorithm="ctrl",
    decoding=_WORDS,
)
_CTC_KEYS = {
    "do_lower_case": False,
    "word_delimiter_token": "|",
    "replace_word_delimiter_char": " ",
    "target_lang": None,
}
_VITS_KEYS = {"add_blank": True, "normalize": True, "language": None}

FAMILIES = {
    "bertweet": _PHOBERT._replace(
        config={"normalization": False},
        needs_unless={"normalization": (False, "a word segmenter for tweets")},
    ),
    "blenderbotsmall": _CTRL._replace(
        roles=roles(bos="__start__", eos="__end__", unk="__unk__", pad="__null__"),
        pair="A B:1",
        algorithm="blenderbot",
    ),
    "byt5": _BYT5,
    "canine": Family(
        "small",
        roles(bos="\ue000", eos="\ue001", sep="\ue001", pad="\0", cls="\ue000", mask="\ue003"),
        "cls A sep",
        "cls A sep B sep",
        {"model_max_length": 2048},
        type_ids=True,
        algorithm="code_points",
        lstrip=("mask_token",),
    ),
    "ctrl": _CTRL,
    "dia": Family(
        "small",
        roles(unk="<pad>", pad="<pad>"),
        "A",
        "A B",
        {"offset": 0},
        algorithm="dia",
        passed=("offset",),
    ),
    "esm": _ESM,
    "esmc": _ESM._replace(
        roles={**_ESM.roles, **roles(bos="<cls>", chain_break="|")},
        pair="A B:1",
        files=(),
        algorithm="esmc",
    ),
    "gptneoxjapanese": Family(
        "small",
        roles(bos="<|startoftext|>", eos=_END, unk=_END, pad=_END),
        config={"do_clean_text": False},
        files=("vocab.txt", "emoji.json"),
        algorithm="japanese",
        decoding=Decoding(strips=True),
        needs_unless={
            "do_clean_text": (False, "its own code, to mask addresses, dates and prices")
        },
    ),
    "mgpstr": Family(
        "small",
        roles(bos="[GO]", eos="[s]", unk="[GO]", pad="[GO]"),
        files=("vocab.json",),
        algorithm="characters",
        decoding=_WORDS,
    ),
    "myt5": _BYT5._replace(
        files=("byte_maps.json",), algorithm="myt5", decoding=Decoding(streams=False)
    ),
    "perceiver": Family(
        "small",
        roles(bos="[BOS]", eos="[EOS]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]"),
        "cls A sep",
        "cls A sep B:1 sep:1",
        {"model_max_length": 2048},
        algorithm="perceiver",
    ),
    "phobert": _PHOBERT,
    "vits": Family(
        "small",
        roles(unk="<unk>", pad="<pad>"),
        config={**_VITS_KEYS, "phonemize": True, "is_uroman": False},
        files=("vocab.json",),
        algorithm="vits",
        passed=tuple(_VITS_KEYS),
        decoding=Decoding(alternates=True, streams=False),
        needs_unless={
            "phonemize": (False, "the phonemiser eSpeak"),
            "is_uroman": (False, "the romaniser uroman"),
        },
    ),
    "wav2vec2ctc": Family(
        "small",
        roles(bos="<s>", eos="</s>", unk="<unk>", pad="<pad>"),
        config={**_CTC_KEYS, "group_tokens": True},
        files=("vocab.json",),
        algorithm="ctc",
        passed=tuple(_CTC_KEYS),
        decoding=Decoding(strips=True, ctc="skipped_is_gone"),
    ),
}
