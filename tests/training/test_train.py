"""Training byte-level BPE: the merges of `tokenizers`, on both engines."""

import random
import signal
import subprocess
import sys
import tracemalloc
import warnings
from collections import Counter
from operator import attrgetter

import pytest
from training.helpers import SEEDS, assert_travels, model_of, prose, reference_model

import tiny
from tokenry import OptionError, TokenryWarning, count_words, prune, train
from tokenry_training import _feed

MIXED = prose("Latin", "Cyrillic", "Han")


def assert_as_reference(texts, size, **options):
    with warnings.catch_warnings(action="ignore", category=TokenryWarning):
        ours = model_of(train(iter(texts), size, **options))
    options.pop("threads", None)
    expected = reference_model(texts, size, **options)
    assert ours["merges"] == expected["merges"]
    assert ours["vocab"] == expected["vocab"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"special_tokens": ["<|end|>", "<pad>"]},
        {"min_frequency": 5},
        {"max_token_length": 2},
        {"max_token_length": 6},
        {"pattern": tiny.PATTERN},
        {"pattern": r"\p{L}+ ?"},
    ],
    ids=str,
)
def test_the_merges_and_ids_are_those_of_tokenizers(engine, options):
    assert_as_reference(MIXED, 900, **options)


@pytest.mark.parametrize("seed", SEEDS)
def test_ties_and_runs_merge_as_in_tokenizers(engine, seed):
    rng = random.Random(seed)
    letters = rng.choice(["ab ", "aaab", "abc  \n", "aé 漢", "a1 -"])
    texts = ["".join(rng.choices(letters, k=rng.randint(1, 60))) for _ in range(rng.randint(1, 40))]
    texts += texts[:1] * rng.choice([0, 3000]) + tiny.random_texts(rng.choice([0, 20]), seed=seed)
    options = rng.choice([{}, {"min_frequency": 2}, {"max_token_length": rng.randint(2, 9)}])
    assert_as_reference(texts, rng.choice([258, 270, 5000]), **options)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_threads_change_nothing_even_inside_one_long_text(threads):
    assert_as_reference(["".join(MIXED) * 8, *MIXED * 4], 700, threads=threads)


def test_a_long_run_makes_no_token_too_long_to_load():
    with pytest.warns(TokenryWarning):
        tok = train([" " * 1_000_000], 400)
    assert tok.decode(tok.encode(" " * 99_999)) == " " * 99_999


def test_the_saved_folder_gives_the_same_ids_elsewhere(tmp_path):
    tok = train(MIXED, 600, special_tokens=["<|end|>"]).with_roles(eos_token="<|end|>")
    texts = [*tiny.random_texts(40), "a<|end|>b"]
    assert (tok.vocab_size, tok.eos_id, tok.encode("<|end|>", parse_special=True)) == (600, 0, [0])
    assert tok.decode_batch(tok.encode_batch(texts, parse_special=True)) == texts
    assert_travels(tok, tmp_path, texts)


def test_tiktokens_spelling_of_cl100k_splits_digits_as_tiktoken_does():
    pattern = r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
    assert count_words(["12345"], pattern=pattern) == {b"123": 1, b"45": 1}


def test_no_merge_makes_a_special_token(engine):
    tok = train(["END END ENDS ENDS"], 260, special_tokens=["END"], pattern=r"\S+")
    assert ["EN", "D"] not in model_of(tok)["merges"]
    assert 0 not in tok.encode("END", parse_special=False)


def test_a_lone_surrogate_counts_as_it_is_encoded(engine):
    assert count_words(["x\ud83dy"]) == count_words(["x\ufffdy"])


def test_words_counted_in_parts_give_the_same_tokenizer(engine):
    parts = [count_words(MIXED[:20]), *MIXED[20:30], count_words([]), count_words(MIXED[30:])]
    whole = train(MIXED, 500).fingerprint
    assert train(parts, 500).fingerprint == train(count_words(MIXED), 500).fingerprint == whole


@pytest.mark.parametrize("threads", [1, 3])
def test_the_cap_keeps_the_more_frequent_half(engine, threads):
    ranked = sorted(Counter(count_words(MIXED)).items(), key=lambda item: (-item[1], item[0]))
    assert count_words(MIXED, max_words=100, threads=threads) == dict(ranked[:50])
    assert count_words(MIXED, max_words=len(ranked)) == dict(ranked)


