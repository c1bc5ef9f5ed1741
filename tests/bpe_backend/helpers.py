"""Seeded texts, small tokenizers of our own making, and a way to choose the engine."""

import base64
import functools
import importlib.util
import json
import os
import random
import string
from unittest import mock

import pytest
import tiktoken
import tokenizers

from tokenry import get_tokenizer
from tokenry.plugin import bytes_to_name, name_to_bytes

ENGINES = ["python", "native", "portable"]
# How many times as many random cases to try.
SCALE = int(os.environ.get("TOKENRY_TEST_SCALE", "1"))

# A few of each kind of character that a pattern, NFC or an added token treats in its own way.
KINDS = [
    "abcdefghijklmnopqrstuvwxyz",
    "ABCDESTLMRV",
    ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'LL", "'Re", "'ſ", "'", "'l"],
    " ",
    " \t\n\r",
    ["\n", "\r\n", "\n\n", " \n"],
    "\x0b\x0c\x85\xa0\u2003\u2028\u3000\x1c\x1f",
    "0123456789",
    "²½٣५Ⅷ７𝟘\U00011de0",
    '!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~',
    "//.",
    "«»—…。、€©🦊👍🏽\u200d\ufffd",
    "\x00\x04\x7f\xad\u200b\ue000\U000e0041\U0010ffff",
    "éßøñдлямирαω𐐨",
    "ÉÜДЯΩǅ𐐀",
    "的一是不了中文日本語のはをカナーʰ𠀀한글אبก",
    "\u0301\u0308\u0323\u0316\u0338\u0344\u093c\u093e\u0e31\u3099\ufe0f\u0f73\u1df9",
    "\u1100\u1161\u11a8가\u212b\u2000\u0958\uf900\u09c7\u09be\U00011935\U00011930",
    [" the", " and", "ing", " of", "tion", "Hello", " world", " привет", "你好", "です"],
]
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]


def random_texts(count, seed=0, extra=()):
    """Texts that each mix a few kinds of character, in runs that cross 64-byte windows."""
    return list(_random_texts(count, seed, tuple(extra)))


@functools.cache
def _random_texts(count, seed, extra):
    rng, all_kinds = random.Random(seed), [*KINDS, CHARACTERS, CHARACTERS[:0x3400]]
    texts = []
    for _ in range(count):
        kinds = rng.sample(all_kinds, rng.randint(2, 7))
        kinds += [extra] if extra else []
        lengths = rng.choice([[1], [1, 1, 2, 3], [1, 2, 5, 9], [1, 1, 1, 1, 2, 4, 20, 70]])
        runs = (
            rng.choices(rng.choice(kinds), k=rng.choice(lengths))
            for _ in range(rng.choice([1, 3, 10, 30, 80]))
        )
        texts.append("".join(item for run in runs for item in run))
    return texts


def require_kernel():
    if not importlib.util.find_spec("tokenry_bpe._kernel"):
        pytest.skip("the Rust kernel is not built")


def load(source, engine, backend="bpe", **options):
    """Load with one of our backends and one of `ENGINES`."""
    if engine == "python":
        with mock.patch.dict(os.environ, TOKENRY_BPE_ENGINE="python"):
            return get_tokenizer(source, backend=backend, **options)
    require_kernel()
    with (
        mock.patch.dict(os.environ, TOKENRY_BPE_ENGINE="native"),
        mock.patch("tokenry_bpe._native.PORTABLE", engine == "portable"),
    ):
        return get_tokenizer(source, backend=backend, **options)


def byte_level(add_prefix_space=False, use_regex=True):
    return {
        "type": "ByteLevel",
        "add_prefix_space": add_prefix_space,
        "trim_offsets": False,
        "use_regex": use_regex,
    }


def split(regex, behavior="Isolated", invert=False):
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": behavior, "invert": invert}


def sequence(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


def splitting(*regexes):
    return sequence(*map(split, regexes), byte_level(use_regex=False))


@functools.cache
def _trained():
    """A model whose tokens cross every kind of boundary, so that a wrong cut changes ids."""
    trainee = tokenizers.Tokenizer(tokenizers.models.BPE())
    trainee.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(False, use_regex=False)
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=3000, initial_alphabet=alphabet, show_progress=False
    )
    with mock.patch.dict(os.environ, TOKENIZERS_PARALLELISM="false"):
        trainee.train_from_iterator([text[:100] for text in random_texts(1500, seed=99)], trainer)
    return json.dumps(json.loads(trainee.to_str())["model"])


