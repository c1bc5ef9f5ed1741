"""`with_sampling` draws each segmentation as often as it should, and repeats only on request."""

import math
import multiprocessing
import os
import pickle
import random
from collections import Counter, defaultdict

import pytest
import sentencepiece
import tokenizers
from bpe_backend.helpers import SCALE, byte_model, load, pipeline, write_json, write_ranks
from bpe_backend.random_pipelines import RandomPipeline
from bpe_backend.test_sentencepiece_models import (
    RANDOM_MODELS,
    TEXT_ATOMS,
    make_model,
    models,
    written,
)
from hypothesis import given
from hypothesis import strategies as st

from tokenry import OptionError, UnsupportedFeatureError, get_tokenizer

SCORES = {"a": -2.0, "b": -2.5, "c": -3.0, "ab": -3.0, "bc": -6.0, "ca": -4.0, "abc": -5.0}
# In order of rank. `abc` has two merges, of which the best encoding uses one.
MERGED = ["ab", "cd", "bc", "abc", "abcd"]
MERGES = [["a", "b"], ["c", "d"], ["b", "c"], ["ab", "c"], ["a", "bc"], ["ab", "cd"], ["abc", "d"]]
TEXT = "the quick brown fox jumps over the lazy dog"


def frequencies(tok, text, count):
    rows = Counter(map(tuple, tok.encode_batch([text] * count)))
    return {tuple(map(tok.id_to_token, ids)): times / count for ids, times in rows.items()}


def assert_near(found, expected, count):
    """Each frequency is within five standard deviations of its probability."""
    assert found.keys() <= expected.keys()
    for cut, probability in expected.items():
        spread = math.sqrt(probability * (1 - probability) / count)
        assert abs(found.get(cut, 0) - probability) <= 5 * spread + 2 / count, cut


def draws_for(engine):
    return 1500 if engine == "python" else 40_000


def segmentations(text):
    if not text:
        yield ()
    for name in filter(text.startswith, SCORES):
        yield from ((name, *rest) for rest in segmentations(text[len(name) :]))


def dropout_probabilities(symbols, dropout, retries, dropped=frozenset()):
    """Go through every run of BPE-dropout. Without `retries`, a dropped merge stays dropped."""
    places = [len("".join(symbols[:index])) for index in range(len(symbols))]
    candidates = sorted(
        (MERGED.index(name), index, (places[index], name))
        for index in range(len(symbols) - 1)
        if (name := symbols[index] + symbols[index + 1]) in MERGED
        and (places[index], name) not in dropped
    )
    result, reached = defaultdict(float), 1.0
    for _, index, merge in candidates:
        merged = (*symbols[:index], merge[1], *symbols[index + 2 :])
        for cut, share in dropout_probabilities(merged, dropout, retries, dropped).items():
            result[cut] += reached * (1 - dropout) * share
        reached *= dropout
        dropped = dropped if retries else dropped | {merge}
    result[symbols] += reached
    return result


def unigram_json(folder, scores=SCORES, **changes):
    model = {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], *map(list, scores.items())]}
    return write_json(
        folder, pipeline(model, pre_tokenizer=None, decoder={"type": "Fuse"}) | changes
    )


def bpe_file(folder, kind, **changes):
    if kind == "ranks":
        tokens = [bytes([byte]) for byte in range(256)] + [name.encode() for name in MERGED]
        return write_ranks(folder, {token: rank for rank, token in enumerate(tokens)})
    if kind == "model":
        scores = {name: -rank for rank, name in enumerate([*MERGED, *"abcd"])}
        return written(folder, make_model("bpe", scores, add_dummy_prefix=False))
    content = pipeline(byte_model(*MERGED, merges=MERGES, **changes))
    if kind == "characters":
        content |= {"pre_tokenizer": None, "decoder": {"type": "Fuse"}}
    return write_json(folder, content)


@pytest.mark.parametrize("alpha", [0, 0.4])
@pytest.mark.parametrize("kind", ["json", "model"])
def test_unigram_draws_each_segmentation_by_its_weight(kind, alpha, engine, tmp_path):
    model = make_model("unigram", SCORES, add_dummy_prefix=False)
    path = unigram_json(tmp_path) if kind == "json" else written(tmp_path, model)
    weights = {cut: math.exp(alpha * sum(map(SCORES.get, cut))) for cut in segmentations("abcabc")}
    expected = {cut: weight / sum(weights.values()) for cut, weight in weights.items()}
    tok = load(path, engine, "unigram").with_sampling(alpha=alpha, seed=0)
    assert_near(frequencies(tok, "abcabc", draws_for(engine)), expected, draws_for(engine))


