"""The classes that need more than a tokenizer's files can give."""

from tokenry_pretrained._families.family import Family

_MOSES = "the word segmenter Moses"
_JIEBA = "the word segmenter Jieba"
_NEEDS = {
    "bertjapanese": "a Japanese word segmenter such as MeCab",
    "biogpt": _MOSES,
    "clvp": "a phonemiser's front end, which spells numbers and abbreviations as words",
    "cpm": _JIEBA,
    "cpmant": _JIEBA,
    "fastspeech2conformer": "the phonemiser g2p_en",
    "flaubert": _MOSES,
    "fsmt": _MOSES,
    "pop2piano": "MIDI notes in place of text",
    "rag": "two tokenizers, which load with subfolder='question_encoder_tokenizer' and "
    "subfolder='generator_tokenizer'",
    "roformer": _JIEBA,
    "wav2vec2phonemectc": "the phonemiser eSpeak",
    "xlm": _MOSES,
}

FAMILIES = {key: Family(needs=reason) for key, reason in _NEEDS.items()}
