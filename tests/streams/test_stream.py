import copy
import random

import pytest

from support import hub_folder
from tokenry import UnknownIdError, get_tokenizer


@pytest.mark.parametrize("skip", [False, True])
def test_steps_after_any_prompt_join_to_the_rest_of_the_decode(each, skip):
    chance, known = random.Random(0), sorted(each.get_vocab().values())
    likely = each.encode(" é🦊東  a")
    for _ in range(400):
        ids = [chance.choice(chance.choice([known, likely])) for _ in range(chance.randrange(24))]
        split = chance.randint(0, len(ids))
        whole = each.decode_stream(skip_special_tokens=skip)
        steps = [whole.step(it) for it in ids]
        assert "".join(steps) + whole.flush() == each.decode(ids, skip_special_tokens=skip)
        resumed = each.decode_stream(ids[:split], skip_special_tokens=skip)
        assert [resumed.step(it) for it in ids[split:]] == steps[split:]


def test_the_space_after_a_prompt_is_kept(each):
    prompt, whole = (each.encode(it, add_special_tokens=False) for it in ("the", "the cat"))
    assert "".join(map(each.decode_stream(prompt).step, whole[len(prompt) :])) == " cat"


def test_no_half_character_comes_out():
    stream = get_tokenizer("bytes").decode_stream()
    assert [stream.step(byte) for byte in "🦊".encode()] == ["", "", "", "🦊"]


@pytest.mark.parametrize("backend", ["bpe", "hf"])
def test_the_flush_gives_the_tail(backend):
    stream = get_tokenizer(hub_folder("openai-community/gpt2"), backend=backend).decode_stream()
    assert stream.step(14774) + stream.step(20543) + stream.flush() == "bad \ufffd"


def test_a_step_decodes_a_bounded_number_of_ids(each, monkeypatch):
    stream, sizes = each.decode_stream(), []
    real = stream._decode
    monkeypatch.setattr(stream, "_decode", lambda ids: sizes.append(len(ids)) or real(ids))
    for token_id in each.encode("the 🦊 " * 300):
        stream.step(token_id)
    assert max(sizes) <= 5


def test_an_unknown_id_is_an_error_that_leaves_the_stream_usable():
    stream = get_tokenizer("bytes").decode_stream([0xC3])
    with pytest.raises(UnknownIdError, match="999"):
        stream.step(999)
    assert stream.step(0xA9) == "é"
    assert get_tokenizer("bytes").decode_stream(skip_unknown=True).step(999) == ""


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda stream: stream.copy()])
def test_a_copy_goes_on_by_itself(duplicate):
    stream = get_tokenizer("bytes").decode_stream()
    assert stream.step(0xC3) == ""
    twin = duplicate(stream)
    assert (stream.step(0xA9), twin.step(0xBC), stream.flush(), twin.flush()) == ("é", "ü", "", "")
