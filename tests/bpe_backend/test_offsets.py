"""An offset points at its token's text, also where that of `tokenizers` lags."""

import pytest
from bpe_backend.helpers import byte_model, load, pipeline, write_json, write_ranks
from bpe_backend.random_pipelines import character_map, reference_for


def covered(tok, text):
    return [text[start:end] for start, end in tok.annotate(text, parse_special=True).offsets]


@pytest.mark.parametrize("scheme", ["always", "first"])
def test_a_character_that_the_map_removes_shifts_no_offset(scheme, engine, tmp_path):
    vocab = [[name, -1] for name in ("<unk>", "▁", "blue", "owl", "f", "i")]
    content = pipeline(
        {"type": "Unigram", "unk_id": 0, "vocab": vocab},
        normalizer=character_map("nmt_nfkc"),
        pre_tokenizer={"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme},
        decoder=None,
    )
    tok = load(write_json(tmp_path, content), engine, "unigram")
    assert covered(tok, "\x01blue owl") == ["b", "blue", " ", "owl"]
    assert covered(tok, "ﬁ\x01owl") == ["ﬁ", "ﬁ", "ﬁ", "owl"]
    assert covered(tok.with_roles(eos_token="</s>"), "</s>\x01\x02owl")[-1] == "owl"
    # `tokenizers` takes the b for the first character, so with `first` too it gets a mark.
    assert tok.encode("\x01blue owl") == reference_for(content).encode("\x01blue owl").ids


@pytest.mark.parametrize("is_byte_level", [True, False])
def test_a_character_that_bpe_drops_shifts_no_offset(is_byte_level, engine, tmp_path):
    model = byte_model("ab", merges=[["a", "b"]])
    model["vocab"]["unused"] = model["vocab"].pop("x")
    changes = {} if is_byte_level else {"pre_tokenizer": None, "decoder": None}
    content = pipeline(model, **changes)
    tok = load(write_json(tmp_path, content), engine)
    assert covered(tok, "xxcaxbxd") == ["c", "axb", "d"]
    assert tok.encode("xxcaxbxd") == reference_for(content).encode("xxcaxbxd").ids


def test_a_pattern_drops_no_text(engine, tmp_path):
    tokens = [*(bytes([byte]) for byte in range(256)), b", "]
    path = write_ranks(tmp_path, {token: rank for rank, token in enumerate(tokens)})
    tok = load(path, engine, pattern=r"\w+")
    assert tok.encode("a, b!") == [97, 256, 98, 33]
    assert covered(tok, "a, b!") == ["a", ", ", "b", "!"]
