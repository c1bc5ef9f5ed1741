"""A `.model` file gives on our engines what it gives in sentencepiece."""

import functools
import io
import random

import numpy
import pytest
import sentencepiece
from bpe_backend.helpers import SCALE, load, random_texts
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import tiny
from support import shared
from tokenry import AddedToken, DeclinedError, InvalidFileError, OptionError, get_tokenizer
from tokenry_sentencepiece import _proto

# A model comes from a seed, which cannot be shrunk.
RANDOM_MODELS = settings(
    max_examples=25 * SCALE, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
LETTERS = "ab▁é中"
TEXT_ATOMS = [*"aaabb   é中🦊▁\t\x01\u200bﬁ¨Ａ\0", "e\u0301", "<s>", "<u>", "<0x41>", "<x>", "<▁"]


@functools.cache
def character_map():
    """The library's usual rules, which it writes into each model that it trains."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a b"]), model_writer=model, model_type="char", minloglevel=2
    )
    return _proto.Model.FromString(model.getvalue()).normalizer.precompiled_charsmap


def make_model(algorithm, scores, user_defined=(), unused=(), bytes=False, suffix=False, **rules):
    model = _proto.Model()
    model.trainer.model_type = {"unigram": 1, "bpe": 2, "word": 3}[algorithm]
    model.trainer.byte_fallback, model.trainer.treat_whitespace_as_suffix = bytes, suffix
    model.normalizer.name = b"test"
    for key, value in rules.items():
        setattr(model.normalizer, key, value)
    others = {"<unk>": _proto.UNKNOWN, "<s>": _proto.CONTROL, "</s>": _proto.CONTROL}
    others |= {f"<0x{byte:02X}>": _proto.BYTE for byte in range(256 * bytes)}
    others |= dict.fromkeys(unused, _proto.UNUSED) | dict.fromkeys(
        user_defined, _proto.USER_DEFINED
    )
    for name, kind in others.items():
        model.pieces.add(piece=name.encode(), type=kind)
    for name, score in scores.items():
        if name not in others:
            model.pieces.add(piece=name.encode(), score=score)
    return model


def written(folder, model):
    path = folder / "own.model"
    path.write_bytes(model.SerializeToString())
    return path


@st.composite
def models(draw):
    algorithm = draw(st.sampled_from(["unigram", "bpe"]))
    rng = draw(st.randoms(use_true_random=True))
    # Few distinct scores make ties, and large ones make the running sum round and start afresh.
    step = draw(st.sampled_from([1, 0.1, 0.7, 333.3, 9000.1]))
    names = {"".join(rng.choices(LETTERS, k=rng.choice([1, 2, 2, 3, 4]))) for _ in range(40)}
    scores = {name: rng.choice([-1, -1, -1, 1]) * step * rng.randrange(6) for name in sorted(names)}
    scores["z"] = -0.0
    user_defined = draw(st.lists(st.sampled_from(["<u>", "ab", "b", "ﬁ", "▁▁", "a b", "\t", "a▁"])))
    return algorithm, make_model(
        algorithm,
        scores,
        user_defined,
        unused=rng.sample(sorted(names), 2) if algorithm == "unigram" else ["never"],
        bytes=draw(st.booleans()),
        suffix=rng.random() < 0.2,
        add_dummy_prefix=draw(st.booleans()),
        remove_extra_whitespaces=draw(st.booleans()),
        precompiled_charsmap=character_map() if draw(st.booleans()) else b"",
    )


def assert_alike(ours, library, texts):
    """Ids, offsets, words and decoded text are the same on both backends."""
    for parse_special in (True, False):
        rows = library.encode_batch(texts, parse_special=parse_special).tolist()
        assert ours.encode_batch(texts, parse_special=parse_special).tolist() == rows
        for text, ids in zip(texts, rows, strict=True):
            assert ours.encode(text, parse_special=parse_special) == ids, ascii(text)
            found, expected = (
                tok.annotate(text, parse_special=parse_special) for tok in (ours, library)
            )
            assert (found.ids, found.word_ids) == (ids, expected.word_ids), ascii(text)
            assert found.offsets == expected.offsets, ascii(text)
            assert ours.decode(ids) == library.decode(ids), ids
            assert ours.decode(ids[1:]) == library.decode(ids[1:]), ids


@RANDOM_MODELS
@given(case=models(), seed=st.integers(0, 2**32))
def test_random_models_match_sentencepiece(case, seed, engine, tmp_path):
    algorithm, model = case
    rng, path = random.Random(seed), written(tmp_path, model)
    texts = ["".join(rng.choices(TEXT_ATOMS, k=size)) for size in (0, 1, 1, 2, 2, 3, 5, 9, 30)]
    texts.append("".join(rng.choices("aab é", k=300)))
    ours, library = load(path, engine, algorithm), get_tokenizer(path, backend="sentencepiece")
    reference = sentencepiece.SentencePieceProcessor(model_file=str(path))
    assert ours.encode_batch(texts, parse_special=False).tolist() == reference.encode(texts)
    assert ours.fingerprint == library.fingerprint
    added = ["<x>", AddedToken("<▁", special=True, lstrip=True)]
    assert_alike(ours.with_tokens(added), library.with_tokens(added), texts)


@pytest.mark.parametrize(
    ("name", "backend"),
    [("mistral01", "bpe"), ("test_ja_model", "unigram"), ("xlnet_base_cased", "unigram")],
)
def test_real_models_match_sentencepiece(name, backend, engine):
    path = shared(f"sentencepiece/{name}.model")
    ours, library = load(path, engine, backend), get_tokenizer(path, backend="sentencepiece")
    count = SCALE * (10 if engine == "python" else 150)
    assert_alike(ours, library, random_texts(count, extra=("<s>", "<eop>", "000", "▁")))
    assert (ours.fingerprint, ours.get_vocab()) == (library.fingerprint, library.get_vocab())
    assert ours.to_files() == library.to_files()


def test_a_score_of_zero_merges_before_one_of_minus_zero(engine, tmp_path):
    scores = {"a": -1, "b": -1, "c": -1, "ab": -0.0, "bc": 0.0}
    path = written(tmp_path, make_model("bpe", scores, [], add_dummy_prefix=False))
    expected = sentencepiece.SentencePieceProcessor(model_file=str(path)).encode("abc")
    assert load(path, engine).encode("abc") == expected


def test_the_running_sum_of_a_long_text_breaks_ties_as_in_sentencepiece():
    path, rng = shared("sentencepiece/xlnet_base_cased.model"), random.Random(0)
    # "0" + "00" and "00" + "0" have the same score, but for rounding.
    words = ["the", "quick", "x000", "1111", "aaa", "zzzzz", "=====", "unbelievably", "中"]
    text = " ".join(rng.choices(words, k=40_000))
    expected = sentencepiece.SentencePieceProcessor(model_file=str(path)).encode(text)
    assert load(path, "native", "unigram").encode(text) == expected


@pytest.mark.parametrize("length", range(2, 20))
def test_a_user_defined_piece_scores_to_the_last_bit_as_in_sentencepiece(length, tmp_path):
    own, score = "a" + "b" * (length - 1), numpy.float32(0.1 * (length - 1))
    for rival in (score, numpy.nextafter(score, numpy.float32(9))):
        path = written(
            tmp_path, make_model("unigram", {"a": 0, own[1:]: rival}, [own], add_dummy_prefix=False)
        )
        expected = sentencepiece.SentencePieceProcessor(model_file=str(path)).encode(own)
        assert get_tokenizer(path, backend="unigram").encode(own) == expected


@pytest.mark.parametrize("folder", ["t5", "llama", "albert"])
def test_a_family_keeps_its_rules(folder, engine, files):
    library = get_tokenizer(files / folder, backend="sentencepiece")
    ours = load(files / folder, engine, "bpe" if folder == "llama" else "unigram")
    assert (ours.fingerprint, ours.to_files()) == (library.fingerprint, library.to_files())
    assert_alike(ours, library, tiny.random_texts(40, [*library.special_tokens, "``", "É"]))


def test_a_family_that_shifts_ids_shares_no_compiled_tables_with_the_bare_file(tmp_path):
    model = shared("sentencepiece/xlnet_base_cased.model")
    (tmp_path / "sentencepiece.bpe.model").write_bytes(model.read_bytes())
    tiny.write_json(tmp_path / "config.json", {"model_type": "xlm-roberta"})
    bare = sentencepiece.SentencePieceProcessor(model_file=str(model)).encode("Blue owl")
    for _ in range(2):
        assert get_tokenizer(model).encode("Blue owl") == bare
        assert get_tokenizer(tmp_path).encode("Blue owl") == [0, *(id + 1 for id in bare), 2]


def test_our_engines_come_first(files):
    assert get_tokenizer(files / "t5/spiece.model").backend == "unigram"
    assert get_tokenizer(files / "llama/tokenizer.model").backend == "bpe"
    with pytest.raises(OptionError, match="pattern"):
        get_tokenizer(files / "llama/tokenizer.model", pattern="a")


DECLINED = {
    "whole words": make_model("word", {"▁a": -1}),
    "spaces as": make_model("unigram", {"a": -1, " ": -1}, escape_whitespaces=False),
    "unused piece 'ab'": make_model("bpe", {"a": -1, "b": -1, "▁": -1}, unused=["ab"]),
}


@pytest.mark.parametrize("reason", DECLINED)
def test_a_model_that_we_cannot_match_goes_to_the_library(reason, tmp_path):
    path = written(tmp_path, DECLINED[reason])
    tok = get_tokenizer(path)
    assert tok.backend == "sentencepiece"
    assert reason in tok.explain().reason
    expected = sentencepiece.SentencePieceProcessor(model_file=str(path)).encode("a ab")
    assert tok.encode("a ab") == expected
    with pytest.raises(DeclinedError, match=reason):
        get_tokenizer(path, backend="bpe" if "unused" in reason else "unigram")


def test_a_damaged_model_is_explained(tmp_path):
    model = make_model("unigram", {"a": -1})
    model.pieces.add(piece=b"a")
    with pytest.raises(InvalidFileError, match="duplicate piece"):
        get_tokenizer(written(tmp_path, model))
