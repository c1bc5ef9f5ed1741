"""Corpora and tokenizers on a real S3 server. `make test-s3` runs these."""

import itertools
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from tokenry import InvalidFileError, StorageError, Tokenizer, get_tokenizer
from tokenry_tools import CorpusError, encode_corpus, open_corpus

pytestmark = pytest.mark.s3
TEXTS = [f"{i} naïve foxes " * (i % 9) for i in range(200)]
LINES = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS).encode()
JOB = {"shard_size": 4000, "workers": 2}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    import fsspec.config

    from s3_server import S3Server

    server = S3Server(tmp_path_factory.mktemp("s3"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "s3", server.options)
        server.start()
        server.client().pipe_file("tokens/in/a.jsonl", LINES)
        yield server
        server.kill()


@pytest.fixture
def on_disk(tmp_path, monkeypatch):
    """The files of the same job on a disk."""
    monkeypatch.chdir(tmp_path)
    Path("a.jsonl").write_bytes(LINES)
    encode_corpus("bytes", "a.jsonl", "disk", **JOB)
    return {path.name: path.read_bytes() for path in Path("disk").iterdir()}


def stored(server, folder):
    client = server.client()
    names = client.find(f"tokens/{folder}")
    return {name.removeprefix(f"tokens/{folder}/"): client.cat_file(name) for name in names}


def test_a_job_between_urls_writes_the_bytes_of_one_on_a_disk(server, on_disk):
    corpus = encode_corpus("bytes", "s3://tokens/in", "s3://tokens/whole", **JOB)
    assert stored(server, "whole") == on_disk
    assert sorted(os.listdir()) == ["a.jsonl", "disk"]
    assert [bytes(ids).decode() for ids in pickle.loads(pickle.dumps(corpus))] == TEXTS

    corpus.shuffled(1).export("s3://tokens/export/web", format="megatron")
    open_corpus("disk").shuffled(1).export("web", format="megatron")
    assert stored(server, "export") == {n: Path(n).read_bytes() for n in ("web.bin", "web.idx")}

    name = "tokens/whole/000001-0000.ids.npy"
    server.client().pipe_file(name, server.client().cat_file(name)[:-1] + b"?")
    with pytest.raises(CorpusError, match=r"000001-0000\.ids\.npy is damaged"):
        open_corpus("s3://tokens/whole").verify()
    encode_corpus("bytes", "s3://tokens/in/*.jsonl", "s3://tokens/whole", **JOB)
    assert stored(server, "whole") == on_disk


def test_parquet_and_bad_records_are_read_from_a_store(server, tmp_path):
    import pyarrow
    import pyarrow.parquet

    with server.client().open("tokens/table/a.parquet", "wb") as file:
        pyarrow.parquet.write_table(pyarrow.table({"text": TEXTS}), file, row_group_size=50)
    corpus = encode_corpus("bytes", "s3://tokens/table", tmp_path / "a", **JOB)
    assert [bytes(ids).decode() for ids in corpus] == TEXTS
    server.client().pipe_file("tokens/bad.jsonl", LINES + b"bad\n")
    with pytest.raises(InvalidFileError, match=r"s3://tokens/bad\.jsonl, line 201: "):
        encode_corpus("bytes", "s3://tokens/bad.jsonl", tmp_path / "b", **JOB)


def test_a_job_whose_server_is_killed_resumes_to_the_same_bytes(server, on_disk, monkeypatch):
    calls, encode_batch = itertools.count(), Tokenizer.encode_batch

    def killing(*arguments, **keywords):
        if next(calls) == 2:
            server.kill()
        return encode_batch(*arguments, **keywords)

    job = ("bytes", "s3://tokens/in/a.jsonl", "s3://tokens/killed")
    monkeypatch.setattr(Tokenizer, "encode_batch", killing)
    with pytest.raises(StorageError, match="run the job again to resume"):
        encode_corpus(*job, **JOB | {"workers": 1})
    server.start()
    with pytest.raises(CorpusError, match="is unfinished"):
        open_corpus("s3://tokens/killed")
    shards = len(encode_corpus(*job, **JOB).manifest["shards"])
    assert stored(server, "killed") == on_disk
    assert next(calls) == 3 + shards - 2  # The two finished shards were kept.


def test_a_cluster_needs_no_shared_disk(server, on_disk, tmp_path):
    import distributed

    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", processes=True
    ) as cluster:
        (tmp_path / "elsewhere").mkdir()
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with subprocess.Popen(command, cwd=tmp_path / "elsewhere") as worker:
            try:
                options = {"shard_size": 4000, "scheduler": cluster.scheduler_address}
                encode_corpus("bytes", "s3://tokens/in", "s3://tokens/cluster", **options)
            finally:
                worker.kill()
    assert stored(server, "cluster") == on_disk


def test_a_refused_key_is_an_error_that_does_not_show_it(server, on_disk):
    wrong = server.options | {"key": "AKIAWRONGKEY", "secret": "wrong-secret"}
    for inputs, out in [("a.jsonl", "s3://tokens/denied"), ("s3://tokens/in", "denied")]:
        with pytest.raises(StorageError, match="s3://tokens/") as caught:
            encode_corpus("bytes", inputs, out, storage_options=wrong)
        assert "AKIAWRONGKEY" not in str(caught.value)
        assert "wrong-secret" not in str(caught.value)


def test_a_tokenizer_is_saved_to_a_store_and_loaded_from_it(server):
    get_tokenizer("bytes").with_tokens(["fox"]).save("s3://tokens/model")
    assert get_tokenizer("s3://tokens/model").encode("a fox") == [97, 32, 256]
    other = get_tokenizer("bytes").with_tokens(["dog"])
    with pytest.raises(StorageError, match="overwrite=True"):
        other.save("s3://tokens/model")
    other.save("s3://tokens/model", overwrite=True)
    assert stored(server, "model") == other.to_files()
