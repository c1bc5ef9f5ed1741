"""Tells PyInstaller what to bundle, since it cannot see through entry points and late imports."""

import os


def hook_folders() -> list[str]:
    """Return where our hook is. PyInstaller finds this function by its entry point."""
    return [os.path.dirname(__file__)]
