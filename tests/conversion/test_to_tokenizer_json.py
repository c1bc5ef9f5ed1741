"""A converted `tokenizer.json` gives the source's ids in `tokenizers` and in transformers."""

import io
import json
import random
import unicodedata
from importlib.util import find_spec
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
from bpe_backend.helpers import tiktoken_for, trained_ranks, write_ranks
from gguf_format.helpers import hard_texts, large

import tiny
from support import hub_folder, shared
from tokenry import ConversionError, from_files, get_tokenizer
from tokenry_bpe._patterns import CL100K, R50K
from tokenry_pretrained import character_map_steps


def converted(tok):
    files = tok.to_files(format="tokenizer.json")
    assert sorted(files) == ["tokenizer.json", "tokenizer_config.json"]
    return tokenizers.Tokenizer.from_buffer(files["tokenizer.json"])


def assert_same_ids(tok, theirs, texts):
    added = list(tok.special_tokens)[:3]
    for text in texts + [
        f"{token}{gap}a{gap}{token}" for token in added for gap in ("", " ", "  ")
    ]:
        assert theirs.encode(text).ids == tok.encode(text, parse_special=True), ascii(text)


@pytest.mark.parametrize(
    "case", ["bpe-ranks", "bpe-tekken", "sp-t5", "sp-albert", "sp-llama", "sp-bare"]
)
def test_a_converted_folder_gives_our_ids_everywhere(files, case, tmp_path):
    from transformers import AutoTokenizer

    tok = tiny.load(files, case).with_tokens(["new word"])
    tok.save(tmp_path, format="tokenizer.json")
    texts = [*hard_texts(seed=1), "a new word here"]
    assert_same_ids(tok, tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")), texts)
    assert AutoTokenizer.from_pretrained(tmp_path)(texts)["input_ids"] == tok.encode_batch(
        texts, parse_special=True
    )
    again = get_tokenizer(tmp_path)
    assert again.backend != "hf"
    assert again.encode_batch(texts, parse_special=True) == tok.encode_batch(
        texts, parse_special=True
    )
    assert again.special_tokens == tok.special_tokens
    assert again.decode(tok.encode("the new word, here")) == tok.decode(
        tok.encode("the new word, here")
    )


def keeping_all(pattern):
    """tiktoken drops the text between matches, unless that is a match too."""
    return rf"{pattern}|(?:(?!{pattern})[\s\S])+"


@pytest.mark.parametrize(
    "pattern", [CL100K, R50K, r"\w+|\d{2}?|\s+$", r"(?i:ss)|\p{N}{1,2}+\S|[a-z]+"], ids=range(4)
)
def test_a_pattern_keeps_the_meaning_that_it_has_in_tiktoken(pattern, tmp_path):
    tok = get_tokenizer(write_ranks(tmp_path, trained_ranks()), pattern=pattern)
    theirs, reference = converted(tok), tiktoken_for(trained_ranks(), keeping_all(pattern))
    for text in hard_texts(seed=1):
        assert theirs.encode(text).ids == reference.encode_ordinary(text), ascii(text)


@pytest.mark.parametrize("pattern", [CL100K, R50K], ids=range(2))
def test_a_prefix_space_is_kept(pattern, tmp_path):
    tok = get_tokenizer(
        write_ranks(tmp_path, trained_ranks()), pattern=pattern, add_prefix_space=True
    )
    assert_same_ids(tok, converted(tok), hard_texts(seed=1))


def test_a_merge_that_looks_like_the_header_of_merges_txt_is_kept(tmp_path):
    tokens = [bytes([byte]) for byte in range(256)] + [b"#versions"[:size] for size in range(2, 10)]
    ranks = {token: rank for rank, token in enumerate(tokens)}
    theirs = converted(get_tokenizer(write_ranks(tmp_path, ranks), pattern=CL100K))
    reference = tiktoken_for(ranks, CL100K)
    assert theirs.encode("#versionsx").ids == reference.encode_ordinary("#versionsx")


def test_sentencepiece_bpe_keeps_its_spaces():
    path = shared("sentencepiece/mistral01.model")
    theirs = converted(get_tokenizer(path))
    reference = sentencepiece.SentencePieceProcessor(str(path))
    for text in hard_texts(seed=1) + [" " * size + "Hi" for size in range(70)]:
        assert theirs.encode(text, add_special_tokens=False).ids == reference.encode(text), ascii(
            text
        )


def train(**options):
    lines = [" ".join(hard_texts(seed=2)[at : at + 3]) for at in range(300)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=600,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        **options,
    )
    return from_files({"tokenizer.model": model.getvalue()})


@pytest.mark.parametrize(
    "options",
    [
        {"model_type": "bpe", "user_defined_symbols": ["<a>", "th", "the"], "byte_fallback": True},
        {"model_type": "bpe", "add_dummy_prefix": False, "normalization_rule_name": "identity"},
        {
            "model_type": "unigram",
            "user_defined_symbols": ["<a>", "th", "²", "\n"],
            "byte_fallback": True,
        },
        {"model_type": "unigram", "split_by_whitespace": False, "remove_extra_whitespaces": False},
        {"model_type": "char", "normalization_rule_name": "nfkc"},
    ],
    ids=lambda options: "-".join(options),
)
def test_the_options_of_sentencepiece_are_kept(options):
    tok = train(**options)
    assert_same_ids(
        tok,
        converted(tok),
        [*hard_texts(seed=1), "<a>", "a<a> the<a>th", "<s>\na", "<s>\x1ca", "<s>\ta"],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model_type": "word"}, "whole words"),
        ({"treat_whitespace_as_suffix": True}, "spaces end words"),
    ],
)
def test_what_tokenizer_json_cannot_state_is_refused(options, message):
    with pytest.raises(ConversionError, match=message):
        train(**options).to_files(format="tokenizer.json")


