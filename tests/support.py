"""Real tokenizer files for tests. Each helper skips the test where its files cannot be had."""

import functools
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared" / "data"
TOKENIZER_FILES = [
    "tokenizer*",
    "vocab.*",
    "merges.txt",
    "*.model",
    "special_tokens_map.json",
    "added_tokens.json",
    "config.json",
    "chat_template.jinja",
]


def shared(name):
    """Return a path under the shared data folder."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path


@functools.cache
def _snapshot(repo):
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repo, allow_patterns=TOKENIZER_FILES))
    except OSError:
        return None


def hub_folder(repo):
    """Return a folder with a Hub repository's tokenizer files. Never write into it."""
    return _snapshot(repo) or pytest.skip(f"{repo} cannot be fetched from the Hub")
