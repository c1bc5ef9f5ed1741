"""Real tokenizer files for tests. Each helper skips the test where its files cannot be had."""

import functools
import os
import subprocess
import sys
import textwrap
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
    """Return the folder, or else the reason that there is none."""
    # Not `snapshot_download`: when its listing fails, it returns whatever part is in the cache.
    from huggingface_hub import hf_hub_download, model_info
    from huggingface_hub.utils import filter_repo_objects, httpx

    try:
        info = model_info(repo)
        listed = [file.rfilename for file in info.siblings if "/" not in file.rfilename]
        names = filter_repo_objects(listed, allow_patterns=TOKENIZER_FILES)
        paths = [hf_hub_download(repo, name, revision=info.sha) for name in names]
    except (OSError, httpx.TransportError) as error:
        return None, type(error).__name__
    return Path(paths[0]).parent, None


def hub_folder(repo):
    """Return a folder with a Hub repository's tokenizer files. Never write into it."""
    folder, failure = _snapshot(repo)
    return folder or pytest.skip(f"{repo} cannot be fetched from the Hub: {failure}")


def model_folder(name):
    """Return a folder of the shared data, or of the Hub."""
    return shared(name) if name.startswith("json/") else hub_folder(name)


def run_python(code, *arguments, **environment):
    """Run code in a new interpreter, and return what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | {key: str(value) for key, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def run(*command, **keywords):
    """Run a command, and return all that it printed."""
    done = subprocess.run(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **keywords,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def new_venv(folder):
    """Make a virtual environment, and return its interpreter."""
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin" / "python"
