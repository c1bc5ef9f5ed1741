"""Columns of pyarrow, Polars and pandas give the ids of their texts, and go back to Arrow."""

import gc
import pickle
import threading

import numpy
import pandas
import polars
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tiny
from support import run_python

TEXTS = ["the cat", "", "naïve café", "a text of more than twelve bytes, 漢字 🦊", "the cat"]
WITH_NULLS = ["the cat", None, "", *TEXTS, None, "ninth", "tenth"]


class BareArray:
    """Offers a column through Arrow's C interface, and in no other way."""

    def __init__(self, texts):
        self.__arrow_c_array__ = pyarrow.array(texts, "string").__arrow_c_array__


class BareStream:
    def __init__(self, texts):
        chunks = pyarrow.chunked_array([texts[:2], texts[2:]], "string")
        self.__arrow_c_stream__ = chunks.__arrow_c_stream__


def sliced(kind):
    return lambda texts: pyarrow.array([None, "x", None, *texts, "y"], kind)[3:-1]


def coded(texts, **keywords):
    return pyarrow.array(texts, "string").dictionary_encode(**keywords)


COLUMNS = {
    "string": sliced(pyarrow.string()),
    "large": sliced(pyarrow.large_string()),
    "view": sliced(pyarrow.string_view()),
    "chunked": lambda texts: pyarrow.chunked_array([texts[:3], [], texts[3:]], "string"),
    "dictionary": lambda texts: coded(["x", *texts])[1:],
    "null in the dictionary": lambda texts: coded(texts, null_encoding="encode"),
    "two dictionaries": lambda texts: pyarrow.chunked_array([coded(texts[:2]), coded(texts[2:])]),
    "bare array": BareArray,
    "bare stream": BareStream,
    "polars": lambda texts: polars.Series(["x", *texts], dtype=polars.String)[1:],
    "polars categorical": lambda texts: polars.Series(texts, dtype=polars.Categorical),
    "pandas": lambda texts: pandas.Series(texts, index=range(9, 9 + len(texts)), dtype="str"),
    "pandas objects": lambda texts: pandas.Series(texts, dtype=object),
    "pandas python": lambda texts: pandas.Series(texts, dtype="string[python]"),
    "pandas category": lambda texts: pandas.Series(texts, dtype="category"),
    "pandas index": lambda texts: pandas.Index(texts, dtype="str"),
}


@pytest.fixture(scope="module", params=["bpe-json", "hf-bytelevel"])
def tok(request, files):
    """One engine that reads columns itself, and one that is given strings."""
    return tiny.load(files, request.param)


def check(tok, column, texts, **keywords):
    ids = [None if text is None else tok.encode(text, **keywords) for text in texts]
    counts = [None if row is None else len(row) for row in ids]
    for result, expected, kind in [
        (tok.encode_batch(column, **keywords), ids, pyarrow.large_list(pyarrow.uint32())),
        (tok.count_batch(column, **keywords), counts, pyarrow.int64()),
    ]:
        exported = pyarrow.array(result)
        exported.validate(full=True)
        assert exported.type == kind
        assert exported.to_pylist() == result.tolist() == result[:] == expected


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("texts", [TEXTS, WITH_NULLS, [None], []], ids=len)
def test_a_column_gives_the_ids_of_its_texts_and_keeps_its_nulls(tok, kind, texts):
    check(tok, COLUMNS[kind](texts), texts)


def test_every_backend_takes_a_column_and_a_list(each):
    check(each, pyarrow.array(WITH_NULLS), WITH_NULLS)
    check(each, polars.Series(WITH_NULLS), WITH_NULLS, add_special_tokens=False)
    check(each, TEXTS, TEXTS)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.none() | st.text(), max_size=20), st.sampled_from(list(COLUMNS)[:10]))
def test_any_texts_survive_the_trip(tok, texts, kind):
    check(tok, COLUMNS[kind](texts), texts, parse_special=False)


@pytest.mark.parametrize("case", ["bpe-json", "wordpiece", "unigram"])
def test_threads_share_a_long_row_of_a_column(files, case):
    tok = tiny.load(files, case)
    texts = [None, "é漢字 the cat, 🦊s. " * 20_000, None, "the end"]
    batch = tok.encode_batch(pyarrow.array(texts), threads=3)
    assert batch.tolist() == [text and tok.annotate(text).ids for text in texts]