@pytest.mark.parametrize("kind", ["bytes", "characters", "ranks", "model"])
def test_dropout_draws_each_segmentation_as_often_as_it_should(kind, engine, tmp_path):
    options = {"pattern": r"\S+"} if kind == "ranks" else {}
    tok = load(bpe_file(tmp_path, kind), engine, **options).with_sampling(dropout=0.3, seed=0)
    expected = dropout_probabilities(tuple("abcdab"), 0.3, retries=kind != "model")
    assert_near(frequencies(tok, "abcdab", draws_for(engine)), expected, draws_for(engine))


def test_the_probabilities_are_those_of_the_libraries(tmp_path):
    # Neither library takes a seed that holds, but five deviations leave one run in 100,000.
    count = 4000
    library = sentencepiece.SentencePieceProcessor(model_file=str(bpe_file(tmp_path, "model")))
    cuts = library.encode(["abcdab"] * count, out_type=str, enable_sampling=True, alpha=0.3)
    found = {cut: times / count for cut, times in Counter(map(tuple, cuts)).items()}
    assert_near(found, dropout_probabilities(tuple("abcdab"), 0.3, retries=False), count)

    # No two merges overlap here. Where they do, `tokenizers` retries more often than the paper.
    library = tokenizers.Tokenizer.from_file(str(bpe_file(tmp_path, "characters", dropout=0.3)))
    cuts = (tuple(library.encode("abxcdxab").tokens) for _ in range(count))
    found = {cut: times / count for cut, times in Counter(cuts).items()}
    assert_near(found, dropout_probabilities(tuple("abxcdxab"), 0.3, retries=True), count)


def assert_samples_soundly(path, backend, texts, has_decoder=True):
    """Both engines and all calls give one series, whose samples decode as the best encodings do."""
    strength = {"alpha": 0.2} if backend == "unigram" else {"dropout": 0.4}
    plain, native = (load(path, engine, backend) for engine in ("python", "native"))
    rows = native.with_sampling(**strength, seed=1).encode_batch(texts, parse_special=True).tolist()
    spans = []
    for tok in (plain, native):
        encoder, annotator = (tok.with_sampling(**strength, seed=1) for _ in range(2))
        assert [encoder.encode(text, parse_special=True) for text in texts] == rows
        found = [annotator.annotate(text, parse_special=True) for text in texts]
        assert [encoding.ids for encoding in found] == rows
        spans.append([(encoding.offsets, encoding.word_ids) for encoding in found])
    assert spans[0] == spans[1]
    if has_decoder:
        best = native.encode_batch(texts, parse_special=True)
        assert native.decode_batch(rows) == native.decode_batch(best)


@RANDOM_MODELS
@given(case=models(), seed=st.integers(0, 2**32))
def test_samples_of_random_sentencepiece_models_are_sound(case, seed, tmp_path):
    rng = random.Random(seed)
    texts = ["".join(rng.choices([*TEXT_ATOMS, *"ab▁" * 9], k=size)) for size in (0, 2, 3, 9, 40)]
    assert_samples_soundly(written(tmp_path, case[1]), case[0], texts)


@pytest.mark.parametrize("model", ["unigram", "bpe", "bytes"])
def test_samples_of_random_pipelines_are_sound(model, tmp_path):
    for seed in range(4 * SCALE):
        case = RandomPipeline(seed, model)
        # The others may have a decoder that shows where tokens meet, by a space or a prefix.
        has_prefix = case.content["model"].get("continuing_subword_prefix")
        path, has_decoder = write_json(tmp_path, case.content), model == "bytes" and not has_prefix
        assert_samples_soundly(path, model.replace("bytes", "bpe"), case.texts(8), has_decoder)


def test_a_sample_has_no_unknown_token_that_the_best_encoding_lacks(engine, tmp_path):
    # Only "xa" covers the x, which by itself is unknown.
    tok = load(unigram_json(tmp_path, SCORES | {"xa": -3.0}), engine, "unigram")
    rows = tok.with_sampling(alpha=0, seed=0).encode_batch(["xabc?ab"] * 100)
    assert len(set(map(tuple, rows))) == 4
    assert set(tok.decode_batch(rows)) == {"xabc<unk>ab"}


