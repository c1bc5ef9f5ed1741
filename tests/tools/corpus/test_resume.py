import errno
import gzip
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from filelock import FileLock

from tokenry import InvalidFileError, StorageError, Tokenizer, get_tokenizer
from tokenry_tools import CorpusError, encode_corpus, open_corpus

OUT = Path("out")
SIZE = 2000


def encode(inputs, out=OUT, tokenizer="bytes", **options):
    return encode_corpus(tokenizer, inputs, out, **{"shard_size": SIZE, "workers": 1, **options})


def shard_identities():
    return {p.name: (p.stat().st_ino, p.stat().st_mtime_ns) for p in OUT.glob("*.npy")}


@pytest.fixture(params=["plain", "gzip", "parquet"])
def write_input(request, jsonl, documents):
    """Write the documents, with one word swapped for another of its length if asked."""

    def write(word="quick"):
        data = jsonl.read_bytes().replace(b"quick", word.encode(), 1)
        if request.param == "parquet":
            texts = [text.replace("quick", word) for text in documents]
            table = pa.table({"text": texts})
            pq.write_table(table, "a.parquet", row_group_size=20, compression="none")
            return Path("a.parquet")
        path = Path("a.jsonl.gz" if request.param == "gzip" else "a.jsonl")
        path.write_bytes(gzip.compress(data, 0) if request.param == "gzip" else data)
        return path

    return write


@pytest.fixture
def fill_disk(monkeypatch):
    """Run a job on a disk that is full once it holds the job's description and two shards."""

    def run(inputs, **options):
        syncs = itertools.count()

        def fsync(descriptor):
            if next(syncs) >= 7:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            with pytest.raises(StorageError, match=r"No space left.*Finished shards are kept"):
                encode(inputs, **options)

    return run


def test_the_number_of_workers_changes_no_byte(write_input, contents):
    path = write_input()
    encode(path, "one")
    encode(path, "five", workers=5)
    assert contents(Path("one")) == contents(Path("five"))


@pytest.mark.parametrize("rename", [1, 2, 3, 4, 5, 9, "last"])
def test_a_killed_job_resumes_to_the_same_bytes(jsonl, contents, die_at, rename):
    shards = len(encode(jsonl, "whole").manifest["shards"])
    script = die_at(3 * shards + 2 if rename == "last" else rename)
    script += "from tokenry_tools import encode_corpus\n"
    script += f"encode_corpus('bytes', {jsonl.name!r}, 'out', shard_size={SIZE}, workers=2)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    with pytest.raises(CorpusError, match="is unfinished: run its job again"):
        open_corpus(OUT)
    encode(jsonl)
    assert contents(OUT) == contents(Path("whole"))


def test_a_full_disk_loses_no_finished_shard(write_input, fill_disk, contents):
    path = write_input()
    fill_disk(path)
    before = shard_identities()
    assert len(before) == 4
    encode(path)
    assert before.items() < shard_identities().items()
    encode(path, "whole")
    assert contents(OUT) == contents(Path("whole"))


def test_a_finished_job_encodes_nothing_again_though_its_input_moved(jsonl, contents, monkeypatch):
    encode(jsonl)
    before = contents(OUT)
    Path("elsewhere").mkdir()
    moved = jsonl.rename(Path("elsewhere", jsonl.name))
    os.utime(moved, (0, 0))
    monkeypatch.setattr(Tokenizer, "encode_batch", None)
    encode(moved)
    assert contents(OUT) == before


def test_lost_and_cut_shards_are_restored(write_input, contents):
    path = write_input()
    encode(path)
    before = contents(OUT)
    min(OUT.glob("*.ids.npy")).unlink()
    os.truncate(max(OUT.glob("*.bounds.npy")), 130)
    encode(path)
    assert contents(OUT) == before


