"""The check that stands between a conversion and the disk."""

import shutil

import pytest
from bpe_backend.helpers import write_ranks

import tiny
from tokenry import ConversionError, OptionError, StorageError, get_tokenizer
from tokenry.plugin import bytes_to_name
from tokenry_bpe._convert import to_pipeline
from tokenry_bpe._patterns import CL100K


@pytest.fixture
def tok(files):
    return tiny.load(files, "bpe-ranks")


@pytest.fixture
def sabotage(monkeypatch):
    """Let a test spoil what the format restates."""
    restate = to_pipeline.restate

    def spoil(change):
        def spoilt(source):
            document = restate(source)
            change(document)
            return document

        monkeypatch.setattr(to_pipeline, "restate", spoilt)

    return spoil


@pytest.mark.parametrize("word", [b"#versions", b" hello", b"\n\n\n"])
def test_a_lost_merge_is_found_though_its_token_is_taken_whole(word, sabotage, tmp_path):
    tokens = [bytes([byte]) for byte in range(256)]
    tokens += [word[:size] for size in range(2, len(word) + 1)]
    ranks = {token: rank for rank, token in enumerate(tokens)}
    tok = get_tokenizer(write_ranks(tmp_path, ranks), pattern=CL100K)
    last = bytes_to_name(word)

    def lose_the_last(document):
        model = document["model"]
        model["merges"] = [pair for pair in model["merges"] if "".join(pair) != last]

    sabotage(lose_the_last)
    with pytest.raises(ConversionError, match="would get"):
        tok.to_files(format="tokenizer.json")


def test_one_wrong_token_is_found_and_nothing_is_written(tok, sabotage, tmp_path):
    def swap_two(document):
        vocab = document["model"]["vocab"]
        *_, one, other = vocab
        vocab[one], vocab[other] = vocab[other], vocab[one]

    sabotage(swap_two)
    with pytest.raises(ConversionError, match=r"has the ids \[\d+\], and would get \[\d+\]"):
        tok.save(tmp_path / "out", format="tokenizer.json")
    assert not (tmp_path / "out").exists()


def test_the_users_texts_are_checked_and_cut_down_to_the_difference(tok, sabotage):
    rare = {"type": "Replace", "pattern": {"String": "qzqj"}, "content": ""}
    sabotage(lambda document: document.update(normalizer=rare))
    texts = iter(["fine", "a long text " * 50 + "qzqj and more"])
    with pytest.raises(ConversionError, match=r"'qzqj' has the ids \[.+\], and would get \[\]"):
        tok.to_files(format="tokenizer.json", check_texts=texts)


def test_a_conversion_never_replaces_its_own_source(files, tmp_path):
    folder = shutil.copytree(files / "llama", tmp_path / "llama")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(StorageError, match="is converted from"):
        get_tokenizer(folder).save(folder, format="tokenizer.json", overwrite=True)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_a_tokenizer_in_the_format_already_is_written_as_it_is(files):
    tok = tiny.load(files, "bpe-json")
    assert (
        tok.to_files(format="tokenizer.json") == tok.to_files(check_texts=["a"]) == tok.to_files()
    )


def test_bad_arguments_are_named(tok):
    with pytest.raises(OptionError, match=r"'gguf'\. It writes .*'sentencepiece', 'tiktoken'"):
        tok.to_files(format="gguf")
    for texts in ("one text", [b"bytes"]):
        with pytest.raises(TypeError, match="check_texts"):
            tok.to_files(format="tiktoken", check_texts=texts)
    with pytest.raises(ConversionError, match="'bytes' cannot state its steps"):
        get_tokenizer("bytes").to_files(format="tokenizer.json")
