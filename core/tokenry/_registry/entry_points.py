"""Finding the entry points of the group `tokenry`.

Importing `importlib_metadata` slows every start, and some of its releases raise for a malformed
entry point in any package. So this reads only our own section of each package's file.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tokenry._registry.extras import SERVICES


class EntryPoint(NamedTuple):
    """A plugin's name, its object as `module` or `module:attribute`, and its distribution."""

    name: str
    value: str
    distribution: str


def is_allowed(name: str) -> bool:
    """Say whether `TOKENRY_PLUGINS` lets the entry point of this name load."""
    allowed = os.environ.get("TOKENRY_PLUGINS")
    return allowed is None or name in SERVICES or name in allowed.replace(",", " ").split()


def allowed_entry_points() -> list[EntryPoint]:
    """Return the entry points of the plugins that may load, in a fixed order."""
    # Of two copies of a distribution, Python imports the first on the path.
    declarations: dict[str, str] = {}
    for location in sys.path:
        for name, text in _declarations_in(os.fspath(location) or "."):
            declarations.setdefault(name.lower().replace("_", "-").replace(".", "-"), text)
    by_object: dict[str, EntryPoint] = {}
    for distribution, text in declarations.items():
        for name, value in _our_section(text):
            if is_allowed(name):
                by_object.setdefault(value, EntryPoint(name, value, distribution))
    return sorted(by_object.values())


def _declarations_in(location: str) -> Iterator[tuple[str, str]]:
    """Yield the name of each distribution in a folder or a zip file, and its entry points."""
    if os.path.isfile(location):
        from importlib_metadata import distributions

        with suppress(Exception):
            for found in distributions(path=[location]):
                yield found.name, found.read_text("entry_points.txt") or ""
    with suppress(OSError):
        for entry in os.listdir(location):
            if entry.endswith((".dist-info", ".egg-info")):
                data = b""
                with suppress(OSError), open(f"{location}/{entry}/entry_points.txt", "rb") as file:
                    data = file.read()
                yield entry.rpartition(".")[0].partition("-")[0], data.decode(errors="replace")


def _our_section(text: str) -> Iterator[tuple[str, str]]:
    for line in map(str.strip, text.partition("[tokenry]")[2].splitlines()):
        if line.startswith("["):
            return
        name, _, value = line.partition("=")
        if value and not line.startswith("#"):
            yield name.strip(), value.partition("[")[0].strip()  # extras may follow in brackets
