import json
import shutil
from pathlib import Path

import pytest

TEXT = "the fox naps\nthe lazy fox"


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
