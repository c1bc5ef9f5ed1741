import lzma
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tokenry import InvalidFileError, MissingPluginError, TokenryWarning


@pytest.mark.parametrize("row_group_size", [7, 1000])
@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.binary(), pa.dictionary(pa.int32(), pa.string())]
)
def test_one_parquet_file_is_shared_among_tasks(documents, row_group_size, kind, read):
    column = pa.array(documents).cast(kind)
    table = pa.table({"meta": [{"a": 1, "body": "no"}] * len(documents), "body": column})
    pq.write_table(table, "a.parquet", row_group_size=row_group_size)
    assert read("a.parquet", field="body", shard_size=2000) == documents
    assert len({path.name[:6] for path in Path("out").glob("*.npy")}) > 3


def test_a_null_in_parquet_is_a_bad_record_with_its_row(read):
    pq.write_table(pa.table({"text": ["a"] * 30 + [None, "b"]}), "a.parquet", row_group_size=4)
    with pytest.raises(InvalidFileError, match=r"a\.parquet, row 31: 'text' is null"):
        read("a.parquet", shard_size=100)
    assert read("a.parquet", shard_size=100, skip_bad=True) == ["a"] * 30 + ["b"]


def test_parquet_errors_name_the_cause(read, write):
    pq.write_table(pa.table({"body": ["a"], "n": [1]}), "a.parquet")
    with pytest.raises(InvalidFileError, match="named 'text', and has 'body', 'n'"):
        read("a.parquet")
    with pytest.raises(InvalidFileError, match="holds int64, not text"):
        read("a.parquet", field="n")
    assert not Path("out").exists()
    with pytest.raises(InvalidFileError, match=r"b\.parquet is damaged or is not Parquet"):
        read(write("b.parquet", Path("a.parquet").read_bytes()[:-5]))


def write_arrow(table, layout="file", **options):
    new = pa.ipc.new_file if layout == "file" else pa.ipc.new_stream
    with new("a.arrow", table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=50)
    return Path("a.arrow")


def write_parquet(table):
    pq.write_table(table, "a.parquet")
    return Path("a.parquet")


def test_a_parquet_page_that_fails_its_checksum_is_an_error_even_when_skipping(read):
    table = pa.table({"text": ["the quick fox"]})
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    pq.write_table(table, "a.parquet", **options)
    Path("a.parquet").write_bytes(Path("a.parquet").read_bytes().replace(b"quick", b"quack"))
    with pytest.raises(InvalidFileError, match=r"a\.parquet is damaged.*checksum"):
        read("a.parquet", skip_bad=True)


@pytest.mark.parametrize("compression", [None, "zstd"])
@pytest.mark.parametrize("layout", ["file", "stream"])
def test_an_arrow_file_is_read_in_either_layout(
    stream_texts, read, write, documents, layout, compression
):
    path = write_arrow(pa.table({"text": documents}), layout, compression=compression)
    assert read(path, shard_size=2000) == documents
    assert len(list(Path("out").glob("*.ids.npy"))) > 3
    assert list(stream_texts([write("a.arrow.xz", lzma.compress(path.read_bytes()))])) == documents


@pytest.mark.parametrize("layout", ["file", "stream"])
def test_a_cut_or_damaged_arrow_file_is_an_error_and_no_crash(read, write, layout):
    data = write_arrow(pa.table({"text": ["x" * 77, "y", "z"]}), layout).read_bytes()
    offset = (77).to_bytes(4, "little")
    assert data.count(offset) == 1
    for spoilt in (data[: data.index(b"xxx")], data.replace(offset, b"\0\0\0\x70"), b"text\n"):
        with pytest.raises(InvalidFileError, match="is damaged or is not Arrow"):
            read(write("b.arrow", spoilt), skip_bad=True)


@pytest.mark.parametrize("save", [write_parquet, write_arrow])
def test_dots_lead_into_a_struct_unless_a_column_has_that_name(stream_texts, save):
    def texts(table, field="meta.body", **options):
        return list(stream_texts([save(pa.table(table))], field=field, **options))

    meta = [{"n": 1, "body": "inner"}, None]
    assert texts({"meta": meta, "meta.body": ["top", "too"]}) == ["top", "too"]
    assert texts({"a": [{"meta": meta[0]}]}, "a.meta.body") == ["inner"]
    with pytest.warns(TokenryWarning, match="row 2: 'meta.body' is null"):
        assert texts({"meta": meta}, skip_bad=True) == ["inner"]
    with pytest.raises(InvalidFileError, match=r"named 'meta\.bdy', and 'meta' has 'n', 'body'"):
        texts({"meta": meta}, "meta.bdy")


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_without_pyarrow_the_error_names_the_extra(read, write, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MissingPluginError, match=rf'{name} is .* extra "tools".*\[tools\]'):
        read(write(name, b"data"))
