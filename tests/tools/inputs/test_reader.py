"""What every command gets from the reader: iterables, joined fields, groups and splits."""

import glob
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tokenry import InvalidFileError, MissingFileError, OptionError
from tokenry_tools import CorpusError, encode_corpus
from tokenry_tools._inputs.reader import Reader
from tokenry_tools._inputs.reading import Reading

ROWS = [{"title": "A", "text": "naïve", "n": 1}, {"title": "", "text": "b,\nc", "n": 2}]
TEXTS = [row["text"] for row in ROWS]


@pytest.fixture(params=["a.jsonl", "a.json", "a.csv", "a.parquet", "a.feather", "rows", "frame"])
def rows(request):
    """The same rows in each kind of input."""
    frame, name = pd.DataFrame(ROWS), request.param
    if "." not in name:
        return ROWS if name == "rows" else frame
    if "json" in name:
        frame.to_json(name, orient="records", lines=name.endswith("l"))
    else:
        getattr(frame, f"to_{name[2:]}")(name)
    return name


def test_several_fields_are_joined(rows, read):
    assert read(rows, field=["title", "text"]) == ["A\n\nnaïve", "\n\nb,\nc"]
    with pytest.raises(CorpusError, match="separator has changed"):
        read(rows, field=["title", "text"], separator=": ")
    with pytest.raises(InvalidFileError, match="'body'"):
        read(rows, field=["title", "body"], overwrite=True)


def test_each_document_comes_with_its_group_and_its_record(rows):
    reader = Reader(Reading(group_by="n"))
    (batch,) = reader.batches(*reader.find(rows))
    assert (batch.documents, batch.groups, batch.records) == (TEXTS, ["1", "2"], [0, 1])


@pytest.mark.parametrize(
    "make",
    [
        iter,
        pd.Series,
        pa.array,
        lambda texts: pa.table({"text": texts}),
        lambda t: ({"text": x} for x in t),
    ],
)
def test_an_iterable_of_texts_or_records_is_an_input(read, documents, make):
    assert read(make(documents), shard_size=2000) == documents


def test_a_streaming_data_set_is_an_input_and_its_dict_of_splits_is_not(read):
    datasets = pytest.importorskip("datasets")
    stream = datasets.Dataset.from_list(ROWS).to_iterable_dataset()
    assert read(stream) == TEXTS
    with pytest.raises(OptionError, match="keys 'train', 'test'"):
        read(datasets.IterableDatasetDict(train=stream, test=stream))


def test_paths_are_never_taken_for_texts(read, write):
    write("a.txt", "content")
    assert read(glob.iglob("*.txt")) == ["content"]
    with pytest.raises(MissingFileError, match=r"absent\.txt does not exist"):
        read(iter(["absent.txt"]))
    for text in ("my data", "a long text " * 100):
        with pytest.raises(MissingFileError, match=r"pass iter\(texts\)"):
            read([text])


@pytest.mark.parametrize("make", [iter, pa.array, lambda texts: pd.DataFrame({"text": texts})])
def test_a_null_names_its_row(read, make):
    with pytest.raises(InvalidFileError, match=r"the iterable, row 2: .* is null"):
        read(make(["a b", None, "c"]))
    assert read(make(["a b", None, "c"]), skip_bad=True) == ["a b", "c"]


def test_a_stream_that_broke_off_is_resumed_and_another_one_is_refused(
    documents, contents, tmp_path
):
    def breaking():
        yield from documents[:100]
        raise RuntimeError("the connection was lost")

    def job(texts, out="out"):
        return encode_corpus("bytes", texts, out, shard_size=1000, workers=1)

    with pytest.raises(RuntimeError):
        job(breaking())
    assert list(tmp_path.glob("out/*.ids.npy"))
    first_shard = job(iter(documents)).manifest["shards"][0]["documents"]
    for other in (documents[1:], documents[:first_shard]):
        with pytest.raises(CorpusError, match="the iterable has changed"):
            job(iter(other))
    job(iter(documents), "whole")
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


@pytest.mark.parametrize(
    ("names", "example"),
    [
        (["data/test-00000-of-00001.jsonl", "data/train-00000-of-00001.jsonl"], r"data.train\*"),
        (["train/a.jsonl", "validation/a.jsonl", "extra.jsonl"], "train$"),
        (["wiki.test.txt", "wiki.valid.txt"], r"wiki\.test\*"),
    ],
)
def test_a_folder_with_several_splits_is_refused(read, write, names, example):
    paths = [write(f"in/{name}", '{"text": "a"}') for name in names]
    with pytest.raises(OptionError, match=f"has the splits .* such as in.{example}"):
        read("in")
    assert len(read(paths)) == len(names)


def test_names_that_only_resemble_splits_are_read(read, write):
    for name in ("train.txt", "test/a.txt", "constraints.txt", "latest.txt"):
        write(f"in/{name}", "a")
    assert len(read("in")) == 4


def test_a_parquet_column_of_nulls_alone_has_bad_records(read):
    pq.write_table(pa.table({"text": [None]}), "a.parquet")
    with pytest.raises(InvalidFileError, match="row 1: 'text' is null"):
        read("a.parquet")


@pytest.mark.filterwarnings("default")
def test_count_and_corpus_agree(tokenry, wordpiece_file, write):
    path = write("a.jsonl", json.dumps({"title": "the", "text": "[CLS]fox[SEP]"}))
    flags = [wordpiece_file, path, "--field", "title", "--field", "text", "--json"]
    counted = json.loads(tokenry("count", *flags).out)["total"]
    stored = json.loads(tokenry("corpus", *flags, "--out", "out").out)["tokens"]
    assert counted == stored == 8  # the [ cls ] fox [ sep ]
