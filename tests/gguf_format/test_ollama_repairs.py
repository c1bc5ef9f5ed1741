"""A file that Ollama repairs as it loads gives the ids of the file that needs no repair."""

import base64
import hashlib
import json
import shutil

import numpy as np
import pytest
from gguf_format.helpers import (
    CONTROL,
    NORMAL,
    USER_DEFINED,
    from_sentencepiece,
    hard_texts,
    telling_bpe,
    tiny_bpe,
    with_tokens,
    write_gguf,
)

from support import shared
from tokenry import MissingFileError, get_tokenizer

TEXTS = hard_texts(60)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "store"))
    (tmp_path / "store/blobs").mkdir(parents=True)
    return tmp_path / "store"


def put_blob(store, data):
    digest = hashlib.sha256(data).hexdigest()
    (store / f"blobs/sha256-{digest}").write_bytes(data)
    return f"sha256:{digest}"


def layer(store, kind, data, **more):
    digest = put_blob(store, data)
    return {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": digest, **more}


def put_manifest(store, manifest, folder="manifests/registry.ollama.ai"):
    (store / folder / "library/model").mkdir(parents=True, exist_ok=True)
    (store / folder / "library/model/latest").write_text(json.dumps(manifest))


def pull(store, path):
    put_manifest(store, {"layers": [layer(store, "model", path.read_bytes())]})
    return get_tokenizer("ollama:model")


def ids_of(tok):
    return tok.encode_batch(TEXTS).tolist()


def tensors(**rows):
    return {f"{name}.weight": np.zeros((count, 2), "float32") for name, count in rows.items()}


@pytest.mark.parametrize(
    ("architecture", "keys", "weights", "meant"),
    [
        ("gptoss", {".pre": "default"}, {}, "gpt-4o"),
        ("glmocr", {".pre": "llama-bpe"}, {}, "chatglm-bpe"),
        ("glm4moelite", {".pre": "default"}, {}, "glm4"),
        ("lfm2", {".pre": "qwen2"}, tensors(output_norm=1), "lfm2"),
        ("mistral3", {".pre": "default"}, {"v.patch.weight": np.zeros(2, "float32")}, "tekken"),
        ("mistral3", {".pre": "default", "mistral3.rope.scaling_beta": 1}, {}, "tekken"),
        ("mistral3", {}, {}, "tekken"),
    ],
)
def test_a_wrong_pre_tokenizer_is_replaced(store, tmp_path, architecture, keys, weights, meant):
    path = write_gguf(tmp_path / "a.gguf", telling_bpe() | keys, architecture, weights)
    right = get_tokenizer(write_gguf(tmp_path / "b.gguf", telling_bpe() | {".pre": meant}))
    assert ids_of(pull(store, path)) == ids_of(get_tokenizer(path)) == ids_of(right)
    assert ids_of(get_tokenizer(path, pre=keys.get(".pre", "default"))) != ids_of(right)


@pytest.mark.parametrize(
    ("architecture", "pre", "weights"),
    [
        ("mistral3", "qwen2", {}),
        ("lfm2", "qwen2", tensors(token_embd_norm=1)),
        ("llama", "default", {}),
    ],
)
def test_what_ollama_leaves_alone_stays(store, tmp_path, architecture, pre, weights):
    path = write_gguf(tmp_path / "a.gguf", telling_bpe() | {".pre": pre}, architecture, weights)
    assert ids_of(pull(store, path)) == ids_of(get_tokenizer(path, pre=pre))


def test_glm_4_flash_gets_the_ends_of_a_turn_and_a_message_from_its_list(store, tmp_path):
    keys = tiny_bpe() | {".eos_token_ids": [261, 262, 260]}
    roles = pull(store, write_gguf(tmp_path / "a.gguf", keys, "glm4moelite")).settings.roles
    assert (roles["eot_token"], roles["eom_token"]) == ("<|next|>", "<s>")


def test_gemma_4_merges_by_its_list_and_not_by_score(store, tmp_path):
    keys = telling_bpe(byte_level=False) | {".pre": "gemma4"}
    right = get_tokenizer(write_gguf(tmp_path / "b.gguf", keys | {".model": "gemma4"}, "gemma4"))
    path = write_gguf(tmp_path / "a.gguf", keys | {".model": "llama"}, "gemma4")
    assert ids_of(pull(store, path)) == ids_of(right)


def test_llama_3_gets_its_pre_tokenizer_and_in_the_store_stops_at_a_turns_end(store, tmp_path):
    tokens = [f"<{number}>" for number in range(len(tiny_bpe()[".tokens"]), 128010)]
    tokens[-9], tokens[-4], tokens[-1] = "<|end_of_text|>", "<|start_header_id|>", "<|eot_id|>"
    keys = with_tokens(tiny_bpe(pre=None), dict.fromkeys(tokens, NORMAL))
    path = write_gguf(tmp_path / "a.gguf", keys | {".eos_token_id": 128001})
    alone, pulled = get_tokenizer(path), pull(store, path)
    assert alone.encode("hello") == pulled.encode("hello") == [260, 259]  # llama-bpe adds BOS
    assert (alone.eos_id, pulled.eos_id) == (128001, 128009)


def test_gemma_3_loses_the_tokens_that_have_no_embedding(store, tmp_path):
    keys = with_tokens(tiny_bpe(), {"<image>": USER_DEFINED})
    path = write_gguf(tmp_path / "a.gguf", keys, "gemma3", tensors(token_embd=263))
    assert pull(store, path).token_to_id("<image>") is None
    path = write_gguf(tmp_path / "a.gguf", keys, "gemma3", tensors(token_embd=264))
    assert pull(store, path).encode("<image>") == [263]


def test_gemma_3n_is_sentencepiece_with_ordinary_unused_tokens(store, tmp_path, files):
    right = from_sentencepiece(files / "llama/tokenizer.model")
    keys = with_tokens(right, {"<unused0>": USER_DEFINED, "<audio>": CONTROL}, score=-1e9)
    count = len(keys[".tokens"])
    weights = tensors(token_embd=count, per_layer_token_embd=count - 1)
    tok = pull(
        store, write_gguf(tmp_path / "a.gguf", keys | {".model": "gpt2"}, "gemma3n", weights)
    )
    expected = get_tokenizer(write_gguf(tmp_path / "b.gguf", right))
    assert tok.encode("the cat<unused0>") == expected.encode("the cat<unused0>")
    assert tok.vocab_size == count - 1


def test_a_character_map_in_base64_is_read(store, tmp_path):
    keys = from_sentencepiece(shared("sentencepiece/test_ja_model.model"))
    letters = list(base64.b64encode(keys[".precompiled_charsmap"]).decode())
    path = write_gguf(tmp_path / "a.gguf", keys | {".precompiled_charsmap": letters}, "bert")
    right = get_tokenizer(write_gguf(tmp_path / "b.gguf", keys, "bert"))
    assert ids_of(pull(store, path)) == ids_of(right)


def as_safetensors(store, folder):
    layers = [layer(store, "tensor", b"weights", name="lm_head.weight")]
    layers += [layer(store, "json", file.read_bytes(), name=file.name) for file in folder.iterdir()]
    layers.append(layer(store, "json", b"{}", name="draft/tokenizer.json"))
    return {"layers": layers}


def test_a_model_that_is_stored_as_safetensors_loads_from_its_own_files(store, files):
    manifest = as_safetensors(store, files / "roberta-json")
    put_manifest(store, manifest)
    expected = get_tokenizer(files / "roberta-json")
    assert get_tokenizer("ollama:model").fingerprint == expected.fingerprint
    shutil.rmtree(store / "blobs")
    with pytest.raises(MissingFileError, match="ollama pull model"):
        get_tokenizer("ollama:model")


def test_of_a_list_of_manifests_the_one_that_was_pulled_is_read(store, files):
    pulled = put_blob(store, json.dumps(as_safetensors(store, files / "roberta-json")).encode())
    variants = [
        {"runner": "llamacpp", "digest": "sha256:" + "0" * 64},
        {"runner": "mlx", "digest": pulled},
    ]
    put_manifest(store, {"layers": []})
    put_manifest(store, {"manifests": variants}, "manifests-v2/ollama.com")
    expected = get_tokenizer(files / "roberta-json")
    assert get_tokenizer("ollama:model").fingerprint == expected.fingerprint


@pytest.mark.parametrize(
    "side_file",
    [
        *(f"{kind}-m-Q8_0.gguf" for kind in ("mtp", "eagle3", "dflash", "mmproj", "imatrix")),
        *("a-draft-MTP-F16.gguf", "imatrix_maker.gguf", "m.imatrix.gguf", "m-F16-imatrix.gguf"),
    ],
)
def test_side_files_are_passed_over(tmp_path, side_file):
    write_gguf(tmp_path / "m-Q8_0.gguf", tiny_bpe())
    (tmp_path / side_file).write_bytes(b"never read")
    assert get_tokenizer(tmp_path).encode("hello") == [259]


@pytest.mark.parametrize("name", ["m-MTP-Q4_0.gguf", "m-imatrix-Q4_0.gguf"])
def test_a_whole_model_may_have_such_a_word_in_its_name(tmp_path, name):
    write_gguf(tmp_path / name, tiny_bpe())
    for side_file in ("mmproj-F16.gguf", "imatrix.gguf", "mtp-m-Q8_0.gguf"):
        (tmp_path / side_file).write_bytes(b"never read")
    assert get_tokenizer(tmp_path).encode("hello") == [259]
