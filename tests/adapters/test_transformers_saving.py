"""Saving, pickling and loading the adapter for transformers."""

import copy
import json
import os
import pickle
import threading
import time

import pytest
import tokenizers
from transformers import AutoTokenizer

import tiny
from beside_transformers import CHAT, TEXTS, load_both
from tokenry import (
    OfflineError,
    StorageError,
    get_tokenizer,
)
from tokenry_adapters import as_transformers


def change(tokenizer):
    tokenizer.padding_side = tokenizer.truncation_side = "left"
    tokenizer.model_max_length = 10
    tokenizer.chat_template = "{{ messages[0].content }}{{ eos_token }}"
    return [
        tokenizer.add_tokens(["zzq", tokenizers.AddedToken("qqz", lstrip=True)]),
        tokenizer.add_tokens("zzq"),
        tokenizer.add_tokens(tokenizers.AddedToken("<Q>"), special_tokens=True),
        tokenizer.add_special_tokens({"pad_token": "<fill>", "eos_token": "<stop>"}),
    ]


def observe(tokenizer):
    texts = ["the zzq  qqz<Q><stop>", "a", TEXTS[0]]
    inputs = tokenizer(texts, padding=True, truncation=True)
    return (
        dict(inputs),
        tokenizer.decode(inputs["input_ids"], skip_special_tokens=True),
        tokenizer.apply_chat_template(CHAT, tokenize=False),
        (len(tokenizer), tokenizer.eos_token_id),
    )


def test_what_is_written_to_the_adapter_works_and_is_saved_and_pickled(both, tmp_path):
    ours, theirs = both
    assert change(ours) == change(theirs)
    paths = ours.save_pretrained(tmp_path)
    assert set(paths) == set(map(str, tmp_path.iterdir()))
    for it in (
        ours,
        pickle.loads(pickle.dumps(ours)),
        as_transformers(ours.to_tokenry()),
        type(ours).from_pretrained(tmp_path),
        AutoTokenizer.from_pretrained(tmp_path),
    ):
        assert observe(it) == observe(theirs)


def test_saving_into_the_models_own_folder_keeps_what_is_there(own_files):
    folder = own_files / "roberta-json"
    tiny.edit_json(folder / "tokenizer_config.json", someones_key=7)
    ours, theirs = load_both(folder)
    assert change(ours) == change(theirs)
    for _ in range(2):
        ours.save_pretrained(folder)
        assert json.loads((folder / "tokenizer_config.json").read_bytes())["someones_key"] == 7
        assert observe(as_transformers(get_tokenizer(folder))) == observe(theirs)


@pytest.mark.parametrize("name", ["llama", "t5"])
def test_a_sentencepiece_folder_takes_a_save_in_place(own_files, name):
    adapter = as_transformers(get_tokenizer(own_files / name))
    adapter.add_tokens(["zzq"])
    adapter.save_pretrained(own_files / name)
    assert adapter.convert_tokens_to_ids("zzq") in get_tokenizer(own_files / name).encode("a zzq")
    assert list((own_files / name).glob("*.model"))


def test_a_second_save_follows_the_adapter_and_another_tokenizer_needs_overwrite(files, tmp_path):
    first, other = (as_transformers(tiny.load(files, case)) for case in ("bpe-json", "sp-llama"))
    for side in ("left", "right"):
        first.padding_side = side
        first.save_pretrained(tmp_path, overwrite=False)
        assert AutoTokenizer.from_pretrained(tmp_path).padding_side == side
    with pytest.raises(StorageError, match="another tokenizer"):
        other.save_pretrained(tmp_path)
    other.save_pretrained(tmp_path, overwrite=True)
    assert get_tokenizer(tmp_path).encode("the cat") == other.encode("the cat")


def test_a_save_replaces_an_earlier_state_but_loses_no_token(files, tmp_path):
    def adapter(**state):
        made = as_transformers(tiny.load(files, "bpe-json").with_chat_template(None))
        for key, value in state.items():
            setattr(made, key, value)
        return made

    for splits in (True, False):
        adapter(split_special_tokens=splits).save_pretrained(tmp_path)
        assert AutoTokenizer.from_pretrained(tmp_path).split_special_tokens == splits
    longer = adapter()
    longer.add_tokens(["zzq"])
    longer.save_pretrained(tmp_path)
    with pytest.raises(StorageError, match="zzq"):
        adapter().save_pretrained(tmp_path)


