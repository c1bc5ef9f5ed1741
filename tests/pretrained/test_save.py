import json
import os
import random
import shutil

import pytest
import tokenizers
from transformers import AutoTokenizer

import tiny
from support import model_folder, shared
from tokenry import AddedToken, InvalidFileError, StorageError, get_tokenizer

NEW = ["Zürichsee", "Covid", "<tag>", "two words", "東京都", "[OAO]"]


def adjusted(tok, chance):
    for _ in range(chance.randrange(1, 4)):
        flags = {flag: chance.random() < 0.3 for flag in ("lstrip", "rstrip", "single_word")}
        token = AddedToken(chance.choice(NEW), **flags, normalized=chance.choice([None, False]))
        if chance.random() < 0.5:
            tok = tok.with_tokens([token], special=chance.random() < 0.4)
        else:
            role = chance.choice(["bos", "eos", "pad", "cls", "sep", "mask", "unk"])
            tok = tok.with_roles(**{f"{role}_token": chance.choice([token, token, None])})
    return tok


def behaviour(tok, texts):
    roles = [getattr(tok, f"{it}_id") for it in ("bos", "eos", "unk", "pad", "cls", "sep", "mask")]
    return [
        (tok.fingerprint, tok.backend, tok.get_vocab(), dict(tok.special_tokens), roles),
        (tok.model_max_length, tok.supports("chat"), tok("a", "b")),
        tok.encode_batch(texts, parse_special=False).tolist(),
        (tok.settings.typed - {"[MASK]", "<mask>"}, tok.settings.stop_ids),
        tok.decode_batch(tok.encode_batch(texts, parse_special=True)),
        tok.decode_batch(tok.encode_batch(texts, parse_special=True), skip_special_tokens=True),
        [tok.annotate(text, "a pair", parse_special=True) for text in texts],
    ]


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("case", tiny.CASES)
def test_a_reloaded_tokenizer_behaves_like_the_one_saved(case, seed, files, tmp_path):
    chance = random.Random(f"{case}{seed}")
    switches = ["add_prefix_space"] if case not in ("bytes", "hf-wordpiece", "wordpiece") else []
    switches += (
        ["lowercase", "strip_accents"] if case.startswith(("hf", "sp", "word", "uni")) else []
    )
    options = {it: chance.random() < 0.5 for it in switches if chance.random() < 0.5}
    tok, texts = (
        tiny.load(files, case, **options),
        tiny.random_texts(40, [*NEW, "</s>", "COVID"], seed),
    )
    for _ in range(2):
        tok = adjusted(tok, chance)
        tok.save(tmp_path)
        loaded = get_tokenizer(tmp_path, backend=tiny.CASES[case][1].get("backend"))
        assert behaviour(loaded, texts) == behaviour(tok, texts)
        if (tmp_path / "tokenizer.json").exists():
            assert_others_agree(tmp_path, tok, texts)
        tok = loaded


