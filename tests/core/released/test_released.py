"""What users stored with a release still opens, with the same fingerprint.

The files beside this one were written by the released code. Add to them, and never change them.
"""

import hashlib
import json
import warnings
from pathlib import Path

import pytest

from support import hub_folder, shared
from tokenry import get_tokenizer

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
