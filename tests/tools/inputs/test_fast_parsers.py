"""The kernel parses blocks of sound records. That must change nothing but the speed."""

import csv
import io
import json
import os
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tokenry import InvalidFileError
from tokenry_tools._inputs import blocks
from tokenry_tools._inputs.batches import parse_block
from tokenry_tools._inputs.find import find_inputs
from tokenry_tools._inputs.formats import read_blocks, segments
from tokenry_tools._inputs.reading import Reading

QUICK = settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
TEXTS = st.text('ab ,;"\n\r\t\\{}é🦊\ufeff\x1f\0\x85', max_size=6)
ODD_LINES = [
    *(b"", b" ", b"{}", b"null", b'{"text": null}', b'{"text": 1}', b'{"text": "a"} {"text": "b"}'),
    *(b'{"text":\n"a"}', b'{"text": "a", "text": "b"}', b'{"text": "\\ud83d"}', b'{"text": "\\udc00"}'),
    *(b'{"text": "a", "x": "\xff"}', b'{"text": "\xff"}', b'{"text": "a", "x": NaN}', b'{"text": "a",}'),
    *(b'\xef\xbb\xbf{"text": "a"}', b'{"text": "a", "x": [{}\n,{}]}', b'{"text": "a"}\0}'),
    *(b'{"text": "a", "m.b": "top", "m": {"b": "in"}}', b'{"text": "a", "m": null}', b'{"text": "\t"}'),
    *(b'{"text": "a", "x": tru}', b'{"text": "a", "x": [1,,]}', b'{"x": "\\q", "text": "a"}'),
    *(b'{"text": "a", "x": 1e}', b'{"text": "a", "x": {"b" 1}}', b'{"t\\u0065xt": "a"}'),
    *(b'{"text": "\\ud83d\\u0041"}', b'{"text": "\\u+041"}', b'{"text": "a', b'{"text": "a\\'),
    *(b'{"text": "a", "x": %s}' % value for value in (b"01", b"-", b"1.", b"+1", b"-0.5E+3", b"1e999")),
    *(b'{"text": "a", "x": %s}' % value for value in (b"9" * 5000, b"[" * 5000 + b"]" * 5000)),
]  # fmt: skip
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda values: st.lists(values, max_size=3) | st.dictionaries(TEXTS, values, max_size=3),
)  # fmt: skip


def outcome(path, reading, block_size):
    """Each block's digest, documents and bad records; or the error that stops the reading."""
    found = []
    try:
        (segment,) = segments(*find_inputs([path], reading.format), reading, 10**9)
        for block in read_blocks(segment, reading, block_size):
            batch = parse_block(block, reading)
            found.append((block.digest, batch.documents, batch.skipped, str(batch.first_bad)))
    except InvalidFileError as error:
        return str(error)
    return found


@contextmanager
def without_the_kernel():
    blocks.fast_parsers.cache_clear()
    try:
        with mock.patch.dict(os.environ, TOKENRY_BPE_ENGINE="python"):
            assert blocks.fast_parsers() is None
            yield
    finally:
        blocks.fast_parsers.cache_clear()


def check(name, data, reading, block_size):
    Path(name).write_bytes(data)
    with without_the_kernel():
        by_python = outcome(name, reading, block_size)
    assert blocks.fast_parsers() is not None
    assert outcome(name, reading, block_size) == by_python
    return by_python


def sheet(rows, **dialect):
    file = io.StringIO(newline="")
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue().encode()


@QUICK
@given(
    st.lists(
        TEXTS.map(lambda text: json.dumps({"text": text, "m": {"b": text}}).encode()), min_size=1
    ),
    st.lists(st.sampled_from(ODD_LINES), max_size=2),
    st.sampled_from([b"\n", b"\r\n"]),
    st.sampled_from([("text",), ("m.b", "text")]),
    st.sampled_from([60, 10_000]),
)
def test_json_lines_give_the_same_either_way(good, odd, line_end, fields, block_size):
    data = line_end.join(good[:1] + odd + good[1:])
    check("a.jsonl", data, Reading(fields, skip_bad=True), block_size)


