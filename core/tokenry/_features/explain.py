"""What a tokenizer can say about itself."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

from tokenry._formats.switches import read_switch
from tokenry._runtime.codec import Codec
from tokenry._settings.switches import SWITCHES
from tokenry.errors import OptionError

_EVERYWHERE = ("batch", "added_tokens", "padding", "stream", "chunks", "save", "pickle")


class Explanation(NamedTuple):
    """The files read, the backend and why it was chosen, and each setting's value and origin."""

    name: str
    files: tuple[str, ...]
    backend: str
    reason: str
    settings: dict[str, tuple[Any, str]]


def explain(
    name: str, codec: Codec, origins: Mapping[str, str], files: tuple[str, ...]
) -> Explanation:
    """Describe a tokenizer."""
    settings, source = codec.settings, codec.model.source
    switches = {}
    if source.pipeline:
        switches = {switch.name: read_switch(source.pipeline, switch) for switch in SWITCHES}
    slots = (
        f"${it}" if isinstance(it, str) else codec.id_to_token(it)
        for it, _ in settings.template.single
    )
    values = {
        "family": settings.family,
        **switches,
        **source.options,
        **settings.choices,
        **settings.roles,
        "added_tokens": len(settings.added),
        "template": " ".join(map(str, slots)),
        "model_max_length": settings.model_max_length,
        "padding_side": settings.padding_side,
        "truncation_side": settings.truncation_side,
        "split_special_tokens": True if not settings.parse_special else None,
        # This is here for adapters to other libraries.
        "clean_up_tokenization_spaces": settings.carried.get("clean_up_tokenization_spaces")
        or None,
        "chat_templates": ", ".join(settings.chat_templates) or None,
    }
    origins = {**origins, "clean_up_tokenization_spaces": "the files; Tokenry never applies it"}
    described = {
        key: (value, origins.get(key, "the files"))
        for key, value in values.items()
        if value is not None
    }
    return Explanation(name, files, codec.model.backend_name, codec.model.reason, described)


def supports(codec: Codec, feature: str) -> bool:
    """Say whether a feature works on this tokenizer."""
    if feature == "offsets":
        return codec.has_offsets
    if feature == "stream":
        return codec.can_stream
    if feature == "chat":
        return bool(codec.settings.chat_templates) and find_spec("jinja2") is not None
    if feature not in _EVERYWHERE:
        raise OptionError(
            f"There is no feature {feature!r}. Ask for offsets, chat, {', '.join(_EVERYWHERE)}."
        )
    return True
