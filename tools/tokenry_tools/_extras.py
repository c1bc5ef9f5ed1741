"""The libraries that the extra `cli` does not bring."""

from functools import cache
from importlib import import_module
from typing import Any

from tokenry.errors import MissingPluginError


def missing_extra(what: str, extra: str) -> MissingPluginError:
    from tokenry.plugin import install_hint

    return MissingPluginError(f'{what} needs the extra "{extra}". {install_hint(extra)}')


@cache
def optional_module(name: str) -> Any:
    """A library that only makes the work faster, or None if it is not installed."""
    try:
        return import_module(name)
    except ImportError:
        return None
