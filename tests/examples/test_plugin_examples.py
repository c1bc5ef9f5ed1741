"""The examples of a kind of name and of a family work as the manual says."""

import re
import shutil

import pytest
import sentencepiece

import tiny
from support import ROOT
from tokenry import DeclinedError, UnknownTokenizerError, from_files, get_tokenizer

STORE = ROOT / "examples/model_store/tokenry_store.py"
FAMILY = ROOT / "examples/model_family/tokenry_family.py"


@pytest.mark.parametrize(
    "example", sorted(ROOT.glob("examples/*/tokenry_*.py")), ids=lambda path: path.stem
)
def test_an_example_plugin_is_under_fifty_lines(example):
    assert example.read_text("utf-8").count("\n") < 50


@pytest.mark.parametrize("example", [STORE, FAMILY], ids=lambda path: path.stem)
def test_the_manual_shows_the_examples_own_code(example):
    manual = (ROOT / "docs/plugins.md").read_text("utf-8")
    assert example.read_text("utf-8") in re.findall(r"```python\n(.*?)```", manual, re.DOTALL)


def test_a_plugin_adds_a_kind_of_name(install, files, tmp_path, monkeypatch):
    install("store", STORE.read_text("utf-8"))
    monkeypatch.setenv("MODEL_STORE", str(tmp_path))
    for revision, folder in (("latest", "t5"), ("v1", "llama")):
        shutil.make_archive(tmp_path / "ferry" / revision, "zip", files / folder)
    assert get_tokenizer("store:ferry").fingerprint == get_tokenizer(files / "t5").fingerprint
    older = get_tokenizer("store:ferry", revision="v1")
    assert older.fingerprint == get_tokenizer(files / "llama").fingerprint
    with pytest.raises(UnknownTokenizerError, match="'barge'"):
        get_tokenizer("store:barge")


@pytest.fixture
def ferry(own_files):
    config = {"auto_map": {"AutoTokenizer": ["tokenization_ferry.FerryTokenizer", None]}}
    tiny.write_json(own_files / "llama/tokenizer_config.json", config)
    return own_files / "llama"


def test_a_family_with_its_own_code_is_refused_without_its_plugin(ferry):
    with pytest.raises(DeclinedError, match="FerryTokenizer"):
        get_tokenizer(ferry)


def test_a_plugin_adds_a_family(install, ferry):
    install("family", FAMILY.read_text("utf-8"))
    model = sentencepiece.SentencePieceProcessor(model_file=str(ferry / "tokenizer.model"))
    expected = [model.bos_id(), len(model), *model.encode("the cat"), model.eos_id()]
    tok = get_tokenizer(ferry)
    assert tok.encode("the cat") == from_files(tok.to_files()).encode("the cat") == expected
