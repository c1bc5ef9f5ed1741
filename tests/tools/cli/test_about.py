import json
import shutil
from pathlib import Path

import pytest

import tokenry as library
from tokenry_tools._cli import options

TEXT = "the fox naps\nthe lazy fox"


def test_compare_counts_tokens_bytes_and_unknown_tokens(
    tokenry, bpe_folder, bpe_reference, wordpiece_file, wordpiece_reference
):
    for name in ("a.txt", "b.txt"):
        Path(name).write_text(TEXT)
    result = tokenry("compare", bpe_folder, ".", "--with", wordpiece_file, "--json").json
    bpe, wordpiece = bpe_reference.encode(TEXT), wordpiece_reference.encode(TEXT)
    assert [(t["tokens"], t["bytes_per_token"], t["unknown"]) for t in result["tokenizers"]] == [
        (2 * len(bpe), len(TEXT) / len(bpe), 0),
        (2 * len(wordpiece), len(TEXT) / len(wordpiece), 2 * wordpiece.tokens.count("[UNK]")),
    ]
    assert tokenry("compare", "bytes", "--text", "").out.split()[5:] == [*["bytes"] * 2, *"0-0"]


def test_compare_says_that_two_backends_agree(tokenry, bpe_folder):
    out = tokenry("compare", bpe_folder, "--backend", "bpe", "--backend", "hf", "--text", TEXT).out
    assert out.endswith("bpe and hf give the same ids\n")


def test_compare_finds_where_two_backends_first_differ(
    tokenry, bpe_folder, bpe_reference, monkeypatch
):
    def get_tokenizer(name, backend, **keywords):
        tokenizer = library.get_tokenizer(name, backend=backend)
        return tokenizer.with_tokens([" lazy fox"]) if backend == "hf" else tokenizer

    monkeypatch.setattr(options, "get_tokenizer", get_tokenizer)
    for name, text in {"a.txt": "the same", "b.txt": TEXT, "c.txt": " lazy fox"}.items():
        Path(name).write_text(text)
    command = ["compare", bpe_folder, ".", "--backend", "bpe", "--backend", "hf"]
    found = tokenry(*command, "--json").json["backends"][0]["first_difference"]
    index = bpe_reference.encode(TEXT).tokens.index("Ġlazy")
    assert (found["path"], found["index"], found["line"]) == ("b.txt", index, 2)
    assert found["tokens"] == ["Ġlazy", " lazy fox"]
    assert (found["column"], found["text"]) == (5, "lazy fox <|end|>")  # Offsets are trimmed.
    *_, where, first, other = tokenry(*command).out.splitlines()
    assert f"first differ at token {index} of b.txt, line 2, column 5" in where
    assert first.split() == ["bpe", str(bpe_reference.token_to_id("Ġlazy")), "'Ġlazy'"]
    assert other.endswith("' lazy fox'")


def test_compare_fails_if_a_file_is_left_out(tokenry):
    status, out, _ = tokenry("compare", "bytes", "absent", "-", stdin=b"hi")
    assert (status, out.split()[5:8]) == (1, ["bytes", "bytes", "2"])


def test_info_says_which_files_which_backend_and_where_settings_came_from(tokenry, bpe_folder):
    command = ["info", bpe_folder, "--backend", "hf", "--option", "pad_token=<pad>"]
    info = tokenry(*command, "--json").json
    assert str(bpe_folder / "tokenizer.json") in info["files"]
    assert info["backend"] == "hf"
    assert "tokenizer_config.json" in info["settings"]["eos_token"]["origin"]
    assert info["settings"]["pad_token"]["value"] == "<pad>"
    out = tokenry(*command).out
    assert info["reason"] in out
    assert info["fingerprint"] in out
    assert any(line.split()[:2] == ["eos_token", "'<|end|>'"] for line in out.splitlines())


def test_list_names_the_catalogue(tokenry):
    names = tokenry("list").out.split()
    assert {"bytes", "gpt2", "o200k_base"} <= set(names)
    assert tokenry("list", "--json").json == {"names": names}


def test_backends_shows_each_engine(tokenry):
    import tokenizers

    (hf,) = (b for b in tokenry("backends", "--json").json["backends"] if b["name"] == "hf")
    assert (hf["available"], hf["error"]) == (True, None)
    assert tokenizers.__version__ in hf["engine"]
    assert hf["engine"] in tokenry("backends").out


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_download_prepares_a_folder_for_a_machine_with_no_network(
    tokenry, bpe_folder, bpe_reference, monkeypatch, flags
):
    shutil.copytree(bpe_folder, "online/someone/model")
    monkeypatch.setenv("TOKENRY_PATH", "online")
    out = tokenry("download", "someone/model", "--to", "offline", "--offline", *flags).out
    assert Path(json.loads(out)["path"] if flags else out.strip(), "tokenizer.json").is_file()
    shutil.rmtree("online")
    monkeypatch.setenv("TOKENRY_PATH", "offline")
    result = tokenry("encode", "someone/model", TEXT, "--offline", "--json").json
    assert result["ids"] == bpe_reference.encode(TEXT).ids
