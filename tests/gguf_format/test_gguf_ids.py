"""The ids are llama.cpp's: by its published vectors, and by the program itself."""

import random
from contextlib import suppress
from itertools import permutations, product

import pytest
import tokenizers
from gguf_format.helpers import (
    CONTROL,
    LARGE,
    NORMAL,
    SCALE,
    SEPARATOR,
    UNUSED,
    USER_DEFINED,
    assert_like_llama_cpp,
    from_sentencepiece,
    hard_texts,
    llama_cpp,
    telling_bpe,
    tiny_bpe,
    with_tokens,
    write_gguf,
)

from support import hub_folder, shared
from tokenry import InvalidFileError, get_tokenizer
from tokenry_bpe import _patterns
from tokenry_gguf._pre_tokenizers import _IN_BUILD_9222, _IN_LATER_BUILDS, PRE_RULES
from tokenry_pretrained import ranked_by_score

VOCABULARIES = ["gpt-2", "falcon", "deepseek-coder", "llama-spm", "bert-bge"]


def vectors(name):
    path = shared(f"gguf/ggml-vocab-{name}.gguf")
    texts = path.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = path.with_suffix(".gguf.out").read_text().splitlines()
    return path, texts[:-1], [list(map(int, line.split())) for line in lines]


@pytest.mark.parametrize("name", VOCABULARIES)
def test_the_published_vectors_hold_on_our_engines_and_in_the_saved_file(name, tmp_path):
    path, texts, expected = vectors(name)
    tok = get_tokenizer(path)
    assert tok.backend != "hf"
    assert tok.encode_batch(texts, add_special_tokens=False, parse_special=False) == expected

    tok.save(tmp_path)
    saved = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert [it.ids for it in saved.encode_batch(texts + hard_texts())] == tok.encode_batch(
        texts + hard_texts()
    )
    assert get_tokenizer(tmp_path).fingerprint == tok.fingerprint


@pytest.mark.parametrize(
    ("name", "separator", "options"),
    [
        ("falcon", ">>TITLE<<", {}),
        ("deepseek-coder", "<｜begin▁of▁sentence｜>", {}),
        ("gpt-neox", "<|endoftext|>", {"pre": "default"}),
        ("llama-spm", "</s>", {}),
        ("bert-bge", "[MASK]", {}),
    ],
)
def test_real_vocabularies_give_the_ids_of_llama_cpp(name, separator, options):
    path = shared(f"gguf/ggml-vocab-{name}.gguf")
    # To llama.cpp's BERT, an unknown character spoils the word on the other side of a "▁" too.
    texts = [*hard_texts(without="▁" * (name == "bert-bge")), "a▁b ▁a a▁ a▁▁b a.▁b"]
    assert_like_llama_cpp(path, texts, separator, **options)


@pytest.mark.parametrize("names", _IN_BUILD_9222, ids=lambda names: names.split()[0])
def test_each_way_of_splitting_is_that_of_llama_cpp(names, tmp_path):
    for pre in names.split() if LARGE else names.split()[:1]:
        metadata = telling_bpe(PRE_RULES[pre].byte_level) | {".pre": pre}
        texts = [*hard_texts(), " " * 700 + "a", "a" + " " * 1100]
        assert_like_llama_cpp(write_gguf(tmp_path / "a.gguf", metadata), texts)


@pytest.mark.parametrize("pre", ["llama-bpe", "qwen2", "qwen35", "gpt-4o", "tekken", "deepseek-v3"])
def test_the_usual_patterns_are_spelt_as_the_kernel_knows_them(pre):
    assert PRE_RULES[pre].patterns[-1] in _patterns.GGUF


