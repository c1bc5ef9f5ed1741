"""Copying a tokenizer's files to a folder, for a machine with no network."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from tokenry import StorageError, Tokenizer
from tokenry.plugin import (
    REVISION_FILE,
    LocalFolder,
    Request,
    as_file_name,
    find_files,
    follow_names,
    load_files,
)
from tokenry_pretrained._config.config import SETTINGS_FILES
from tokenry_pretrained._saving.save import is_url
from tokenry_pretrained._saving.swap import locked, swap_files
from tokenry_pretrained._source.choose import VOCABULARY_FILES

# The hash of each file that a download put in this folder, by name: what a later one may refound.
_RECORD = ".tokenry-files"
# Any of these beside a copy would have a say in what it loads as.
_TOKENIZER_FILES = (*VOCABULARY_FILES, *SETTINGS_FILES, "merges.txt", "config.json")


def download(
    name: str | os.PathLike[str], folder: str | os.PathLike[str], request: Request
) -> Path:
    """Do what `tokenry.download` describes. Only what a download wrote is ever replaced."""
    if is_url(folder):
        raise StorageError("download writes to a folder on this machine. For a URL, use save.")
    root, source = Path(folder), follow_names(name)
    if isinstance(source, Tokenizer):
        _fill(root / _entry(name), source.to_files(), _TOKENIZER_FILES)
        return root / _entry(name)

    found = find_files(source, request)
    load_files(os.fspath(name), found, request.backend, {})  # opens the files needed, and no more
    files = {key: file.data for key, file in found.folder.opened.items()}
    if found.known_as == "bytes":
        return root
    if found.file and not files:
        path = root / (f"{found.known_as}.tiktoken" if found.known_as else _entry(name))
        _fill(path.parent, {path.name: found.file.data}, ())
        return path

    if found.file:
        files[found.file.name] = found.file.data
    target = root / (found.known_as or _entry(name))
    _fill(target / (request.subfolder or ""), files, _TOKENIZER_FILES)
    if commit := getattr(found.folder, "commit", None):
        revisions = f"{commit}\n{request.revision or 'main'}\n"
        with locked(target):
            swap_files(target, {REVISION_FILE: revisions.encode()})
    return target


def _entry(name: str | os.PathLike[str]) -> Path:
    """Return where a name goes under the folder. Of a path, only the last part counts."""
    entry = Path(name)
    if not isinstance(name, str) or entry.is_absolute() or ".." in entry.parts or entry.exists():
        return Path(entry.expanduser().resolve().name)
    return Path(as_file_name(name))


def _fill(folder: Path, files: Mapping[str, bytes], rivals: Collection[str]) -> None:
    with locked(folder):
        _replace_earlier_download(folder, files, rivals)


def _replace_earlier_download(
    folder: Path, files: Mapping[str, bytes], rivals: Collection[str]
) -> None:
    """Put the files in a folder, in place of those among `rivals` that an earlier download left."""
    listing = LocalFolder(folder)
    present = (name for pattern in (*files, *rivals) for name in listing.names(pattern))
    found = {name: _hash_of(folder / name) for name in present}
    record = _read_record(folder)
    wanted = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    for name, digest in found.items():
        if digest is None or digest not in (wanted.get(name), record.get(name)):
            raise StorageError(
                f"Cannot write to {folder}: {name} already exists and was not written by "
                "`tokenry download`. Nothing was changed. Choose another folder, or delete it."
            )

    # A file that is right already is not written, and so does not become ours.
    changed = {name: data for name, data in files.items() if found.get(name) != wanted[name]}
    stale = found.keys() - files.keys()
    if rivals:
        stale |= {name for name in record.keys() - files if _hash_of(folder / name) == record[name]}
    if changed or stale:
        kept = {name: digest for name, digest in record.items() if name not in stale}
        record = kept | {name: wanted[name] for name in changed}
        swap_files(folder, {**changed, _RECORD: json.dumps(record, indent=2).encode()}, stale)


def _hash_of(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _read_record(folder: Path) -> dict[str, str | None]:
    with suppress(OSError, ValueError, AttributeError):
        record = json.loads((folder / _RECORD).read_bytes())
        inside = (name for name in record if not Path(name).is_absolute() and ".." not in name)
        return {name: record.get(name) for name in inside}
    return {}
