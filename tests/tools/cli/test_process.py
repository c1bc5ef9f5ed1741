"""What only a real process shows: pipes, signals, the locale and imports."""

import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path
from subprocess import PIPE

import pytest

from tokenry_tools import encode_corpus

SCRIPT = str(Path(sysconfig.get_path("scripts"), "tokenry"))


def test_a_pipe_keeps_every_byte_in_any_locale():
    text = "é\r\n🦊\x1b[0m".encode()
    environment = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    data = text
    for command in ("encode", "decode"):
        data = subprocess.check_output([SCRIPT, command, "bytes"], input=data, env=environment)
    assert data == text


def test_a_reader_that_leaves_ends_the_command_quietly():
    Path("a.txt").write_text("x" * 500_000)
    with subprocess.Popen(
        [SCRIPT, "encode", "bytes", "-f", "a.txt"], stdout=PIPE, stderr=PIPE
    ) as p:
        assert p.stdout.read(3) == b"120"
        p.stdout.close()
        assert (p.stderr.read(), p.wait()) == (b"", -signal.SIGPIPE)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_cannot_be_written_is_one_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([SCRIPT, "encode", "bytes", "hi"], stdout=full, stderr=PIPE)
    assert done.returncode == 1
    assert done.stderr == b"tokenry: error: standard output: No space left on device\n"


def test_ctrl_c_stops_a_corpus_job_quietly_and_it_resumes(jsonl, contents):
    script = (
        "import itertools, os, signal, tokenry\n"
        "from tokenry_tools._cli.main import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "calls, encode_batch = itertools.count(), tokenry.Tokenizer.encode_batch\n"
        "def interrupted(*arguments, **keywords):\n"
        "    if next(calls) == 3:\n"
        "        os.kill(os.getpid(), signal.SIGINT)\n"
        "    return encode_batch(*arguments, **keywords)\n"
        "tokenry.Tokenizer.encode_batch = interrupted\n"
        "main()"
    )
    arguments = ["corpus", "bytes", jsonl, "--out", "out", "--shard-size", "100"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGINT, b"", b"")
    assert not Path("out/manifest.json").exists()
    for out in ("out", "whole"):
        encode_corpus("bytes", jsonl, out, shard_size=100)
    assert contents(Path("out")) == contents(Path("whole"))


def test_backends_shows_a_broken_plugin_and_its_error():
    Path("broken-1.dist-info").mkdir()
    Path("broken-1.dist-info/METADATA").write_text("Name: broken\nVersion: 1\n")
    Path("broken-1.dist-info/entry_points.txt").write_text("[tokenry]\nbroken = no_such_module\n")
    out = subprocess.check_output([sys.executable, "-m", "tokenry_tools", "backends"], text=True)
    (line,) = (line for line in out.splitlines() if line.startswith("broken"))
    assert "no_such_module" in line


def test_a_command_imports_only_what_it_needs(jsonl):
    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "tokenry_tools", *arguments]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        names = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        return names & {"numpy", "tqdm", "msgspec", "pyarrow", "distributed"}

    assert imported("encode", "bytes", "hi") == set()
    assert imported("corpus", "bytes", jsonl, "--out", "out") <= {"numpy", "tqdm", "msgspec"}
    assert imported("count", "bytes", ".") == set()


@pytest.mark.skipif(os.name != "posix", reason="needs ulimit")
def test_output_that_is_cut_short_is_a_failure_also_when_unbuffered():
    Path("ids").write_text("120 " * 50_000)
    command = f"ulimit -f 20; PYTHONUNBUFFERED=1 {SCRIPT} decode bytes -f ids > out"
    done = subprocess.run(command, shell=True, stderr=PIPE)
    assert (done.returncode, done.stderr) == (
        1,
        b"tokenry: error: standard output: File too large\n",
    )
