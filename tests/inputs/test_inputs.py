import itertools
import random
from collections import UserDict

import numpy as np
import pytest
from transformers import AutoTokenizer

import tiny
from tokenry import LengthError, OptionError, get_tokenizer
from tokenry_inputs import _call as call

TEXTS = ["the cat sat on the mat " * 2, "a", "the cat sat", "it is here " * 3]
PAIRS = ["it is", "the cat sat on the mat and it is here", "on the mat", "it is here " * 3]
SIDES = ("left", "right")


@pytest.fixture(scope="module", params=["bert-vocab", "roberta-json"])
def both(request, files):
    return get_tokenizer(files / request.param), AutoTokenizer.from_pretrained(
        files / request.param
    )


def test_calling_equals_transformers(both, monkeypatch):
    tok, reference = both
    for second, padding, truncation, length, pad_side, cut_side, wrap in itertools.product(
        (None, PAIRS),
        (False, True, "max_length"),
        (True, "only_first", "only_second"),
        (5, 8, 13, 24, 64),
        SIDES,
        SIDES,
        (True, False),
    ):
        arguments = {
            "padding": padding,
            "truncation": truncation,
            "max_length": length,
            "padding_side": pad_side,
            "add_special_tokens": wrap,
            "pad_to_multiple_of": 8 if padding and length % 8 == 0 else None,
            "return_offsets_mapping": wrap,
            "return_special_tokens_mask": True,
        }
        monkeypatch.setattr(reference, "truncation_side", cut_side)
        try:
            expected = dict(reference(TEXTS, second, **arguments))
        except Exception as error:
            assert "Truncation error" in str(error)
            with pytest.raises(LengthError):
                tok(TEXTS, second, truncation_side=cut_side, **arguments)
        else:
            assert tok(TEXTS, second, truncation_side=cut_side, **arguments) == expected


def test_one_text_gives_flat_lists_and_one_row_of_a_tensor(both):
    tok, reference = both
    assert tok("the cat", "sat") == dict(reference("the cat", "sat"))
    for texts in ("the cat", ["the cat", "a"]):
        ours, theirs = (it(texts, padding=True, return_tensors="np") for it in both)
        assert ours.keys() == theirs.keys()
        for key, array in ours.items():
            assert array.dtype == np.int64
            np.testing.assert_array_equal(array, theirs[key])


def test_padding_works_everywhere_once_there_is_a_pad_token(each):
    with pytest.raises(OptionError, match=r"with_roles\(pad_token"):
        each.with_roles(pad_token=None)(["a"], padding=True)
    tok = each.with_roles(pad_token="<newpad>")
    short = tok.encode("a")
    inputs = tok(["a"], padding="max_length", max_length=9, padding_side="left")
    assert inputs["input_ids"] == [[tok.pad_id] * (9 - len(short)) + short]
    assert inputs["attention_mask"] == [[0] * (9 - len(short)) + [1] * len(short)]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"truncation": True}, OptionError),
        ({"max_length": 1}, LengthError),
        ({"return_tensors": "np"}, LengthError),
        ({"return_tensors": "tf"}, OptionError),
        ({"padding": "shortest"}, OptionError),
        ({"pairs": ["one"]}, OptionError),
        ({"stride": 1}, OptionError),
        ({"stride": -1, "return_overflowing_tokens": True}, OptionError),
        ({"padding": True, "pad_id": 999}, OptionError),
    ],
)
def test_arguments_that_cannot_be_honoured_are_errors(arguments, error):
    with pytest.raises(error):
        get_tokenizer("bytes")(["a", "bc"], **arguments)


class Frame(list):
    """Like a data frame, it gives its columns' names when looped over."""

    columns = ("text",)


@pytest.mark.parametrize("batch", [{"text": ["a"]}, UserDict(text=["a"]), Frame(["text"])])
@pytest.mark.parametrize("words", [False, True])
def test_a_mapping_is_not_taken_for_a_batch_of_its_keys(batch, words):
    tok = get_tokenizer("bytes")
    for arguments in [(batch,), (["a"], batch), ([{"text": "a"}],)]:
        with pytest.raises(TypeError):
            tok(*arguments, is_split_into_words=words)


@pytest.mark.parametrize("keywords", [{}, {"padding": True}, {"return_offsets_mapping": True}])
def test_a_list_in_a_batch_is_not_taken_for_a_pair_or_for_words(both, keywords):
    with pytest.raises(TypeError, match="second argument"):
        both[0]([["a", "b"]], **keywords)


