import tracemalloc

import pyarrow as pa
import pytest

from tokenry import get_tokenizer, train
from tokenry_tools import measure


def test_measure_counts_what_the_reference_encodes(wordpiece_file, wordpiece_reference):
    texts = ["The foxes nap", "", "a 🦊 fox"]
    rows = wordpiece_reference.encode_batch(texts, add_special_tokens=False)
    tokens = [token for row in rows for token in row.tokens]
    for given in (iter(texts), pa.array(texts)):
        found = measure(get_tokenizer(wordpiece_file), given)
        assert (found.texts, found.bytes, found.words) == (3, 23, 6)
        assert (found.tokens, found.used) == (len(tokens), len(set(tokens)))
        assert (found.unknown, found.byte_fallback) == (tokens.count("[UNK]"), 0)


def test_byte_fallback_is_the_part_of_unknown_that_loses_nothing():
    found = measure(train(["a"], 259, byte_fallback=True), ["a🦊"])
    assert (found.tokens, found.unknown, found.byte_fallback) == (6, 4, 4)


def test_an_end_of_text_that_is_also_the_unknown_token_is_not_unknown(bpe_folder):
    found = measure(get_tokenizer(bpe_folder), ["<|end|>"], parse_special=True)
    assert (found.tokens, found.unknown) == (1, 0)


def test_no_text_has_no_ratios():
    found = measure(get_tokenizer("bytes"), [])
    assert (found.bytes_per_token, found.tokens_per_word, found.used_share) == (None, None, 0)


@pytest.mark.parametrize("texts", ["a", {"text": ["a"]}, pa.table({"text": ["a"]}), ["a", None]])
def test_what_is_not_texts_is_refused(texts):
    with pytest.raises(TypeError, match="str, not"):
        measure(get_tokenizer("bytes"), texts)


def test_the_texts_are_not_kept(bpe_folder, monkeypatch):
    monkeypatch.setattr("tokenry_tools._measuring.measurement._BATCH_CHARACTERS", 20_000)
    tok = get_tokenizer(bpe_folder)
    measure(tok, ["warm"])
    tracemalloc.start()
    try:
        measure(tok, (" jumps" * 500 + str(number) for number in range(500)))
        assert tracemalloc.get_traced_memory()[1] < 700_000
    finally:
        tracemalloc.stop()
