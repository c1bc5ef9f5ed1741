import gzip
import json
import lzma
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from training.chat_model import CHAT, save_chat_model


def test_count_works_like_wc_over_files_and_folders(tokenry):
    for name, size in {"a.txt": 3, "d/b.txt": 10, "d/e/c.txt": 100, "d/.git/x": 5}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("x" * size)
    assert tokenry("count", "bytes", stdin=b"four").out == "4\n"
    assert tokenry("count", "bytes", "--text", "é").out == "2\n"
    assert tokenry("count", "bytes", "a.txt").out == "3  a.txt\n"
    assert tokenry("count", "bytes", "a.txt", "d", "-", stdin=b"1").out == (
        "  3  a.txt\n 10  d/b.txt\n100  d/e/c.txt\n  1  -\n114  total\n"
    )
    result = tokenry("count", "bytes", "d", "--json").json
    assert (result["total"], result["files"][0]) == (110, {"path": "d/b.txt", "tokens": 10})


def test_count_reports_a_file_that_it_cannot_read_and_goes_on(tokenry):
    Path("a.c").write_bytes("café".encode("cp1252"))
    Path("b.txt").write_text("hi")
    status, out, err = tokenry("count", "bytes", ".", "absent", "--json")
    assert (status, json.loads(out)["total"]) == (1, 2)
    assert json.loads(out)["unread"] == ["a.c", "absent"]
    assert "a.c, line 1: not UTF-8" in err
    assert "cannot read absent: No such file" in err


def test_file_names_stay_text(tokenry):
    Path("a\x1b[2J\n.txt").write_text("hi")
    Path("b\x1b[2J.txt").write_bytes(b"\xff")
    _, out, err = tokenry("count", "bytes", ".")
    assert out == "2  a\\x1b[2J\\n.txt\n"
    assert "b\\x1b[2J.txt" in err


def counted(result):
    return {Path(row["path"]).as_posix(): row["tokens"] for row in json.loads(result.out)["files"]}


def test_binary_files_in_a_folder_are_skipped_with_a_note(tokenry, write):
    binary = {
        "a.png": b"\x89PNG\r\n\x1a\n\0\0",
        "b.o": b"valid UTF-8\0",
        "c.pdf": b"%PDF" + b" " * 9000 + b"\x9c\x03",
        "d.tar.gz": gzip.compress(b"packed"),
        "e.txt": "wide".encode("utf-16"),
    }
    for name, data in {**binary, "z.py": b"x = 1\x0c\x1b"}.items():
        write(name, data)
    result = tokenry("count", "bytes", ".", "--json")
    assert (result.status, counted(result)) == (0, {"z.py": 7})
    assert json.loads(result.out)["binary"] == list(binary)
    assert result.err.count("tokenry: note: ") == len(binary)
    assert "e.txt: skipped as binary; if it is UTF-16" in result.err
    assert tokenry("count", "bytes", "a.png").status == 1


def test_a_folder_that_cannot_be_listed_stops_no_other(tokenry, write, monkeypatch):
    write("a/x.txt", "x")
    write("b.txt", "hi")
    listdir = os.listdir

    def refusing(path):
        if str(path) == "a":
            raise PermissionError(13, "Permission denied")
        return listdir(path)

    monkeypatch.setattr(os, "listdir", refusing)
    result = tokenry("count", "bytes", ".", "--json")
    assert (result.status, counted(result)) == (1, {"b.txt": 2})
    assert "cannot read a: Permission denied" in result.err


def test_a_compressed_text_is_counted_as_its_content(tokenry, write):
    write("d/a.txt.xz", lzma.compress(b"four"))
    write("log.gz", gzip.compress(b"one"))
    assert counted(tokenry("count", "bytes", "d", "log.gz", "--json")) == {
        "d/a.txt.xz": 4,
        "log.gz": 3,
    }


def test_a_field_or_a_format_counts_documents_in_place_of_files(
    tokenry, write, wordpiece_file, wordpiece_reference
):
    table = b"id,body\n1,the foxes\n2,nap\n"
    write("d/a.csv", table)
    write("b.jsonl", '{"body": "fox"}')
    assert counted(tokenry("count", "bytes", "d", "--json")) == {"d/a.csv": len(table)}
    result = tokenry("count", "bytes", "d", "b.jsonl", "--field", "body", "--json")
    assert counted(result) == {"d/a.csv": 12, "b.jsonl": 3}
    assert [row["documents"] for row in result.json["files"]] == [2, 1]

    piped = ["count", wordpiece_file, "--field", "body", "--format", "csv"]
    expected = sum(map(len, wordpiece_reference.encode_batch(["the foxes", "nap"])))
    assert tokenry(*piped, stdin=table).out == f"{expected - 4}\n"
    assert tokenry(*piped, "--add-special-tokens", stdin=table).out == f"{expected}\n"


def test_parquet_is_counted_by_its_field_text_when_it_is_named(tokenry):
    pq.write_table(pa.table({"text": ["ab", "c"]}), "a.parquet")
    assert tokenry("count", "bytes", "a.parquet") == (0, "3  a.parquet\n", "")
    assert "give --field" in tokenry("count", "bytes", ".").err