def test_any_token_can_pad_and_stays_ordinary_text():
    inputs = get_tokenizer("bytes")(["!!", "a"], padding=True, pad_id=ord("!"))
    assert inputs == {"input_ids": [[33, 33], [97, 33]], "attention_mask": [[1, 1], [1, 0]]}


@pytest.mark.parametrize("cut_side", SIDES)
@pytest.mark.parametrize(
    ("second", "truncation", "length", "stride"),
    [
        (None, True, 7, 2),
        (None, False, None, 0),
        (PAIRS, True, 12, 1),
        (["a"] * 4, "only_first", 9, 0),
    ],
)
def test_overflowing_windows_equal_transformers(
    both, monkeypatch, cut_side, second, truncation, length, stride
):
    tok, reference = both
    monkeypatch.setattr(reference, "truncation_side", cut_side)
    arguments = {
        "truncation": truncation,
        "max_length": length,
        "stride": stride,
        "padding": True,
        "padding_side": cut_side,
        "return_overflowing_tokens": True,
        "return_offsets_mapping": True,
    }
    theirs = reference(TEXTS, second, **arguments)
    ours = tok(
        TEXTS,
        second,
        truncation_side=cut_side,
        return_word_ids=True,
        return_encodings=True,
        **arguments,
    )
    assert ours.pop("word_ids") == [it.word_ids for it in theirs.encodings]
    for mine, other in zip(ours.pop("encodings"), theirs.encodings, strict=True):
        assert (mine.ids, mine.sequence_ids) == (other.ids, other.sequence_ids)
        assert [mine.char_to_token(at) for at in range(50)] == [
            other.char_to_token(at) for at in range(50)
        ]
    assert ours == dict(theirs)


def test_the_windows_of_one_text_are_a_batch(both):
    arguments = {"truncation": True, "max_length": 6, "return_overflowing_tokens": True}
    ours, theirs = (it(TEXTS[0], **arguments) for it in both)
    assert ours == dict(theirs)
    with pytest.raises(LengthError, match=r"max_length=6 leaves 4 .* stride=4"):
        both[0](TEXTS[0], stride=4, **arguments)


def test_word_ids_stay_lists_beside_tensors(files):
    tok, reference = (
        get_tokenizer(files / "bert-vocab"),
        AutoTokenizer.from_pretrained(files / "bert-vocab"),
    )
    words = [["the", "catsat", "", "mat"], ["a"]]
    arguments = {"is_split_into_words": True, "padding": True, "return_tensors": "np"}
    ours, theirs = tok(words, return_word_ids=True, **arguments), reference(words, **arguments)
    assert ours["word_ids"] == [theirs.word_ids(0), theirs.word_ids(1)]
    np.testing.assert_array_equal(ours["input_ids"], theirs["input_ids"])


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"padding_side": "left", "pad_to_multiple_of": 8},
        {"padding": "max_length", "max_length": 70},
        {"padding": False},
    ],
)
def test_padding_what_is_encoded_equals_transformers(both, arguments):
    tok, reference = both
    rows = [tok(*it, return_special_tokens_mask=True) for it in zip(TEXTS, PAIRS, strict=True)]
    columns = tok(TEXTS, PAIRS, return_special_tokens_mask=True)
    expected = dict(reference.pad([dict(row) for row in rows], **arguments))
    assert tok.pad(rows, **arguments) == tok.pad(columns, **arguments) == expected
    assert tok.pad(rows[0], **arguments) == dict(reference.pad(dict(rows[0]), **arguments))
    bare = dict(reference.pad({"input_ids": reference(TEXTS)["input_ids"]}, **arguments))
    assert tok.pad(tok.encode_batch(TEXTS), **arguments) == bare
    assert tok.pad([np.array(tok.encode(it)) for it in TEXTS], **arguments) == bare
    assert rows[1] == tok(TEXTS[1], PAIRS[1], return_special_tokens_mask=True)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([[5, 6], [7]], [[5, 6, -100, -100], [7, -100, -100, -100]]),
        ([[5], [6, 7, 8]], [[5, -100, -100], [6, 7, 8]]),
        ([0.5, 2.0], [0.5, 2.0]),
    ],
    ids=["of tokens", "of a target text", "of rows"],
)
def test_labels_are_padded_by_what_they_label(labels, expected):
    inputs = {"input_ids": [[1, 2], [3]], "labels": labels}
    padded = get_tokenizer("bytes").pad(inputs, pad_id=0, pad_to_multiple_of=4, return_tensors="np")
    assert padded["labels"].tolist() == expected


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ({"ids": [[1]]}, OptionError, "no 'input_ids'"),
        (["some text"], TypeError, "rows of ids"),
        ([{"input_ids": [1]}, {"input_ids": [1], "label": 0}], OptionError, "Row 1"),
        ({"input_ids": [[1], [2]], "label": [0]}, OptionError, "'label' has 1 rows"),
        ({"input_ids": [[1, 2]], "attention_mask": [[1]]}, OptionError, "entry for each"),
        (
            {"input_ids": [[1, 2], [3]], "tags": [[1, 2], [3]]},
            OptionError,
            "'tags' makes no tensor",
        ),
    ],
)
def test_inputs_that_cannot_be_padded_are_errors(inputs, error, message):
    with pytest.raises(error, match=message):
        get_tokenizer("bytes").pad(inputs, pad_id=0, return_tensors="np")


