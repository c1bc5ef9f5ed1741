"""`save_pretrained`: a folder that transformers opens, with the adapter's state."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from transformers import PreTrainedTokenizerBase

from tokenry import (
    ConversionError,
    StorageError,
    Tokenizer,
    TokenryError,
    from_files,
    get_tokenizer,
)
from tokenry.plugin import atomic_file, cache_dir
from tokenry_adapters._transformers.config import CONFIG_FILE, changed_keys, with_state
from tokenry_adapters._transformers.holder import Holder

_SETTINGS = ("model_max_length", "padding_side", "truncation_side", "model_input_names")
_WEIGHTS = ("*.safetensors", "*model*.bin")


@contextmanager
def turn_to_save(folder: Path) -> Iterator[None]:
    """Wait for other saves to this folder, as from a job's other ranks. Each writes twice."""
    name = hashlib.sha256(bytes(folder.resolve())).hexdigest()
    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):  # the cache may be read-only, or lack locks
            held.enter_context(FileLock(cache_dir() / "locks" / name))
        yield


def save(
    holder: Holder, adapter: PreTrainedTokenizerBase, folder: Path, overwrite: bool | None
) -> list[Path]:
    """Save as `Tokenizer.save` does, and add the rest of the adapter's state to its config."""
    tok = holder.current()
    if _holds_earlier_save(folder):
        # That save has the adapter's settings, and `save` would keep `tok`'s from replacing them.
        settings = {key: getattr(adapter, key) for key in _SETTINGS}
        tok = from_files(tok.to_files(), backend=tok.backend, **settings)
    tok = with_state(tok, adapter)

    try:
        names = _write(tok, folder, overwrite=False)
    except StorageError:
        if overwrite is None:
            overwrite = _has_new_model(folder, holder.made_at) or _holds_part_of(tok, folder)
        if not overwrite:
            raise
        names = _write(tok, folder, overwrite=overwrite)

    config = json.loads((folder / CONFIG_FILE).read_bytes())
    if changes := changed_keys(config, adapter):
        with atomic_file(folder / CONFIG_FILE) as file:
            file.write(json.dumps(config | changes, indent=2).encode() + b"\n")
    return [folder / name for name in names]


def _holds_earlier_save(folder: Path) -> bool:
    with suppress(OSError, ValueError):
        return "tokenry" in json.loads((folder / CONFIG_FILE).read_bytes())
    return False


def _has_new_model(folder: Path, since: float) -> bool:
    """Say whether weights were written after the folder's tokenizer, and after the time `since`.

    A trainer saves its model and then its tokenizer, and has no way to pass `overwrite`. To refuse
    then would leave the new model beside the old one's tokenizer.
    """
    with suppress(OSError):
        since = max(since, (folder / CONFIG_FILE).stat().st_mtime)
        weights = (path for pattern in _WEIGHTS for path in folder.glob(pattern))
        return any(path.stat().st_mtime > since for path in weights)
    return False


def _holds_part_of(tok: Tokenizer, folder: Path) -> bool:
    """Say whether replacing the folder's tokenizer loses no token, and leaves a chat template."""
    with suppress(TokenryError):
        theirs = get_tokenizer(folder)
        loses_template = theirs.chat_template is not None and tok.chat_template is None
        return theirs.get_vocab().items() <= tok.get_vocab().items() and not loses_template
    return False


def _write(tok: Tokenizer, folder: Path, *, overwrite: bool) -> list[str]:
    """Write a `tokenizer.json` where that can be done, and return the names of the files."""
    names = list(tok.to_files())
    if "tokenizer.json" not in names:
        # No conversion may be exact, or the folder may hold the source, which is to stay.
        with suppress(ConversionError, StorageError):
            tok.save(folder, format="tokenizer.json", overwrite=overwrite)
            return ["tokenizer.json", CONFIG_FILE]
    tok.save(folder, overwrite=overwrite)
    return names
