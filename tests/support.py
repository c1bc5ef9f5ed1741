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
    "generation_config.json",
    "chat_template.jinja",
]
# A change to one of these repositories must not change what the tests expect.
REVISIONS = {
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "FacebookAI/xlm-roberta-base": "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "albert/albert-base-v2": "8e2f239c5f8a2c0f253781ca60135db913e5c80c",
    "distilbert/distilbert-base-cased-distilled-squad": "564e9b582944a57a3e586bbb98fd6f0a4118db7f",
    "dslim/bert-base-NER": "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc",
    "facebook/bart-large-cnn": "37f520fa929c961707657b28798b30c003dd100b",
    "facebook/wav2vec2-base-960h": "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
    "google-bert/bert-base-multilingual-cased": "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "google-t5/t5-small": "df1b051c49625cf57a3d0d8d3863ed4d13564fe4",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai-community/gpt2": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
}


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
        info = model_info(repo, revision=REVISIONS[repo])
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
