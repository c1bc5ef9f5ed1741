import json
from pathlib import Path

import pytest
from tokenizers import Tokenizer

import tokenry as library

TEXT = "the naïve foxes  nap 🦊\n"


def test_a_tokenizer_goes_to_ranks_and_back_with_its_ids(
    tokenry, bpe_folder, bpe_reference, jsonl, write
):
    checks = ["--check", jsonl, "--check", write("a.txt", TEXT)]
    result = tokenry("convert", bpe_folder, "--to", "tiktoken", "--out", "ranks", *checks, "--json")
    assert result.json == {"path": "ranks", "format": "tiktoken", "own_texts": 121}
    assert not Path("ranks/tokenizer.json").exists()
    result = tokenry("convert", "./ranks", "--to", "tokenizer.json", "--out", "back")
    assert result == (0, "back: tokenizer.json, with the same ids on generated texts\n", "")
    assert (
        Tokenizer.from_file("back/tokenizer.json").encode(TEXT).ids
        == bpe_reference.encode(TEXT).ids
    )


def test_the_field_of_the_users_texts_reaches_the_check(tokenry, monkeypatch):
    seen = []
    monkeypatch.setattr(
        library.Tokenizer, "save", lambda *_, check_texts, **__: seen.extend(check_texts)
    )
    command = [
        "convert",
        "bytes",
        "--to",
        "tiktoken",
        "--out",
        "o",
        "--check",
        "-",
        "--field",
        "a.b",
    ]
    assert tokenry(*command, stdin=json.dumps({"a": {"b": TEXT}}).encode()).out.endswith(
        "1 of your own\n"
    )
    assert seen == [TEXT]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--to", "gguf"], 1, "Tokenry does not write the format 'gguf'"),
        (["--to", "tiktoken", "--check", "absent.txt"], 1, "absent.txt does not exist"),
        (["--to", "tiktoken", "--check", "-"], 1, "standard input, line 1: "),
        (["--to", "tiktoken", "--field", "body"], 2, "--field, --format and --skip-bad need"),
    ],
)
def test_a_conversion_that_fails_says_why_and_writes_nothing(
    tokenry, bpe_folder, flags, status, message
):
    result = tokenry("convert", bpe_folder, "--out", "out", *flags, stdin=b"bad\n")
    assert (result.status, Path("out").exists()) == (status, False)
    assert result.err.startswith(f"tokenry: error: {message}")


def test_a_tokenizer_that_ranks_cannot_reproduce_is_refused(tokenry, wordpiece_file):
    status, _, err = tokenry("convert", wordpiece_file, "--to", "tiktoken", "--out", "out")
    assert (status, Path("out").exists()) == (1, False)
    assert "Cannot convert" in err


def test_another_tokenizer_is_replaced_only_with_overwrite(tokenry, bpe_folder, wordpiece_file):
    target = ["--to", "tokenizer.json", "--out", "out"]
    assert tokenry("convert", wordpiece_file, *target).status == 0
    status, _, err = tokenry("convert", bpe_folder, *target)
    assert status == 1
    assert "--overwrite" in err
    assert tokenry("convert", bpe_folder, *target, "--overwrite").status == 0
