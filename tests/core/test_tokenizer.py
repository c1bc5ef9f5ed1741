import pickle
from array import array

import numpy as np
import pytest

import tokenry
from support import hub_folder
from tokenry import OptionError, TokenBatch, TokenryError, UnknownIdError, get_tokenizer
from tokenry._registry.bytes_backend import BytesBackend
from tokenry.plugin import Loader


def test_bytes_are_their_own_ids():
    tok = get_tokenizer("bytes")
    assert tok.encode("a é") == [97, 32, 195, 169]
    assert tok.tokenize("a é") == ["a", "Ġ", "Ã", "©"]
    assert (tok.vocab_size, tok.token_bytes(195), tok.decode([195])) == (256, b"\xc3", "\ufffd")


def test_a_batch_is_a_sequence_of_lists_over_one_buffer(each):
    texts = ["the cat", "", "sat"]
    batch, rows = each.encode_batch(iter(texts)), [each.encode(it) for it in texts]
    assert isinstance(batch, TokenBatch)
    assert (len(batch), batch[-1], batch[1:], list(batch)) == (3, rows[2], rows[1:], rows)
    ids, bounds = np.asarray(batch.ids), np.asarray(batch.bounds)
    assert (ids.dtype, bounds.dtype) == (np.uint32, np.int64)
    assert np.shares_memory(ids, np.asarray(batch.ids))
    assert [row.tolist() for row in np.split(ids, bounds[1:-1])] == rows
    assert pickle.loads(pickle.dumps(batch)) == batch == rows
    with pytest.raises(IndexError):
        batch[3]


def test_decode_takes_lists_buffers_and_arrays(each):
    ids = each.encode("the cat", add_special_tokens=False)
    kinds = [
        tuple(ids),
        iter(ids),
        array("I", ids),
        memoryview(array("q", ids)),
        list(np.array(ids)),
    ]
    for kind in [*kinds, np.array(ids, np.int16), np.array(ids, ">u4"), np.repeat(ids, 2)[::2]]:
        assert each.decode(kind) == "the cat"
    assert each.decode_batch(np.array([ids, ids])) == ["the cat"] * 2


@pytest.mark.parametrize("bad", [60000, -100, 2**32 + 5, 2**70])
def test_an_id_out_of_range_is_named_or_skipped(each, bad):
    ids = each.encode("the cat", add_special_tokens=False)
    for call in (lambda: each.decode([*ids, bad]), lambda: each.token_bytes(bad)):
        with pytest.raises(UnknownIdError, match=str(bad)):
            call()
    assert each.decode([bad, *ids], skip_unknown=True) == "the cat"
    assert each.id_to_token(bad) is None


def test_a_wrong_type_is_a_plain_type_error(each):
    calls = [
        *(lambda it=it: each.encode(it) for it in (None, b"a", 1, ["a"], ("a", "b"))),
        *(lambda it=it: each.encode_batch(it) for it in ("abc", ["a", None], [("a", "b")], [b"a"])),
        *(
            lambda it=it: each.decode(it)
            for it in ("abc", [7.0], [7, 7.0], [[7]], [None], 7.0, None)
        ),
        *(
            lambda it=it: it(None)
            for it in (each.count, each.tokenize, each.annotate, each.token_to_id)
        ),
        lambda: each.split(None, 9),
        lambda: each.with_tokens("word"),
        lambda: get_tokenizer(None),
    ]
    for call in calls:
        with pytest.raises(TypeError) as caught:
            call()
        assert not isinstance(caught.value, TokenryError)
    with pytest.raises(OptionError, match="threads"):
        each.encode_batch([], threads=0)


@pytest.mark.parametrize("backend", ["bpe", "hf"])
def test_gpt2_on_odd_text(backend):
    tok = get_tokenizer(hub_folder("openai-community/gpt2") / "vocab.json", backend=backend)
    assert tok.encode("x\ud83dy") == [87, 4210, 88]
    assert tok.encode("\ud83d\ude00") == tok.encode("😀")
    assert tok.encode("#### Title") == [4242, 11851]


@pytest.mark.parametrize("unit", ["a", " ", "7", "東", "\0"])
def test_a_long_run_encodes(each, unit):
    text = unit * 200_000 + "x"
    ids = each.encode(text, add_special_tokens=False)
    assert len(ids) == each.count(text, add_special_tokens=False) > 0
    if each.backend in ("bpe", "bytes"):
        assert each.decode(ids) == text


def test_a_tokenizer_cannot_be_changed(each):
    for name in ("name", "pad_id", "vocab_size", "padding_side"):
        with pytest.raises(AttributeError):
            setattr(each, name, 1)
    with pytest.raises(TypeError):
        each.special_tokens["x"] = 1
    each.get_vocab().clear()
    assert each.get_vocab()


def test_every_error_is_ours_and_a_built_in():
    errors = [getattr(tokenry, name) for name in tokenry.__all__ if name.endswith("Error")]
    for error in set(errors) - {TokenryError}:
        assert issubclass(error, TokenryError)
        assert issubclass(error, ValueError | OSError | ImportError | RuntimeError)


def test_decoding_rows_points_to_decode_batch(each):
    with pytest.raises(TypeError, match="decode_batch"):
        each.decode(each("the cat", return_tensors="np")["input_ids"])


@pytest.mark.parametrize(
    ("option", "remedy"),
    [("padding", "keys of tokenizer_config.json"), ("lower", "are.*lowercase")],
)
def test_an_unknown_option_says_what_to_pass(option, remedy, files):
    with pytest.raises(OptionError, match=f"{option}= is unknown.*{remedy}"):
        get_tokenizer(files / "unigram-json", **{option: True})


def test_a_dict_is_not_taken_for_its_keys(each):
    for call in (each.encode_batch, each.with_tokens, each.decode_batch):
        with pytest.raises(TypeError):
            call({"text": "a"})
    with pytest.raises(TypeError, match="dict"):
        each.decode({7: "a"})


@pytest.mark.usefixtures("own_registry")
def test_running_out_of_memory_is_our_error(tmp_path):
    class Hungry(BytesBackend):
        def encode(self, text):
            raise MemoryError

    (tmp_path / "hungry").write_text("hungry")
    tokenry.register_backend(Loader("hungry", [], lambda _: True, lambda _: Hungry()))
    with pytest.raises(tokenry.EngineError, match="out of memory") as caught:
        get_tokenizer(tmp_path / "hungry").encode("a")
    assert isinstance(caught.value.__cause__, MemoryError)
