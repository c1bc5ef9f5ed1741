"""No save loses a tokenizer or mixes two, whoever else is at work in the folder."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tiny
from tokenry import StorageError, TokenryError, download, from_files, get_tokenizer

KILLED_SAVE = """
import os, sys, tokenry
source, folder, moves = sys.argv[1:]
left, replace = [int(moves)], os.replace
def replace_or_die(*arguments):
    if not left[0]:
        os._exit(9)
    left[0] -= 1
    replace(*arguments)
tok = tokenry.get_tokenizer(source)
os.replace = replace_or_die
tok.save(folder, overwrite=True)
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("folder", ["roberta-json", "roberta-vocab", "bert-vocab", "llama", "t5"])
def test_a_save_over_another_tokenizer_needs_overwrite(folder, own_files):
    tok, folder = tiny.load(own_files, "bpe-ranks"), own_files / folder
    before = contents(folder)
    with pytest.raises(StorageError, match="overwrite=True"):
        tok.save(folder)
    assert contents(folder) == before
    tok.save(folder, overwrite=True)
    assert get_tokenizer(folder).fingerprint == tok.fingerprint


@pytest.mark.parametrize("name", ["tokenizer.model", "tokenizer.model.v3", "mine.model"])
def test_a_lone_vocabulary_is_a_tokenizer_too(name, files, tmp_path):
    shutil.copy(files / "t5/spiece.model", tmp_path / name)
    with pytest.raises(StorageError, match="overwrite=True"):
        tiny.load(files, "sp-llama").save(tmp_path)
    tiny.load(files, "sp-t5").save(tmp_path)


@pytest.mark.parametrize("name", ["ByT5Tokenizer", "AcmeTokenizer"])
def test_a_class_without_a_known_vocabulary_is_a_tokenizer_too(name, files, tmp_path):
    tiny.write_json(tmp_path / "tokenizer_config.json", {"tokenizer_class": name})
    with pytest.raises(StorageError, match="another tokenizer"):
        tiny.load(files, "bpe-json").save(tmp_path)


@pytest.mark.parametrize(
    "step", [{"normalizer": {"type": "NFD"}}, {"post_processor": None}, {"decoder": None}]
)
def test_the_same_vocabulary_under_other_steps_is_another_tokenizer(step, files, own_files):
    folder, tok = own_files / "unigram-json", tiny.load(files, "unigram")
    tok.save(folder)
    changed = from_files(tok.to_files() | {"tokenizer.json": with_step(tok, step)})
    original = shutil.copytree(files / "unigram-json", own_files / "original")
    for target in (folder, original):
        with pytest.raises(StorageError, match="that this tokenizer lacks"):
            changed.save(target)


def with_step(tok, step):
    """Return a tokenizer.json with another step, and with the same bytes for its model."""
    head, key, model = tok.to_files()["tokenizer.json"].partition(b', "model": ')
    return json.dumps(json.loads(head + b"}") | step).encode()[:-1] + key + model


def test_overwriting_settings_leaves_the_other_files_of_the_same_vocabulary(own_files):
    folder = own_files / "roberta-vocab"
    tok = from_files(get_tokenizer(folder).to_files())
    (folder / "chat_template.jinja").write_text("{{ messages }}")
    (folder / "tokenizer.json").write_bytes(tok.to_files()["tokenizer.json"])
    tok.save(folder, overwrite=True)
    assert {"vocab.json", "merges.txt"} <= contents(folder).keys()
    assert get_tokenizer(folder).fingerprint == tok.fingerprint


@pytest.mark.parametrize(
    "change",
    [
        lambda tok: tok.with_tokens(["Zürichsee"]),
        lambda tok: tok.with_roles(pad_token="<p>"),
        lambda tok: tok.with_chat_template("{{ messages[-1] }}"),
    ],
)
def test_a_change_may_be_saved_over_its_original_but_not_the_reverse(change, each, tmp_path):
    each.save(tmp_path)
    each.save(tmp_path)
    change(each).save(tmp_path)
    with pytest.raises(StorageError, match="overwrite=True"):
        each.save(tmp_path)
    assert get_tokenizer(tmp_path).fingerprint == change(each).fingerprint


