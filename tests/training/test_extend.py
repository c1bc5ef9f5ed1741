"""Extending a BPE vocabulary: old ids keep their meaning, and new tokens are merges."""

import pytest
import regex
from training.helpers import assert_travels, length, model_of, prose, reference_model

import tiny
from support import model_folder, shared
from tokenry import (
    OptionError,
    TokenryWarning,
    UnsupportedFeatureError,
    extend,
    get_tokenizer,
    old_ids,
    train,
)

MIXED = prose("Latin", "Cyrillic", "Han", "Tamil")
UNSEEN = prose("Latin", "Cyrillic", "Han", "Tamil", seed=1)[:10]


@pytest.fixture(scope="module")
def english():
    return train(prose("Latin"), 400, special_tokens=["<|end|>"])


def assert_extends(tok, old, texts):
    """Putting each new id's old ids in its place gives the old encoding."""
    spelt = old_ids(tok, old)
    assert list(spelt) == list(range(old.vocab_size, tok.vocab_size))
    assert old.get_vocab().items() <= tok.get_vocab().items()
    assert tok.special_tokens == old.special_tokens
    for text in texts:
        new_ids, ids = (side.encode(text, parse_special=True) for side in (tok, old))
        assert [id for new in new_ids for id in spelt.get(new, [new])] == ids


def test_going_on_gives_the_merges_of_training_at_once(engine):
    assert model_of(extend(train(MIXED, 400), iter(MIXED), 300)) == {
        key: reference_model(MIXED, 700)[key] for key in ("type", "vocab", "merges")
    }


@pytest.mark.parametrize(
    "case", ["bpe-json", "bpe-vocab", "hf-bytelevel", "bpe-ranks", "bpe-tekken"]
)
def test_each_format_keeps_its_ids_and_gains_merges(case, files, tmp_path):
    old = tiny.load(files, case).with_tokens(["an added token"])
    tok = extend(old, MIXED, 200)
    assert tok.vocab_size == old.vocab_size + 200
    assert tok.added_tokens == old.added_tokens
    assert length(tok, UNSEEN) < 0.7 * length(old, UNSEEN)
    texts = [*UNSEEN, "an added token", "".join(old.special_tokens), *tiny.random_texts(20)]
    assert_extends(tok, old, texts)
    assert_travels(tok, tmp_path, texts)


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "json/clip_base"])
def test_a_real_vocabulary_is_extended(name, tmp_path):
    old = get_tokenizer(model_folder(name))
    tok = extend(old, MIXED, 300, scripts=["Han", "Cyrillic"])
    assert length(tok, UNSEEN) < 0.9 * length(old, UNSEEN)
    assert tok.encode_batch(prose("Latin", "Tamil")) == old.encode_batch(prose("Latin", "Tamil"))
    assert_extends(tok, old, UNSEEN)
    assert_travels(tok, tmp_path, UNSEEN)


def test_letters_that_fell_back_to_bytes_get_tokens():
    old = get_tokenizer(shared("json/mistral01"))
    tok = extend(old, MIXED, 200, scripts=["Han"])
    assert old.tokenize("龘")[1:] == ["<0xE9>", "<0xBE>", "<0x98>"]
    assert old_ids(tok, old)[tok.token_to_id("龘")] == old.encode("龘")[-3:]
    assert_extends(tok, old, UNSEEN)


def test_a_sentencepiece_bpe_model_is_extended(engine, files):
    old = tiny.load(files, "sp-llama")
    tok = extend(old, MIXED, 200)
    assert length(tok, UNSEEN) < 0.5 * length(old, UNSEEN)
    assert_extends(tok, old, UNSEEN)


@pytest.mark.parametrize("scripts", [["Han"], ["Tamil", "cyrillic"]])
def test_text_without_the_scripts_keeps_its_ids(engine, english, scripts):
    tok = extend(english, MIXED, 150, scripts=scripts)
    assert length(tok, UNSEEN) < 0.85 * length(english, UNSEEN)
    members = "".join(rf"\p{{{script}}}" for script in scripts)
    everything = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x10000)]))
    others = [regex.sub(rf"[{members}\p{{Cn}}]", "", text) for text in [*UNSEEN, everything]]
    assert tok.encode_batch(others) == english.encode_batch(others)


def test_extending_twice_traces_back_to_either(english):
    once = extend(english, MIXED, 50)
    twice = extend(once, MIXED, 50)
    assert_extends(twice, once, UNSEEN)
    assert_extends(twice, english, UNSEEN)
    with pytest.raises(OptionError, match="does not extend"):
        old_ids(english, twice)


def test_added_tokens_in_the_texts_teach_nothing(english):
    with pytest.warns(TokenryWarning, match="has 401 ids, not 410"):
        tok = extend(english, ["<|end|>" * 9 + "zz"], 10)
    assert tok.id_to_token(400) == "zz"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"scripts": ["Elvish"]}, OptionError, "not a script"),
        ({"scripts": ["Han}|."]}, OptionError, "not a script"),
        ({"scripts": []}, OptionError, "empty"),
        ({"scripts": "Han"}, TypeError, "list of str"),
        ({"count": -1}, OptionError, "count"),
        ({"texts": []}, OptionError, "no text"),
    ],
)
def test_bad_arguments_are_explained(english, options, error, message):
    with pytest.raises(error, match=message):
        extend(english, **{"texts": MIXED, "count": 5, **options})


@pytest.mark.parametrize("case", ["hf-wordpiece", "hf-unigram"])
def test_only_bpe_is_extended(case, files):
    with pytest.raises(UnsupportedFeatureError, match="No trainer can"):
        extend(tiny.load(files, case), MIXED, 5)