@pytest.mark.parametrize("finished", [False, True])
def test_an_edit_that_keeps_size_and_time_is_noticed(write_input, fill_disk, finished):
    path = write_input()
    encode(path) if finished else fill_disk(path)
    before = path.stat()
    write_input("quack")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    with pytest.raises(CorpusError, match=rf"{path.name} has changed.*--overwrite"):
        encode(path)
    assert b"quack" in b"".join(map(bytes, encode(path, overwrite=True)))


@pytest.mark.parametrize("finished", [False, True])
def test_another_job_is_refused_and_harms_nothing(jsonl, fill_disk, contents, finished):
    encode(jsonl) if finished else fill_disk(jsonl)
    before = contents(OUT)
    Path("b.jsonl").write_text('{"text": "more"}')
    for inputs, options, cause in [
        (jsonl, {"tokenizer": get_tokenizer("bytes").with_tokens(["fox"])}, "the tokenizer has"),
        (jsonl, {"field": "id"}, "field has changed from 'text' to 'id'"),
        (jsonl, {"shard_size": 99}, "shard_size has changed"),
        (jsonl, {"add_special_tokens": True}, "add_special_tokens has changed"),
        (jsonl, {"format": "lines"}, "an input has changed"),
        ([jsonl, "b.jsonl"], {}, "'b.jsonl' was added"),
        ("b.jsonl", {}, r"changed from 'input.jsonl' .* to 'b.jsonl'"),
    ]:
        with pytest.raises(CorpusError, match=cause):
            encode(inputs, **options)
    assert contents(OUT) == before


def test_an_input_that_grows_during_the_job_is_noticed(jsonl, monkeypatch):
    encode_batch = Tokenizer.encode_batch

    def grow(*arguments, **keywords):
        with jsonl.open("a") as file:
            file.write("\n")
        return encode_batch(*arguments, **keywords)

    monkeypatch.setattr(Tokenizer, "encode_batch", grow)
    with pytest.raises(CorpusError, match="changed while the job ran"):
        encode(jsonl)


def test_a_job_stopped_by_a_bad_record_resumes_with_skipping(jsonl, contents):
    jsonl.write_bytes(jsonl.read_bytes() + b"bad\n")
    with pytest.raises(InvalidFileError):
        encode(jsonl)
    before = shard_identities()
    encode(jsonl, skip_bad=True)
    assert before
    assert before.items() < shard_identities().items()
    encode(jsonl, "whole", skip_bad=True)
    assert contents(OUT) == contents(Path("whole"))


def test_a_job_that_finished_nothing_does_not_bind_its_folder(jsonl, documents):
    with pytest.raises(InvalidFileError):
        encode(jsonl, field="txet")
    assert len(encode(jsonl)) == len(documents)


def test_two_jobs_cannot_share_a_folder(jsonl):
    (OUT / "unfinished").mkdir(parents=True)
    with FileLock(OUT / "unfinished" / "lock"), pytest.raises(CorpusError, match="another job is"):
        encode(jsonl)


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("pattern", ["*.ids.npy", "*.bounds.npy"])
def test_a_shard_of_the_right_size_with_damaged_content_is_restored(
    jsonl, fill_disk, contents, spoil, pattern, finished
):
    encode(jsonl, "whole")
    encode(jsonl) if finished else fill_disk(jsonl)
    spoil(min(OUT.glob(pattern)))
    encode(jsonl)
    assert contents(OUT) == contents(Path("whole"))


def test_a_lost_shard_is_not_restored_from_other_input(write_input):
    path = write_input()
    encode(path)
    for shard in OUT.glob("*.ids.npy"):
        shard.unlink()
    write_input("quack")
    with pytest.raises(CorpusError, match="has changed"):
        encode(path)


def test_a_shard_without_checksums_is_kept_and_is_not_given_any(jsonl):
    manifest = encode(jsonl).manifest
    del manifest["shards"][0]["checksums"]
    (OUT / "manifest.json").write_text(json.dumps(manifest))
    before = shard_identities()
    assert encode(jsonl).manifest == manifest
    assert shard_identities() == before


