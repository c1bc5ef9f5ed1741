"""The families that translate or transcribe, whose post-processor names a language."""

from tokenry_pretrained._families import codes
from tokenry_pretrained._families.bpe import GPT2
from tokenry_pretrained._families.family import Decoding, Family, roles
from tokenry_pretrained._families.languages import Codes, Speech, Translation
from tokenry_pretrained._families.sentencepiece import MASK, PLAIN_ROLES, PREFIXES, STRIPS, T5, XLMR

_LANGUAGES = {"src_lang": None, "tgt_lang": None}
_MBART = XLMR._replace(single=None, pair="", config=_LANGUAGES, lstrip=MASK)

FAMILIES = {
    "m2m100": Family(
        "sentencepiece",
        PLAIN_ROLES | roles(sep="</s>"),
        config={**_LANGUAGES, "language_codes": "m2m100"},
        rules=PREFIXES,
        files=("sentencepiece.bpe.model", "vocab.json"),
        languages=Translation(
            "lang A eos",
            "lang A eos",
            {"m2m100": Codes(codes.M2M100, "en"), "wmt21": Codes("en ha is ja cs ru zh de", "en")},
            spelling="__{}__",
            codes_key="language_codes",
            without_target="error",
        ),
        decoding=Decoding(strips=True, after_special=""),
        traits=frozenset({"ordinary_codes"}),
    ),
    "marian": T5._replace(
        pair="A B eos",
        config={"model_max_length": 512, "separate_vocabs": False},
        rules=PREFIXES | {"language_code"},
        files=("source.spm", "target.spm", "vocab.json"),
        decoding=Decoding(strips=True, after_special=" "),
        traits=frozenset({"own_files_first"}),
    ),
    "mbart": _MBART._replace(
        languages=Translation("A eos lang", "A eos lang", {None: Codes(codes.MBART, "en_XX")})
    ),
    "mbart50": _MBART._replace(
        languages=Translation("lang A eos", "lang A eos", {None: Codes(codes.MBART50, "en_XX")})
    ),
    "nllb": _MBART._replace(
        config={**_LANGUAGES, "legacy_behaviour": False},
        languages=Translation(
            "lang A eos", "lang A eos", {None: Codes(codes.NLLB, "eng_Latn")}, legacy="A eos lang"
        ),
        traits=frozenset({"codes_unless_listed"}),
    ),
    "plbart": _MBART._replace(
        config={**_LANGUAGES, "language_codes": "base"},
        languages=Translation(
            "A eos lang",
            "A eos lang",
            {
                "base": Codes("java python en_XX"),
                "multi": Codes("java python en_XX javascript php ruby go", "en_XX"),
            },
            spelling="__{}__",
            codes_key="language_codes",
            without_target="nothing",
        ),
        lstrip=(),
        decoding=STRIPS,
    ),
    "seamlessm4t": Family(
        "sentencepiece",
        PLAIN_ROLES | roles(sep="</s>", cls="<s>"),
        config={"src_lang": "eng", "tgt_lang": "fra"},
        rules=frozenset({"seamless_ids"}),
        languages=Translation(
            "lang A eos", "eos lang A eos", {None: Codes(default="eng")}, spelling="__{}__"
        ),
    ),
    "speech2text": Family(
        "sentencepiece",
        PLAIN_ROLES,
        config={"tgt_lang": None, "lang_codes": None, "do_upper_case": False},
        rules=PREFIXES,
        files=("sentencepiece.bpe.model", "vocab.json"),
        rules_if={"do_upper_case": "capitals"},
        languages=Translation(
            "lang A eos",
            "lang A eos",
            {None: Codes(), "mustc": Codes("pt fr ru nl ro it es de", "pt")},
            spelling="<lang:{}>",
            codes_key="lang_codes",
            source_key="tgt_lang",
        ),
        decoding=Decoding(strips=True, after_special=" "),
    ),
    "whisper": GPT2._replace(
        config={
            "language": None,
            "task": None,
            "predict_timestamps": False,
            "decode_with_timestamps": False,
        },
        languages=Speech(codes.WHISPER),
        decoding=Decoding(hides_timestamps=True, with_pipeline=True),
    ),
}
