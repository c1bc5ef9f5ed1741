"""Data frames and iterables give what a file with the same records gives."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tokenry import InvalidFileError, OptionError, get_tokenizer
from tokenry_tools import encode_corpus

TEXTS = ["a b", "naïve", "", "d"]
TEMPLATE = (
    "{% for m in messages %}{{ m.content }}{% for call in m.tool_calls or [] %}"
    "{{ call.function.name }}{{ call.function.arguments | tojson }}{% endfor %}</s>{% endfor %}"
)


def exchange(answer="Yo", **fields):
    return [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": answer, **fields}]


def read_chats(inputs):
    tokenizer = get_tokenizer("bytes", eos_token="</s>").with_chat_template(TEMPLATE)
    return [tokenizer.decode(ids) for ids in encode_corpus(tokenizer, inputs, "out", chat=True)]


def test_a_pandas_frame_keeps_each_calls_numbers_and_order_of_keys():
    arguments = [{"x": 1, "y": 2}, {"y": 2.5, "x": 3}]
    calls = [{"type": "function", "function": {"name": "f", "arguments": a}} for a in arguments]
    frame = pd.DataFrame({"messages": [exchange("", tool_calls=[call]) for call in calls]})
    frame["tools"] = np.nan
    assert read_chats(frame) == [f"Hi</s>f{json.dumps(each)}</s>" for each in arguments]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"text": TEXTS, "other": [1, "a", None, {}]}),
        pl.DataFrame({"text": TEXTS, "other": pl.Series(range(4), dtype=pl.Int128)}),
    ],
)
def test_columns_that_are_not_read_may_hold_anything(read, frame):
    assert read(frame) == TEXTS


def test_a_number_among_a_frames_texts_is_one_bad_record(read):
    frame = pd.DataFrame({"text": ["a", 3, np.nan, "b"]})
    with pytest.raises(InvalidFileError, match="row 2: 'text' is a number"):
        read(frame)
    assert read(frame, skip_bad=True) == ["a", "b"]


@pytest.mark.parametrize("make", [pa.table, pa.record_batch, pd.DataFrame, pl.DataFrame])
def test_an_iterable_of_tables_gives_their_rows(read, make):
    parts = [make({"text": TEXTS[:1]})[:0], make({"text": TEXTS[:3]}), make({"text": TEXTS[3:]})]
    assert read(iter(parts), overwrite=True) == TEXTS


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array])
def test_a_column_of_chats_is_an_input(make):
    assert read_chats(make([exchange("A"), exchange("B")])) == ["Hi</s>A</s>", "Hi</s>B</s>"]


def test_a_generator_may_change_a_chat_that_it_has_given():
    def growing():
        messages = []
        for answer in "AB":
            messages += exchange(answer)
            yield {"messages": messages}

    assert read_chats(growing()) == ["Hi</s>A</s>", "Hi</s>A</s>Hi</s>B</s>"]


@pytest.mark.parametrize("first", [".", "docs", "docs/a.txt", "absent.txt"])
def test_texts_may_start_with_one_that_looks_like_a_path(read, write, first):
    write("docs/a.txt", "content")
    assert read(iter([first, "word", "a phrase"]), overwrite=True) == [first, "word", "a phrase"]


def test_an_empty_path_is_not_the_current_folder(read, write):
    write("a.txt", "content")
    with pytest.raises(OptionError, match="a path is empty"):
        read("")
