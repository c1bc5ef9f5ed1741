"""A BPE model with `ranked` in the place of `merges` merges as tiktoken does."""

import random
from itertools import product
from unittest import mock

import pytest
from bpe_backend.helpers import byte_level, byte_model, load, pipeline, tiktoken_for, write_json
from tokenizers import Tokenizer

from tokenry import InvalidFileError, get_tokenizer
from tokenry_pretrained import Pipeline


def write(folder, ranked, tokens, steps=None, **changes):
    model = byte_model(*tokens)
    del model["merges"]
    model |= {"ranked": ranked, **changes}
    return write_json(folder, pipeline(model, pre_tokenizer=steps, decoder=steps))


def random_case(seed):
    """Tokens in no sensible order, and texts with the names of the tokens that tiktoken finds."""
    draw = random.Random(seed)
    words = ["".join(it) for size in range(2, 6) for it in product("abc", repeat=size)]
    tokens = draw.choices(words, [2.0 ** -len(it) for it in words], k=40)
    tokens = list(dict.fromkeys(tokens))
    ranked = draw.sample([*"abc", *tokens[3:]], len(tokens))
    reference = tiktoken_for({it.encode(): rank for rank, it in enumerate(ranked)}, ".+")
    # They are longer than any token, which tiktoken would take whole.
    texts = ["".join(draw.choices("abc", k=size)) for size in range(6, 90)]
    return tokens, ranked, {it: [ranked[at] for at in reference.encode(it)] for it in texts}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("steps", [None, byte_level()])
def test_ranked_tokens_merge_as_in_tiktoken(seed, steps, engine, tmp_path):
    tokens, ranked, expected = random_case(seed)
    tok = load(write(tmp_path, ranked, tokens, steps), engine)
    assert {text: tok.tokenize(text) for text in expected} == expected


def test_other_libraries_are_given_merges(tmp_path):
    tokens, ranked, expected = random_case(0)
    tok = get_tokenizer(write(tmp_path, ranked, tokens), backend="hf")
    assert {text: tok.tokenize(text) for text in expected} == expected

    tok.save(tmp_path / "saved")
    saved = Tokenizer.from_file(str(tmp_path / "saved" / "tokenizer.json"))
    assert {text: saved.encode(text).tokens for text in expected} == expected
    assert get_tokenizer(tmp_path / "saved").fingerprint == tok.fingerprint


def test_the_kernel_finds_the_merges_itself(tmp_path):
    path = write(tmp_path, ["éb", "aéb", *"aéb"], ["éb", "aéb"])
    with mock.patch.object(Pipeline, "model", None):
        assert load(path, "native").tokenize("aébé") == ["aéb", "é"]


def test_listed_merges_go_before_ranked(engine, tmp_path):
    path = write(tmp_path, ["ab", *"abc"], ["ab", "bc"], merges=[["b", "c"]])
    assert load(path, engine).tokenize("abc") == ["a", "bc"]


@pytest.mark.parametrize(
    ("ranked", "message"),
    [
        ("ab", "not a list of names"),
        (["a", 7], "not a list of names"),
        (["ba", "a", "b"], "needs 'ba', which is missing"),
        (["a" * 12_000], "too long"),
    ],
)
def test_a_faulty_list_has_its_cause_named(ranked, message, engine, tmp_path):
    with pytest.raises(InvalidFileError, match=message):
        load(write(tmp_path, ranked, ["ab", "a" * 12_000]), engine)