@pytest.mark.parametrize("names", _IN_LATER_BUILDS, ids=lambda names: names.split()[0])
def test_later_ways_of_splitting_run_on_our_engines_as_in_tokenizers(names, tmp_path):
    pre = names.split()[0]
    metadata = telling_bpe(PRE_RULES[pre].byte_level) | {".pre": pre, ".unknown_token_id": 0}
    path = write_gguf(tmp_path / "a.gguf", metadata)
    ours, theirs = (get_tokenizer(path, backend=it) for it in ("bpe", "hf"))
    assert ours.encode_batch(hard_texts()) == theirs.encode_batch(hard_texts())


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {".add_space_prefix": False, ".add_bos_token": False, ".add_eos_token": True},
        {"general.name": "Phi-3 Mini"},
    ],
    ids=["plain", "no prefix", "phi-3"],
)
def test_sentencepiece_bpe_is_that_of_llama_cpp(changes, tmp_path):
    metadata = from_sentencepiece(shared("sentencepiece/mistral01.model")) | changes
    metadata = with_tokens(
        metadata, {"<|endoftext|>": CONTROL, "<tool>": USER_DEFINED, "[PAD9]": UNUSED}, -1000.0
    )
    # Phi-3's tokens take the spaces after them, and llama.cpp counts only ASCII's.
    texts = hard_texts(without="\x85\xa0\u1680\u2003\u2028\u3000" * ("general.name" in changes))
    texts += ["a<tool> b", "<s> a</s>\n b", "[PAD9]", *(" " * size + "a" for size in range(70))]
    assert_like_llama_cpp(write_gguf(tmp_path / "a.gguf", metadata), texts)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {".precompiled_charsmap": None},
        {".remove_extra_whitespaces": False},
        {".remove_extra_whitespaces": False, ".add_space_prefix": False},
    ],
    ids=["plain", "no map", "all spaces", "no prefix"],
)
def test_unigram_is_that_of_llama_cpp(changes, tmp_path):
    metadata = from_sentencepiece(shared("sentencepiece/test_ja_model.model")) | changes
    assert_like_llama_cpp(write_gguf(tmp_path / "a.gguf", metadata), hard_texts())


def test_the_ties_of_unigram_fall_as_in_llama_cpp(tmp_path):
    metadata = from_sentencepiece(hub_folder("google-t5/t5-small") / "spiece.model")
    runs = [
        f"{word} {mark * size}" for word in ("a", "rain") for mark in "0.-=x*" for size in range(30)
    ]
    assert_like_llama_cpp(write_gguf(tmp_path / "a.gguf", metadata), runs + hard_texts())


def scored(model, scores):
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *scores]
    types = [2, CONTROL, CONTROL, *[6] * 256, *[NORMAL] * len(scores)]
    metadata = {".model": model, ".tokens": tokens, ".token_type": types, ".unknown_token_id": 0}
    metadata |= {".scores": [0.0] * 259 + list(scores.values())}
    return with_tokens(metadata, {SEPARATOR: CONTROL})


def test_a_unigram_token_may_reach_across_words(tmp_path):
    metadata = scored("t5", dict.fromkeys(["▁", "a", "b", "a▁b"], -1.0))
    path = write_gguf(tmp_path / "a.gguf", metadata | {".remove_extra_whitespaces": True})
    assert_like_llama_cpp(path, ["a b", "  a   b ", "b a", "▁a ▁", " "])


def test_of_tokens_with_one_score_the_leftmost_forms(tmp_path):
    metadata = scored("llama", dict.fromkeys(["▁", *"abcd", "cd", "bc", "ab", "aa", "aaa"], 0.0))
    path = write_gguf(tmp_path / "a.gguf", metadata)
    assert_like_llama_cpp(path, ["abc", "bcd", "abcd", "aab", "aaab", "aaaab", "aaaaaaabcd"])


@pytest.mark.parametrize("seed", range(8 * SCALE))
def test_any_scores_with_ties_merge_as_in_llama_cpp(seed, tmp_path):
    draw = random.Random(seed)
    words = ["".join(it) for size in (2, 3, 4) for it in product("aé中", repeat=size)]
    texts = ["".join(draw.choices("aé中", k=size % 30)) for size in range(300)]
    scores = dict.fromkeys(["▁", *"aé中"], 0.0)
    for word in draw.choices(words, [3.0 ** -len(it) for it in words], k=60):
        longer = {word: -1.0 * draw.randrange(8)} | scores
        with suppress(ValueError):  # a tie that no order can state
            ranked_by_score(longer)
            scores = longer
    assert len(scores) > 15
    assert_like_llama_cpp(write_gguf(tmp_path / "a.gguf", scored("llama", scores)), texts)