def test_the_engines_forget_the_same_words(monkeypatch):
    monkeypatch.setattr(_feed, "_BATCH_CHARACTERS", 2000)
    native = count_words(MIXED, max_words=300)
    monkeypatch.setenv("TOKENRY_BPE_ENGINE", "python")
    assert count_words(MIXED, max_words=300) == native
    assert len(native) <= 300


def test_the_texts_are_not_kept():
    pytest.importorskip("tokenry_bpe._kernel")
    document = "".join(prose())
    train([document], 300)
    tracemalloc.start()
    try:
        train((f"{document}{number}" for number in range(20_000_000 // len(document))), 300)
        assert tracemalloc.get_traced_memory()[1] < 8_000_000
    finally:
        tracemalloc.stop()


def test_too_little_text_gives_a_smaller_vocabulary_and_a_warning(engine):
    with pytest.warns(TokenryWarning, match="has 258 ids, not 1,000") as caught:
        assert train(["abc"], 1000).vocab_size == 258
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("texts", "options", "error", "message"),
    [
        ([], {}, OptionError, "no text"),
        (["", ""], {}, OptionError, "no text"),
        ("a text", {}, TypeError, "in a list"),
        ([b"bytes"], {}, TypeError, "not bytes"),
        ([{"text": "a row"}], {}, TypeError, "not dict"),
        ({"text": ["a"]}, {}, TypeError, "Pass the column"),
        (["a"], {"character_coverage": 99.95}, OptionError, "such as 0.9995"),
        (["a"], {"character_coverage": "1"}, TypeError, "a number"),
        (["a"], {"byte_fallback": "no"}, TypeError, "True or False"),
        (["a"], {"byte_fallback": True, "pattern": "a"}, OptionError, "byte-level"),
        (["a"], {"byte_fallback": True, "algorithm": "wordpiece"}, OptionError, "WordPiece"),
        ([None], {}, TypeError, "not NoneType"),
        (["a"], {"vocab_size": 255}, OptionError, "need 256 ids"),
        (["a"], {"vocab_size": 256, "special_tokens": ["<s>"]}, OptionError, "need 257 ids"),
        (["a"], {"vocab_size": -1}, OptionError, "vocab_size must be"),
        (["a"], {"vocab_size": 300.0}, TypeError, "integer"),
        (["a"], {"special_tokens": "<s>"}, TypeError, "list of str"),
        (["a"], {"special_tokens": [""]}, OptionError, "empty"),
        (["a"], {"special_tokens": ["é"]}, OptionError, "names a byte"),
        (["a"], {"pattern": "("}, OptionError, "cannot be used"),
        (["a"], {"pattern": "a", "algorithm": "unigram"}, OptionError, "byte-level"),
        (["a"], {"algorithm": "magic"}, OptionError, "no algorithm 'magic'"),
        (["a"], {"trainer": "magic"}, OptionError, "no trainer 'magic'"),
        (["a"], {"like": "gpt2"}, TypeError, "get_tokenizer"),
        (["a"], {"threads": 0}, OptionError, "threads"),
        (["a"], {"max_token_length": 1}, OptionError, "max_token_length"),
    ],
)
def test_bad_arguments_are_explained(texts, options, error, message):
    with pytest.raises(error, match=message):
        train(texts, **{"vocab_size": 300, **options})


def test_a_terminal_shows_progress_and_a_file_gets_none(capsys, monkeypatch):
    train(MIXED, 300)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    train(MIXED, 300)
    shown = capsys.readouterr().err
    assert "characters read" in shown and "merging: 44 of 44" in shown and shown.endswith("\n")


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow", "datasets"])
def test_a_table_is_refused_and_its_column_is_taken(library):
    module, data = pytest.importorskip(library), {"text": MIXED}
    makers = {"pyarrow": "table", "datasets": "Dataset.from_dict"}
    table = attrgetter(makers.get(library, "DataFrame"))(module)(data)
    tok = train(table["text"], 300)
    assert tok.fingerprint == train(MIXED, 300).fingerprint
    for texts in (table, data, MIXED[0]):
        with pytest.raises(TypeError, match="iterable of str"):
            train(texts, 300)
        with pytest.raises(TypeError, match="iterable of str"):
            prune(tok, texts, 280)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_work_that_would_never_end():
    code = (
        "import itertools, signal; from tokenry import train; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "train(itertools.repeat('some words ' * 9999), 300, progress=True)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as process:
        try:
            seen = b""
            while b"read" not in seen and (more := process.stderr.read1()):
                seen += more
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
