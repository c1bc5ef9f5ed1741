"""A job replaces and deletes only what it can show is its own."""

import os
import re
from pathlib import Path

import pytest

from tokenry import InvalidFileError, StorageError
from tokenry_tools import CorpusError, encode_corpus
from tokenry_tools._storage import maps, writing

OUT = Path("out")
MINE = b'{"about": "tokenry-corpus"}'
IN_THE_WAY = [
    "manifest.json",
    "000000-0000.ids.npy",
    "unfinished",
    "unfinished/novel.txt",
    "unfinished/job.json",
    "unfinished/lock",
    "unfinished/2024.shard.json",
]


def refusal(name):
    return pytest.raises(CorpusError, match=f"not a corpus, such as {re.escape(str(Path(name)))}:")


@pytest.mark.parametrize("name", ["thesis.txt", *IN_THE_WAY])
def test_a_folder_of_other_files_is_refused_by_name_and_left_alone(jsonl, contents, write, name):
    write(OUT / name, MINE)
    with refusal(name):
        encode_corpus("bytes", jsonl, OUT, overwrite=True)
    assert contents(OUT) == {name: MINE}


def test_an_empty_folder_named_unfinished_does_not_make_a_folder_ours(jsonl, contents, write):
    write(OUT / "000000-0000.ids.npy", MINE)
    (OUT / "unfinished").mkdir()
    with refusal("000000-0000.ids.npy"):
        encode_corpus("bytes", jsonl, OUT)
    assert contents(OUT) == {"000000-0000.ids.npy": MINE}


def test_a_link_named_unfinished_is_not_followed(jsonl):
    OUT.mkdir()
    Path("elsewhere").mkdir()
    os.symlink("../elsewhere", OUT / "unfinished")
    with refusal("unfinished"):
        encode_corpus("bytes", jsonl, OUT)
    assert not os.listdir("elsewhere")


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["202401-0001.ids.npy", *IN_THE_WAY[2:]])
def test_a_file_in_a_corpus_that_only_looks_like_ours_is_kept(
    jsonl, contents, write, name, overwrite
):
    encode_corpus("bytes", jsonl, OUT)
    write(OUT / name, MINE)
    before = contents(OUT)
    with refusal(name):
        encode_corpus("bytes", jsonl, OUT, overwrite=overwrite)
    assert contents(OUT) == before


def test_overwriting_removes_the_old_shards_and_nothing_else(jsonl, contents, write):
    encode_corpus("bytes", jsonl, OUT, shard_size=2000)
    mine = dict.fromkeys(["notes.npy", ".gitignore", "unfinished/.draft"], MINE)
    for name in mine:
        write(OUT / name, MINE)
    encode_corpus("bytes", jsonl, OUT, overwrite=True)
    encode_corpus("bytes", jsonl, "fresh")
    assert contents(OUT) == contents(Path("fresh")) | mine


def test_a_corpus_with_a_cut_manifest_may_be_overwritten(jsonl, documents):
    encode_corpus("bytes", jsonl, OUT)
    os.truncate(OUT / "manifest.json", 100)
    with pytest.raises(CorpusError, match="is damaged"):
        encode_corpus("bytes", jsonl, OUT)
    assert len(encode_corpus("bytes", jsonl, OUT, overwrite=True)) == len(documents)


def test_a_mistyped_field_costs_no_corpus(jsonl, contents):
    encode_corpus("bytes", jsonl, OUT)
    before = contents(OUT)
    with pytest.raises(InvalidFileError, match="no field 'txet'"):
        encode_corpus("bytes", jsonl, OUT, field="txet", overwrite=True)
    assert contents(OUT) == before


@pytest.fixture
def as_on_windows(monkeypatch):
    """No shard can be removed or replaced while one is mapped."""

    def refusing(change):
        def call(*paths, **keywords):
            if str(paths[-1]).endswith(".npy") and maps._maps:
                raise PermissionError(13, "Access is denied")
            return change(*paths, **keywords)

        return call

    monkeypatch.setattr(maps, "_maps", type(maps._maps)())
    monkeypatch.setattr(writing, "_PAUSES", (0,))
    monkeypatch.setattr(os, "unlink", refusing(os.unlink))
    monkeypatch.setattr(os, "replace", refusing(os.replace))


@pytest.mark.usefixtures("as_on_windows")
def test_where_mapped_files_are_locked_only_a_held_array_stops_a_job(jsonl, documents):
    corpus = encode_corpus("bytes", jsonl, OUT)
    held = corpus[1]
    with pytest.raises(StorageError, match="while a program holds arrays of the corpus"):
        encode_corpus("bytes", jsonl, OUT, overwrite=True)
    del held
    again = encode_corpus("bytes", jsonl, OUT, overwrite=True)
    assert bytes(again[1]).decode() == documents[1]
    assert len(encode_corpus("bytes", jsonl, OUT, overwrite=True)) == len(again)
