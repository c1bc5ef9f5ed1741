import json
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tokenry as library
from tokenry_tools._cli import options

TEXT = "the fox naps\nthe lazy fox"


def test_compare_counts_tokens_bytes_and_unknown_tokens(
    tokenry, bpe_folder, bpe_reference, wordpiece_file, wordpiece_reference
):
    for name in ("a.txt", "b.txt"):
        Path(name).write_text(TEXT)
    result = tokenry("compare", bpe_folder, ".", "--with", wordpiece_file, "--json").json
    bpe, wordpiece = bpe_reference.encode(TEXT), wordpiece_reference.encode(TEXT)
    assert [(t["tokens"], t["bytes_per_token"], t["unknown"]) for t in result["tokenizers"]] == [
        (2 * len(bpe), len(TEXT) / len(bpe), 0),
        (2 * len(wordpiece), len(TEXT) / len(wordpiece), 2 * wordpiece.tokens.count("[UNK]")),
    ]
    assert tokenry("compare", "bytes", "--text", "").out.split()[8:] == [
        "bytes",
        "bytes",
        *"0----",
        "0%",
    ]


def test_compare_says_that_two_backends_agree(tokenry, bpe_folder):
    out = tokenry("compare", bpe_folder, "--backend", "bpe", "--backend", "hf", "--text", TEXT).out
    assert out.endswith("bpe and hf give the same ids\n")


def test_compare_finds_where_two_backends_first_differ(
    tokenry, bpe_folder, bpe_reference, monkeypatch
):
    def get_tokenizer(name, backend, **keywords):
        tokenizer = library.get_tokenizer(name, backend=backend)
        return tokenizer.with_tokens([" lazy fox"]) if backend == "hf" else tokenizer

    monkeypatch.setattr(options, "get_tokenizer", get_tokenizer)
    for name, text in {"a.txt": "the same", "b.txt": TEXT, "c.txt": " lazy fox"}.items():
        Path(name).write_text(text)
    command = ["compare", bpe_folder, ".", "--backend", "bpe", "--backend", "hf"]
    found = tokenry(*command, "--json").json["backends"][0]["first_difference"]
    index = bpe_reference.encode(TEXT).tokens.index("Ġlazy")
    assert (found["path"], found["index"], found["line"]) == ("b.txt", index, 2)
    assert found["tokens"] == ["Ġlazy", " lazy fox"]
    assert (found["column"], found["text"]) == (5, "lazy fox")  # Offsets are trimmed.
    *_, where, first, other = tokenry(*command).out.splitlines()
    assert f"first differ at token {index} of b.txt, line 2, column 5" in where
    assert first.split() == ["bpe", str(bpe_reference.token_to_id("Ġlazy")), "'Ġlazy'"]
    assert other.endswith("' lazy fox'")


def test_compare_fails_if_a_file_is_left_out(tokenry):
    status, out, _ = tokenry("compare", "bytes", "absent", "-", stdin=b"hi")
    assert (status, out.split()[8:11]) == (1, ["bytes", "bytes", "2"])


RECORDS = [
    {"text": "the fox", "lang": "en"},
    {"text": "лиса спит", "lang": "ru"},
    {"text": "the foxes nap", "lang": "en"},
]


@pytest.fixture
def records():
    Path("d").mkdir()
    Path("d/a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in RECORDS))
    Path("d/_SUCCESS").touch()  # as Spark leaves it
    Path("a.csv").write_text(
        "text,lang\n" + "\n".join(",".join(r.values()) for r in RECORDS), "utf-8"
    )
    pq.write_table(pa.Table.from_pylist(RECORDS), "a.parquet")


@pytest.mark.parametrize("path", ["d", "d/a.jsonl", "a.csv", "a.parquet"])
def test_a_data_set_is_measured_by_its_documents_and_groups(tokenry, records, wordpiece_file, path):
    command = ["compare", "bytes", path, "--with", wordpiece_file, "--json"]
    result = tokenry(*command, "--by", "lang").json
    assert tokenry(*command).json["tokenizers"] == result["tokenizers"]
    keys = ("texts", "bytes", "words", "tokens", "unknown", "used")
    assert [result["tokenizers"][1][key] for key in keys] == [3, 37, 7, 8, 2, 5]
    assert [(row["group"], row["tokens"], row["unknown_share"]) for row in result["groups"]] == [
        ("en", 20, 0),
        ("en", 6, 0),
        ("ru", 17, 0),
        ("ru", 2, 1),
    ]


def test_json_that_is_no_data_set_is_measured_as_it_stands(tokenry, records):
    Path("package.json").write_text('{"name": "x"}')
    _, out, err = tokenry("compare", "bytes", "package.json", "--json")
    assert json.loads(out)["bytes"] == 13 and "give --field" in err
    whole = tokenry("compare", "bytes", "a.csv", "--format", "text", "--json").json
    assert whole["bytes"] == Path("a.csv").stat().st_size


@pytest.mark.parametrize("command", [["compare"], ["count", "--max-length", "9"]])
def test_json_lines_without_a_text_is_not_measured_by_its_syntax(tokenry, command):
    Path("a.jsonl").write_text('{"content": "the fox"}\n')
    status, out, err = tokenry(*command, "bytes", "a.jsonl")
    assert (status, out) == (1, "") and "no field 'text' (the record has 'content')" in err


def test_a_data_set_with_a_bad_record_counts_for_nothing(tokenry, records, monkeypatch):
    monkeypatch.setattr("tokenry_tools._measuring.documents._SEGMENT_BYTES", 20)
    Path("bad.jsonl").write_text(Path("d/a.jsonl").read_text() + "1\n")
    status, out, err = tokenry("compare", "bytes", "bad.jsonl", "a.csv", "--json")
    assert (status, json.loads(out)["bytes"]) == (1, 37)
    assert "bad.jsonl, line 4" in err


def test_the_chart_has_bars_to_scale_and_names_stay_text(tokenry):
    rows = [{"text": "a", "lang": "<script>\x1b"}, {"text": "abcd", "lang": "en"}]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = tokenry(
        "compare", "bytes", "a.jsonl", "--by", "lang", "--html", "a.html", "--progress"
    )
    page = Path("a.html").read_text("utf-8")
    assert "<script>\\x1b  bytes" in result.out and "100%" in result.err
    assert "&lt;script&gt;\\x1b" in page and "<script" not in page
    assert {("25.0", "1.00"), ("100.0", "4.00")} <= set(re.findall(r'([\d.]+)%">([\d.]+)<', page))
    assert tokenry("compare", "bytes", "a.jsonl", "--html", "a.jsonl").status == 2
