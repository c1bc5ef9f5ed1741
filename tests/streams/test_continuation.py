"""A text that goes on from earlier ids gets no start token and no leading space."""

import pytest
import sentencepiece

import tiny
from support import shared
from tokenry import get_tokenizer


@pytest.mark.parametrize("text", ["ing", " world", "ing the  cat", "\nx", "", "  a"])
@pytest.mark.parametrize("source", ["json/mistral01", "sentencepiece/mistral01.model"])
def test_a_continuation_is_sentencepiece_without_its_dummy_prefix(source, text):
    # A later field of a proto overrides an earlier one: normalizer_spec {add_dummy_prefix: false}.
    proto = shared("sentencepiece/mistral01.model").read_bytes() + b"\x1a\x02\x18\x00"
    reference = sentencepiece.SentencePieceProcessor(model_proto=proto)
    assert get_tokenizer(shared(source)).encode(text, continuation=True) == reference.encode(text)


@pytest.mark.parametrize("text", ["ing", " cat", "s of the cat", " the cat sat"])
@pytest.mark.parametrize("case", [case for case in tiny.CASES if "wordpiece" not in case])
def test_a_continuation_decodes_to_its_text_after_other_ids(case, text, files):
    options = {"add_prefix_space": True} if case in ("bpe-json", "bpe-ranks") else {}
    tok = tiny.load(files, case, **options)
    ids = tok.encode("the", add_special_tokens=False)
    assert tok.decode(ids + tok.encode(text, continuation=True)) == tok.decode(ids) + text
