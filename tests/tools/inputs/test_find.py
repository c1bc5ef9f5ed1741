import json
import os
from pathlib import Path

import pytest

from tokenry import (
    InvalidFileError,
    MissingFileError,
    OptionError,
    UnknownFormatError,
)
from tokenry_tools import encode_corpus

GOOD = b'{"text": "good"}\n'


def test_inputs_keep_their_order_and_small_ones_share_a_shard(read, write):
    for name in ("in/b/z.txt", "in/c.md", "in/a é.txt", "in/.git/x.txt", "first.txt"):
        write(name, name.encode())
    write("in/_SUCCESS", b"")
    assert read(["first.txt", "in"]) == ["first.txt", "in/a é.txt", "in/b/z.txt", "in/c.md"]
    assert len(list(Path("out").glob("*.ids.npy"))) == 1


def test_linked_folders_are_read_once_and_the_output_is_not_an_input(write):
    write("elsewhere/a.txt", b"a")
    write("in/b.txt", b"b")
    os.symlink("../elsewhere", "in/a")
    os.symlink(".", "in/ring")
    for _ in range(2):
        assert [bytes(ids) for ids in encode_corpus("bytes", "in", "in/out")] == [b"a", b"b"]


def test_doubtful_inputs_are_refused_before_anything_is_written(read, write):
    write("mixed/README.md", b"About")
    write("mixed/a.jsonl", GOOD)
    Path("empty").mkdir()
    os.mkfifo("pipe.jsonl")
    for inputs, error, cause in [
        ("mixed", UnknownFormatError, "README.md is text, a.jsonl is jsonl"),
        (write("a.xlsx", b"text\n"), UnknownFormatError, "does not tell its format"),
        ("absent.jsonl", MissingFileError, "absent.jsonl does not exist"),
        ("empty", MissingFileError, "holds no files"),
        ("pipe.jsonl", OptionError, "is not a file"),
        ([], OptionError, "no inputs"),
    ]:
        with pytest.raises(error, match=cause):
            read(inputs)
    assert not Path("out").exists()


@pytest.mark.parametrize("format", [None, "jsonl"])
def test_what_spark_leaves_beside_its_output_is_not_data(read, write, format):
    litter = ["_temporary/0/task/part-1.jsonl", "_metadata", "_common_metadata", "_SUCCESS"]
    for name in [*litter, "_committed_42", "day=1/_temporary/a.jsonl", "Thumbs.db"]:
        write(f"in/{name}", '{"text": "litter"}')
    for name in ("_mine.jsonl", "day=1/part-0.jsonl"):
        write(f"in/{name}", json.dumps({"text": name}))
    assert read("in", format=format) == ["_mine.jsonl", "day=1/part-0.jsonl"]


def test_a_folder_of_datasets_gives_its_rows_and_not_its_caches(
    stream_texts, read, documents, write
):
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_dict(
        {"text": documents, "meta": [{"body": t[:5]} for t in documents]}
    )
    rows.save_to_disk("all/saved", num_shards=3)
    write("all/saved/cache-0a1b.arrow", min(Path("all/saved").glob("*.arrow")).read_bytes())
    assert read("all/saved") == documents
    assert list(stream_texts(["all"], field="meta.body")) == [text[:5] for text in documents]

    datasets.DatasetDict(train=rows.select([5, 1]), test=rows.select([2])).save_to_disk("splits")
    assert list(stream_texts(["splits/test"])) == [documents[2]]
    with pytest.raises(OptionError, match=r"splits train, test.* such as splits.train"):
        stream_texts(["splits"])
    both = stream_texts(["splits/train", "splits/test"])
    assert list(both) == [documents[i] for i in (5, 1, 2)]

    max(Path("all/saved").glob("data-*.arrow")).unlink()
    with pytest.raises(MissingFileError, match=r"data-00002-of-00003\.arrow does not exist"):
        stream_texts(["all/saved"])


@pytest.mark.parametrize(
    ("state", "cause"),
    [("{", "is damaged"), ('{"_data_files": [{"filename": "../a.txt"}]}', "not in its folder")],
)
def test_a_folder_of_datasets_with_a_wrong_list_is_an_error(stream_texts, write, state, cause):
    for name in ("in/state.json", "in/dataset_info.json", "a.txt"):
        write(name, state)
    with pytest.raises(InvalidFileError, match=cause):
        stream_texts(["in"])
