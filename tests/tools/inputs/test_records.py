import gzip
import json

import pytest

from tokenry import InvalidFileError, MissingFileError, TokenryWarning
from tokenry_tools import encode_corpus

BOM = b"\xef\xbb\xbf"
GOOD = b'{"text": "good"}\n'


@pytest.mark.parametrize("shard_size", [1, 2, 16, 17, 18, 34, 35, 1000])
@pytest.mark.parametrize("format", ["jsonl", "lines"])
def test_each_line_is_read_once_wherever_the_cuts_fall(format, shard_size, read, write):
    lines = [f'{{"text": "{i:04}"}}' for i in range(4)]
    path = write("a", "\n".join(lines).encode())
    expected = lines if format == "lines" else [json.loads(line)["text"] for line in lines]
    assert read(path, format=format, shard_size=shard_size) == expected


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data,
        lambda data: BOM + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\n" + data.replace(b"\n", b"\n\n \t\r\n"),
        lambda data: data.rstrip(b"\n"),
        lambda data: BOM + data.replace(b"\n", b"\n" + BOM),
        lambda data: data.replace(b'{"id"', b'{"score": NaN, "id"'),
    ],
    ids=["clean", "bom", "crlf", "cr", "empty lines", "no last newline", "joined files", "nan"],
)
def test_json_lines_as_people_save_them_give_the_same_documents(
    jsonl, documents, change, read, write
):
    assert read(write("a.jsonl", change(jsonl.read_bytes())), shard_size=3000) == documents


def test_a_lone_surrogate_is_a_replacement_character(read, write):
    assert read(write("a.jsonl", b'{"text": "x\\ud83dy"}')) == ["x\ufffdy"]


def test_a_text_file_is_one_document_or_one_for_each_line(read, write):
    path = write("a.txt", BOM + b"one\r\n\r\n two \n")
    assert read(path, shard_size=2) == ["one\r\n\r\n two \n"]
    assert read(path, format="lines", overwrite=True) == ["one", " two "]


def test_an_empty_file_is_an_empty_corpus(read, write):
    assert read(write("a.jsonl", b"")) == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "cut', r"not one JSON object on a line \(Unterminated string"),
        (b'{"text": "a"} {"text": "b"}', "not one JSON object on a line"),
        (b'[{"text": "a"}]', "expected one JSON object on a line, found an array"),
        (b"[", "not one JSON object on a line .*in a file of its own"),
        (b'{"body": "a"}', r"no field 'text' \(the record has 'body'\)"),
        (b'{"text": null}', "'text' is null, not a string"),
        (b'{"text": 5}', "'text' is a number, not a string"),
        (b'{"text": "caf\xe9"}', r"not UTF-8 \(byte 0xe9\)"),
        (
            b'{"text": "a", "b": ' + b'{"b":' * 100_000 + b"1" + b"}" * 100_001,
            "the JSON is nested too deep",
        ),
        (b"[" * 100_000, "the JSON is nested too deep"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_record_is_an_error_with_file_and_line_or_is_counted(line, cause, read, write):
    path = write("a.jsonl", GOOD * 20 + b"\n" + line + b"\n" + GOOD)
    with pytest.raises(InvalidFileError, match=rf"a\.jsonl, line 22: {cause}"):
        read(path)
    corpus = encode_corpus("bytes", path, "out", skip_bad=True)
    assert (len(corpus), corpus.manifest["skipped"]) == (21, 1)


@pytest.mark.parametrize("shard_size", [16, 17, 18, 50, 85, 86])
@pytest.mark.parametrize(("name", "pack"), [("a.jsonl", bytes), ("a.jsonl.gz", gzip.compress)])
def test_line_numbers_count_from_the_top_of_the_file(name, pack, shard_size, read, write):
    with pytest.raises(InvalidFileError, match=", line 6: "):
        read(write(name, pack(GOOD * 5 + b"bad\n" + GOOD)), shard_size=shard_size)


def test_a_text_file_in_another_encoding_is_an_error_with_its_line(read, write):
    with pytest.raises(InvalidFileError, match=r"a\.txt, line 2: not UTF-8"):
        read(write("a.txt", "one\ncafé".encode("cp1252")))


@pytest.mark.parametrize(
    ("record", "field", "text"),
    [
        ({"meta": {"body": "inner"}}, "meta.body", "inner"),
        ({"meta": {"body": "inner"}, "meta.body": "top"}, "meta.body", "top"),
        ({"a": {"b": {"c": "deep"}}}, "a.b.c", "deep"),
        ({"a": {"b.c": "dotted"}}, "a.b.c", "dotted"),
    ],
)
def test_dots_lead_into_objects_unless_a_key_has_that_name(read, write, record, field, text):
    assert read(write("a.jsonl", json.dumps(record)), field=field) == [text]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"meta": {"title": "x"}}, r"no field 'meta.body' \('meta' has 'title'\)"),
        ({"meta": "a body"}, r"no field 'meta.body' \('meta' is a string\)"),
        ({"meta": None}, r"no field 'meta.body' \('meta' is null\)"),
        ({"meta.body": None, "meta": {"body": "x"}}, "'meta.body' is null"),
    ],
)
def test_a_nested_field_that_is_not_there_says_where_the_way_ends(read, write, record, cause):
    with pytest.raises(InvalidFileError, match=f"line 1: {cause}"):
        read(write("a.jsonl", json.dumps(record)), field="meta.body")


def test_a_stream_of_texts_has_a_jobs_documents_and_tells_what_it_skipped(
    stream_texts, jsonl, documents, write
):
    assert list(stream_texts([jsonl, write("a.txt", "end")])) == [*documents, "end"]
    with pytest.warns(TokenryWarning, match=r"skipped: 2\. The first: .*b\.jsonl, line 2: "):
        assert list(stream_texts([write("b.jsonl", GOOD + b"1\n2\n")], skip_bad=True)) == ["good"]
    with pytest.raises(InvalidFileError, match=r"every record was skipped \(120 in all\)"):
        list(stream_texts([jsonl], field="id", skip_bad=True))
    with pytest.raises(MissingFileError):
        stream_texts(["absent.txt"])
