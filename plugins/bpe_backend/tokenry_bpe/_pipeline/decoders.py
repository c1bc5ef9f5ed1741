"""Reads a pipeline's decoder, as far as it treats each token by itself."""

from __future__ import annotations

from collections.abc import Iterator

from tokenry.plugin import DeclinedError
from tokenry_bpe._components import DecodeRules, Edit
from tokenry_bpe._pipeline import fields
from tokenry_bpe._pipeline.fields import Component
from tokenry_bpe._pipeline.pre_tokenizers import read_metaspace
from tokenry_pretrained import Pipeline

# What `cleanup` does to each token, in this order.
_CLEANUP = (
    *(Edit("replace", f" {mark}", mark) for mark in ".?!,"),
    Edit("replace", " ' ", "'"),
    *(Edit("replace", f" {ending}", ending) for ending in ("n't", "'m")),
    Edit("replace", " do not", " don't"),
    *(Edit("replace", f" {ending}", ending) for ending in ("'s", "'ve", "'re")),
)


def read_decoding(pipeline: Pipeline, byte_level: bool) -> DecodeRules:
    """Read steps that edit tokens, then any of `ByteFallback`, `Fuse` and a `Strip` after it."""
    steps = pipeline.steps("decoder")
    fields.check_length(steps, "decoder")
    kinds = [step["type"] for step in steps]
    if byte_level:
        if kinds != ["ByteLevel"]:
            raise DeclinedError(f"its decoder is {' + '.join(kinds) or None!s:.200}, not ByteLevel")
        return DecodeRules(byte_names=True)
    if pipeline.decoder is None:
        return DecodeRules(edits=(Edit("prepend", "", " ", "not first"),))

    strip = ""
    if kinds[-2:] == ["Fuse", "Strip"]:
        strip = _read_strip(steps.pop())
    _take_last(steps, "Fuse")
    byte_fallback = _take_last(steps, "ByteFallback")
    # CTC drops tokens, which would change the first and the last for other steps.
    if "CTC" in kinds and len(steps) > 1:
        raise DeclinedError("its decoder has CTC among other steps")
    edits = tuple(edit for step in steps for edit in _read_edits(step))
    if any(edit.action == "replace" and not edit.old for edit in edits):
        raise DeclinedError("its decoder replaces the empty string")
    return DecodeRules(False, byte_fallback, edits, collapse_repeats="CTC" in kinds, strip=strip)


def _take_last(steps: list[Component], kind: str) -> bool:
    is_there = bool(steps) and steps[-1]["type"] == kind
    if is_there:
        steps.pop()
    return is_there


def _read_strip(step: Component) -> str:
    content, start = fields.character(step, "content"), fields.number(step, "start")
    if start > 1 or fields.number(step, "stop"):
        raise DeclinedError("its decoder strips more than one character from the start")
    return content * start


def _read_edits(step: Component) -> Iterator[Edit]:
    match step["type"]:
        case "Replace":
            old = fields.literal_or_regex(step)
            if not isinstance(old, str):
                raise DeclinedError("its decoder replaces by a regex")
            yield Edit("replace", old, fields.text(step, "content"))
        case "Metaspace":
            mark, prepend, _ = read_metaspace(step)
            if prepend != "never":
                yield Edit("replace", mark, "", "first")
            yield Edit("replace", mark, " ")
        case "WordPiece":
            yield Edit("join", fields.text(step, "prefix"), " ", "not first")
            if fields.flag(step, "cleanup"):
                yield from _CLEANUP
        case "BPEDecoder":
            suffix = fields.text(step, "suffix")
            yield Edit("replace", suffix, " ", "not last")
            yield Edit("replace", suffix, "", "last")
        case "CTC":
            yield Edit("replace", fields.text(step, "pad_token"), "")
            delimiter = fields.text(step, "word_delimiter_token")
            if fields.flag(step, "cleanup"):
                yield from _CLEANUP
                yield Edit("replace", delimiter, " ")
        case "ByteFallback" | "Fuse" | "Strip":
            raise DeclinedError(f"its decoder has {step['type']} where it acts across tokens")
        case _:
            raise fields.unknown_step(step, "decoder")
