"""Case, accents and the prefix space: settings that change a pipeline's own steps."""

import copy
from collections.abc import Callable
from typing import Any

from tokenry import OptionError
from tokenry.plugin import Source, registry
from tokenry_pretrained._config.switches import PREFIX_SPACE, STRIP_ACCENTS, Switch
from tokenry_pretrained._pipeline.pipeline import Component, Pipeline, steps


def without_prefix(source: Source) -> Source | None:
    """Return a source that puts no space before a text, or None if this one puts none."""
    if source.pipeline:
        if not read_switch(source.pipeline, PREFIX_SPACE):
            return None
        return source._replace(pipeline=set_switch(source.pipeline, PREFIX_SPACE, False))
    format = registry().format(source.file.format)
    if not source.options.get(PREFIX_SPACE.name, format and format.follows_folder):
        return None
    return source._replace(options={**source.options, PREFIX_SPACE.name: False})


def read_switch(pipeline: Pipeline, switch: Switch) -> bool | None:
    """Return a switch's position, or None if the pipeline has no such switch."""
    if switch is PREFIX_SPACE:
        return _read_prefix_space(pipeline)
    for step in pipeline.steps("normalizer"):
        if step["type"] == "BertNormalizer":
            # Only strip_accents can be null, which means "as lowercase".
            value = step.get(switch.bert_field or "")
            return bool(step.get("lowercase") if value is None else value)
        if switch.steps and step["type"] == switch.steps[-1]:
            return True
    return None


def set_switch(pipeline: Pipeline, switch: Switch, on: bool) -> Pipeline:
    """Return the pipeline with a switch set. A missing step is added where that is sound."""
    normalizer, pre_tokenizer, decoder = copy.deepcopy(pipeline[:3])
    changed = Pipeline(normalizer, pre_tokenizer, decoder, pipeline.file, pipeline.model_start)
    chain = changed.steps("normalizer")
    for step in chain:
        if step["type"] == "BertNormalizer" and switch.bert_field:
            step[switch.bert_field] = on
            return changed
    if bool(read_switch(pipeline, switch)) == on:
        return pipeline
    if switch is PREFIX_SPACE:
        return _set_prefix_space(changed, on)
    if on:
        # In front, since later steps may put in characters of their own, such as "▁".
        chain[:0] = [{"type": name} for name in switch.steps]
    elif switch is STRIP_ACCENTS:
        kinds = [step["type"] for step in chain]
        at = kinds.index("StripAccents")
        del chain[at]
        if at > 0 and kinds[at - 1] in ("NFD", "NFKD"):  # it was there to set the accents apart
            del chain[at - 1]
    else:
        chain = [step for step in chain if step["type"] not in switch.steps]
    return changed._replace(normalizer=_sequence("normalizers", chain))


def _read_prefix_space(pipeline: Pipeline) -> bool | None:
    if any(map(_is_prepend, pipeline.steps("normalizer"))):
        return True
    for index, step in enumerate(pipeline.steps("pre_tokenizer")):
        if step["type"] == "Metaspace":
            return bool(_scheme(step) != "never")
        # After another split, a space would go before every piece and not just the first.
        if step["type"] == "ByteLevel" and index == 0:
            return bool(step.get("add_prefix_space"))
    return None


def _set_prefix_space(pipeline: Pipeline, on: bool) -> Pipeline:
    if _read_prefix_space(pipeline) is None:
        raise OptionError(
            f"add_prefix_space=True cannot be honoured: {pipeline.file.location} has no such "
            "switch. Put the space in the text."
        )
    for step in pipeline.steps("pre_tokenizer"):
        if step["type"] == "ByteLevel":
            step["add_prefix_space"] = on
            return pipeline
    for step in (*steps(pipeline.pre_tokenizer), *steps(pipeline.decoder)):
        if step["type"] == "Metaspace":
            step.pop("add_prefix_space", None)
            step["prepend_scheme"] = "always" if on else "never"
    decoder = _without(pipeline.decoder, "decoders", lambda step: step["type"] == "Strip")
    if on and any(step["type"] == "Fuse" for step in steps(decoder)):
        strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
        decoder = _sequence("decoders", [*steps(decoder), strip])
    normalizer = _without(pipeline.normalizer, "normalizers", _is_prepend)
    return pipeline._replace(normalizer=normalizer, decoder=decoder)


def prefixes_after_tokens(pipeline: Pipeline) -> bool:
    """Say whether the text after an added token gets a dummy prefix too."""
    return any(map(_is_prepend, pipeline.steps("normalizer"))) or any(
        step["type"] == "Metaspace" and _scheme(step) == "always"
        for step in pipeline.steps("pre_tokenizer")
    )


def _scheme(step: Component) -> Any:
    if step.get("add_prefix_space") is False:  # the older spelling
        return "never"
    return step.get("prepend_scheme", "always")


def _is_prepend(step: Component) -> bool:
    return step["type"] == "Prepend" and step.get("prepend") in ("▁", " ")


def _without(
    component: Component | None, key: str, unwanted: Callable[[Component], bool]
) -> Component | None:
    if not any(map(unwanted, steps(component))):
        return component
    return _sequence(key, [step for step in steps(component) if not unwanted(step)])


def _sequence(key: str, chain: list[Component]) -> Component | None:
    return {"type": "Sequence", key: chain} if chain else None
