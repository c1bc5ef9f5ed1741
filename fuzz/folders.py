"""Any edit of a model's folder: a clear error, or a tokenizer that works and saves as it is."""

import json
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

import atheris
from common import run

from tokenry import PluginError, Tokenizer, TokenryError, get_tokenizer

import tiny  # isort: skip

TEXT = "The cat<s> [MASK]zzq  sat, 3,50 é🦊</s>"
TOKEN = {"content": "zzq", "lstrip": True, "normalized": False, "special": True}
VALUES = [None, True, False, 0, 1, -1, 7, 360, 361, 2**24, 2**40, 1.5, "", " ", "a", "A", "zzq"]
VALUES += ["<s>", "[MASK]", "left", "\ud800", "Sequence", "BertTokenizer", "T5Tokenizer", [], {}]
VALUES += [[None], ["zzq"], [["A", 0]], ["<s>", 0], TOKEN, [TOKEN], {"360": TOKEN}, {"zzq": 360}]
VALUES += [{"type": kind} for kind in ("Sequence", "ByteLevel", "NFC", "TemplateProcessing")]
KEYS = """
add_bos_token add_eos_token add_prefix_space added_tokens_decoder additional_special_tokens aliases
backend bos_token chat_template cls_token do_lower_case extra_ids extra_special_tokens file
image_token keep_accents legacy model_input_names model_max_length options pad_token padding_side
rules strip_accents template tokenize_chinese_chars tokenizer_class trim_offsets type unk_token
vocab_size zzq
""".split()  # noqa: SIM905
OPTIONAL_FILES = ["tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"]


def edit_json(node: Any, choices: Any) -> None:
    """Walk down from a list or an object, and set, add or delete one entry."""
    keys = [*node, choices.PickValueInList(KEYS)] if isinstance(node, dict) else range(len(node))
    if not keys:
        return
    key = choices.PickValueInList(list(keys))
    child = node.get(key) if isinstance(node, dict) else node[key]
    action = choices.ConsumeIntInRange(0, 7)
    if action > 1 and child and isinstance(child, dict | list):
        edit_json(child, choices)
    elif action == 1 and child is not None:
        del node[key]
    else:
        key = choices.PickValueInList(KEYS) if action == 0 and isinstance(node, dict) else key
        node[key] = json.loads(json.dumps(choices.PickValueInList(VALUES)))


def edit(folder: Path, choices: Any) -> None:
    names = sorted({*OPTIONAL_FILES, *(path.name for path in folder.iterdir())})
    path = folder / choices.PickValueInList(names)
    data = path.read_bytes() if path.exists() else b"{}"
    try:
        content = json.loads(data)
    except ValueError:
        content = None
    if isinstance(content, dict) and choices.ConsumeIntInRange(0, 7):
        edit_json(content, choices)
        path.write_text(json.dumps(content))
    else:
        start = choices.ConsumeIntInRange(0, min(len(data), 8000))
        end = start + choices.PickValueInList([0, 1, 1, 4, len(data)])
        inserted = choices.ConsumeBytes(choices.ConsumeIntInRange(0, 4))
        path.write_bytes(data[:start] + inserted + data[end:])


def behaviour(tokenizer: Tokenizer) -> object:
    ids = tokenizer.encode(TEXT, parse_special=True)
    pair = tokenizer.annotate(TEXT, "a", parse_special=True)
    plain = tokenizer.encode(TEXT, parse_special=False)
    return ids, plain, pair.ids, pair.offsets, pair.type_ids, tokenizer.decode(ids)


def target(data: bytes) -> None:
    choices = atheris.FuzzedDataProvider(data)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(choices.PickValueInList(FOLDERS), Path(scratch, "edited")))
        for _ in range(choices.ConsumeIntInRange(1, 3)):
            edit(folder, choices)
        try:
            tokenizer = get_tokenizer(folder)
            expected = behaviour(tokenizer)
            tokenizer.save(Path(scratch, "saved"))
        except PluginError:
            raise  # A backend met something that it did not foresee.
        except TokenryError:
            return
        assert behaviour(get_tokenizer(Path(scratch, "saved"))) == expected


def folders_in(root: Path) -> list[Path]:
    tiny.build(root)
    for case in ("bpe-ranks", "bpe-tekken", "sp-albert", "hf-wordpiece"):
        tiny.load(root, case).with_tokens(["added"]).save(root / f"saved-{case}")
    return sorted(path for path in root.iterdir() if path.is_dir())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as models:
        FOLDERS = folders_in(Path(models))
        run(target, [bytes(range(n, 250, 7)) for n in range(len(FOLDERS))])
