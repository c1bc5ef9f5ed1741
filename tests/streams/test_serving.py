import copy
import random

import numpy as np
import pytest

from support import hub_folder, shared
from tokenry import OptionError, UnknownIdError, get_tokenizer

BYTES = get_tokenizer("bytes")


def test_the_text_ends_before_the_first_stop_string_however_the_ids_arrive():
    chance = random.Random(0)

    def word(most):
        return "".join(chance.choices("abé", k=chance.randint(1, most)))

    for _ in range(2000):
        text, stops = word(12), [word(4) for _ in range(chance.randint(1, 3))]
        end = min((text.find(it) for it in stops if it in text), default=None)
        stream, ids, pieces = BYTES.decode_stream(stop=stops), list(text.encode()), []
        while ids and not stream.stopped:
            size = chance.randint(1, 3)
            pieces.append(stream.step(ids[:size]))
            del ids[:size]
        assert "".join(pieces) + stream.flush() == text[:end]
        assert stream.stopped is (end is not None)
        assert stream.stop_string is None or text.startswith(stream.stop_string, end)


def test_only_what_may_begin_a_stop_string_is_held_back():
    stream = BYTES.decode_stream(b"a prompt with END and EN", stop="END")
    assert [stream.step(it) for it in b"D ENxEND!"] == ["D", " ", "", "", "ENx", "", "", "", ""]
    assert (stream.stopped, stream.stop_string, stream.step(0xC3), stream.flush()) == (
        True,
        "END",
        "",
        "",
    )


def test_a_stop_string_spans_tokens_on_any_backend(each):
    stream = each.decode_stream(stop=["at sa"])
    ids = each.encode("the cat sat on the mat", add_special_tokens=False)
    assert "".join(map(stream.step, ids)) + stream.flush() == "the c"


def test_a_stop_that_is_no_text_is_refused():
    with pytest.raises(OptionError, match="empty"):
        BYTES.decode_stream(stop=["a", ""])
    for wrong in ([7], b"a", 7):
        with pytest.raises(TypeError):
            BYTES.decode_stream(stop=wrong)


def test_beams_stop_apart():
    stream = BYTES.decode_stream(stop="ab")
    assert stream.step(b"xa") == "x"
    twin = copy.copy(stream)
    assert (stream.step(b"b"), stream.stopped, twin.step(b"c"), twin.stopped) == (
        "",
        True,
        "ac",
        False,
    )


def test_a_step_with_an_unknown_id_takes_none_of_its_ids():
    stream = BYTES.decode_stream()
    with pytest.raises(UnknownIdError):
        stream.step([0xC3, 999])
    assert stream.step(np.array([97, 98])) + stream.step([]) == "ab"


@pytest.mark.parametrize("one", [97, np.int64(97), np.array(97), np.array([97], np.uint16)[0]])
def test_one_id_is_taken_as_indexing_gives_it(one):
    assert (BYTES.decode(one), BYTES.decode_bytes(one), BYTES.decode_stream().step(one)) == (
        "a",
        b"a",
        "a",
    )
    with pytest.raises(TypeError):
        BYTES.decode_batch([one])


def test_bytes_are_what_the_text_is_made_of(each):
    chance, known = random.Random(0), sorted(each.get_vocab().values())
    for skip in (False, True) * 50:
        ids = chance.choices(known, k=5)
        data = each.decode_bytes(ids, skip_special_tokens=skip)
        assert data.decode(errors="replace") == each.decode(ids, skip_special_tokens=skip)
    with pytest.raises(UnknownIdError, match="-100"):
        each.decode_bytes([-100])
    assert each.decode_bytes([-100], skip_unknown=True) == b""


@pytest.mark.parametrize("backend", ["bpe", "hf"])
def test_half_a_character_keeps_its_bytes(backend):
    gpt2 = get_tokenizer(hub_folder("openai-community/gpt2"), backend=backend)
    assert gpt2.decode_bytes([14774, 8582]) == b"bad" + "🦊".encode()[:2]


def test_the_vocabulary_in_bytes_has_each_id_and_none_in_a_gap(each):
    tok = each.with_tokens(["Zürichsee"])
    expected = [
        None if tok.id_to_token(it) is None else tok.token_bytes(it) for it in range(tok.vocab_size)
    ]
    assert tok.vocab_bytes() == expected


def test_the_vocabulary_in_bytes_is_the_rank_files(monkeypatch):
    from tiktoken.load import load_tiktoken_bpe

    monkeypatch.setenv("TOKENRY_PATH", str(shared("ranks")))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    ranks = load_tiktoken_bpe(str(shared("ranks/cl100k_base.tiktoken")))
    table = get_tokenizer("cl100k_base").vocab_bytes()
    assert table[: len(ranks) + 2] == [*ranks, None, b"<|endoftext|>"]


def test_a_stream_counts_the_ids_up_to_the_one_that_completed_its_stop_string():
    stream = BYTES.decode_stream(b"the prompt", stop="é!")
    assert (stream.step(b"ab"), stream.ids_used) == ("ab", 2)
    assert (stream.step("cé!more".encode()), stream.ids_used) == ("c", 6)
    assert (stream.step(b"again"), stream.flush(), stream.ids_used) == ("", "", 6)


@pytest.mark.parametrize("rest", [b"x", b""])
def test_ids_that_only_settle_which_stop_string_came_first_are_not_counted(rest):
    stream = BYTES.decode_stream(stop=["abcd", "bc"])
    assert stream.step(b"abc" + rest) + stream.flush() == "a"
    assert (stream.stop_string, stream.ids_used) == ("bc", 3)


def test_skipped_ids_are_counted():
    tok = BYTES.with_tokens(["<x>"], special=True)
    stream = tok.decode_stream(stop="b", skip_special_tokens=True)
    assert (stream.step([97, tok.token_to_id("<x>"), 98, 99]), stream.ids_used) == ("a", 3)


def test_opening_a_stream_reads_only_the_ends_of_a_prompt():
    stream = BYTES.decode_stream([97, *[None] * 1000, *b"12345678", 0xC3])
    assert stream.step(0xA9) == "é"