@pytest.mark.parametrize("case", ["sp-llama", "bpe-ranks"])
def test_a_conversion_may_be_saved_again(case, files, tmp_path):
    tok = tiny.load(files, case)
    tok.save(tmp_path, format="tokenizer.json")
    before = contents(tmp_path)
    tok.save(tmp_path, format="tokenizer.json")
    assert contents(tmp_path) == before


def test_a_save_does_not_undo_an_option_unasked(files, tmp_path):
    tiny.load(files, "unigram", lowercase=True).save(tmp_path)
    with pytest.raises(StorageError, match="lowercase"):
        tiny.load(files, "unigram").save(tmp_path)


@pytest.mark.parametrize("url", ["acme://bucket/tok", Path("s3://bucket/tok"), "s3:/bucket/tok"])
def test_a_url_is_never_taken_for_a_local_folder(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StorageError):
        get_tokenizer("bytes").save(url)
    with pytest.raises(StorageError):
        download("bytes", url)
    assert list(tmp_path.iterdir()) == []


def test_loads_and_saves_at_once_give_one_whole_tokenizer_or_an_error(files, tmp_path):
    toks = [tiny.load(files, case) for case in ("bpe-json", "unigram", "sp-llama")]
    toks[0].save(tmp_path)

    def save_often(tok):
        for _ in range(25):
            tok.save(tmp_path, overwrite=True)

    seen = set()
    with ThreadPoolExecutor(3) as pool:
        saves = [pool.submit(save_often, tok) for tok in toks]
        while not all(save.done() for save in saves):
            try:
                seen.add(get_tokenizer(tmp_path).fingerprint)
            except TokenryError:
                continue
        for save in saves:
            save.result()
    last = get_tokenizer(tmp_path)
    assert {*seen, last.fingerprint} <= {tok.fingerprint for tok in toks}
    assert contents(tmp_path).keys() == last.to_files().keys()


def test_a_save_between_two_reads_of_a_load_is_noticed(files, tmp_path, monkeypatch):
    from tokenry._files import folder

    first, second = (tiny.load(files, case) for case in ("bpe-json", "unigram"))
    first.with_roles(**dict.fromkeys(first.settings.roles)).save(tmp_path)
    read_file = folder.read_file

    def save_before_the_vocabulary(path):
        if path.name == "tokenizer.json":
            monkeypatch.setattr(folder, "read_file", read_file)
            second.save(tmp_path, overwrite=True)
        return read_file(path)

    monkeypatch.setattr(folder, "read_file", save_before_the_vocabulary)
    with pytest.raises(StorageError, match="changed while"):
        get_tokenizer(tmp_path)


@pytest.mark.parametrize("moves", range(4))
def test_a_killed_save_loses_nothing_and_blocks_nothing(moves, files, tmp_path):
    old = tiny.load(files, "bpe-json")
    old.save(tmp_path)
    before = contents(tmp_path)
    command = [sys.executable, "-c", KILLED_SAVE, files / "unigram-json", tmp_path, str(moves)]
    assert subprocess.run(command).returncode == 9
    if moves:
        with pytest.raises(TokenryError):
            get_tokenizer(tmp_path)
    with pytest.raises(StorageError, match="overwrite=True"):
        tiny.load(files, "sp-t5").save(tmp_path)
    assert contents(tmp_path) == before


def test_a_killed_first_save_leaves_room_for_any_other(files, tmp_path):
    command = [sys.executable, "-c", KILLED_SAVE, files / "unigram-json", tmp_path, "1"]
    assert subprocess.run(command).returncode == 9
    tok = tiny.load(files, "sp-t5")
    tok.save(tmp_path)
    assert contents(tmp_path) == tok.to_files()
