import json
from pathlib import Path

import pytest

from tokenry_tools import open_corpus


def test_corpus_reports_counts_and_skipped_records(tokenry, jsonl, documents):
    jsonl.write_bytes(jsonl.read_bytes() + b"bad\n")
    command = ["corpus", "bytes", jsonl, "--out", "out", "--shard-size", "4kB"]
    assert "input.jsonl, line 121: " in tokenry(*command).err
    status, out, err = tokenry(*command, "--skip-bad", "--json")
    assert (status, err) == (0, "tokenry: warning: bad records skipped: 1\n")
    assert json.loads(out) == {
        "path": "out",
        "documents": len(documents),
        "tokens": len("".join(documents).encode()),
        "skipped": 1,
        "dtype": "uint8",
        "shards": -(-jsonl.stat().st_size // 4000),
    }
    _, out, err = tokenry(*command, "--skip-bad", "--progress")
    assert out.startswith("out: 120 documents")
    assert "100%" in err
    assert "B/s" in err


def test_a_job_that_skips_every_record_fails_with_the_first_reason(tokenry, jsonl):
    status, out, err = tokenry(
        "corpus", "bytes", jsonl, "--out", "o", "--field", "id", "--skip-bad"
    )
    assert (status, out) == (1, "")
    assert "input.jsonl, line 1: 'id' is a number, not a string" in err


def test_a_repeated_option_warns_that_the_last_counts(tokenry, jsonl):
    status, out, err = tokenry("corpus", "bytes", jsonl, "--out=x", "--out", "o")
    assert (status, out[:6]) == (0, "o: 120")
    assert err == "tokenry: warning: --out is given more than once, and only the last counts\n"


def test_standard_input_makes_a_corpus_that_no_later_job_takes_for_its_own(
    tokenry, jsonl, documents, contents, write
):
    command = ["corpus", "bytes", "-", "--out", "out", "--shard-size", "2kB"]
    assert tokenry(*command, stdin=jsonl.read_bytes()).status == 0
    assert [bytes(ids).decode() for ids in open_corpus("out")] == documents
    before = contents(Path("out"))
    for input in ("-", write("empty.jsonl", "")):
        status, _, err = tokenry(*command[:2], input, *command[3:])
        assert (status, contents(Path("out"))) == (1, before)
        assert "standard input cannot be resumed" in err
    assert tokenry(*command, "--overwrite", "--format", "csv", stdin=b"id,text\n1,a\n").status == 0
    assert [bytes(ids) for ids in open_corpus("out")] == [b"a"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "standard input, line 1: not one JSON object"),
        ([], "give --format"),
        (["-"], "only once"),
        (["--format", "parquet"], "name a file"),
        (["--scheduler", "tcp://127.0.0.1:1"], "cannot read this machine's standard input"),
    ],
)
def test_standard_input_that_cannot_be_used_says_why(tokenry, arguments, cause):
    status, _, err = tokenry("corpus", "bytes", "-", *arguments, "--out", "out", stdin=b"plain\n")
    assert status == 1
    assert cause in err


def test_verify_fails_on_damage_until_the_job_is_run_again(tokenry, jsonl, spoil):
    job = ["corpus", "bytes", jsonl, "--out", "out", "--json"]
    counts = tokenry(*job).json
    assert tokenry("verify", "out", "--json").json == counts
    spoil(Path("out/000000-0000.ids.npy"))
    status, out, err = tokenry("verify", "out")
    assert (status, out) == (1, "")
    assert "000000-0000.ids.npy is damaged" in err
    tokenry(*job)
    assert tokenry("verify", "out").out.endswith("no damage found\n")
