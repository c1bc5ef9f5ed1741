"""Each extra in a new environment, from wheels and from a git URL, built from the last commit."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sentencepiece
import tokenizers
from gguf_format.helpers import tiny_bpe, write_gguf

import tiny
from support import ROOT, new_venv, run

pytestmark = pytest.mark.install
# Two workers take one origin each, so that the wheels are built once.
WHEELS, GIT = (pytest.mark.xdist_group(it) for it in ("wheels", "git"))
each_origin = pytest.mark.parametrize(
    "origin", [pytest.param("wheels", marks=WHEELS), pytest.param("git", marks=GIT)]
)
ENGINES = {"bpe": {"regex"}, "hf": {"tokenizers"}, "sentencepiece": {"sentencepiece", "protobuf"}}
WITH_A_BACKEND = ("pretrained", "inputs", "streams", "chunks", "training")
SOURCES = {
    "bpe": "roberta-json/tokenizer.json",
    "hf": "unigram-json/tokenizer.json",
    "sentencepiece": "t5/spiece.model",
}
SHORT_SUITE = ("tests/platforms", "tests/bpe_backend/test_kernel_free_threading.py")
JOB = "import sys, tokenry; t = tokenry.get_tokenizer(sys.argv[1]); print(t.backend, t.encode('the cat'))"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone") / "tokenry"
    run("git", "clone", "-q", ROOT, folder)
    with pytest.MonkeyPatch.context() as patch:
        # The other tests run the optimised kernel. These build it often, so they build it fast.
        patch.setenv("CARGO_TARGET_DIR", str(folder.parent / "target"))
        patch.setenv("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")
        patch.setenv("CARGO_PROFILE_RELEASE_LTO", "off")
        patch.setenv("PIP_COMPILE", "0")
        patch.delenv("TOKENRY_BPE_ENGINE", raising=False)
        yield folder


@pytest.fixture(scope="module")
def wheels(clone):
    run("make", "wheels", f"PYTHON={sys.executable}", cwd=clone)
    return (clone / "dist").rename(clone.parent / "wheels")


class Environment:
    """A new virtual environment, into which Tokenry comes from one origin."""

    def __init__(self, folder, origin):
        self.folder, self.python, self._origin = folder, new_venv(folder / "venv"), origin

    def install(self, extras):
        if self._origin.name == "wheels":
            wheel = next(self._origin.glob("tokenry-*"))
            arguments = ["--find-links", self._origin, f"{wheel}[{extras}]"]
        else:
            arguments = [f"tokenry[{extras}] @ git+file://localhost{self._origin}"]
        self.run("-m", "pip", "install", *arguments)

    def run(self, *arguments):
        return run(self.python, *arguments, cwd=self.folder)

    def command(self, *arguments):
        return run(self.python.with_name("tokenry"), *arguments, cwd=self.folder)

    def follow_the_error(self, extra, call, *arguments):
        """See a call fail for want of an extra, and run the command that its error gives."""
        with pytest.raises(AssertionError, match=rf"tokenry\[{extra}\]") as caught:
            call(*arguments)
        self.run("-m", *shlex.split(re.findall(r"Run: (pip .*\")", str(caught.value))[0]))

    def installed(self):
        return set(re.findall(r"^[\w-]+", self.run("-m", "pip", "freeze").lower(), re.MULTILINE))

    def size(self):
        return sum(it.stat().st_size for it in (self.folder / "venv/lib").rglob("*"))


@pytest.fixture
def fresh(origin, request, tmp_path):
    return Environment(
        tmp_path, request.getfixturevalue("wheels" if origin == "wheels" else "clone")
    )


def expected(extra, files, backend=None):
    path = str(files / SOURCES[extra])
    if extra == "sentencepiece":
        ids = sentencepiece.SentencePieceProcessor(model_file=path).encode("the cat")
    else:
        ids = tokenizers.Tokenizer.from_file(path).encode("the cat").ids
    return f"{backend or extra} {ids}\n"


@each_origin
@pytest.mark.parametrize("extra", ENGINES)
def test_an_extra_works_alone_and_its_errors_install_the_next(extra, fresh, files):
    fresh.install(extra)
    assert fresh.run("-W", "error", "-c", JOB, files / SOURCES[extra]) == expected(extra, files)
    installed = fresh.installed()
    assert installed & set().union(*ENGINES.values()) == ENGINES[extra]
    assert {it for it in installed if it.startswith("tokenry")} == {
        "tokenry",
        *(f"tokenry-{name}" for name in (extra, *WITH_A_BACKEND)),
    }
    assert len(list(fresh.folder.glob("venv/lib/*/site-packages/tokenry*/py.typed"))) == 2 + len(
        WITH_A_BACKEND
    )

    if extra == "bpe":
        printed = fresh.run("-W", "error", "-c", JOB, files / SOURCES["hf"])
        assert printed == expected("hf", files, "unigram")
        (fresh.folder / "model.gguf").write_bytes(b"GGUF\3\0\0\0")
        fresh.follow_the_error("gguf", fresh.run, "-c", JOB, "model.gguf")
        with pytest.raises(AssertionError, match="InvalidFileError"):
            fresh.run("-c", JOB, "model.gguf")
        write_gguf(fresh.folder / "model.gguf", tiny_bpe())
        assert fresh.run("-c", JOB.replace("the cat", "hello"), "model.gguf") == "bpe [259]\n"
    if extra == "hf":
        job = ("-c", JOB, files / SOURCES["sentencepiece"])
        fresh.follow_the_error("sentencepiece", fresh.run, *job)
        assert fresh.run(*job) == expected("sentencepiece", files)


@each_origin
def test_the_light_command_is_small_and_the_other_extras_add_to_it(fresh, server, files):
    empty = fresh.size()
    fresh.install("adapters")
    adapted = "import tokenry as t, tokenry_adapters as a; print(a.as_{}(t.get_tokenizer('bytes')).encode('hi'))"
    assert fresh.run("-c", adapted.format("tiktoken")) == "[104, 105]\n"
    with pytest.raises(AssertionError, match="needs transformers"):
        fresh.run("-c", adapted.format("transformers"))

    fresh.follow_the_error("cli", fresh.command, "--help")
    assert fresh.size() - empty < 20_000_000
    (fresh.folder / "a.csv").write_text("id,text\n1,hi\n")
    assert "1 document, 2 tokens" in fresh.command("corpus", "bytes", "a.csv", "--out", "out")
    assert "no damage" in fresh.command("verify", "out")
    pq.write_table(pa.table({"text": ["four"]}), fresh.folder / "a.parquet")
    fresh.follow_the_error("tools", fresh.command, "count", "bytes", "a.parquet")
    assert fresh.command("count", "bytes", "a.parquet") == "4  a.parquet\n"

    fresh.install("small,chat,hub")
    tiny.write_json(
        fresh.folder / "byt5/tokenizer_config.json", {"tokenizer_class": "ByT5Tokenizer"}
    )
    server.publish("org/byt5", fresh.folder / "byt5")
    code = f"""if True:
        import os; os.environ.update(HF_ENDPOINT={server.url!r}, HF_HUB_CACHE="hub")
        import tokenry
        messages = [{{"role": "user", "content": "a"}}]
        print(tokenry.get_tokenizer("org/byt5").encode_chat(messages, chat_template="{{{{ messages[0].content }}}}"))
    """
    assert fresh.run("-c", code).endswith(f"[{ord('a') + 3}]\n")

    # These come last, since they bring libraries that the others might have forgotten to ask for.
    fresh.install("dask,transformers")
    assert fresh.run("-c", adapted.format("transformers")).endswith("[104, 105]\n")
    fresh.run("-c", "import distributed")


@GIT
def test_bpe_installs_and_runs_without_rust(clone, files, tmp_path):
    python = new_venv(tmp_path / "venv")
    folders = [it for it in os.environ["PATH"].split(os.pathsep) if not Path(it, "cargo").exists()]
    run("git", "clone", "-q", clone, tmp_path / "clean")
    without_rust = os.environ | {"PATH": os.pathsep.join(folders)}
    run(python, "-m", "pip", "install", ".[bpe]", cwd=tmp_path / "clean", env=without_rust)
    twice = f"{JOB}; tokenry.get_tokenizer(sys.argv[1])"
    printed = run(python, "-c", twice, files / SOURCES["bpe"], cwd=tmp_path)
    assert printed.count("TokenryWarning") == 1
    assert expected("bpe", files) in printed


@each_origin
def test_everything_installs_together(fresh):
    fresh.install("all")
    assert fresh.command("encode", "bytes", "hi") == "104 105\n"
    assert (
        len([it for it in fresh.installed() if it.startswith("tokenry")])
        == len(list(ROOT.glob("plugins/*"))) + 3
    )
    assert "transformers" not in fresh.installed()


@WHEELS
def test_a_one_file_build_finds_its_backends(wheels, files, tmp_path):
    fresh = Environment(tmp_path, wheels)
    fresh.install("bpe,hf,sentencepiece")
    fresh.run("-m", "pip", "install", "pyinstaller")
    (tmp_path / "app.py").write_text(JOB.replace("[1])", "[1], backend=sys.argv[2])"))
    fresh.run("-m", "PyInstaller", "--onefile", "--exclude-module", "huggingface_hub", "app.py")
    shutil.rmtree(tmp_path / "venv")
    for extra, source in SOURCES.items():
        assert run(tmp_path / "dist/app", files / source, extra) == expected(extra, files)


@WHEELS
def test_the_short_suite_passes_on_the_newest_python(clone, wheels, tmp_path):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba, which fetches that Python, is not installed")
    package = "python-freethreading=3.14"
    run(
        "micromamba",
        "create",
        "-qy",
        "-p",
        tmp_path / "python",
        "-c",
        "conda-forge",
        package,
        "pip",
    )
    python = tmp_path / "python/bin/python"
    needs = [clone / "plugins/bpe_backend", f"{next(wheels.glob('tokenry-*'))}[cli,chat]"]
    run(python, "-m", "pip", "install", "--find-links", wheels, *needs, "pytest", "numpy")
    printed = run(python, "-m", "pytest", "-q", "--noconftest", *SHORT_SUITE, cwd=clone)
    assert "skipped" not in printed