def test_parse_special_holds_for_a_column(tok):
    for parse_special in (True, False):
        check(tok, pyarrow.array(["a</s>"]), ["a</s>"], parse_special=parse_special)


def test_arrow_reads_the_ids_in_place_and_keeps_them_alive(tok):
    batch = tok.encode_batch(TEXTS)
    expected, exported = batch.tolist(), [pyarrow.array(batch), polars.from_arrow(batch)]
    assert exported[0].values.buffers()[1].address == numpy.asarray(batch.ids).ctypes.data
    assert exported[0].buffers()[1].address == numpy.asarray(batch.bounds).ctypes.data
    del batch
    gc.collect()
    tok.encode_batch(["other ids, in what may be the same memory"])
    assert exported[0].to_pylist() == exported[1].to_list() == expected
    releasing = threading.Thread(target=exported.clear)
    releasing.start()
    releasing.join()


def test_results_keep_their_nulls_through_pickle(tok):
    column = pyarrow.array(WITH_NULLS)
    for result in (tok.encode_batch(column), tok.count_batch(column)):
        copy = pickle.loads(pickle.dumps(result))
        assert copy == result
        assert pyarrow.array(copy) == pyarrow.array(result)
    empty, null = (pyarrow.array([text], "string") for text in ("", None))
    bare = {"add_special_tokens": False}
    assert tok.encode_batch(empty, **bare) != tok.encode_batch(null, **bare)


def test_numpy_and_pandas_take_the_counts(tok):
    frame = pandas.DataFrame({"text": TEXTS})
    frame["count"] = tok.count_batch(frame["text"])
    counts = numpy.asarray(tok.count_batch(TEXTS))
    assert counts.dtype == frame["count"].dtype == numpy.int64
    assert counts.tolist() == frame["count"].tolist() == list(map(tok.count, TEXTS))


def test_a_null_names_its_row_where_it_cannot_stay(tok):
    column = pyarrow.array(["a"] * 11 + [None])
    with pytest.raises(ValueError, match="Row 11 is null"):
        numpy.asarray(tok.count_batch(column))
    with pytest.raises(ValueError, match="Row 11 is null"):
        _ = tok.encode_batch(column).bounds
    for batch in (tok.encode_batch(column), pyarrow.array(tok.encode_batch(column))):
        with pytest.raises(TypeError, match=r"Row 11 is .*None"):
            tok.decode_batch(batch)
    for call in (tok.encode_batch, tok.count_batch):
        for null in (None, float("nan")):
            with pytest.raises(TypeError, match=f"row 2 is {null}"):
                call(iter(["a", "\ud83d", null]))


@pytest.mark.parametrize(
    "column",
    [pyarrow.array([1]), pyarrow.array([b"a"]), polars.Series([["a"]]), pandas.Series(["a", 1])],
    ids=["numbers", "bytes", "lists", "mixed"],
)
def test_a_column_of_anything_else_is_refused(tok, column):
    with pytest.raises(TypeError, match="must be a str"):
        tok.encode_batch(column)


@pytest.mark.parametrize("table", [pyarrow.table, polars.DataFrame, pandas.DataFrame])
def test_a_whole_table_is_refused(tok, table):
    with pytest.raises(TypeError, match="Pick a"):
        tok.count_batch(table({"text": TEXTS}))


def test_a_lone_surrogate_in_pandas_counts_as_it_does_in_a_list(tok):
    assert tok.encode_batch(pandas.Series(["x\ud83d"], dtype=object)) == [tok.encode("x\ufffd")]


def test_bytes_that_are_not_utf8_name_their_row(files):
    column = pyarrow.array([b"a", None, b"caf\xe9"]).view(pyarrow.string())
    with pytest.raises(ValueError, match="Row 2 of the column is not valid UTF-8"):
        tiny.load(files, "bpe-json").encode_batch(column)


def test_the_kernel_makes_no_strings_and_needs_no_pyarrow(files):
    code = """
        import sys, tracemalloc
        sys.modules["pyarrow"] = None
        import polars, tokenry

        tok = tokenry.get_tokenizer(sys.argv[1])
        column = polars.Series([f"row {number}" for number in range(50_000)])
        tok.encode_batch(column[:1])
        tracemalloc.start()
        batch = tok.encode_batch(column)
        assert tracemalloc.get_traced_memory()[1] < 50_000
        kept_until_exit = polars.from_arrow(batch)
        print(kept_until_exit[-1].to_list() == tok.encode("row 49999"))
    """
    assert run_python(code, files / "roberta-json") == "True"