@pytest.mark.filterwarnings("default::tokenry.TokenryWarning")
def test_a_data_set_with_a_bad_record_is_left_out_of_the_total(tokenry, write):
    command = ["count", "bytes", write("a.jsonl", '{"text": "ab"}\n1\n'), "--field", "text"]
    assert tokenry(*command)[:2] == (1, "")
    status, out, err = tokenry(*command, "--skip-bad")
    assert (status, out) == (0, "2  a.jsonl\n")
    assert "bad records skipped: 1" in err


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
class TestGitignore:
    KEPT = ("t/a.py", "t/keep.log", "t/src/é b.py", "t/src/new/c.py")
    IGNORED = ("t/a.log", "t/build/x/y.py", "t/src/gen.py", "t/src/new/c.log", "t/only/z.log")

    @pytest.fixture(autouse=True)
    def _tree(self, write, monkeypatch):
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        write("t/.gitignore", "*.log\n!keep.log\nbuild/\n")
        write("t/src/.gitignore", "/gen.py\n")
        for name in self.KEPT + self.IGNORED:
            write(name, "x")

    def found(self, tokenry, path="t", *flags):
        result = tokenry("count", "bytes", path, "--gitignore", "--json", *flags)
        assert (result.status, result.err) == (0, "")
        return set(counted(result))

    def git(self, folder, *arguments):
        subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)

    def test_a_tree_without_a_repository_follows_its_own_files(self, tokenry):
        assert self.found(tokenry) == self.found(tokenry, "t", "--format", "text") == set(self.KEPT)
        assert set(counted(tokenry("count", "bytes", "t", "--json"))) == {*self.KEPT, *self.IGNORED}

    def test_a_repository_adds_its_index_and_the_rules_above(self, tokenry, write):
        self.git("t", "init")
        self.git("t", "add", "--force", "a.log")
        write("t/.git/info/exclude", "a.py")
        assert self.found(tokenry) == {"t/a.log", *self.KEPT[1:]}
        assert self.found(tokenry, "t/src") == set(self.KEPT[2:])
        assert self.found(tokenry, "t/build/x") == set()

    def test_a_repository_inside_another_has_its_own_rules(self, tokenry, write):
        self.git("t", "init")
        self.git("t/src", "init")
        assert self.found(tokenry) == {*self.KEPT, "t/src/new/c.log"}

    def test_without_git_the_error_says_so(self, tokenry, monkeypatch):
        monkeypatch.setenv("PATH", "")
        status, _, err = tokenry("count", "bytes", "t", "--gitignore")
        assert status == 1
        assert "git, which is not installed" in err


def test_on_windows_the_command_expands_patterns_in_paths(tokenry, write, monkeypatch):
    for name in ("b.txt", "a.txt", "c.md", "[c].md"):
        write(name, "x")
    monkeypatch.setattr("tokenry_tools._cli.options.sys", SimpleNamespace(platform="win32"))
    assert list(counted(tokenry("count", "bytes", "*.txt", "[c].md", "--json"))) == [
        "a.txt",
        "b.txt",
        "[c].md",
    ]


def test_a_folder_saved_by_datasets_is_counted_by_its_field_text(tokenry):
    datasets = pytest.importorskip("datasets")
    datasets.Dataset.from_dict({"text": ["ab", "c"]}).save_to_disk("saved")
    result = tokenry("count", "bytes", "saved", "--json")
    assert counted(result) == {"saved/data-00000-of-00001.arrow": 3}


@pytest.mark.filterwarnings("default::tokenry.TokenryWarning")
def test_count_agrees_with_corpus(tokenry, write, wordpiece_file):
    write("a.jsonl", '{"text": "[CLS]the fox[SEP]"}\n{"text": "nap"}')
    stored = tokenry("corpus", wordpiece_file, "a.jsonl", "--out", "out", "--json")
    found = tokenry("count", wordpiece_file, "a.jsonl", "--field", "text", "--json")
    assert json.loads(found.out)["total"] == json.loads(stored.out)["tokens"] == 9


def test_percentiles_and_the_documents_that_pass_a_length(tokenry, write):
    rows = ({"text": "x" * size, "odd": size % 2} for size in range(100, 0, -1))
    command = ["count", "bytes", write("a.jsonl", "\n".join(map(json.dumps, rows)))]
    result = tokenry(*command, "--max-length", "90", "--by", "odd", "--json").json
    assert result["lengths"] == {
        **{"documents": 100, "tokens": 5050, "mean": 50.5, "min": 1, "max": 100},
        **{"p50": 50, "p90": 90, "p95": 95, "p99": 99, "over_max_length": 10},
    }
    assert [(row["group"], row["max"]) for row in result["groups"]] == [("0", 100), ("1", 99)]
    assert tokenry(*command, "--max-length", "90").out.splitlines()[2:] == [
        "documents  tokens  min  p50  p90  p95  p99  max  over 90",
        "      100    5050    1   50   90   95   99  100       10",
    ]
    assert "has a value for --by od:" in tokenry(*command, "--by", "od").err
    empty = tokenry("count", "bytes", write("b.jsonl", ""), "--field", "text", "--json").json
    assert (empty["files"][0]["documents"], empty["lengths"]["p50"]) == (0, None)


def test_conversations_are_counted_with_what_is_learnt(tokenry, write):
    save_chat_model("model")
    chats = [{"messages": CHAT}, {"messages": CHAT * 2}]
    command = ["count", "model", write("a.jsonl", "\n".join(map(json.dumps, chats))), "--chat"]
    # A turn is its role's token, a token for each byte, and its end.
    result = tokenry(*command, "--json").json
    assert (result["total"], result["assistant_tokens"]) == (3 * (4 + 5), 3 * 4)
    assert tokenry("corpus", *command[1:], "--out", "out", "--json").json["tokens"] == 27
    assert "2 conversations, with 8 tokens to learn" in tokenry(*command, "--train-on", "last").out

    assert tokenry("count", "bytes", *command[2:]).err.startswith("tokenry: error: This tokenizer")

    write("a.jsonl", json.dumps({"messages": CHAT[:1]}))
    assert "a.jsonl, line 1" in tokenry(*command).err
    assert tokenry(*command, "--train-on", "none").out == "5  a.jsonl\n"
