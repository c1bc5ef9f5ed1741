"""Families that third parties add."""

import shutil

import pytest

import tiny
from tokenry import PluginError, get_tokenizer

PLUGIN = r"""
from tokenry.plugin import hookimpl
from tokenry_pretrained import Family, roles

FERRY = Family(
    format="ranks",
    roles=roles(eos="<|end|>"),
    single="A eos",
    options={{"pattern": r"\s+|\S+"}},
    appended=("<|end|>",),
)

@hookimpl
def tokenry_families():
    return {{"FerryTokenizer": {}}}
"""


@pytest.fixture
def folder(files, tmp_path):
    shutil.copy(files / "tiny.tiktoken", tmp_path)
    tiny.write_json(tmp_path / "tokenizer_config.json", {"tokenizer_class": "FerryTokenizer"})
    return tmp_path


def test_a_family_gives_a_rank_file_its_pattern_and_tokens(install, folder):
    install("ferry", PLUGIN.format("FERRY"))
    tok = get_tokenizer(folder)
    assert tok.decode(tok.encode("a b")) == "a b<|end|>"
    assert tok.eos_id == len((folder / "tiny.tiktoken").read_text().splitlines())


@pytest.mark.parametrize(
    ("offers", "message"),
    [
        (["FERRY._replace(format='tiktoken')"], "unknown format 'tiktoken'.*'ranks'"),
        (["FERRY._asdict()"], "a dict as the family 'FerryTokenizer'"),
        (["FERRY", "FERRY._replace(single='eos A')"], "different families"),
    ],
)
def test_a_family_that_could_be_misread_is_an_error(offers, message, install, folder):
    for number, offer in enumerate(offers):
        install(f"ferry{number}", PLUGIN.format(offer))
    with pytest.raises(PluginError, match=message):
        get_tokenizer(folder)
