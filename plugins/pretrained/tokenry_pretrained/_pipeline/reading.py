"""Reading `tokenizer.json` into a pipeline for the backend, and a head for the settings."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from tokenry import InvalidFileError
from tokenry.plugin import AddedToken, SourceFile
from tokenry_pretrained._config.tokens import read_token
from tokenry_pretrained._pipeline.pipeline import (
    CHILDREN,
    Component,
    Pipeline,
    check_nesting,
    from_model,
)

_COMPONENTS = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
_HEAD_KEYS = {"truncation", "padding", "added_tokens", *_COMPONENTS}
_MODEL_KEY = re.compile(rb',\s*"model"\s*:\s*')


class Head(NamedTuple):
    """What a `tokenizer.json` says that no backend needs. The ids are not checked yet."""

    added: list[tuple[AddedToken, Any]]
    post_processor: Component | None
    padding: Any
    truncation: Any
    file: SourceFile


def read_pipeline(file: SourceFile) -> tuple[Pipeline, Head]:
    """Return a file's pipeline, and the rest of what it says."""
    if split := _split(file):
        keys, model_start = split
        pipeline = Pipeline(None, None, None, file, model_start)
    else:
        keys = file.json()
        if not isinstance(keys, dict) or not isinstance(keys.get("model"), dict):
            raise file.invalid("it has no model")
        check_nesting(keys, file)
        pipeline = from_model(keys["model"], file)
    parts = {key: keys.get(key) for key in _COMPONENTS}
    for key, component in parts.items():
        check_nesting(component, file)
        if component is not None:
            _check_component(component, key, file)
    added = _added_tokens(keys.get("added_tokens") or [], file)
    head = Head(
        added, parts.pop("post_processor"), keys.get("padding"), keys.get("truncation"), file
    )
    return pipeline._replace(**parts), head  # type: ignore[arg-type]


def _split(file: SourceFile) -> tuple[dict[str, Any], int] | None:
    """Parse what precedes the model, if that is all the rest, as `tokenizers` writes it.

    The model is nearly all of the file, and parsing it here would triple a quick load.
    """
    # `find` is several times as fast as the regex over a long list of added tokens.
    comma = file.data.rfind(b",", 0, file.data.find(b'"model"'))
    if key := _MODEL_KEY.search(file.data, max(comma, 0)):
        with suppress(InvalidFileError):
            keys = SourceFile("", file.data[: key.start()] + b"}").json()
            if keys.keys() >= _HEAD_KEYS and "model" not in keys:
                return keys, key.end()
    return None


def _added_tokens(entries: Any, file: SourceFile) -> list[tuple[AddedToken, Any]]:
    if not isinstance(entries, list):
        raise file.invalid("its added_tokens is not a list")
    return [(read_token(entry, file), entry.get("id")) for entry in entries]


def _check_component(component: Any, key: str, file: SourceFile) -> None:
    if not isinstance(component, dict) or not isinstance(component.get("type"), str):
        raise file.invalid(f"its {key} has a step without a type")
    for children in (component[name] for name in CHILDREN if name in component):
        if not isinstance(children, list):
            raise file.invalid(f"its {key} has a sequence that is not a list")
        for child in children:
            _check_component(child, key, file)
