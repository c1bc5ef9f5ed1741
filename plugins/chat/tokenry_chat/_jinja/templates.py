"""A tokenizer's chat templates: choosing one, and giving it others."""

from __future__ import annotations

from collections.abc import Mapping

from tokenry.errors import ChatError


def choose(known: Mapping[str, str], wanted: str | None, has_tools: bool = False) -> str:
    """Return the text of a template that the caller named, gave or left to us."""
    if wanted is None:
        wanted = "tool_use" if has_tools and "tool_use" in known else "default"
    if not isinstance(wanted, str):
        raise TypeError(f"A chat template is a str, not {type(wanted).__name__}")
    if wanted in known:
        return known[wanted]
    # Without a brace, it is a name or a path and no template.
    if "{" in wanted or not wanted:
        return wanted
    which = f" {wanted!r:.80}, only {', '.join(map(repr, known))}" if known else ""
    raise ChatError(
        f"This tokenizer has no chat template{which}. "
        "Load the folder of a chat model, or pass a template's text as chat_template=."
    )


def replaced(known: Mapping[str, str], new: str | Mapping[str, str] | None) -> dict[str, str]:
    """Return the templates by name that take the place of all the known ones."""
    if new is None:
        return {}
    named = new if isinstance(new, Mapping) else {"default": new}
    if not all(isinstance(it, str) for it in (*named, *named.values())):
        raise TypeError("Give a template's text, a dict of them by name, or None")
    return {name: choose(known, template) for name, template in named.items()}
