"""A written rank file gives the source's ids in tiktoken, or is not written."""

import base64
import json

import pytest
from bpe_backend.helpers import byte_level, byte_model, pipeline, sequence, split, tiktoken_for
from gguf_format.helpers import hard_texts, large, telling_bpe, write_gguf

import tiny
from support import hub_folder, shared
from tokenry import AddedToken, ConversionError, from_files, get_tokenizer


def in_tiktoken(files):
    """Read the files as docs/converting.md tells users to."""
    config = json.loads(files["tokenizer_config.json"])
    lines = (line.split() for line in files["tokenizer.model"].splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    specials = {it["content"]: int(key) for key, it in config["added_tokens_decoder"].items()}
    return tiktoken_for(ranks, config["tokenry"]["options"]["pattern"], specials)


def assert_converts(tok):
    files = tok.to_files(format="tiktoken")
    theirs, again = in_tiktoken(files), from_files(files)
    for text in hard_texts(seed=1) + [f"a {token} b" for token in tok.special_tokens]:
        assert theirs.encode(text, allowed_special="all") == tok.encode(
            text, add_special_tokens=False, parse_special=True
        )
        assert again.encode(text, parse_special=True) == tok.encode(text, parse_special=True)
    return files


def load(model, **changes):
    return from_files({"tokenizer.json": json.dumps(pipeline(model, **changes)).encode()})


def bpe(*tokens, merges, **changes):
    return byte_model(*tokens, merges=[it.split() for it in merges], **changes)


def test_gpt2_becomes_the_rank_file_that_openai_published():
    files = assert_converts(get_tokenizer(hub_folder("openai-community/gpt2")))
    assert files["tokenizer.model"] == shared("ranks/r50k_base.tiktoken").read_bytes()


@pytest.mark.parametrize("case", ["bpe-ranks", "bpe-tekken"])
def test_ranked_tokens_convert_directly_and_by_way_of_tokenizer_json(files, case):
    tok = tiny.load(files, case)
    by_way_of_json = from_files(tok.to_files(format="tokenizer.json"))
    assert (
        assert_converts(by_way_of_json)["tokenizer.model"]
        == assert_converts(tok)["tokenizer.model"]
    )


@pytest.mark.parametrize("pre", ["qwen2", "gpt-4o", "starcoder", "bloom"])
def test_the_splitting_becomes_one_pattern(pre, tmp_path):
    assert_converts(get_tokenizer(write_gguf(tmp_path / "a.gguf", telling_bpe() | {".pre": pre})))


def test_the_end_of_a_line_keeps_the_meaning_that_it_has_in_oniguruma():
    tok = load(
        bpe("ab", merges=["a b"]), pre_tokenizer=sequence(split("b$"), byte_level(use_regex=False))
    )
    assert in_tiktoken(assert_converts(tok)).encode("ab\n") == tok.encode("ab\n") == [97, 98, 10]


def test_a_token_that_never_forms_is_left_out():
    tok = load(bpe("ab", "bc", "abc", merges=["a b", "b c", "a bc"]))
    assert in_tiktoken(assert_converts(tok)).encode("abc") == tok.encode("abc") == [256, 99]


def test_ids_may_be_out_of_order_where_merges_never_compete():
    assert_converts(load(bpe("xy", "ab", merges=["a b", "x y"])))


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        (
            bpe("qz", "jq", merges=["j q", "q z"]),
            {},
            r"order of its merges.*'jqz' has the ids \[257, 122\], and would get \[106, 256\]",
        ),
        (bpe("jq", merges=[], ignore_merges=True), {}, "'.{3}' has the ids"),
        (
            bpe(merges=[]),
            {"normalizer": {"type": "NFC"}},
            r"normalises text.*\('\\u212b'\) has the ids",
        ),
        (
            bpe(merges=[]),
            {"pre_tokenizer": byte_level(add_prefix_space=True)},
            "puts a space.*has the ids",
        ),
        (bpe(merges=[]), {"pre_tokenizer": sequence(split("a+"), byte_level())}, "one regex"),
        (bpe(merges=[]) | {"vocab": {"a": 0}}, {}, "no token for the byte 0x00"),
    ],
)
def test_what_tiktoken_would_encode_otherwise_is_refused(model, changes, message):
    with pytest.raises(ConversionError, match=message):
        load(model, **changes).to_files(format="tiktoken")


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        ([AddedToken("<m>", lstrip=True)], "'<m>' depends on the text"),
        (["<a", "<ab"], "is the start of"),
    ],
)
def test_added_tokens_that_tiktoken_would_match_otherwise_are_refused(tokens, message):
    with pytest.raises(ConversionError, match=message):
        load(bpe(merges=[])).with_tokens(tokens).to_files(format="tiktoken")


@large
def test_robertas_ids_do_not_follow_its_merges():
    with pytest.raises(
        ConversionError, match=r"order of its merges.*the text '.{1,4}'.* has the ids"
    ):
        get_tokenizer(hub_folder("FacebookAI/roberta-base")).to_files(format="tiktoken")


@pytest.mark.parametrize("case", ["bytes", "hf-wordpiece", "hf-unigram", "sp-llama"])
def test_other_kinds_of_tokenizer_are_refused(files, case):
    with pytest.raises(ConversionError, match="not a byte-level BPE"):
        tiny.load(files, case).to_files(format="tiktoken")
