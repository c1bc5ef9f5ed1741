"""The manual's commands print what it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, hub_folder

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")
HUB_ID = re.compile(r"[\w-]+/[\w-]+")


def session(page):
    return "".join(re.findall(r"```console\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize(
    "page", [*filter(session, sorted((ROOT / "docs").glob("*.md")))], ids=lambda page: page.name
)
def test_a_command_prints_what_is_shown(page):
    steps = [it.split("\n", 1) for it in re.split(r"^\$ ", session(page), flags=re.MULTILINE)[1:]]
    words = {word for command, _ in steps for word in command.split()}
    for repo in ["openai-community/gpt2", *filter(HUB_ID.fullmatch, words)]:
        hub_folder(repo)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command, shown in steps:
        done = subprocess.run(
            command,
            shell=True,
            env=os.environ | {"PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        assert (done.returncode, done.stdout) == (0, shown), f"{command}\n{done.stderr}"
