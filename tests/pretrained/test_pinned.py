import hashlib
import io
import os
import shutil
import ssl
import subprocess
import sys

import pytest
import tokenizers
from huggingface_hub import constants

import tokenry
from support import hub_folder, run, run_python, shared
from tokenry import (
    DownloadError,
    OfflineError,
    TokenryWarning,
    get_tokenizer,
)
from tokenry_pretrained._catalogue import fetch
from tokenry_pretrained._catalogue import hashes as catalogue

LOAD = """
import sys
from tokenry import get_tokenizer
from tokenry_pretrained._catalogue import hashes as catalogue
catalogue.GPT2_SHA256 = sys.argv[1]
print(get_tokenizer("gpt2").encode("the cat"))
"""


@pytest.fixture
def ids(server, files, tmp_path, monkeypatch):
    """Serve a small tokenizer as `gpt2`, and return its ids for "the cat"."""
    path = files / "roberta-json/tokenizer.json"
    server.files[catalogue.GPT2_PATH] = path.read_bytes()
    monkeypatch.setattr(catalogue, "GPT2_SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    monkeypatch.setattr(fetch, "RETRIES", fetch.RETRIES.new(backoff_factor=0))
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("TOKENRY_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return tokenizers.Tokenizer.from_file(str(path)).encode("the cat").ids


def cached(tmp_path):
    return [path for path in (tmp_path / "cache/files").rglob("*") if path.is_file()]


def test_a_second_load_makes_no_request_and_a_refresh_does(ids, server):
    for arguments, requests in [({}, 1), ({}, 1), ({"offline": True}, 1), ({"refresh": True}, 2)]:
        assert get_tokenizer("gpt2", **arguments).encode("the cat") == ids
        assert len(server.requests) == requests


@pytest.mark.parametrize(
    "switch", ["TOKENRY_OFFLINE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", None]
)
def test_offline_forbids_requests(switch, ids, server, monkeypatch):
    if switch:
        monkeypatch.setenv(switch, "1")
    with pytest.raises(OfflineError, match="TOKENRY_PATH"):
        get_tokenizer("gpt2", offline=not switch)
    assert server.requests == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("cut", "cut after"),
        ("stall", "timed out"),
        ("wrong", "sha256"),
        (404, "404"),
        (429, "429"),
        (500, "500"),
    ],
)
def test_a_failed_download_is_explained_and_leaves_nothing(
    fault, cause, ids, server, tmp_path, monkeypatch
):
    server.faults = [fault] * 3
    with monkeypatch.context() as patch, pytest.raises(DownloadError, match=cause):
        patch.setattr(fetch, "TIMEOUT_SECONDS", 0.3 if fault == "stall" else 30)
        get_tokenizer("gpt2")
    assert cached(tmp_path) == []
    server.faults = []
    assert get_tokenizer("gpt2").encode("the cat") == ids


def test_passing_faults_are_retried(ids, server):
    server.faults = [429, "cut"]
    assert get_tokenizer("gpt2").encode("the cat") == ids


def test_a_damaged_cache_is_fetched_again(ids, tmp_path):
    get_tokenizer("gpt2")
    (path,) = cached(tmp_path)
    path.write_bytes(path.read_bytes()[:100])
    shutil.rmtree(tmp_path / "hub")
    with pytest.raises(OfflineError):
        get_tokenizer("gpt2", offline=True)
    assert get_tokenizer("gpt2").encode("the cat") == ids


def start():
    command = [sys.executable, "-c", LOAD, catalogue.GPT2_SHA256]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_two_processes_download_at_once(ids, tmp_path):
    assert [it.communicate()[0].strip() for it in [start(), start()]] == [str(ids)] * 2
    assert len(cached(tmp_path)) == 1


def test_a_kill_halfway_leaves_nothing(ids, server, tmp_path):
    server.faults = ["stall"]
    with start() as process:
        assert server.halfway.wait(120)
        process.kill()
    assert cached(tmp_path) == []
    assert get_tokenizer("gpt2").encode("the cat") == ids