def test_a_tokenizer_goes_with_the_model_that_a_trainer_has_just_replaced(files, tmp_path):
    tiny.load(files, "unigram").save(tmp_path)
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(b"weights")
    adapter = as_transformers(tiny.load(files, "bpe-json"))
    with pytest.raises(StorageError, match="another tokenizer"):
        adapter.save_pretrained(tmp_path)
    later = time.time() + 1
    os.utime(weights, (later, later))
    with pytest.raises(StorageError, match="another tokenizer"):
        adapter.save_pretrained(tmp_path, overwrite=False)
    adapter.save_pretrained(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path).encode("the cat") == adapter.encode("the cat")


def test_a_save_between_the_two_writes_of_another_mixes_nothing(files, tmp_path, monkeypatch):
    from tokenry_adapters._transformers import saving

    first, second = (as_transformers(tiny.load(files, case)) for case in ("bpe-json", "unigram"))
    first.split_special_tokens = True  # this takes a second write
    rival = threading.Thread(
        target=second.save_pretrained, args=[tmp_path], kwargs={"overwrite": True}
    )
    atomic_file = saving.atomic_file

    def let_the_rival_try(path):
        monkeypatch.setattr(saving, "atomic_file", atomic_file)
        rival.start()
        rival.join(0.5)
        return atomic_file(path)

    monkeypatch.setattr(saving, "atomic_file", let_the_rival_try)
    first.save_pretrained(tmp_path)
    rival.join()
    assert get_tokenizer(tmp_path).fingerprint == second.to_tokenry().fingerprint


def test_from_pretrained_takes_transformers_keywords(files):
    keywords = {
        "use_fast": True,
        "trust_remote_code": True,
        "local_files_only": True,
        "cache_dir": None,
        "revision": "main",
        "subfolder": "",
        "pad_token": tokenizers.AddedToken("<fill>", lstrip=True, special=True),
        "extra_special_tokens": [tokenizers.AddedToken("<more>", special=True)],
    }
    adapter_class = type(as_transformers(get_tokenizer("bytes")))
    ours = adapter_class.from_pretrained(files / "roberta-json", **keywords)
    theirs = AutoTokenizer.from_pretrained(files / "roberta-json", **keywords)
    text = "a  <fill> <more>"
    assert ours.tokenize(text)[-2:] == theirs.tokenize(text)[-2:]
    assert (len(ours.encode(text)), ours.pad_token) == (len(theirs.encode(text)), "<fill>")
    with pytest.raises(ValueError, match="use_fats"):
        adapter_class.from_pretrained(files / "roberta-json", use_fats=True)


def test_from_pretrained_follows_cache_dir_and_local_files_only(hub, tmp_path):
    load = type(as_transformers(get_tokenizer("bytes"))).from_pretrained
    ids = load("org/model", cache_dir=tmp_path / "mine").encode("the cat")
    assert not (tmp_path / "hub").exists()
    hub.requests.clear()
    assert (
        load("org/model", cache_dir=tmp_path / "mine", local_files_only=True).encode("the cat")
        == ids
    )
    with pytest.raises(OfflineError):
        load("org/model", local_files_only=True)
    assert hub.requests == []


@pytest.mark.parametrize("case", ["bpe-ranks", "bpe-tekken", "sp-llama", "sp-t5"])
def test_another_format_has_a_backend_and_is_saved_for_transformers(files, case, tmp_path):
    tok = tiny.load(files, case)
    adapter, ids = as_transformers(tok), tok.encode(TEXTS[0])
    assert adapter.backend_tokenizer.encode(TEXTS[0]).ids == ids
    assert set(adapter.save_pretrained(tmp_path)) == set(map(str, tmp_path.iterdir()))
    assert AutoTokenizer.from_pretrained(tmp_path).encode(TEXTS[0]) == ids


def test_the_state_lives_in_the_adapter(files):
    tok = tiny.load(files, "bpe-json")
    adapter = as_transformers(tok)
    untouched, twin = observe(adapter), copy.deepcopy(adapter)
    change(adapter)
    assert observe(as_transformers(tok)) == observe(twin) == untouched != observe(adapter)