def test_a_job_that_skips_every_record_fails_and_does_not_bind_its_folder(jsonl, documents):
    for _ in range(2):
        with pytest.raises(InvalidFileError, match=r"\(120 in all\).*line 1: no field 'txet'"):
            encode(jsonl, field="txet", skip_bad=True, workers=3)
    assert not (OUT / "manifest.json").exists()
    assert len(encode(jsonl)) == len(documents)


def test_a_shard_from_before_an_input_was_corrected_is_removed(write, contents):
    path = write("a.jsonl.gz", gzip.compress(b'{"text": "a"}\n' * 400 + b"bad\n"))
    with pytest.raises(InvalidFileError):
        encode(path)
    write(OUT / "000000-0009.ids.npy", b"its run was killed before the receipt")
    encode(path, skip_bad=True)
    encode(path, "whole", skip_bad=True)
    assert contents(OUT) == contents(Path("whole"))


@pytest.mark.parametrize("damage", [b"{", b"{}", b"[" * 100_000], ids=["cut", "empty", "deep"])
def test_a_shard_with_a_damaged_receipt_is_written_again(jsonl, fill_disk, contents, damage):
    fill_disk(jsonl)
    min(OUT.glob("unfinished/*.shard.json")).write_bytes(damage)
    encode(jsonl)
    encode(jsonl, "whole")
    assert contents(OUT) == contents(Path("whole"))


def test_shards_made_while_skipping_do_not_suit_a_job_that_does_not_skip(jsonl, fill_disk):
    fill_disk(jsonl)
    fill_disk(jsonl, skip_bad=True)
    with pytest.raises(CorpusError, match="skip_bad has changed from True to False"):
        encode(jsonl)


def test_an_error_in_one_task_stops_the_others(write, monkeypatch):
    # The second input is one task of 3,000 blocks, each of which waits a little.
    inputs = [
        write("a.jsonl", "bad\n" * 20),
        write("b.jsonl.gz", gzip.compress(b'{"text": "a"}\n' * 9000)),
    ]
    monkeypatch.setattr("tokenry_tools._corpus.shards.BLOCK_BYTES", 42)
    encode_batch, calls = Tokenizer.encode_batch, []

    def slow(*arguments, **keywords):
        calls.append(time.sleep(0.005))
        return encode_batch(*arguments, **keywords)

    monkeypatch.setattr(Tokenizer, "encode_batch", slow)
    with pytest.raises(InvalidFileError):
        encode(inputs, workers=2, shard_size=100)
    assert len(calls) < 3000


def as_the_first_release_wrote_it():
    manifest = json.loads((OUT / "manifest.json").read_text())
    for shard in manifest["shards"]:
        del shard["origin"]
    (OUT / "manifest.json").write_text(json.dumps(manifest))


def test_a_corpus_of_the_first_release_is_resumed_with_its_own_meaning(write):
    tokenizer = get_tokenizer("bytes", mask_token="<mask>")
    path = write("a.jsonl", '{"text": "<mask>"}\n' * 200)
    assert encode(path, "new", tokenizer)[0].tolist() == [256]
    encode(path, OUT, tokenizer, parse_special=False)
    with pytest.raises(CorpusError, match="parse_special has changed from False to None"):
        encode(path, OUT, tokenizer)
    as_the_first_release_wrote_it()
    max(OUT.glob("*.ids.npy")).unlink()
    assert {tuple(ids) for ids in encode(path, OUT, tokenizer)} == {tuple(b"<mask>")}


def test_a_table_that_the_first_release_began_is_not_resumed(write):
    encode(write("a.csv", "text\na\n"), parse_special=False)
    as_the_first_release_wrote_it()
    with pytest.raises(CorpusError, match=r"an earlier release began it.*--overwrite"):
        encode("a.csv")