def test_a_cache_that_cannot_be_written_costs_only_a_warning(ids, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be, which stops root too")
    with pytest.warns(TokenryWarning, match="TOKENRY_CACHE"):
        assert get_tokenizer("gpt2").encode("the cat") == ids


def test_a_full_disk_leaves_no_half_file(ids, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    assert run_python(limit + LOAD, catalogue.GPT2_SHA256, PYTHONDONTWRITEBYTECODE=1) == str(ids)
    assert cached(tmp_path) == []


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(terminal, ids, monkeypatch):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stderr", Stream())
    get_tokenizer("gpt2")
    assert ("Downloading tokenizer.json" in sys.stderr.getvalue()) == terminal


def test_a_copy_for_another_machine_needs_no_request(ids, server, tmp_path, monkeypatch):
    original = get_tokenizer("gpt2")
    tokenry.download("gpt-2", tmp_path / "copy")
    monkeypatch.setenv("TOKENRY_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv(
        "TOKENRY_PATH", os.pathsep.join([str(tmp_path / "none"), str(tmp_path / "copy")])
    )
    assert get_tokenizer("gpt2", offline=True).fingerprint == original.fingerprint


def test_rank_files_come_from_the_host_or_tiktokens_cache(server, tmp_path, monkeypatch):
    data = server.files["r50k_base.tiktoken"] = shared("ranks/r50k_base.tiktoken").read_bytes()
    monkeypatch.setattr(catalogue, "OPENAI_URL", server.url)
    monkeypatch.setenv("TOKENRY_CACHE", str(tmp_path / "one"))
    assert get_tokenizer("davinci").encode("#### Title") == [4242, 11851]
    assert tokenry.download("davinci", tmp_path / "copy").read_bytes() == data
    (tmp_path / hashlib.sha1(f"{server.url}/r50k_base.tiktoken".encode()).hexdigest()).write_bytes(
        data
    )
    monkeypatch.setenv("TOKENRY_CACHE", str(tmp_path / "two"))
    for variable in ("TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR"):
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(tmp_path))
            assert get_tokenizer("r50k_base", offline=True).encode("#### Title") == [4242, 11851]


def test_gpt2_comes_from_tiktokens_default_cache(tmp_path, monkeypatch):
    folder, expected = hub_folder("openai-community/gpt2"), get_tokenizer("gpt2").fingerprint
    (tmp_path / "data-gym-cache").mkdir()
    for ours, theirs in (("vocab.json", "encoder.json"), ("merges.txt", "vocab.bpe")):
        url = f"https://openaipublic.blob.core.windows.net/gpt-2/encodings/main/{theirs}"
        key = hashlib.sha1(url.encode()).hexdigest()
        shutil.copyfile(folder / ours, tmp_path / "data-gym-cache" / key)
    monkeypatch.setenv("TOKENRY_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert get_tokenizer("gpt2", offline=True).fingerprint == expected


def test_gpt2_shares_the_hubs_cache_and_token(ids, server, tmp_path):
    from huggingface_hub import try_to_load_from_cache

    get_tokenizer("gpt2", token="hf_secret")
    assert server.requests == [(catalogue.GPT2_PATH, "Bearer hf_secret")]
    assert try_to_load_from_cache(
        catalogue.GPT2_REPO, "tokenizer.json", tmp_path / "hub", catalogue.GPT2_COMMIT
    )
    shutil.rmtree(tmp_path / "cache")
    assert get_tokenizer("gpt2", offline=True).encode("the cat") == ids


@pytest.mark.parametrize("name", ["gpt2", "org/model"])
def test_a_private_authority_is_trusted_through_requests_variable(
    name, ids, server, files, tmp_path
):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run(*request.split(), "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    plain = server.get_request
    server.get_request = lambda: (context.wrap_socket(plain()[0], server_side=True), ("", 0))
    server.publish("org/model", files / "roberta-json")
    code, endpoint = LOAD.replace('"gpt2"', repr(name)), server.url.replace("http:", "https:")
    with pytest.raises(AssertionError, match="CERTIFICATE_VERIFY_FAILED"):
        run_python(code, catalogue.GPT2_SHA256, HF_ENDPOINT=endpoint)
    printed = run_python(
        code, catalogue.GPT2_SHA256, HF_ENDPOINT=endpoint, REQUESTS_CA_BUNDLE=certificate
    )
    assert printed == str(ids)
