"""Real vocabularies give the ids of their makers' libraries."""

import csv
import functools
import json
from importlib import import_module
from pathlib import Path
from unittest import mock

import pytest
from bpe_backend.helpers import (
    assert_like_tiktoken,
    assert_like_tokenizers,
    load,
    random_texts,
    read_ranks,
    text_count,
    tiktoken_for,
)
from tiktoken_ext import openai_public
from tokenizers import normalizers

from support import hub_folder, model_folder, shared
from tokenry.errors import OptionError

BYTE_LEVEL = [
    *(f"json/{name}" for name in ("qwen3", "rwkv-pile-20B", "modernbert", "falcon")),
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "facebook/bart-large-cnn",
    "openai/whisper-tiny",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]


@functools.lru_cache(maxsize=1)
def openai(name):
    ranks = read_ranks(shared(f"ranks/{name.partition('_')[0]}_base.tiktoken"))
    with mock.patch.object(openai_public, "load_tiktoken_bpe", return_value=ranks):
        recipe = openai_public.ENCODING_CONSTRUCTORS[name]()
    return tiktoken_for(ranks, recipe["pat_str"], recipe["special_tokens"])


def assert_same_specials(ours, reference):
    names = reference.special_tokens_set
    assert dict(ours.special_tokens) == {n: reference.encode_single_token(n) for n in names}
    assert ours.vocab_size == reference.n_vocab


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "cl100k_base", "o200k_base"])
def test_openai_rank_files_match_tiktoken(name, engine):
    ours, reference = load(shared(f"ranks/{name}.tiktoken"), engine), openai(name)
    assert_same_specials(ours, reference)
    assert ours.eos_id == reference.eot_token
    specials = sorted(reference.special_tokens_set)
    assert_like_tiktoken(ours, reference, random_texts(text_count(engine), extra=specials))

    if name != "o200k_base":
        with shared(f"vectors/{name}_encodings.csv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file, skipinitialspace=True))
        assert rows
        for row in rows:
            assert ours.encode(row["input"], parse_special=False) == json.loads(row["output"])


@pytest.mark.parametrize("name", ["p50k_edit", "o200k_harmony"])
def test_encodings_that_share_a_rank_file_match_tiktoken(name, engine, monkeypatch):
    monkeypatch.setenv("TOKENRY_PATH", str(shared("ranks")))
    ours, reference = load(name, engine, offline=True), openai(name)
    assert_same_specials(ours, reference)
    # Two of Harmony's tokens share an id, and tiktoken decodes it as either.
    specials = sorted(reference.special_tokens_set - {"<|endofprompt|>", "<|reserved_200018|>"})
    assert_like_tiktoken(ours, reference, random_texts(100, extra=specials))


def test_qwen_rank_file_matches_tiktoken_with_the_pattern_of_its_json(engine):
    path = shared("ranks/qwen.tiktoken")
    content = json.loads(shared("json/qwen3/tokenizer.json").read_bytes())
    pattern = content["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"]
    specials = {token["content"]: token["id"] for token in content["added_tokens"][:3]}
    texts = random_texts(text_count(engine), extra=list(specials))
    reference = tiktoken_for(read_ranks(path), pattern, specials)
    ours, nfc = load(path, engine), normalizers.NFC().normalize_str
    assert_like_tiktoken(ours, reference, list(map(nfc, texts)))
    # Qwen's own code puts text in NFC, which the file does not say.
    for text in random_texts(50):
        assert ours.encode(text) == reference.encode(nfc(text))
    assert ours.encode("Vie\u0323\u0302t cafe\u0301") == [35544, 124382, 51950]
    assert load(path, engine, pattern=pattern).encode("e\u0301") == reference.encode("e\u0301")


@pytest.mark.parametrize("family", ["llama3", "llama4"])
def test_llama_rank_files_match_llama_models(family, engine):
    pytest.importorskip("llama_models")
    module = import_module(f"llama_models.{family}.tokenizer")
    reference = module.Tokenizer.get_instance()
    ours = load(Path(module.__file__).with_name("tokenizer.model"), engine)
    assert dict(ours.special_tokens) == reference.special_tokens
    for role in ("bos_id", "eos_id", "pad_id"):
        assert getattr(ours, role) == getattr(reference, role)
    texts = random_texts(text_count(engine), extra=list(reference.special_tokens)[:9])
    # Llama 3 has tokens that no merge makes, and that count only as whole pieces.
    texts += [" việc", " việcé", "é việc", ".:.:", " даже中", " даже"]
    assert_like_tiktoken(ours, reference.model, texts)


def test_tekken_matches_mistral_common(engine):
    package = pytest.importorskip("mistral_common")
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    path = Path(package.__file__).with_name("data") / "tekken_240911.json"
    ours, reference = load(path, engine), Tekkenizer.from_file(path)
    assert ours.vocab_size == reference.n_words
    assert dict(ours.special_tokens) == {reference.id_to_piece(i): i for i in reference.special_ids}
    for role in ("bos_id", "eos_id", "pad_id", "unk_id"):
        assert getattr(ours, role) == getattr(reference, role)
    for text in random_texts(text_count(engine), extra=["[INST]", "</s>"]):
        expected = reference.encode(text, bos=False, eos=False)
        assert ours.encode(text, parse_special=False) == expected
        assert ours.decode(expected) == text


LACK_SOME_BYTES = ("SmolLM2-135M-Instruct", "falcon")


@pytest.mark.parametrize("name", BYTE_LEVEL)
def test_byte_level_json_matches_tokenizers(name, engine, tmp_path):
    folder = model_folder(name)
    content = json.loads((folder / "tokenizer.json").read_bytes())
    # Special tokens around a text, and the trimming of offsets, are tested elsewhere.
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(content | {"post_processor": None}))
    ours = load(path, engine)
    added = {token["content"]: token["id"] for token in content["added_tokens"]}
    assert ours.get_vocab() == content["model"]["vocab"] | added
    texts = random_texts(text_count(engine) // 2, extra=list(added)[-30:])
    texts += random_texts(text_count(engine) // 2, seed=1)
    assert_like_tokenizers(ours, path, texts, drops_bytes=name.endswith(LACK_SOME_BYTES))


def test_vocab_and_merges_files_match_their_tokenizer_json(engine):
    folder = hub_folder("openai-community/gpt2")
    ours = load(folder / "vocab.json", engine)
    assert ours.encode("#### Title") == [4242, 11851]
    assert_like_tokenizers(ours, folder / "tokenizer.json", random_texts(text_count(engine)))


def test_a_rank_file_saved_on_windows_is_still_recognised(engine, tmp_path):
    data = shared("ranks/r50k_base.tiktoken").read_bytes()
    path = tmp_path / "tokenizer.model"
    path.write_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b"\r\n")
    assert_like_tiktoken(load(path, engine), openai("r50k_base"), ["Hello there<|endoftext|>"])


def test_a_known_rank_file_cut_at_a_line_end_is_not_taken_for_whole(engine, tmp_path):
    lines = shared("ranks/r50k_base.tiktoken").read_bytes().splitlines(keepends=True)
    path = tmp_path / "r50k_base.tiktoken"
    path.write_bytes(b"".join(lines[:-1]))
    with pytest.raises(OptionError, match=r"pattern=.*truncated"):
        load(path, engine)
