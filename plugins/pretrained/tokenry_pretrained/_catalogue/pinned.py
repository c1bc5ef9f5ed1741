"""The catalogue's files: from any cache that has them, or else downloaded.

Each is pinned by hash, so a copy in another library's cache is as good as our own.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

from tokenry import OfflineError
from tokenry.plugin import Request, SourceFile, atomic_file, cache_dir, warn, write_cache
from tokenry_pretrained._catalogue import hashes


def rank_file(encoding: str, request: Request) -> SourceFile:
    """Return the rank file of one of OpenAI's encodings."""
    url = f"{hashes.OPENAI_URL}/{encoding}.tiktoken"
    return _obtain(url, hashes.RANK_FILES[encoding], _in_tiktokens_cache(url), request, dict)


def gpt2_file(request: Request) -> SourceFile:
    """Return GPT-2's `tokenizer.json`. With the extra `hub`, its cache and token are used too."""
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")

    def headers() -> Mapping[str, str]:
        if not find_spec("huggingface_hub"):
            return {}
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        return build_hf_headers(token=request.token)

    def share(file: SourceFile) -> None:
        path = next(_gpt2_hub_paths(), None)
        if path and not os.path.lexists(path):
            write_cache(path, file.data)

    copies = chain(chain.from_iterable(map(_copy_at, _gpt2_hub_paths())), _gpt2_from_tiktoken())
    url = f"{endpoint}/{hashes.GPT2_PATH}"
    return _obtain(url, hashes.GPT2_SHA256, copies, request, headers, share)


def _obtain(
    url: str,
    sha256: str,
    copies: Iterator[SourceFile],
    request: Request,
    headers: Callable[[], Mapping[str, str]],
    share: Callable[[SourceFile], None] | None = None,
) -> SourceFile:
    name = url.rpartition("/")[2]
    ours = cache_dir() / "files" / sha256 / name
    if not request.refresh:
        for copy in chain(_copy_at(ours), copies):
            if copy.sha256 == sha256:
                copy.name = name
                return copy

    from tokenry_pretrained._catalogue.fetch import BY_HAND, fetch

    if request.is_offline("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
        raise OfflineError(
            f"{name} is not in the cache, and Tokenry is offline. Load it once online, {BY_HAND}."
        )
    file = SourceFile(name, fetch(url, sha256, headers()), None, str(ours))
    if share:
        share(file)
    try:
        with atomic_file(ours) as out:
            out.write(file.data)
    except OSError as error:
        message = (
            f"Cannot cache {name} in {cache_dir()} ({error.strerror}), so it may be downloaded "
            "again. Set TOKENRY_CACHE to a folder that can be written."
        )
        warn(message)
    return file


def _copy_at(path: Path) -> Iterator[SourceFile]:
    with suppress(OSError):
        yield SourceFile(path.name, path.read_bytes(), None, str(path))


def _in_tiktokens_cache(url: str) -> Iterator[SourceFile]:
    import tempfile

    key = hashlib.sha1(url.encode(), usedforsecurity=False).hexdigest()
    folders = [os.environ.get(name, "") for name in ("TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR")]
    for folder in filter(None, [*folders, os.path.join(tempfile.gettempdir(), "data-gym-cache")]):
        yield from _copy_at(Path(folder, key))


def _gpt2_hub_paths() -> Iterator[Path]:
    if find_spec("huggingface_hub"):
        from huggingface_hub.constants import HF_HUB_CACHE

        # The client's own look-up takes longer to import than this tokenizer takes to load.
        for repo in (hashes.GPT2_REPO.replace("/", "--"), "gpt2"):
            snapshot = Path(HF_HUB_CACHE, f"models--{repo}", "snapshots", hashes.GPT2_COMMIT)
            yield snapshot / "tokenizer.json"


def _gpt2_from_tiktoken() -> Iterator[SourceFile]:
    """Put the pinned file together from tiktoken's two, so that the fingerprint is the same."""
    vocabs, merge_lists = (
        _in_tiktokens_cache(f"{hashes.GPT2_TIKTOKEN_URL}/{name}")
        for name in ("encoder.json", "vocab.bpe")
    )
    for vocab, merges in zip(vocabs, merge_lists, strict=False):
        with suppress(ValueError):
            model = {"vocab": vocab.json(), "merges": merges.lines()[1:]}
            rest = json.dumps(model, ensure_ascii=False, separators=(",", ":"))[1:]
            data = f"{hashes.GPT2_OPENING}{rest}}}".encode()
            yield SourceFile("tokenizer.json", data, None, vocab.location)
