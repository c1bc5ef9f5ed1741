"""JSON whose records span lines: one array, or objects laid out for reading."""

import gzip
import json

import pytest

from tokenry import InvalidFileError
from tokenry_tools import encode_corpus
from tokenry_tools._inputs import json_values

LAYOUTS = {
    "compact": lambda records: json.dumps(records),
    "indented": lambda records: json.dumps(records, indent=2, ensure_ascii=False),
    "a record a line": lambda records: "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n",
    "brackets on the lines": lambda records: "[" + ",\n".join(map(json.dumps, records)) + "]",
    "windows": lambda records: "\ufeff" + json.dumps(records, indent=1).replace("\n", "\r\n"),
    "as jq prints": lambda records: "\n".join(json.dumps(record, indent=2) for record in records),
    "strings": lambda records: json.dumps([record["text"] for record in records], indent=0),
}


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.json.gz"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_record_is_read_also_when_skipping(read, write, documents, layout, name, monkeypatch):
    monkeypatch.setattr(json_values, "HEAD_BYTES", 40)
    monkeypatch.setattr(json_values, "_CHUNK", 7)
    data = LAYOUTS[layout]([{"id": -1.5e10, "text": text} for text in documents]).encode()
    path = write(name, gzip.compress(data) if name.endswith(".gz") else data)
    assert read(path, shard_size=3000, skip_bad=True) == documents


def test_an_array_comes_through_standard_input_too(tokenry):
    command = ["corpus", "bytes", "-", "--out", "out", "--json"]
    assert tokenry(*command, stdin=b'[{"text": "a"},\n{"text": "b"}]').json["documents"] == 2


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (b'{"text": null}', "'text' is null"),
        (b"null", "expected an object or a string, found null"),
        (b'{"text": "caf\xe9"}', "not UTF-8"),
    ],
)
def test_a_bad_item_is_an_error_with_its_line_or_is_skipped(read, write, item, cause):
    path = write("a.json", b'[\n{"text":\n"a"},\n' + item + b',\n{"text": "b"}]')
    with pytest.raises(InvalidFileError, match=rf"a\.json, line 4: {cause}"):
        read(path)
    corpus = encode_corpus("bytes", path, "out", skip_bad=True)
    assert [corpus.origin(i) for i in range(len(corpus))] == [("a.json", 0), ("a.json", 2)]


@pytest.mark.parametrize(
    "end", ['{"text": "b"}', '{"text": "b', '{"text": "b"} {"text": "c"}]', ""]
)
def test_an_array_that_is_cut_or_invalid_is_an_error_even_when_skipping(read, write, end):
    with pytest.raises(InvalidFileError, match="line 2: the JSON is invalid or cut short"):
        read(write("a.json", '[{"text": "a"},\n' + end), skip_bad=True)


def test_an_array_inside_an_object_does_not_give_its_last_record_alone(read, write):
    path = write("a.json", '{"data": [\n{"text": "a"},\n{"text": "b"}\n]}')
    with pytest.raises(InvalidFileError, match=r"every record was skipped.*has 'data'"):
        read(path, skip_bad=True)


@pytest.mark.parametrize("first", ['[{"text": "a"}]', "[INFO] started", '{"text": "cut'])
def test_json_lines_that_start_with_a_bad_line_are_still_json_lines(read, write, first):
    assert read(write("a.jsonl", first + '\n{"text": "b"}\n'), skip_bad=True) == ["b"]


@pytest.mark.parametrize("top", ["```json", "// exported today"])
def test_an_array_under_a_fence_or_comment_is_an_error_even_when_skipping(read, write, top):
    with pytest.raises(InvalidFileError, match=r"line 1: .*no comments or Markdown fences"):
        read(write("a.json", top + '\n[\n{"text": "a"},\n{"text": "b"}\n]'), skip_bad=True)


def test_a_bad_record_in_an_array_on_one_line_is_named_by_its_number(read, write):
    write("a.json", json.dumps([{"text": "a"}] * 499 + [{"text": None}]))
    with pytest.raises(InvalidFileError, match=r"line 1: .* \(record 500 of the file\)"):
        read("a.json", shard_size=1000)
