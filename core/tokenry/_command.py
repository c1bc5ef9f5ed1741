"""Starts the `tokenry` command, which comes with an extra."""

import sys
from importlib.util import find_spec
from runpy import run_module


def main() -> None:
    if find_spec("tokenry_tools") is None:
        from tokenry._registry.install import install_hint

        sys.exit(f'tokenry: error: the command needs the extra "cli". {install_hint("cli")}')
    run_module("tokenry_tools", run_name="__main__")
