"""Corpus jobs on fsspec's URLs, here those of its store in memory."""

import json
import os
import socket
import traceback
from pathlib import Path

import fsspec
import pytest

from tokenry import OptionError, StorageError, Tokenizer
from tokenry_tools import CorpusError, encode_corpus, open_corpus
from tokenry_tools._cli.main import run
from tokenry_tools._corpus import arrays

MEMORY = fsspec.filesystem("memory")
TEXTS = [f"{i} naïve foxes " * (i % 9) for i in range(60)]
LINES = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS).encode()


@pytest.fixture(autouse=True)
def _store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MEMORY.pipe_file("/b/in/a.jsonl", LINES)
    yield
    MEMORY.rm("/b", recursive=True)


def job(inputs="memory://b/in", out="memory://b/out", **options):
    return encode_corpus("bytes", inputs, out, **{"shard_size": 1500, "workers": 1} | options)


def stored(folder="/b/out"):
    return {name[len(folder) + 1 :]: MEMORY.cat_file(name) for name in MEMORY.find(folder)}


def test_a_store_gets_the_bytes_that_a_disk_gets(monkeypatch):
    monkeypatch.setattr(arrays, "_PAGE_BYTES", 256)
    corpus = job(workers=3)
    assert os.listdir() == []
    assert [bytes(ids).decode() for ids in corpus] == TEXTS
    corpus.verify()
    job(out=f"file://{Path('disk').absolute()}")
    assert stored() == {path.name: path.read_bytes() for path in Path("disk").iterdir()}
    (there,) = corpus.shuffled(3).export("memory://b/x", format="llm.c")
    (here,) = open_corpus("disk").shuffled(3).export("x", format="llm.c")
    assert MEMORY.cat_file(there) == Path(here).read_bytes()


def test_of_two_jobs_in_one_folder_the_newer_goes_on(monkeypatch):
    encode_batch = Tokenizer.encode_batch

    def start_another_job(*arguments, **keywords):
        monkeypatch.setattr(Tokenizer, "encode_batch", encode_batch)
        job(format="lines")
        return encode_batch(*arguments, **keywords)

    monkeypatch.setattr(Tokenizer, "encode_batch", start_another_job)
    with pytest.raises(CorpusError, match="another job has taken over"):
        job()
    job(out="memory://b/alone", format="lines")
    assert stored() == stored("/b/alone")


def test_a_folder_of_other_files_is_left_alone():
    with pytest.raises(CorpusError, match=r"not a corpus, such as a\.jsonl"):
        job(iter(TEXTS), "memory://b/in", overwrite=True)
    assert stored("/b/in") == {"a.jsonl": LINES}


@pytest.mark.parametrize("out", ["nostore://b/out", "nostore://user:hunter22@b/out"])
def test_a_url_is_never_a_local_folder(out):
    with pytest.raises(OptionError, match="cannot use the URL nostore://b/out"):
        job(out=out)
    assert len(job(out=Path("memory://b/out"))) == len(TEXTS)
    assert os.listdir() == []


def test_an_error_shows_no_key():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        url = f"http://alice:hunter22@{host}/a.jsonl?signature=abcdef"
        with pytest.raises(StorageError, match=f"cannot read http://{host}/a.jsonl: ") as caught:
            job(url)
    printed = "".join(traceback.format_exception(caught.value))
    assert "hunter22" not in printed
    assert "abcdef" not in printed


def test_the_commands_take_urls(capsys):
    assert run(["corpus", "bytes", "memory://b/in/*.jsonl", "--out", "memory://b/out"]) == 0
    assert run(["verify", "memory://b/out"]) == 0
    assert run(["encode", "bytes", "--file", "memory://b/in/a.jsonl"]) == 0
    *reports, ids = capsys.readouterr().out.splitlines()
    assert [line.partition(",")[0] for line in reports] == ["memory://b/out: 60 documents"] * 2
    assert bytes(map(int, ids.split())) == LINES