@pytest.mark.parametrize("rule", ["nmt_nfkc", "nmt_nfkc_cf"])
def test_the_character_map_is_applied_as_sentencepiece_applies_it(rule):
    from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec

    reference = sentencepiece.SentencePieceNormalizer(
        rule_name=rule,
        add_dummy_prefix=False,
        escape_whitespaces=False,
        remove_extra_whitespaces=False,
    )
    charsmap = NormalizerSpec.FromString(
        reference.serialized_normalizer_spec()
    ).precompiled_charsmap
    normalizer = {"type": "Sequence", "normalizers": character_map_steps(charsmap)}
    document = {"normalizer": normalizer, "model": {"type": "BPE", "vocab": {}, "merges": []}}
    normalize = tokenizers.Tokenizer.from_str(json.dumps(document)).normalizer.normalize_str

    composed = [chr(code) for code in range(0xD000) if unicodedata.decomposition(chr(code))]
    pool = [
        *"aeEu \r\n\x01\u200dｶﾞか\u3099ㅎㅏ가\u1100\u1161\u11a8ﬁ™Ａªêα\u0301\u0302\u0323\u0345🏽"
    ]
    draw = random.Random(0)
    texts = [unicodedata.normalize("NFD", it) for it in composed]
    texts += ["".join(draw.choices(pool, k=4)) for _ in range(3000)]
    assert list(map(normalize, texts)) == list(map(reference.normalize, texts))


@large
def test_unigram_may_differ_only_in_a_tie():
    path = hub_folder("google-t5/t5-small") / "spiece.model"
    reference, theirs = (
        sentencepiece.SentencePieceProcessor(str(path)),
        converted(get_tokenizer(path)),
    )
    for text in hard_texts(seed=1) + [f"rain {'0' * size}" for size in range(30)]:
        expected, ids = reference.encode(text), theirs.encode(text, add_special_tokens=False).ids
        assert reference.decode(ids) == reference.decode(expected)
        assert sum(map(reference.get_score, ids)) == pytest.approx(
            sum(map(reference.get_score, expected))
        )


def in_package(name, path):
    spec = find_spec(name) or pytest.skip(f"{name} is not installed")
    return Path(spec.submodule_search_locations[0], path)


@large
@pytest.mark.parametrize(
    "find",
    [
        *(
            lambda it=it: shared(f"ranks/{it}.tiktoken")
            for it in ("p50k_base", "cl100k_base", "o200k_base", "qwen")
        ),
        *(
            lambda it=it: shared(f"sentencepiece/{it}.model")
            for it in ("xlnet_base_cased", "test_ja_model")
        ),
        *(
            lambda it=it: shared(f"gguf/ggml-vocab-{it}.gguf")
            for it in ("falcon", "llama-spm", "bert-bge")
        ),
        lambda: in_package("llama_models", "llama3/tokenizer.model"),
        lambda: in_package("mistral_common", "data/tekken_240911.json"),
        lambda: in_package("mistral_common", "data/mistral_instruct_tokenizer_240323.model.v3"),
        lambda: hub_folder("FacebookAI/xlm-roberta-base") / "sentencepiece.bpe.model",
    ],
)
def test_real_files_convert(find, tmp_path):
    from transformers import AutoTokenizer

    tok, texts = get_tokenizer(find()), hard_texts(seed=1)
    tok.save(tmp_path, format="tokenizer.json")
    assert_same_ids(tok, tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")), texts)
    assert AutoTokenizer.from_pretrained(tmp_path)(texts)["input_ids"] == tok.encode_batch(
        texts, parse_special=True
    )
