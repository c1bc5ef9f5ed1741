"""`fuzz/run` finds a wrong command line or a missing fuzzer before its long build."""

import os
import shutil
import subprocess

import pytest

from support import ROOT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="fuzz/run is a shell script")
TARGETS = sorted({it.stem for it in (ROOT / "fuzz").glob("*.py")} - {"common"})


@pytest.fixture
def fuzz(tmp_path):
    """Run a copy of the script, whose cargo only says that it was called."""
    (tmp_path / "fuzz").mkdir()
    (tmp_path / ".venv/bin").mkdir(parents=True)
    script = shutil.copy(ROOT / "fuzz/run", tmp_path / "fuzz")

    def call(*arguments, has_atheris=True):
        programs = {"cargo": "echo building; exit 9", "python": "true" if has_atheris else "false"}
        for name, code in programs.items():
            (tmp_path / ".venv/bin" / name).write_text(f"#!/bin/sh\n{code}\n")
            (tmp_path / ".venv/bin" / name).chmod(0o755)
        return subprocess.run([script, *arguments], capture_output=True, text=True)

    return call


@pytest.mark.parametrize("target", TARGETS)
def test_each_target_is_built(fuzz, target):
    assert fuzz(target).stdout == fuzz(target, "5").stdout == "building\n"


@pytest.mark.parametrize("arguments", [(), ("--help",), ("common",), ("texts", "5", "6")])
def test_a_wrong_command_line_gets_the_targets(fuzz, arguments):
    done = fuzz(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "|".join(TARGETS) in done.stderr


def test_a_missing_fuzzer_gets_the_command_that_installs_it(fuzz):
    done = fuzz("texts", has_atheris=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "pip install atheris" in done.stderr
