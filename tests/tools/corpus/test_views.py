"""Shuffles, splits, indexing by arrays, origins and packing."""

import gzip
import json
import pickle
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from tokenry import OptionError, get_tokenizer
from tokenry_tools import CorpusError, encode_corpus, open_corpus
from tokenry_tools._corpus.bin_packing import pack

STORED = Path(__file__).parent / "stored" / "version-1"


@pytest.fixture
def corpus(jsonl):
    return encode_corpus("bytes", jsonl, "out", shard_size=2000)


def texts(corpus):
    return [bytes(ids).decode() for ids in corpus]


def test_a_shuffle_is_numpys_frozen_permutation_and_knows_its_origins(corpus, documents):
    order = np.random.RandomState(7).permutation(len(documents)).tolist()
    view = pickle.loads(pickle.dumps(corpus.shuffled(7)))
    assert texts(view) == texts(view[:]) == [documents[i] for i in order]
    assert [view.origin(i) for i in range(len(view))] == [("input.jsonl", i) for i in order]


def test_a_split_parts_the_documents_and_keeps_their_order(corpus):
    def records(view):
        return [view.origin(i)[1] for i in range(len(view))]

    rest, share = map(records, corpus.split(0.1, seed=3))
    assert (len(share), sorted(rest + share)) == (12, list(range(120)))
    assert (rest, share) == (sorted(rest), sorted(share))
    assert records(corpus.split(0.1, seed=3)[1]) == share != records(corpus.split(0.1)[1])
    assert len(corpus.split(0.0001)[1]) == 1
    for wrong in (0, 1, 10, float("nan")):
        with pytest.raises(OptionError, match="between 0 and 1"):
            corpus.split(wrong)


def test_an_array_of_indices_or_booleans_gives_a_view(corpus, documents):
    assert texts(corpus[[5, -1, 5]][np.array([1, 2], "u1")]) == [documents[-1], documents[5]]
    assert texts(corpus[np.arange(120) % 50 == 1]) == documents[1::50]
    assert texts(corpus[np.array([-1], "i1")]) == documents[-1:]
    assert (texts(corpus[[]]), bytes(corpus[np.array(1)]).decode()) == ([], documents[1])
    for index in ([120], [-121], [True]):
        with pytest.raises(IndexError):
            corpus[index]
    with pytest.raises(TypeError):
        corpus[[0.5]]


@pytest.mark.parametrize("shard_size", [20, 70, 10_000])
def test_an_origin_counts_skipped_records_and_not_blank_lines(write, shard_size):
    def lines(name):
        values = [None if n % 5 in (0, 1) else f"{name} {n}" for n in range(12)]
        return "".join(json.dumps({"text": value}) + "\n\n" for value in values).encode()

    inputs = [write(name, lines(name)) for name in ("a/x.jsonl", "b/x.jsonl")]
    inputs += [write("empty.jsonl", ""), write("y.jsonl.gz", gzip.compress(lines("y.jsonl.gz")))]
    inputs += [write("z.csv", "n,text\n0,z.csv 0\n1\n\n2,z.csv 2\n")]
    corpus = encode_corpus("bytes", inputs, "out", skip_bad=True, shard_size=shard_size)
    assert len(corpus) == 20
    assert ["{} {}".format(*corpus.origin(i)) for i in range(20)] == texts(corpus)


def test_a_corpus_of_the_first_release_has_views_and_says_that_it_lacks_origins():
    corpus = open_corpus(STORED)
    assert sorted(texts(corpus.shuffled(0))) == sorted(texts(corpus))
    with pytest.raises(CorpusError, match="did not store each document's origin"):
        corpus.origin(0)


@pytest.mark.parametrize("length", [7, 300])
@pytest.mark.parametrize("shuffle", [False, True])
def test_position_ids_restart_with_each_document_and_each_row(corpus, length, shuffle):
    view = corpus.shuffled(1) if shuffle else corpus
    ids = [(number, id) for number, document in enumerate(view) for id in document.tolist()]
    rows = view.packed(length)
    assert len(rows) == len(ids) // length
    every = np.arange(len(rows))
    assert rows[every].ravel().tolist() == [id for _, id in ids[: len(rows) * length]]
    expected = []
    for place in range(len(rows) * length):
        goes_on = place % length and ids[place][0] == ids[place - 1][0]
        expected.append(expected[-1] + 1 if goes_on else 0)
    assert rows.position_ids(every).ravel().tolist() == expected


@pytest.mark.parametrize("length", [40, 300])
def test_whole_packing_loses_nothing_and_cuts_only_what_does_not_fit(jsonl, documents, length):
    tokenizer = get_tokenizer("bytes", pad_token="<pad>")
    rows = (
        encode_corpus(tokenizer, jsonl, "out", shard_size=2000)
        .shuffled(2)
        .packed(length, whole=True)
    )
    found = []
    for number, row in enumerate(rows):
        filled = int(rows.mask(number).sum())
        assert rows.mask(number).tolist() == [1] * filled + [0] * (length - filled)
        assert row[filled:].tolist() == [tokenizer.pad_id] * (length - filled)
        starts = np.flatnonzero(rows.position_ids(number)[:filled] == 0).tolist()
        found += [bytes(row[start:stop].tolist()) for start, stop in pairwise([*starts, filled])]
    data = [text.encode() for text in documents]
    pieces = [text[at : at + length] for text in data for at in range(0, len(text), length)]
    assert sorted(found) == sorted(pieces)


@pytest.mark.parametrize(
    ("room", "draw"),
    [
        (2048, lambda random: random.lognormal(5.8, 0.8, 4000)),
        (4096, lambda random: random.lognormal(7, 0.6, 4000)),
        (2048, lambda random: random.uniform(300, 700, 4000)),
        (1024, lambda random: random.normal(300, 60, 4000)),
        (8192, lambda random: random.exponential(900, 4000)),
    ],
)
def test_whole_packing_wastes_under_two_percent(room, draw):
    sizes = draw(np.random.RandomState(0)).clip(1, room).astype("u4")
    items, firsts, counts = pack(sizes, room)
    rows = [items[first : first + count] for first, count in zip(firsts, counts, strict=True)]
    assert sorted(np.concatenate(rows)) == list(range(len(sizes)))
    assert max(sizes[row].sum() for row in rows) <= room
    assert 1 - sizes.sum() / (len(rows) * room) < 0.02


def test_an_empty_view_has_no_rows(corpus):
    assert len(corpus[[]].packed(4)) == len(corpus[[]].packed(4, whole=True)) == 0
