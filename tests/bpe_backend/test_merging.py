"""Odd vocabularies merge as they do in the references."""

import random

import pytest
from bpe_backend.helpers import (
    assert_like_tiktoken,
    assert_like_tokenizers,
    byte_level,
    byte_model,
    load,
    pipeline,
    random_texts,
    text_count,
    tiktoken_for,
    trained_model,
    write_json,
    write_ranks,
)

from tokenry.plugin import MAX_ID, bytes_to_name

ALPHABETS = ["ab", "abc", "aé中", "中丁の🦊"]


def random_merges(rng, alphabet):
    """Merges in no sensible order, with repeats and several ways to make one token."""
    tokens, merges = [bytes([byte]) for byte in alphabet.encode()], []
    for _ in range(rng.choice([5, 40, 150])):
        sample = "".join(rng.choices(alphabet, k=30)).encode()
        pairs = [(rng.choice(tokens), rng.choice(tokens)) for _ in range(30)]
        pair = next((pair for pair in pairs if b"".join(pair) in sample), pairs[0])
        if len(b"".join(pair)) < 20:
            merges.append(pair)
            tokens.append(b"".join(pair))
    if rng.random() < 0.7:
        rng.shuffle(merges)
    return merges


def words(rng, alphabet, merges):
    sizes = [*range(1, 36), 61, 62, 63, 64, 99, 257, 400]
    texts = ["".join(rng.choices(alphabet, k=size)) for size in sizes]
    texts += [b"".join(pair).decode(errors="ignore") for pair in merges]
    return texts + texts


@pytest.mark.parametrize("seed", range(24))
def test_any_merge_list_matches_tokenizers(seed, any_engine, tmp_path):
    rng, alphabet = random.Random(seed), ALPHABETS[seed % 4]
    merges = random_merges(rng, alphabet)
    pairs = [[bytes_to_name(left), bytes_to_name(right)] for left, right in merges]
    tokens = dict.fromkeys(map("".join, pairs))
    model = byte_model(*tokens, merges=pairs, ignore_merges=seed % 3 == 0)
    path = write_json(tmp_path, pipeline(model, pre_tokenizer=byte_level(use_regex=False)))
    assert_like_tokenizers(load(path, any_engine), path, words(rng, alphabet, merges))


@pytest.mark.parametrize("seed", range(24))
def test_any_ranks_match_tiktoken(seed, any_engine, tmp_path):
    rng, alphabet = random.Random(seed), ALPHABETS[seed % 4]
    merges = random_merges(rng, alphabet)
    tokens = dict.fromkeys([*(bytes([byte]) for byte in range(256)), *map(b"".join, merges[3:])])
    ranks = dict(zip(tokens, rng.sample(range(1000), len(tokens)), strict=True))
    ours = load(write_ranks(tmp_path, ranks), any_engine, pattern=".+")
    assert_like_tiktoken(ours, tiktoken_for(ranks, ".+"), words(rng, alphabet, merges))


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_bytes_without_a_token_are_dropped_as_in_tokenizers(ignore_merges, engine, tmp_path):
    model = trained_model(ignore_merges=ignore_merges)
    missing = bytes_to_name(b"\x04\x7fq\xf4\xa9")
    model["vocab"] = {name: i for name, i in model["vocab"].items() if name not in set(missing)}
    model["merges"] = [pair for pair in model["merges"] if not set(pair) & set(missing)]
    path = write_json(tmp_path, pipeline(model))
    texts = random_texts(text_count(engine))
    assert_like_tokenizers(load(path, engine), path, texts, drops_bytes=True)


def test_tokens_that_spell_no_bytes_decode_as_themselves(engine, tmp_path):
    model = byte_model("中", "中 ", "中中 ", " ", "", merges=[["中", "中 "], ["", "a"]])
    path = write_json(tmp_path, pipeline(model))
    ours = load(path, engine)
    assert ours.get_vocab() == model["vocab"]
    assert [ours.token_to_id(name) for name in (" ", "Ġ", "", "中中")] == [259, 32, 260, None]
    assert ours.decode([256, 260, 257, 259, 32]) == "中中   "
    assert_like_tokenizers(ours, path, ["中中 a"])


def test_the_highest_id_that_is_allowed_works(engine, tmp_path):
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"ab": MAX_ID}
    ours = load(write_ranks(tmp_path, ranks), engine, pattern=".+")
    assert ours.encode("abc") == [MAX_ID, 99]
    assert ours.decode([MAX_ID]) == "ab"
    assert ours.id_to_token(MAX_ID - 1) is None


def test_ids_stay_right_when_the_cache_of_pieces_overflows(tmp_path):
    rng = random.Random(0)
    model = byte_model()
    ours = load(write_json(tmp_path, pipeline(model)), "native")
    # Short and long pieces, many of which share their length and both ends, and so their hash.
    pieces = [f" {rng.getrandbits(60)}" for _ in range(500_000)]
    pieces += [f" 11111111{rng.getrandbits(99)}11111111" for _ in range(9000)]
    pieces += [f" {rng.getrandbits(18)}" for _ in range(500_000)]
    text = "".join(pieces)
    # Small texts take the cache through each of its sizes, and a large one overflows the largest.
    for start in range(0, len(pieces) // 4, 20_000):
        part = "".join(pieces[start : start + 20_000])
        assert ours.encode(part) == list(part.encode())
    assert ours.encode_batch([text], threads=4)[0] == list(text.encode())
