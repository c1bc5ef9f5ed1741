"""A long text reaches `tokenizers` in parts, with the result of the whole."""

import json
import sys

import pytest
import tokenizers
from bpe_backend.helpers import pipeline, random_texts, splitting, write_json
from bpe_backend.random_pipelines import RandomPipeline
from hf_backend.helpers import lag_detector

import tiny
from support import model_folder, run_python
from tokenry import EngineError, get_tokenizer

MODELS = [
    *(f"json/{name}" for name in ("clip_base", "phi-3-mini")),
    "albert/albert-base-v2",
]


@pytest.fixture
def tiny_parts(monkeypatch):
    for module in ("_engine", "_long_texts"):
        monkeypatch.setattr(f"tokenry_hf.{module}.PART_CHARACTERS", 30)
    monkeypatch.setattr("tokenry_hf._long_texts._CHARACTERS_BETWEEN_TRIES", 1)
    monkeypatch.setattr("tokenry_hf._engine._GROUP_CHARACTERS", 1000)


def uncut_offsets(tok, text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tokenry_hf._engine.PART_CHARACTERS", len(text))
        return tok.annotate(text).offsets


def assert_like_the_whole(path, *texts):
    ours = get_tokenizer(path, backend="hf", split_special_tokens=False)
    reference = tokenizers.Tokenizer.from_file(str(path))
    empty, lags = reference.encode("").ids, lag_detector(reference)
    for text in texts:
        expected, found = reference.encode(text), ours.annotate(text)
        assert ours.encode(text) == found.ids == expected.ids
        assert found.word_ids == expected.word_ids
        assert found.offsets == (uncut_offsets(ours, text) if lags(text) else expected.offsets)
        assert ours.count(text) == len(expected)
        assert ours.encode_batch([text, ""]).tolist() == [expected.ids, empty]
    return ours


@pytest.mark.parametrize("name", MODELS)
def test_real_files_are_cut_without_changing_the_result(name, tiny_parts, monkeypatch):
    path = model_folder(name) / "tokenizer.json"
    added = [token["content"] for token in json.loads(path.read_bytes())["added_tokens"]]
    parts = zip(random_texts(30, extra=added[:9]), tiny.SENTENCES * 60, strict=False)
    text = "".join(plain + odd[:200] for odd, plain in parts)
    ours = assert_like_the_whole(path, text, "\x1e" + text[:999], " ".join(tiny.SENTENCES))
    # Under this limit, a text that is not cut is refused.
    monkeypatch.setenv("TOKENRY_HF_MAX_BYTES", str(len(text) // 2))
    assert ours.count(text) > len(text) // 10


@pytest.mark.parametrize("model", ["wordpiece", "unigram", "bpe", "bytes"])
def test_random_pipelines_are_cut_without_changing_the_result(model, tiny_parts, tmp_path):
    for seed in range(3):
        case = RandomPipeline(seed, model)
        assert_like_the_whole(write_json(tmp_path, case.content), " ".join(case.texts(30)))


def test_a_text_that_cannot_be_cut_is_refused_past_the_limit(tiny_parts, tmp_path, monkeypatch):
    # Whether a space is inside quotes can depend on text at any distance.
    path = write_json(tmp_path, pipeline(pre_tokenizer=splitting(r'"[^"]*"|\s')))
    text = '"' + "the cat and " * 100 + '" the cat'
    ours = assert_like_the_whole(path, text)
    monkeypatch.setenv("TOKENRY_HF_MAX_BYTES", "1000")
    with pytest.raises(EngineError, match=r"1,210 bytes.*limit is 1,000.*TOKENRY_HF_MAX_BYTES"):
        ours.encode(text)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_ten_megabytes_do_not_abort_a_process_that_has_a_gigabyte(files):
    code = """
        import resource, sys, tokenry
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        tok = tokenry.get_tokenizer(sys.argv[1], backend="hf")
        line = " internationalization" * 10
        each = tok.count(line * 2) - tok.count(line)
        print(tok.count(line * 50_000) == tok.count(line) + 49_999 * each)
        for size in (10**7, 4 * 10**6):
            try:
                tok.count("a" * size)
            except tokenry.EngineError as error:
                print(error)
    """
    is_right, past_limit, past_memory = run_python(code, files / "roberta-json").splitlines()
    assert is_right == "True"
    assert "its limit is 4,194,304" in past_limit
    assert "may lack the memory" in past_memory
