import gc
import os
import re
import shutil
import sys
import textwrap

import pytest
from hypothesis import settings

import tiny
from server import Server
from tokenry._registry import registry as _registry

os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
os.environ["TRANSFORMERS_VERBOSITY"] = "error"
PRELUDE = "from tokenry.plugin import *\nfrom tokenry._registry.bytes_backend import BytesBackend\n"
# CI fails on any other skip, since a test that quietly stops running hides what it guarded.
EXPECTED_SKIPS = (
    r"\.\./shared/data/.* is absent",
    r"llama\.cpp is absent",
    r"micromamba",
    r"Python has its GIL|it has a global lock",
    r"TOKENRY_TEST_SCALE|no corpora are given",
)
_unexpected_skips = []

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_runtest_logreport(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not any(re.search(expected, reason) for expected in EXPECTED_SKIPS):
            _unexpected_skips.append(f"{report.nodeid}: {reason}")


pytest_collectreport = pytest_runtest_logreport


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and _unexpected_skips and reporter:
        reporter.write_line("\n".join(["\nSkips that CI does not expect:", *_unexpected_skips]))
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_collection_finish():
    """Spare the collector the libraries and vocabularies, which cost a tenth of the run."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(autouse=True, scope="session")
def _own_environment(tmp_path_factory):
    """Keep the tests away from the developer's cache and settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in (
            "TOKENRY_PATH",
            "TOKENRY_PLUGINS",
            "TOKENRY_OFFLINE",
            "TIKTOKEN_CACHE_DIR",
            "DATA_GYM_CACHE_DIR",
        ):
            patch.delenv(name, raising=False)
        patch.setenv("TOKENRY_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A folder of small tokenizers in every format. Tests that edit them use `own_files`."""
    root = tmp_path_factory.mktemp("tiny")
    tiny.build(root)
    return root


@pytest.fixture
def own_files(files, tmp_path):
    return shutil.copytree(files, tmp_path / "files")


@pytest.fixture(scope="session", params=tiny.CASES)
def each(request, files):
    """A small tokenizer, once for each format and backend."""
    return tiny.load(files, request.param)


@pytest.fixture
def own_registry(monkeypatch):
    """Let a test register what it likes, and scan for plugins afresh."""
    monkeypatch.setattr(_registry, "_registry", _registry.Registry())
    monkeypatch.setattr(_registry, "_scanned", False)


@pytest.fixture
def install(tmp_path, monkeypatch, own_registry):
    """Install a plugin from its source, as pip would lay it out."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)

    def install(name, source):
        info = site / f"acme_{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: acme-{name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[tokenry]\n{name} = acme_{name}\n")
        (site / f"acme_{name}.py").write_text(PRELUDE + textwrap.dedent(source))

    yield install
    for name in [name for name in sys.modules if name.startswith("acme_")]:
        del sys.modules[name]


@pytest.fixture
def hub(server, files, tmp_path, monkeypatch):
    """Point huggingface_hub at the loopback server, with an empty cache."""
    from huggingface_hub import constants, hf_api

    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(hf_api.api, "endpoint", server.url)
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("TOKENRY_CACHE", str(tmp_path / "cache"))
    server.publish("org/model", files / "roberta-vocab")
    return server


@pytest.fixture
def server():
    running = Server()
    yield running
    running.stop()