@pytest.mark.parametrize("tied", list(permutations(["ab", "abc", "cd"])), ids="-".join)
def test_a_tied_token_forms_before_the_next_one_takes_its_end(tied, tmp_path):
    metadata = scored("llama", dict.fromkeys(["▁", *"abcd", *tied], 0.0))
    assert_like_llama_cpp(write_gguf(tmp_path / "a.gguf", metadata), ["abcd", "cdabcd", "bcd"])


def test_a_token_that_scores_above_a_tied_part_is_refused(tmp_path):
    scores = dict.fromkeys(["▁", *"abcd", "abc"], 0.0) | {"cd": -1.0, "ab": -1.0}
    with pytest.raises(InvalidFileError, match="'abc' scores above its part 'ab'"):
        get_tokenizer(write_gguf(tmp_path / "a.gguf", scored("llama", scores)))


def test_ties_that_no_order_of_merges_can_state_are_refused(tmp_path):
    metadata = scored("llama", dict.fromkeys(["▁", "a", "b", "ab", "ba"], 0.0))
    with pytest.raises(InvalidFileError, match="overlap and have the same score"):
        get_tokenizer(write_gguf(tmp_path / "a.gguf", metadata))


def test_a_character_without_a_token_parts_its_neighbours(tmp_path):
    path = write_gguf(tmp_path / "a.gguf", tiny_bpe("sarvam-moe"))
    assert_like_llama_cpp(path, ["hello", "h中e", "he ll\no"])


def test_a_merge_that_is_listed_twice_counts_where_it_first_stands(tmp_path):
    metadata = with_tokens(tiny_bpe(), {"el": NORMAL})
    metadata[".merges"] = ["h e", "e l", "h e"]
    assert_like_llama_cpp(write_gguf(tmp_path / "a.gguf", metadata), ["hel"])


@pytest.mark.parametrize("model", ["gpt2", "llama"])
def test_a_merge_that_looks_like_the_header_of_merges_txt_counts(model, tmp_path):
    word = "#versions"
    longer = [word[:size] for size in range(2, len(word) + 1)]
    if model == "llama":
        metadata = scored(model, {it: -1.0 * at for at, it in enumerate(["▁", *word, *longer])})
    else:
        metadata = with_tokens(tiny_bpe("qwen2"), dict.fromkeys(longer, NORMAL))
        metadata[".merges"] = [f"{it[:-1]} {it[-1]}" for it in longer]
    assert_like_llama_cpp(write_gguf(tmp_path / "a.gguf", metadata), [word])


@pytest.mark.parametrize("odd", ['"', "\\", "\x01", "\x7f", "\\u007f", "x" * 200])
def test_any_character_may_stand_in_a_merge(odd, tmp_path):
    longer = [f"a{odd}"[:size] for size in range(2, len(odd) + 2)]
    metadata = scored("gemma4", dict.fromkeys(["▁", "a", *odd, *longer], 0.0))
    metadata[".merges"] = [f"{it[:-1]} {it[-1]}" for it in longer]
    path = write_gguf(tmp_path / "a.gguf", metadata | {".bos_token_id": 1})
    assert_like_llama_cpp(path, [f"a{odd}", f"{odd}a{odd}a"])


def test_the_types_of_tokens_decide_what_plain_text_can_spell(tmp_path):
    more = {"<think>": USER_DEFINED, "<|im_end|>": NORMAL, "<PRE>": USER_DEFINED, "[PAD1]": UNUSED}
    path = write_gguf(tmp_path / "a.gguf", with_tokens(tiny_bpe(), more))
    tok, text = get_tokenizer(path), "a<s><think><|im_end|><PRE>[PAD1]"
    assert tok.encode(text, parse_special=True) == llama_cpp(path, text)
    assert tok.encode(text, parse_special=False) == llama_cpp(path, text, "--no-parse-special")
