"""Our Unicode tables and NFC equal the references', whichever Python runs them."""

import random

import pytest
from bpe_backend.helpers import (
    CHARACTERS,
    KINDS,
    SCALE,
    assert_like_tokenizers,
    byte_level,
    byte_model,
    load,
    pipeline,
    tiktoken_for,
    write_json,
)
from bpe_backend.random_pipelines import character_map, reference_for
from tokenizers import PreTokenizedString, Regex, normalizers, pre_tokenizers

from tokenry_bpe._unicode import named

EVERYTHING = "".join(CHARACTERS)
PROPERTIES = ["L", "Lu", "Ll", "Lt", "Lm", "Lo", "M", "N", "P", "S", "Z", "C", "Han", "Latin"]
REGEXES = {name: rf"\p{{{name}}}" for name in PROPERTIES} | {"space": r"\s", "Nd": r"\d"}
CLUSTER_CLASSES = [
    f"cluster_{name}"
    for name in [
        "control",
        "prepend",
        "tail",
        "pictographic",
        "consonant",
        "linker",
        "joining",
        "L",
        "V",
        "T",
        "LV",
        "LVT",
    ]
]
TAGS = [chr(code) for code in range(0xE0000, 0xE1001)]
NFC = {"type": "NFC"}


def members(name):
    return "".join(chr(code) for first, last in named(name) for code in range(first, last + 1))


def pieces_of(splitter, text):
    """As `pre_tokenize_str`, which spends nine tenths of its time on offsets in characters."""
    pieces = PreTokenizedString(text)
    splitter.pre_tokenize(pieces)
    return [piece for piece, _, _ in pieces.get_splits(offset_type="byte")]


@pytest.mark.parametrize("name", [*REGEXES, "word"])
def test_a_class_has_the_members_that_it_has_in_the_references(name):
    regex = REGEXES.get(name, r"\w")
    reference = tiktoken_for({bytes([byte]): byte for byte in range(256)}, regex + "{1,99}")
    assert members(name) == reference.decode(reference.encode_ordinary(EVERYTHING))
    if name != "word":
        keep = pre_tokenizers.Split(Regex(regex + "+"), "removed", invert=True)
        assert members(name) == "".join(pieces_of(keep, EVERYTHING))


@pytest.mark.parametrize(
    ("name", "splitter"),
    [("digits", pre_tokenizers.Digits(True)), ("punctuation", pre_tokenizers.Punctuation())],
)
def test_digits_and_punctuation_are_those_of_tokenizers(name, splitter):
    pieces = pieces_of(splitter, "a".join(["a", *CHARACTERS, "a"]).replace("a", "aa"))
    assert members(name) == "".join(piece for piece in pieces if len(piece) == 1)


def test_nfc_treats_every_code_point_as_tokenizers_does(engine, tmp_path):
    content = pipeline(byte_model(), normalizer=NFC, pre_tokenizer=byte_level(use_regex=False))
    ours, reference = load(write_json(tmp_path, content), engine), normalizers.NFC()
    # The Python engine skips the Han, private and empty blocks, where NFC has nothing to do.
    spans = [(0, 0x3400), (0xA000, 0xB000), (0xF000, 0x1F800), (0x2F000, 0x2F400)]
    characters = (
        [c for a, b in spans for c in CHARACTERS[a:b]] if engine == "python" else CHARACTERS
    )
    for start in range(0, len(characters), 4096):
        block = "".join(characters[start : start + 4096])
        decomposed = normalizers.NFD().normalize_str(block)
        for text in (block, decomposed, "\u0316".join(block), "e\u0345".join(block)):
            assert bytes(ours.encode(text)) == reference.normalize_str(text).encode()


def test_offsets_through_nfc_are_those_of_tokenizers(any_engine, tmp_path):
    rng, active = random.Random(0), members("nfc_active")
    kinds = [active, KINDS[16], KINDS[17], "aeoAOuωι= <", "éệǖᾅあはハ가ெஒ\u0dd9\u0cc6"]
    texts = ["".join(rng.choice(rng.choice(kinds)) for _ in range(12)) for _ in range(2000)]
    content = pipeline(normalizer=NFC, pre_tokenizer=byte_level(add_prefix_space=True))
    path = write_json(tmp_path, content)
    assert_like_tokenizers(load(path, any_engine), path, texts)


def test_a_long_run_of_unordered_marks_is_normalised(engine, tmp_path):
    ours = load(write_json(tmp_path, pipeline(byte_model(), normalizer=NFC)), engine)
    text = "a" + "\u0301\u0316" * 30_000
    assert ours.decode(ours.encode(text)) == "á" + "\u0316" * 30_000 + "\u0301" * 29_999


STEPS = {
    "NFKC": {"type": "NFKC"},
    "NFKD": {"type": "NFKD"},
    "lowercase": {"type": "Lowercase"},
    "accents": {"type": "StripAccents"},
    "nmt": {"type": "Nmt"},
    "bert": {"type": "BertNormalizer"}
    | dict.fromkeys(["clean_text", "handle_chinese_chars", "lowercase"], True),
}


def sampled(engine):
    """All characters, or those of the blocks that have variety and a few of the others."""
    if SCALE > 1:
        return CHARACTERS
    varied = [*CHARACTERS[:0x3400], *CHARACTERS[0xA000:0xAD00], *CHARACTERS[0xF000:0x1F800]]
    return (varied[::7] if engine == "python" else varied) + CHARACTERS[::997]


def assert_normalises_alike(step, texts, engine, folder):
    content = pipeline(byte_model(), normalizer=step, pre_tokenizer=byte_level(use_regex=False))
    ours, reference = load(write_json(folder, content), engine), reference_for(content).normalizer
    for start in range(0, len(texts), 4096):
        text = "".join(texts[start : start + 4096])
        assert bytes(ours.encode(text)).decode() == reference.normalize_str(text)


@pytest.mark.parametrize("name", STEPS)
def test_a_normalizer_treats_each_code_point_as_tokenizers_does(name, engine, tmp_path):
    assert_normalises_alike(STEPS[name], sampled(engine), engine, tmp_path)


def test_a_character_map_goes_by_the_grapheme_clusters_of_tokenizers(engine, tmp_path):
    # A mapped character swallows the accent after it, unless their cluster starts further back.
    forms = [
        "b{}",
        "{}b\u0301",
        "©{}\u200d©\u0301",
        "{}\u094dक\u0301",
        "क{}क\u0301",
        "{}\u1161\u0301",
    ]
    characters = sampled(engine)[::3] if SCALE == 1 else CHARACTERS[:0x1F800] + TAGS
    texts = [form.format(one) + "\n" for one in characters for form in forms]
    rng, kinds = random.Random(0), [members(name) for name in CLUSTER_CLASSES]
    kinds += ["b©क\u1161가", "\u0301\u200d", "\u0600\r\n\U0001f1e6"] * 3
    texts += [rng.choice(rng.choice(kinds)) for _ in range(20_000 * SCALE)]
    assert_normalises_alike(character_map("custom"), texts, engine, tmp_path)
