"""Ollama's store. A model's manifest lists its layers, and each of those is a file in `blobs`.

A model is one GGUF file, or else a layer for each tensor and each of the files of its original
folder, such as `tokenizer.json`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tokenry.plugin import (
    Folder,
    InvalidFileError,
    MissingFileError,
    Request,
    SourceFile,
    StorageError,
    UnknownTokenizerError,
    matching,
    read_file,
)

_DEFAULT_HOST, _DEFAULT_NAMESPACE = "registry.ollama.ai", "library"
_GGUF_LAYER = "application/vnd.ollama.image.model"
_FILE_LAYER = "application/vnd.ollama.image.json"
# A name may stand for one manifest for each of these. Ollama prefers them in this order.
_RUNNERS = ("llamacpp", "ggml", "mlx")
_NAME = re.compile(r"(?:https?://)?((?:[\w.:-]+/){0,2}[\w.-]+)(?::([\w.-]+))?", re.ASCII)
_DIGEST = re.compile(r"sha256[:-]([0-9a-fA-F]{64})")
_MOST_LISTED = 20

# A model's host, namespace, name and tag.
FullName = tuple[str, ...]


def locate(name: str, request: Request) -> Path | Folder:
    """Return the GGUF file or the folder of `ollama:[[HOST/]NAMESPACE/]MODEL[:TAG]`."""
    request.refuse(name, "revision")
    model = name.removeprefix("ollama:")
    store = _store()
    try:
        manifest = _Manifest(store, model, _find_manifest(store, model)).for_this_machine()
        for layer in manifest.entries("layers"):
            if layer.get("mediaType") == _GGUF_LAYER:
                request.refuse(name, "subfolder")
                return manifest.blob(layer)
    except MissingFileError:
        raise
    except OSError as error:
        raise StorageError(
            f"Cannot read Ollama's store at {error.filename or store}: {error.strerror or error}. "
            "Get permission to read it, or set OLLAMA_MODELS to another."
        ) from error
    return _LayerFolder(name, manifest, request.subfolder)


class _Manifest:
    """One manifest of the model that the caller named."""

    def __init__(self, store: Path, model: str, path: Path) -> None:
        self._store, self.model = store, model
        self._file = SourceFile(path.name, path.read_bytes(), location=str(path))
        self._content = self._file.json()

    def entries(self, key: str) -> list[dict[str, Any]]:
        """Return the objects in one of its lists."""
        listed = self._content.get(key) if isinstance(self._content, dict) else None
        if not isinstance(listed, list):
            return []
        return [entry for entry in listed if isinstance(entry, dict)]

    def for_this_machine(self) -> _Manifest:
        """Return this manifest or, if it only lists others, the first of them that was pulled."""
        variants = sorted(self.entries("manifests"), key=_preference)
        if not variants:
            return self
        pulled = next((entry for entry in variants if self._path(entry).is_file()), variants[0])
        return _Manifest(self._store, self.model, self.blob(pulled))

    def blob(self, entry: dict[str, Any]) -> Path:
        """Return the file that an entry names."""
        path = self._path(entry)
        if not path.is_file():
            raise MissingFileError(
                f"A file of ollama:{self.model} is missing: {path}. Run: ollama pull {self.model}"
            )
        return path

    def _path(self, entry: dict[str, Any]) -> Path:
        digest = _DIGEST.fullmatch(str(entry.get("digest")))
        if digest is None:
            raise self._file.invalid("the digest of one of its files is not a SHA-256")
        return self._store / "blobs" / f"sha256-{digest[1].lower()}"


def _preference(variant: dict[str, Any]) -> int:
    runner = variant.get("runner")
    return _RUNNERS.index(runner) if runner in _RUNNERS else len(_RUNNERS)


class _LayerFolder(Folder):
    """The original files of a model that Ollama keeps as safetensors."""

    def __init__(self, name: str, manifest: _Manifest, subfolder: str | None) -> None:
        super().__init__(name)
        self._manifest = manifest
        prefix = f"{subfolder.strip('/')}/" if subfolder else ""
        files = {
            str(layer.get("name")): layer
            for layer in manifest.entries("layers")
            if layer.get("mediaType") == _FILE_LAYER
        }
        if not files:
            raise InvalidFileError(
                f"{name} has no layer of the type {_GGUF_LAYER}, and no tokenizer's files, as with "
                "a model that runs in Ollama's cloud. Load it from the model's own repository."
            )
        self._layers = {
            path.removeprefix(prefix): layer
            for path, layer in files.items()
            if path.startswith(prefix)
        }

    def names(self, pattern: str) -> list[str]:
        return matching(self._layers, pattern)

    def fetch(self, name: str) -> SourceFile:
        blob = read_file(self._manifest.blob(self._layers[name]))
        return SourceFile(name, blob.data, blob.format, blob.location)


def _store() -> Path:
    # Ollama too drops quotes, which Windows leaves in a variable.
    chosen = os.environ.get("OLLAMA_MODELS", "").strip().strip("\"'")
    return Path(chosen or "~/.ollama/models").expanduser()


def _find_manifest(store: Path, model: str) -> Path:
    wanted = _full_name(model)
    # Names are only compared with what is there, so none can lead out of the store.
    paths = dict(_manifests(store))
    if wanted in paths:
        return paths[wanted]
    for full_name in sorted(paths):
        if "/".join(full_name).lower() == "/".join(wanted).lower():
            return paths[full_name]

    known = sorted(map(_short_name, paths), key=lambda name: (wanted[2] not in name, name))
    holds = f"It has {', '.join(known[:_MOST_LISTED])}" if known else "It is empty or absent"
    raise UnknownTokenizerError(
        f"Ollama's store at {store} has no model {_short_name(wanted)!r}. {holds}. "
        f"Run `ollama pull {model}`, or set OLLAMA_MODELS if the store is elsewhere: Ollama's "
        "Linux service keeps it in /usr/share/ollama/.ollama/models."
    )


def _manifests(store: Path) -> Iterator[tuple[FullName, Path]]:
    """Yield each manifest. Those of the newer folder come last, and so replace the others."""
    for folder in (store / "manifests", store / "manifests-v2"):
        for path in folder.glob("*/*/*/[!.]*"):
            host, *rest = path.relative_to(folder).parts
            yield (_usual_host(unquote(host)), *rest), path


def _usual_host(host: str) -> str:
    return _DEFAULT_HOST if host == "ollama.com" else host


def _full_name(model: str) -> FullName:
    found = _NAME.fullmatch(model)
    if found is None:
        raise UnknownTokenizerError(
            f"{model!r:.200} is not the name of a model of Ollama's. Write ollama:NAME or "
            "ollama:NAME:TAG, as `ollama list` shows it."
        )
    given = found[1].split("/")
    left_out = [_DEFAULT_HOST, _DEFAULT_NAMESPACE][: 3 - len(given)]
    host, namespace, name = left_out + given
    return _usual_host(host), namespace, name, found[2] or "latest"


def _short_name(full_name: FullName) -> str:
    *place, tag = full_name
    path = "/".join(place).removeprefix(f"{_DEFAULT_HOST}/")
    return f"{path.removeprefix(f'{_DEFAULT_NAMESPACE}/')}:{tag}"
