"""Writes reference.md from the public names' docstrings. Run it after changing one."""

import importlib
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

MODULES = ("tokenry", "tokenry.plugin", "tokenry.testing", "tokenry_adapters", "tokenry_tools")
OPENING = """# API reference

Every public name, with its docstring. `docs/write_reference.py` makes this page.
"""


def signature(function: Any) -> str:
    """Return the parameters with their defaults, and without `self` or annotations."""
    found = inspect.signature(function)
    kept = [
        it.replace(annotation=it.empty) for it in found.parameters.values() if it.name != "self"
    ]
    return str(found.replace(parameters=kept, return_annotation=found.empty))


def text_of(value: Any) -> str:
    """Return a docstring with each paragraph on one line."""
    return re.sub(r"(?<!\n)\n(?!\n)", " ", inspect.getdoc(value) or "")


def members(cls: type) -> Iterator[str]:
    fields = getattr(cls, "_fields", ())
    for name, member in sorted(vars(cls).items()):
        if (name.startswith(("_", "test_")) and name != "__call__") or name in fields:
            continue
        text = text_of(member).replace("\n\n", " ")
        if inspect.isfunction(member):
            yield f"- `{name}{signature(member)}`: {text}"
        elif isinstance(member, property | cached_property):
            yield f"- `{name}`: {text}"


def entry(name: str, value: Any) -> Iterator[str]:
    yield f"### `{name}`"
    if inspect.isfunction(value) or hasattr(value, "_fields"):
        yield f"`{name}{signature(value)}`"
    if inspect.isfunction(value) or inspect.isclass(value):
        yield text_of(value)
    elif isinstance(value, int):
        yield f"{value:,}"
    else:
        yield "Marks a hook in a plugin's entry module."
    if inspect.isclass(value) and (listed := "\n".join(members(value))):
        yield listed


def reference() -> str:
    """Return the page. A name that two modules export stands under the first."""
    paragraphs, seen = [], set()
    for module in map(importlib.import_module, MODULES):
        paragraphs.append(f"## `{module.__name__}`")
        values = {name: getattr(module, name) for name in module.__all__ if name not in seen}
        seen.update(values)
        for name in sorted(
            values, key=lambda name: (name.endswith(("Error", "Warning")), name[0].isupper())
        ):
            paragraphs += entry(name, values[name])
    return OPENING + "\n" + "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), "utf-8")
