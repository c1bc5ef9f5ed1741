"""An offset points at its token's text, also where that of `tokenizers` lags."""

import json

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import models, pre_tokenizers

from support import hub_folder
from tokenry import from_files

REMOVED = "\x01\x02\x7f"


def load(reference):
    return from_files({"tokenizer.json": reference.to_str().encode()}, backend="hf")


def texts_of(tok, text):
    found = tok.annotate(text, add_special_tokens=False, parse_special=True)
    return [text[start:end] for start, end in found.offsets]


@pytest.fixture(scope="module", params=["always", "first"])
def mapped(request):
    """T5's character map, which removes control characters, before a few pieces."""
    published = json.loads((hub_folder("google-t5/t5-small") / "tokenizer.json").read_bytes())
    pieces = ["<unk>", "▁", "▁blue", "▁owl", "blue", "owl", "f", "i"]
    small = tokenizers.Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 0))
    small.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=request.param)
    small.add_special_tokens(["<s>"])
    document = json.loads(small.to_str()) | {"normalizer": published["normalizer"]}
    reference = tokenizers.Tokenizer.from_str(json.dumps(document))
    return load(reference), reference


def test_offsets_do_not_lag_after_a_removed_first_character(mapped):
    tok, _ = mapped
    assert texts_of(tok, "\x01blue owl") == ["blue", " owl"]
    assert texts_of(tok, "\x01\x02owl<s>\x01blue owl") == ["owl", "<s>", "blue", " owl"]
    assert texts_of(tok, "owlﬁ\x01 owl") == ["owl", "ﬁ", "ﬁ", " owl"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["blue", "owl", " ", "<s>", "ﬁ", "é", "\n", *REMOVED])))
def test_removed_characters_change_no_id_and_no_tokens_text(mapped, words):
    tok, reference = mapped
    text = "".join(words)
    assert tok.annotate(text, parse_special=True).ids == reference.encode(text).ids

    # Without the removed characters the library's offsets are right.
    without_removed = dict.fromkeys(map(ord, REMOVED))
    clean = text.translate(without_removed)
    expected = [clean[start:end] for start, end in reference.encode(clean).offsets]
    assert [piece.translate(without_removed) for piece in texts_of(tok, text)] == expected


def test_a_long_text_keeps_its_offsets_across_cuts(mapped, monkeypatch):
    for module in ("_engine", "_long_texts"):
        monkeypatch.setattr(f"tokenry_hf.{module}.PART_CHARACTERS", 200)
    assert texts_of(mapped[0], "\x01blue" + " owl" * 500) == ["blue", *[" owl"] * 500]


@pytest.mark.parametrize(
    ("vocab", "merges", "options", "text", "expected"),
    [
        ("a b ab c", ["a b"], {}, "?ab?c a?b ??c", ["ab", "c", "a?b", "c"]),
        ("a b ab c", ["a b"], {}, "🦊c<s>éab", ["c", "<s>", "ab"]),
        ("a ##b ab ##c", ["a ##b"], {"continuing_subword_prefix": "##"}, "a?b?c", ["a?b", "c"]),
        ("a b</w> ab</w>", ["a b</w>"], {"end_of_word_suffix": "</w>"}, "??aab", ["a", "ab"]),
        ("a <0x62>", [], {"byte_fallback": True}, "?ab?a", ["a", "b", "a"]),
        ("a ?a", [], {"ignore_merges": True}, "?a ??a", ["?a", "a"]),
    ],
)
def test_offsets_do_not_lag_after_a_character_that_bpe_drops(
    vocab, merges, options, text, expected
):
    ids = {name: token_id for token_id, name in enumerate(vocab.split())}
    pairs = [tuple(merge.split()) for merge in merges]
    reference = tokenizers.Tokenizer(models.BPE(ids, pairs, **options))
    reference.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    reference.add_special_tokens(["<s>"])
    tok = load(reference)
    assert tok.annotate(text, parse_special=True).ids == reference.encode(text).ids
    assert texts_of(tok, text) == expected


def test_offsets_do_not_lag_after_a_byte_that_has_no_token():
    path = hub_folder("HuggingFaceTB/SmolLM2-135M-Instruct") / "tokenizer.json"
    tok = from_files({"tokenizer.json": path.read_bytes()}, backend="hf")
    assert texts_of(tok, "a\x04\x04!? b") == ["a", "!", "?", " b"]
