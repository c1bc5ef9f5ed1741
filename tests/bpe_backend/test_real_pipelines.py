"""Real WordPiece, Unigram and character BPE files give what `tokenizers` gives.

`TOKENRY_TEST_CORPORA` may name a folder of JSON Lines files, to compare on all of their texts.
"""

import functools
import json
import os
import unicodedata
from pathlib import Path

import pytest
import tokenizers
from bpe_backend.helpers import SCALE, decoded_by, load, random_texts
from bpe_backend.random_pipelines import TRICKY
from bpe_backend.test_real_files import BYTE_LEVEL

import tiny
from support import hub_folder, model_folder, run_python, shared
from tokenry import from_files

BACKENDS = {
    "json/clip_base": "bpe",
    "json/mistral01": "bpe",
    "json/phi-3-mini": "bpe",
    "google-t5/t5-small": "unigram",
    "albert/albert-base-v2": "unigram",
    "FacebookAI/xlm-roberta-base": "unigram",
    "google-bert/bert-base-uncased": "wordpiece",
    "google-bert/bert-base-multilingual-cased": "wordpiece",
    "sentence-transformers/all-MiniLM-L6-v2": "wordpiece",
}


def both(name, engine, folder):
    """Ours and the reference, without what belongs to the core: family, template and padding."""
    content = json.loads((model_folder(name) / "tokenizer.json").read_bytes())
    path = folder / "tokenizer.json"
    path.write_text(
        json.dumps(content | dict.fromkeys(["post_processor", "padding", "truncation"]))
    )
    return load(path, engine, BACKENDS.get(name, "bpe")), tokenizers.Tokenizer.from_file(str(path))


def assert_alike(ours, reference, texts):
    bare = {"add_special_tokens": False, "parse_special": True}
    mended = functools.cache(lambda: from_files(ours.to_files(), backend="hf"))
    for text, ids in zip(texts, ours.encode_batch(texts, **bare).tolist(), strict=True):
        expected = reference.encode(text, add_special_tokens=False)
        found = ours.annotate(text, **bare)
        assert ids == ours.encode(text, **bare) == found.ids == expected.ids, ascii(text)
        assert found.word_ids == expected.word_ids, ascii(text)
        if found.offsets != expected.offsets:
            # Those of `tokenizers` lag after a control character that the map removes.
            assert any(unicodedata.category(character) == "Cc" for character in text), ascii(text)
            assert found.offsets == mended().annotate(text, **bare).offsets, ascii(text)
        assert ours.decode(ids) == decoded_by(reference, ids), ids


@pytest.mark.parametrize("name", BACKENDS)
def test_real_files_match_tokenizers(name, engine, tmp_path):
    if engine == "python" and SCALE == 1 and name.startswith(("Facebook", "sentence")):
        pytest.skip("it is slow to load, or repeats another: set TOKENRY_TEST_SCALE")
    ours, reference = both(name, engine, tmp_path)
    added = [token.content for token in reference.get_added_tokens_decoder().values()]
    extra = [*added[:5], *added[-5:], *(item for kind in TRICKY for item in kind)]
    texts = random_texts(SCALE * (40 if engine == "python" else 200), extra=extra)
    assert_alike(ours, reference, [*tiny.SENTENCES, *texts])


@pytest.mark.skipif(not os.environ.get("TOKENRY_TEST_CORPORA"), reason="no corpora are given")
@pytest.mark.parametrize("name", [*BACKENDS, *BYTE_LEVEL])
def test_corpora_match_tokenizers(name, engine, tmp_path):
    ours, reference = both(name, engine, tmp_path)
    paths = sorted(Path(os.environ["TOKENRY_TEST_CORPORA"]).glob("*.jsonl"))
    assert paths
    for path in paths:
        with path.open(encoding="utf-8") as file:
            assert_alike(ours, reference, [json.loads(line)["text"] for line in file])


def test_a_vocabulary_file_matches_its_tokenizer_json(engine):
    folder = hub_folder("google-bert/bert-base-uncased")
    ours = load(folder / "vocab.txt", engine, "wordpiece", lowercase=True)
    reference = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert_alike(ours, reference, [*tiny.SENTENCES, *random_texts(30)])


def test_unigram_does_not_find_a_special_token_in_plain_text(engine):
    ours = load(hub_folder("google-t5/t5-small"), engine, "unigram")
    for text in ("a</s>b", "a＜/s＞b"):
        ids = ours.encode(text, parse_special=False, add_special_tokens=False)
        assert ids == [3, 9, 2, 87, 7, 3155, 115]


def test_a_stray_byte_leaves_its_neighbours(engine):
    ours, ids = load(shared("json/mistral01"), engine), [264, 13, 229, 287]
    assert ours.decode(ids) == "".join(map(ours.decode_stream().step, ids)) == "a\n\ufffd b"


def test_every_real_file_loads_without_any_other_plugin():
    names = {**dict.fromkeys(BYTE_LEVEL, "bpe"), **BACKENDS, "dslim/bert-base-NER": "wordpiece"}
    code = """
        import sys, tokenry
        print(*(tokenry.get_tokenizer(folder).backend for folder in sys.argv[1:]))
        assert "tokenizers" not in sys.modules
    """
    printed = run_python(code, *map(model_folder, names), TOKENRY_PLUGINS="bpe")
    assert printed.split() == list(names.values())