def test_a_sample_keeps_the_spaces_that_open_a_text(engine, tmp_path):
    metaspace = {
        "type": "Metaspace",
        "replacement": "▁",
        "prepend_scheme": "always",
        "split": False,
    }
    scores = SCORES | {"▁": -2.0, "▁▁": -5.0}
    path = unigram_json(tmp_path, scores, pre_tokenizer=metaspace, decoder=metaspace)
    tok = load(path, engine, "unigram")
    rows = tok.with_sampling(alpha=0, seed=0).encode_batch(["  abc"] * 50)
    assert set(tok.decode_batch(rows)) == {tok.decode(tok.encode("  abc"))}


@pytest.fixture(params=["t5/spiece.model", "llama", "albert"])
def sampler(request, files):
    """Makes a tokenizer that samples, given a seed."""
    tok = get_tokenizer(files / request.param)
    strength = {"dropout": 0.3} if tok.backend == "bpe" else {"alpha": 0.01}
    return lambda seed: tok.with_sampling(**strength, seed=seed)


def test_a_seed_gives_one_series_on_any_number_of_threads(sampler):
    texts = [TEXT] * 1000
    rows = sampler(7).encode_batch(texts, threads=1)
    assert rows == sampler(7).encode_batch(texts, threads=4)
    assert rows != sampler(8).encode_batch(texts)
    assert sampler(None).encode_batch(texts) != sampler(None).encode_batch(texts)
    assert sampler(7)(texts[:9])["input_ids"] == rows[:9]
    assert list(sampler(7).count_batch(texts[:9])) == list(map(len, rows[:9]))


def in_forked_worker(tok):
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    worker = context.Process(target=lambda: results.put(tok.encode(TEXT * 5)))
    worker.start()
    worker.join()
    return tuple(results.get())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_do_not_repeat_each_other_but_a_run_repeats(sampler):
    def run(tok):
        return [in_forked_worker(tok), in_forked_worker(tok), tuple(tok.encode(TEXT * 5))]

    first = run(sampler(7))
    assert len(set(first)) == 3
    assert run(sampler(7)) == first


def test_a_pickled_tokenizer_still_samples(sampler):
    copy = pickle.loads(pickle.dumps(sampler(7)))
    assert copy.encode_batch([TEXT] * 9) == sampler(7).encode_batch([TEXT] * 9)


def test_a_files_own_dropout_is_applied_only_on_request(engine, tmp_path):
    path = bpe_file(tmp_path, "bytes", dropout=1.0, unk_token="a")
    tok = load(path, engine)
    assert tok.tokenize("bcd") == ["b", "cd"]
    assert "with_sampling" in tok.explain().settings["dropout"][0]
    assert tok.with_sampling().tokenize("bcd") == ["b", "c", "d"]
    assert tok.with_sampling(dropout=0).tokenize("bcd") == ["b", "cd"]
    assert tok.fingerprint == get_tokenizer(path, backend="hf").fingerprint


def test_text_that_spells_a_special_token_stays_text_in_a_sample(engine, tmp_path):
    # The best encoding never makes "abc" here, but a sample that drops "ab" would.
    merges = [["a", "b"], ["b", "c"], ["a", "bc"]]
    path = write_json(tmp_path, pipeline(byte_model("ab", "bc", "abc", merges=merges)))
    tok = load(path, engine, eos_token="abc").with_sampling(dropout=0.5, seed=0)
    rows = tok.encode_batch(["abc"] * 100, parse_special=False)
    assert tok.eos_id not in rows.ids
    assert set(tok.decode_batch(rows)) == {"abc"}


@pytest.mark.parametrize(
    ("folder", "arguments", "error", "message"),
    [
        ("llama", {}, OptionError, "dropout=0.1"),
        ("llama", {"alpha": 0.1}, OptionError, "no alpha"),
        ("llama", {"dropout": 1.5}, OptionError, "from 0 to 1"),
        ("llama", {"dropout": "0.1"}, TypeError, "a number"),
        ("t5", {"dropout": 0.1}, OptionError, "alpha=0.1"),
        ("t5", {"alpha": math.nan}, OptionError, "from 0"),
        ("albert", {"alpha": -1}, OptionError, "from 0"),
        ("albert", {"alpha": 1, "seed": 0.5}, TypeError, "seed"),
    ],
)
def test_an_argument_that_does_not_suit_is_refused(folder, arguments, error, message, files):
    with pytest.raises(error, match=message):
        get_tokenizer(files / folder).with_sampling(**arguments)


def test_wordpiece_cannot_sample(tmp_path):
    path = write_json(tmp_path, RandomPipeline(0, "wordpiece").content)
    with pytest.raises(UnsupportedFeatureError, match="cannot sample"):
        get_tokenizer(path).with_sampling(dropout=0.1)
