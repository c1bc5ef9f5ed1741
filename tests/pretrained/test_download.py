"""`download` replaces only what a download wrote."""

import shutil

import pytest

import tiny
from tokenry import StorageError, download, get_tokenizer, register_tokenizer


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "name", ["config.json", "vocab.txt", "tokenizer.json", "added_tokens.json"]
)
def test_a_file_that_was_there_is_named_and_left(name, files, tmp_path):
    (tmp_path / "t5").mkdir()
    (tmp_path / "t5" / name).write_text("mine")
    with pytest.raises(StorageError, match=name):
        download(files / "t5", tmp_path)
    assert contents(tmp_path) == {tmp_path / "t5" / name: b"mine"}


def test_a_lone_file_does_not_replace_another(files, tmp_path):
    (tmp_path / "tekken.json").write_text("mine")
    with pytest.raises(StorageError, match=r"tekken\.json"):
        download(files / "tekken.json", tmp_path)
    assert contents(tmp_path) == {tmp_path / "tekken.json": b"mine"}


def test_a_file_brings_the_one_that_it_needs_and_bytes_need_none(files, tmp_path):
    assert (download("bytes", tmp_path), contents(tmp_path)) == (tmp_path, {})
    source = files / "roberta-vocab/vocab.json"
    assert (
        get_tokenizer(download(source, tmp_path)).fingerprint == get_tokenizer(source).fingerprint
    )


def test_the_sources_parent_as_the_target_changes_nothing(own_files):
    before = contents(own_files)
    assert download(own_files / "t5", own_files) == own_files / "t5"
    assert download(own_files / "tekken.json", own_files) == own_files / "tekken.json"
    assert contents(own_files) == before

    shutil.copy(own_files / "t5/spiece.model", own_files / "unigram-json")
    before = contents(own_files)
    with pytest.raises(StorageError, match=r"spiece\.model"):
        download(own_files / "unigram-json", own_files)
    assert contents(own_files) == before


def test_downloading_again_replaces_our_copy_unless_it_was_edited(own_files, tmp_path):
    source, copies = own_files / "model", tmp_path / "copies"
    for folder in ("roberta-vocab", "llama", "llama"):
        shutil.rmtree(source, ignore_errors=True)
        shutil.copytree(own_files / folder, source)
        copy = download(source, copies)
        assert get_tokenizer(copy).fingerprint == get_tokenizer(source).fingerprint
        assert {it.name for it in copy.glob("[!.]*")} == {it.name for it in source.iterdir()}
    tiny.edit_json(copy / "tokenizer_config.json", model_max_length=7)
    with pytest.raises(StorageError, match=r"tokenizer_config\.json"):
        download(source, copies)
    assert get_tokenizer(copy).model_max_length == 7


@pytest.mark.usefixtures("own_registry")
def test_a_factorys_tokenizer_is_copied_under_the_same_rule(files, tmp_path):
    register_tokenizer("made", lambda: get_tokenizer(files / "t5", pad_token="<p>"))
    assert (
        get_tokenizer(download("made", tmp_path)).fingerprint == get_tokenizer("made").fingerprint
    )
    shutil.copytree(files / "llama", tmp_path / "other/made")
    with pytest.raises(StorageError, match="already exists"):
        download("made", tmp_path / "other")