@QUICK
@given(st.text(max_size=200), VALUES, st.booleans(), st.sampled_from([None, (",", ":")]))
def test_any_record_that_python_writes_is_parsed_by_the_kernel(text, other, in_ascii, separators):
    record = {"x": other, "text": text, "m": {"y": other, "b": text[::-1]}}
    line = json.dumps(record, ensure_ascii=in_ascii, separators=separators).encode()
    column = blocks.fast_parsers().json_texts(line + b"\r\n\n" + line, ["text", "m.b"], "|")
    assert column.to_pylist() == [f"{text}|{text[::-1]}"] * 2


@pytest.mark.parametrize("line", ODD_LINES, ids=lambda line: line[:40])
def test_an_odd_last_line_gives_the_same_either_way(line):
    check("a.jsonl", b'{"text": "a"}\n' + line + b"\n", Reading(skip_bad=True), 10_000)


@QUICK
@given(
    st.lists(st.tuples(TEXTS, TEXTS), min_size=1),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 80),
)
def test_a_written_table_gives_its_texts_wherever_blocks_end(rows, quoting, block_size):
    found = check("a.csv", sheet([("text", "n"), *rows], quoting=quoting), Reading(), block_size)
    expected = [text for text, other in rows if text.strip() or other.strip()]
    assert [text for _, documents, *_ in found for text in documents] == expected


@QUICK
@given(
    st.sampled_from([b"text\n", b"n,text\n", b"text,n,\r\n", b"n\ttext\r"]),
    st.lists(
        st.sampled_from([b"a", b",", b"\t", b'"', b'""', b"\n", b"\r", b" ", b"\xff", b"a,b\n"])
    ),
    st.sampled_from(["csv", "unquoted-tsv"]),
    st.sampled_from([3, 8, 10_000]),
)
def test_any_bytes_as_a_table_give_the_same_either_way(header, pieces, format, block_size):
    check("a.csv", header + b"".join(pieces), Reading(format=format, skip_bad=True), block_size)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_a_clean_block_makes_no_python_strings(write, name):
    texts = [f'"{number}",\né' * 500 for number in range(300)]
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    write(name, lines if name == "a.jsonl" else sheet([("n", "text"), *enumerate(texts)]))
    (segment,) = segments(*find_inputs([name], None), Reading(), 10**9)
    (block,) = read_blocks(segment, Reading(), blocks.BLOCK_BYTES)
    assert parse_block(block, Reading()).column.to_pylist() == texts


def test_a_lone_surrogate_in_an_option_is_left_to_python():
    reading = Reading(("text", "text"), separator="\udc80")
    assert check("a.jsonl", b'{"text": "a"}', reading, 100)[0][1] == ["a\udc80a"]


@pytest.mark.parametrize("cells", [[b"a", "é".encode()], [b"a\xc3", b"\xa9"], [b"a", None]])
def test_a_parquet_column_gives_the_same_either_way(cells):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"text": cells}), file)
    check("a.parquet", file.getvalue(), Reading(skip_bad=True), 10_000)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_blocks_of_full_size_give_the_texts_either_way(name):
    texts = [f'"{number}",\né' * 700 for number in range(1500)]
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    data = lines if name == "a.jsonl" else sheet([("n", "text"), *enumerate(texts)])
    found = check(name, data, Reading(), blocks.BLOCK_BYTES)
    assert len(found) > 2
    assert [text for _, documents, *_ in found for text in documents] == texts


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_a_block_of_blank_lines_is_an_empty_column_on_any_engine(write, name, each):
    write(name, "\n\n" if name == "a.jsonl" else "text,n\n , \n\n")
    (segment,) = segments(*find_inputs([name], None), Reading(), 10**9)
    (block,) = read_blocks(segment, Reading(), blocks.BLOCK_BYTES)
    assert each.encode_batch(block.text_column(Reading())).tolist() == []