def test_target_texts_equal_transformers(both):
    tok, reference = both
    arguments = {"text_target": PAIRS, "padding": True, "truncation": True, "max_length": 9}
    assert tok(TEXTS, **arguments) == dict(reference(TEXTS, **arguments))
    assert tok(**arguments) == dict(reference(**arguments))
    with pytest.raises(OptionError, match="two calls"):
        tok(TEXTS, return_overflowing_tokens=True, **arguments)
    with pytest.raises(OptionError, match="2 texts and 4 targets"):
        tok(TEXTS[:2], **arguments)
    with pytest.raises(TypeError, match="nothing to encode"):
        tok()


def test_the_engines_padded_batch_equals_the_general_way(files, monkeypatch):
    pytest.importorskip("tokenry_bpe._kernel")

    def outcome(tok, *texts, **keywords):
        try:
            inputs = tok(*texts, **keywords)
        except LengthError as error:
            return str(error)
        if keywords["return_tensors"] is None:
            return list(inputs.items())
        assert all(it.flags.writeable for it in inputs.values())
        return [(key, it.dtype, it.shape, it.tolist()) for key, it in inputs.items()]

    def spy(*arguments):
        results.append(fill(*arguments))
        return results[-1]

    chance, fill, results = random.Random(0), call._filled_by_engine, []
    toks = [get_tokenizer(files / it) for it in ("roberta-json", "bert-vocab", "unigram-json")]
    pool = [*tiny.random_texts(200, ["</s>", "[SEP]", "<mask>"]), "x\ud83dy"]
    for _ in range(600):
        count = chance.choice([0, 1, 2, 5])
        texts = [chance.sample(pool, count) for _ in range(chance.choice([1, 2]))]
        if count == 1 and chance.random() < 0.5:
            texts = [side[0] for side in texts]
        padding = chance.choice([True, "max_length", False])
        keywords = {
            "padding": padding,
            "truncation": chance.choice([True, True, False, "only_first", "only_second"]),
            "max_length": chance.choice([0, 2, 4, 8, 24, 64, 128, 128]),
            "pad_to_multiple_of": chance.choice([None, 2]) if padding else None,
            "padding_side": chance.choice(SIDES),
            "truncation_side": chance.choice(SIDES),
            "return_tensors": chance.choice([None, "np"]),
        }
        for flag in (
            "add_special_tokens",
            "parse_special",
            "return_token_type_ids",
            "return_special_tokens_mask",
        ):
            keywords[flag] = chance.random() < 0.7
        tok = chance.choice(toks)
        monkeypatch.setattr(call, "_filled_by_engine", spy)
        found = outcome(tok, *texts, **keywords)
        monkeypatch.setattr(call, "_filled_by_engine", lambda *_: None)
        assert found == outcome(tok, *texts, **keywords), (tok, texts, keywords)
    assert sum(it is not None for it in results) > 50


def test_pad_adds_no_mask_for_a_model_that_takes_none(files):
    tok = tiny.load(files, "wordpiece", model_input_names=["input_ids"])
    assert tok.pad([[5, 6], [5]]) == {"input_ids": [[5, 6], [5, 0]]}
