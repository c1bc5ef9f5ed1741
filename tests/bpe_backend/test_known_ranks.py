"""Rank files that are known by their content need no pattern."""

import base64
import json

import pytest
import tiktoken
import tokenizers

import tiny
from support import hub_folder, shared
from tokenry import get_tokenizer
from tokenry.plugin import SourceFile, name_to_bytes
from tokenry_bpe import _known_ranks

TEXTS = [*tiny.SENTENCES, "ab漢字Cd'S 12345", *tiny.random_texts(200)]


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    """Whisper's rank file, byte for byte, from the same vocabulary on the Hub."""
    vocab = json.loads((hub_folder("openai/whisper-tiny") / "vocab.json").read_bytes())
    spelt = [base64.b64encode(name_to_bytes(it)) or b"=" for it in sorted(vocab, key=vocab.get)]
    path = tmp_path_factory.mktemp("whisper") / "multilingual.tiktoken"
    path.write_bytes(b"".join(b"%b %d\n" % (it, rank) for rank, it in enumerate(spelt[:50257])))
    return path


def test_whispers_file_gives_the_ids_of_its_tokenizer_json(whisper):
    path = hub_folder("openai/whisper-tiny") / "tokenizer.json"
    reference, tok = tokenizers.Tokenizer.from_file(str(path)), get_tokenizer(whisper)
    markers = "<|startoftranscript|><|fr|><|su|><|transcribe|><|notimestamps|><|0.00|><|30.00|>"
    for text in [*TEXTS, markers]:
        expected = reference.encode(text, add_special_tokens=False).ids
        assert tok.encode(text, parse_special=True) == expected


def test_whispers_file_keeps_its_special_tokens_under_the_callers_pattern(whisper):
    assert get_tokenizer(whisper, pattern=tiny.PATTERN).special_tokens["<|fr|>"] == 50265
    assert get_tokenizer(whisper, special_tokens={}).vocab_size == 50257


def test_kimis_pattern_splits_as_in_tiktoken(monkeypatch):
    """Kimi's own file cannot be had here, so Qwen's stands in for it."""
    path = shared("ranks/qwen.tiktoken")
    digest = SourceFile("", path.read_bytes()).sha256
    monkeypatch.setitem(_known_ranks._BY_SHA256, digest, _known_ranks._kimi)
    lines = (line.split() for line in path.read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    pattern = _known_ranks._kimi().pattern
    reference = tiktoken.Encoding("kimi", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    assert get_tokenizer(path).encode_batch(TEXTS) == [reference.encode(it) for it in TEXTS]
