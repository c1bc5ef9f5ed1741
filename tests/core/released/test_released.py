"""What users stored with a release still opens, with the same fingerprint.

The files beside this one were written by the released code. Add to them, and never change them.
"""

import hashlib
import json
import warnings
from pathlib import Path

import pytest

from support import hub_folder, model_folder, shared
from tokenry import TokenryWarning, from_files, get_tokenizer

HERE = Path(__file__).parent
SAVED = HERE / "saved_v1"
RECORDS = [json.loads(line) for line in (HERE / "tokenizers.jsonl").read_text().splitlines()]
PLACES = {"name": str, "saved": SAVED.joinpath, "shared": shared, "hub": hub_folder}


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


@pytest.mark.parametrize("record", RECORDS, ids=lambda it: it["name"])
def test_a_fingerprint_and_the_saved_files_are_the_released_ones(record, tmp_path, monkeypatch):
    if record["where"] == "name" and record["name"] != "bytes":
        monkeypatch.setenv("TOKENRY_PATH", str(shared("ranks")))
    tok = get_tokenizer(PLACES[record["where"]](record["name"]), **record["options"])
    assert tok.fingerprint == record["fingerprint"]

    tok.save(tmp_path)
    written = {name: digest((tmp_path / name).read_bytes()) for name in record["files"]}
    assert written == record["files"]
    # A later release may write further keys, which earlier readers ignore.
    config = json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    for key in ("files", "typed", "stops"):
        config["tokenry"].pop(key, None)
    values = [config[key] for key in record["keys"].split()]
    assert digest(json.dumps(values, sort_keys=True).encode()) == record["config"]


@pytest.mark.parametrize("folder", sorted(SAVED.glob("*/")), ids=lambda it: it.name)
def test_what_format_1_stored_still_opens(folder):
    """Reference libraries gave the ids."""
    expected = json.loads((folder / "expected.json").read_bytes())
    with warnings.catch_warnings(action="error"):
        tok = get_tokenizer(folder)
    assert tok.encode(expected["text"], parse_special=True) == expected["ids"]
    assert tok.id_to_token(tok.pad_id) == "<newpad>"


@pytest.mark.parametrize("name", ["bytes", "sentencepiece", "wordpiece"])
def test_text_still_spells_the_token_that_its_owner_appended(name):
    tok = get_tokenizer(SAVED / name)
    assert tok.pad_id in tok.encode("<newpad>")


@pytest.mark.parametrize(
    ("name", "token"),
    [
        ("openai-community/gpt2", "<|endoftext|>"),
        ("openai/whisper-tiny", "<|startoftranscript|>"),
        ("json/qwen3", "<|vision_start|>"),
        ("json/phi-3-mini", "<|user|>"),
        ("json/modernbert", "[CLS]"),
    ],
)
def test_a_folder_without_the_list_of_typed_tokens_frees_no_control_token(name, token):
    files = get_tokenizer(model_folder(name)).to_files()
    config = json.loads(files["tokenizer_config.json"])
    del config["tokenry"]["typed"]
    tok = from_files(files | {"tokenizer_config.json": json.dumps(config).encode()})
    with pytest.warns(TokenryWarning, match="stayed text"):
        assert token not in tok.tokenize(token)