def assert_others_agree(folder, tok, texts):
    plain, auto = (
        tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")),
        AutoTokenizer.from_pretrained(folder),
    )
    for text in texts:
        assert tok.encode(text, parse_special=True) == plain.encode(text).ids == auto.encode(text)
        assert (
            tok.annotate(text, "b", parse_special=True).ids
            == plain.encode(text, "b").ids
            == auto.encode(text, "b")
        )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("FacebookAI/roberta-base", {"add_prefix_space": True}),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", {}),
        ("albert/albert-base-v2", {"lowercase": False, "cls_token": "[OAO]"}),
        ("google-t5/t5-small", {}),
        ("dslim/bert-base-NER", {"lowercase": True, "strip_accents": False}),
        ("openai/whisper-tiny", {}),
        ("json/phi-3-mini", {"add_prefix_space": False}),
        ("json/clip_base", {}),
    ],
)
def test_a_real_model_saved_into_its_folder_is_the_same_everywhere(name, options, tmp_path):
    folder = shutil.copytree(model_folder(name), tmp_path / "m", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    before = contents(folder)
    tok = get_tokenizer(folder, **options).with_tokens(NEW[:3]).with_roles(pad_token="<newpad>")
    tok.save(folder)
    texts = [*tiny.SENTENCES, "a  1", *tiny.random_texts(60, [*NEW, *list(tok.special_tokens)[:4]])]
    assert behaviour(get_tokenizer(folder), texts) == behaviour(tok, texts)
    assert_others_agree(folder, tok, texts)
    assert contents(folder).get("config.json") == before.get("config.json")
    if "spiece.model" in before:
        twin = get_tokenizer(folder, backend="sentencepiece")
        assert twin.encode("The Café, Covid <newpad>") == tok.encode("The Café, Covid <newpad>")


@pytest.mark.parametrize("name", ["o200k_harmony", "p50k_edit"])
def test_an_encoding_keeps_its_special_tokens(name, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENRY_PATH", str(shared("ranks")))
    tok = get_tokenizer(name)
    tok.save(tmp_path)
    texts = ["<|endofprompt|><|reserved_200018|><|call|><|fim_prefix|> it"]
    assert behaviour(get_tokenizer(tmp_path), texts) == behaviour(tok, texts)


def test_saving_over_another_model_leaves_nothing_of_it_but_what_is_no_tokenizer(each, own_files):
    folder = own_files / "roberta-json"
    shutil.copytree(own_files / "t5", folder, dirs_exist_ok=True)
    model = json.loads((folder / "tokenizer.json").read_bytes())["model"]
    tiny.edit_json(folder / "tokenizer.json", model=model | {"merges": model["merges"][:-1]})
    tiny.write_json(folder / "added_tokens.json", {"stale": 9})
    tiny.write_json(folder / "special_tokens_map.json", {"pad_token": "stale"})
    (folder / "chat_template.jinja").write_text("stale")
    (folder / "weights.model").write_text("weights")
    each.save(folder, overwrite=True)
    assert get_tokenizer(folder).fingerprint == each.fingerprint
    assert (folder / "weights.model").read_text() == "weights"
    assert not any(b"stale" in data for data in contents(folder).values())


def test_saving_replaces_a_link_and_not_its_target(files, tmp_path):
    (tmp_path / "blob").write_text("another model's")
    (tmp_path / "m").mkdir()
    (tmp_path / "m/tokenizer.json").symlink_to(tmp_path / "blob")
    tiny.load(files, "bpe-json").save(tmp_path / "m")
    assert (tmp_path / "blob").read_text() == "another model's"


@pytest.mark.parametrize(
    ("call", "fails_at"), [("fsync", 1), ("fsync", 2), *(("replace", n) for n in range(1, 6))]
)
def test_a_failed_save_leaves_what_was_there(call, fails_at, own_files, monkeypatch):
    folder, tok = own_files / "roberta-vocab", tiny.load(own_files, "sp-llama")
    before, real, calls = contents(folder), getattr(os, call), []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == fails_at:
            raise OSError(28, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(os, call, failing)
    with pytest.raises(StorageError, match="No space left"):
        tok.save(folder, overwrite=True)
    assert contents(folder) == before


def test_line_separators_in_vocab_txt_shift_no_id(own_files, tmp_path):
    path = own_files / "bert-vocab/vocab.txt"
    lines = path.read_bytes().count(b"\n")
    path.write_bytes(path.read_bytes() + "\u2028\n\x85\n\x0b\nlast\n".encode())
    get_tokenizer(path.parent).save(tmp_path / "saved")
    for source in (path.parent, tmp_path / "saved"):
        assert get_tokenizer(source).token_to_id("last") == lines + 3


def test_a_newer_format_is_refused(files, tmp_path):
    tiny.load(files, "sp-t5").save(tmp_path)
    tiny.edit_json(tmp_path / "tokenizer_config.json", tokenry={"version": 2})
    with pytest.raises(InvalidFileError, match=r"version 2.*Upgrade"):
        get_tokenizer(tmp_path)