def trained_model(**changes):
    return json.loads(_trained()) | changes


def byte_model(*tokens, merges=(), **changes):
    """A model of the 256 bytes, each with its value as id, and these tokens."""
    names = [*bytes_to_name(bytes(range(256))), *tokens]
    vocab = {name: token_id for token_id, name in enumerate(names)}
    return {"type": "BPE", "vocab": vocab, "merges": list(merges)} | changes


def pipeline(model=None, **changes):
    """The content of a `tokenizer.json`."""
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": byte_level(),
        "post_processor": None,
        "decoder": byte_level(),
        "model": model or trained_model(),
    } | changes


def write_json(folder, content, name="tokenizer.json"):
    path = folder / name
    path.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")
    return path


def trained_ranks():
    return {name_to_bytes(name): rank for name, rank in trained_model()["vocab"].items()}


def write_ranks(folder, ranks):
    path = folder / "own.tiktoken"
    path.write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(t), r) for t, r in ranks.items()))
    return path


def read_ranks(path):
    lines = map(bytes.split, path.read_bytes().splitlines())
    return {base64.b64decode(token): int(rank) for token, rank in lines}


def tiktoken_for(ranks, pattern, specials=None):
    return tiktoken.Encoding(
        "reference", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials or {}
    )


def assert_like_tokenizers(ours, path, texts, drops_bytes=False):
    """Ids, offsets, word ids and decoded text equal those of `tokenizers`.

    Its offsets lag after a byte that the model drops, so there ours must hold their tokens' text.
    """
    reference = tokenizers.Tokenizer.from_file(str(path))
    for ids in assert_encodes_like(ours, reference, texts, drops_bytes):
        assert ours.decode(ids) == decoded_by(reference, ids), ids


def decoded_by(reference, ids, skip_special_tokens=False):
    """The text of `tokenizers`, but with spaces for the word marks that `ByteLevel` leaves in."""
    text = reference.decode(ids, skip_special_tokens)
    mark = getattr(reference.model, "end_of_word_suffix", None)
    if mark and isinstance(reference.decoder, tokenizers.decoders.ByteLevel):
        return text.replace(mark, " ").strip(string.whitespace)
    return text


def assert_encodes_like(ours, reference, texts, drops_bytes=False):
    """Compare every way to encode with a `tokenizers.Tokenizer`, and return the ids."""
    bare = {"add_special_tokens": False, "parse_special": True}
    rows = ours.encode_batch(texts, **bare).tolist()
    for text, row in zip(texts, rows, strict=True):
        expected = reference.encode(text, add_special_tokens=False)
        assert row == ours.encode(text, **bare) == expected.ids, ascii(text)
        found = ours.annotate(text, **bare)
        assert found.ids == expected.ids, ascii(text)
        if drops_bytes and found.offsets != expected.offsets:
            assert ours.decode_bytes(row) != text.encode(), ascii(text)
            for token_id, (start, end) in zip(row, found.offsets, strict=True):
                token, covered = ours.token_bytes(token_id), text[start:end]
                assert token[0] in covered[0].encode(), ascii(text)
                assert token[-1] in covered[-1].encode(), ascii(text)
        else:
            assert found.offsets == expected.offsets, ascii(text)
        assert found.word_ids == expected.word_ids, ascii(text)
    return rows


def assert_like_tiktoken(ours, reference, texts):
    for text, row in zip(texts, ours.encode_batch(texts, parse_special=True).tolist(), strict=True):
        expected = reference.encode(text, allowed_special="all")
        assert row == ours.encode(text, parse_special=True) == expected, ascii(text)
        assert ours.encode(text, parse_special=False) == reference.encode_ordinary(text)
        assert ours.count(text, parse_special=True) == len(expected)
        assert ours.decode(expected[1:]) == reference.decode(expected[1:])


def text_count(engine):
    """How many texts a property test can afford."""
    return SCALE * (150 if engine == "python" else 1200)
