"""Added tokens are found as `tokenizers` finds them."""

import random

import pytest
import tokenizers
from bpe_backend.helpers import (
    assert_like_tokenizers,
    byte_level,
    byte_model,
    load,
    pipeline,
    write_json,
)

from tokenry import AddedToken

PARTS = [
    "a",
    "b",
    "ab",
    "中",
    "e\u0301中",
    "<",
    ">",
    " ",
    "\n",
    "\u3000",
    "_",
    "!",
    "1",
    "\0",
    "🦊",
]


def with_random_tokens(rng, folder):
    content = pipeline(
        normalizer=rng.choice([None, {"type": "NFC"}]),
        pre_tokenizer=byte_level(add_prefix_space=rng.random() < 0.3),
    )
    reference = tokenizers.Tokenizer.from_file(str(write_json(folder, content)))
    starts = rng.choice([["<"], ["<", "!", "_"], ["<", "a", "中", "1"]])
    spellings = {
        rng.choice(starts) + "".join(rng.choices(PARTS, k=rng.choice([0, 1, 1, 2, 3, 9])))
        for _ in range(rng.choice([2, 8, 60]))
    }
    spellings = sorted(spellings - content["model"]["vocab"].keys())
    for spelling in spellings:
        flags = ("lstrip", "rstrip", "single_word", "normalized", "special")
        token = {flag: rng.random() < 0.3 for flag in flags}
        # A special token that is normalised decodes differently on purpose.
        token["normalized"] &= not token["special"]
        reference.add_tokens([tokenizers.AddedToken(spelling, **token)])
    reference.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json", reference, [*PARTS, *spellings]


@pytest.mark.parametrize("seed", range(25))
def test_flags_and_overlaps_match_tokenizers(seed, engine, tmp_path):
    rng = random.Random(seed)
    path, reference, parts = with_random_tokens(rng, tmp_path)
    ours = load(path, engine)
    texts = ["".join(rng.choices(parts, k=rng.randrange(20))) for _ in range(150)]
    assert_like_tokenizers(ours, path, texts)
    reference.encode_special_tokens = True
    for text in texts:
        assert ours.encode(text, parse_special=False) == reference.encode(text).ids


@pytest.mark.parametrize("seed", range(12))
def test_cutting_a_long_text_for_threads_splits_no_added_token(seed, tmp_path):
    rng = random.Random(seed)
    path, reference, parts = with_random_tokens(rng, tmp_path)
    text = "".join(rng.choices(parts, k=60_000))
    batch = load(path, "native").encode_batch([text], threads=8, parse_special=True)
    assert batch[0] == reference.encode(text).ids


def test_a_token_of_whitespace_may_match_in_what_another_strips(engine, tmp_path):
    flags = {"single_word": False, "lstrip": False, "normalized": False, "special": False}
    added = [
        {"id": 256, "content": "<x>", "rstrip": True, **flags},
        {"id": 257, "content": "  ", "rstrip": False, **flags},
    ]
    path = write_json(tmp_path, pipeline(byte_model(), added_tokens=added))
    assert_like_tokenizers(load(path, engine), path, ["<x>   a", "<x>     ", "a  <x>\n  \nb"])


def test_many_added_tokens_are_all_found(engine, tmp_path):
    base = load(write_json(tmp_path, pipeline(byte_model())), engine)
    ours = base.with_tokens([AddedToken(f"word{number}") for number in range(30_000)])
    text = "word29999word7 word30000"
    assert ours.encode(text) == [256 + 29_999, 256 + 7, 32, 256 + 3000, ord("0")]
    assert ours.decode(ours.encode(text)) == text
    assert base.encode("word7") == list(b"word7")
