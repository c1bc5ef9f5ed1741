import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

TEXT = "It rains.\r\n\r\nWe stay in. Café?"
CHUNKS = [
    {"start": 0, "end": 13, "tokens": 13, "text": "It rains.\r\n\r\n"},
    {"start": 13, "end": 30, "tokens": 18, "text": "We stay in. Café?"},
]
SPLIT = ("split", "bytes", "--max-tokens", "20")


def lines(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_each_chunk_has_its_source_offsets_and_count(tokenry):
    Path("notes").mkdir()
    Path("notes/a.py").write_bytes(TEXT.encode("utf-8-sig"))
    Path("notes/logo.png").write_bytes(b"\x89PNG\0")
    result = tokenry(*SPLIT, "notes")
    assert lines(result) == [{"source": str(Path("notes/a.py"))} | chunk for chunk in CHUNKS]
    assert result.status == 0 and "skipped as binary" in result.err
    piped = tokenry(*SPLIT, stdin=TEXT.encode())
    assert lines(piped) == [{"source": "-"} | chunk for chunk in CHUNKS]


@pytest.mark.parametrize(
    "arguments", [["a.jsonl"], ["a.json"], ["a.parquet"], ["body.jsonl", "--field", "body"]]
)
def test_a_data_sets_chunks_name_their_record(tokenry, arguments):
    for name, key in (("a.jsonl", "text"), ("a.json", "text"), ("body.jsonl", "body")):
        Path(name).write_text("".join(json.dumps({key: text}) + "\n" for text in ("", TEXT)))
    pq.write_table(pa.table({"text": ["", TEXT]}), "a.parquet")
    origin = {"source": arguments[0], "record": 1}
    assert lines(tokenry(*SPLIT, *arguments)) == [origin | chunk for chunk in CHUNKS]


def test_a_folder_of_shards_is_a_data_set(tokenry):
    Path("shards").mkdir()
    for name in ("a", "b"):
        pq.write_table(pa.table({"text": ["", TEXT]}), f"shards/{name}.parquet")
    origins = [{"source": str(Path(f"shards/{name}.parquet")), "record": 1} for name in "ab"]
    expected = [origin | chunk for origin in origins for chunk in CHUNKS]
    assert lines(tokenry(*SPLIT, "shards")) == expected


def test_counts_include_the_tokens_that_the_model_adds(
    tokenry, wordpiece_file, wordpiece_reference
):
    text = "The fox runs. " * 6
    chunks = lines(
        tokenry("split", wordpiece_file, "--text", text, "--max-tokens", "24", "--overlap", "6")
    )
    assert chunks[1]["start"] < chunks[0]["end"]
    for chunk in chunks:
        assert chunk["tokens"] == len(wordpiece_reference.encode(chunk["text"]).ids) <= 24


def test_a_file_that_fails_is_named_and_stops_no_other(tokenry):
    Path("fox.txt").write_text("🦊", "utf-8")
    Path("a.txt").write_text("a")
    result = tokenry("split", "bytes", "--max-tokens", "2", "fox.txt", "gone.jsonl", "a.txt")
    assert (result.status, [chunk["source"] for chunk in lines(result)]) == (1, ["a.txt"])
    assert "fox.txt: max_tokens=2 leaves no room" in result.err and "gone.jsonl" in result.err


def test_an_overlap_that_leaves_no_room_is_refused(tokenry):
    result = tokenry(*SPLIT, "--overlap", "20", "--text", "")
    assert result.status == 1 and "overlap=20" in result.err
