"""Reads a pipeline's pre-tokenizer."""

from __future__ import annotations

from typing import Literal

from tokenry.plugin import DeclinedError, bytes_to_name
from tokenry_bpe._components import (
    Components,
    Delimited,
    Metaspace,
    Pattern,
    PreTokenizer,
    Runs,
    Words,
)
from tokenry_bpe._patterns import GPT2
from tokenry_bpe._pipeline import fields
from tokenry_bpe._pipeline.fields import Component

_WORDS = {
    "WhitespaceSplit": Words("space"),
    "BertPreTokenizer": Words("bert"),
    "Whitespace": Words("word"),
}
_BEHAVIORS: dict[str, Literal["removed", "previous", "next", "contiguous"]] = {
    "Removed": "removed",
    "MergedWithPrevious": "previous",
    "MergedWithNext": "next",
    "Contiguous": "contiguous",
}


def read_pre_tokenizers(steps: list[Component]) -> Components:
    """Return components that have only what the pre-tokenizer says."""
    fields.check_length(steps, "pre-tokenizer")
    kinds = [step["type"] for step in steps]
    if "ByteLevel" not in kinds:
        return Components(tuple(map(_read_step, steps)), byte_level=False)
    if "Metaspace" in kinds:
        raise DeclinedError("its pre-tokenizer has both ByteLevel and Metaspace")

    at = kinds.index("ByteLevel")
    prefix_space = fields.flag(steps[at], "add_prefix_space")
    if prefix_space and at > 0:
        raise DeclinedError("it adds a prefix space to the pieces of an earlier split")
    before = [_read_step(step) for step in steps[:at]]
    if fields.flag(steps[at], "use_regex", default=True):
        before.append(fields.regex_step(GPT2, keep_unmatched=True))
    after = [_over_bytes(_read_step(step)) for step in steps[at + 1 :]]
    return Components(tuple(before), tuple(after), prefix_space=prefix_space)


def read_metaspace(step: Component) -> Metaspace:
    """Read a `Metaspace`, which is a pre-tokenizer or a decoder."""
    # Older files have `add_prefix_space` in place of the scheme.
    adds_space = fields.flag(step, "add_prefix_space", default=True)
    scheme = step.get("prepend_scheme", "always" if adds_space else "never")
    if scheme not in (("always", "first", "never") if adds_space else ("never",)):
        raise DeclinedError(f"its Metaspace cannot have the prepend_scheme {scheme!r:.80}")
    splits = fields.flag(step, "split", default=True)
    return Metaspace(fields.character(step, "replacement"), scheme, splits)


def _read_step(step: Component) -> PreTokenizer:
    match step["type"]:
        case kind if kind in _WORDS:
            return _WORDS[kind]
        case "Metaspace":
            return read_metaspace(step)
        case "Split":
            return _read_split(step)
        case "CharDelimiterSplit":
            return Delimited(fields.character(step, "delimiter"), "removed", invert=False)
        case "Digits":
            return _runs("digits", singly=fields.flag(step, "individual_digits"))
        case "Punctuation":
            behavior = fields.text(step, "behavior", default="Isolated")
            if behavior in ("Isolated", "Contiguous"):
                return _runs("punctuation", singly=behavior == "Isolated")
            return _delimited(_runs("punctuation", singly=True), behavior, invert=False)
    raise fields.unknown_step(step, "pre-tokenizer")


def _runs(name: str, singly: bool) -> Runs:
    from tokenry_bpe._unicode import named

    return Runs(named(name), 1, 1 if singly else None)


def _read_split(step: Component) -> PreTokenizer:
    delimiter = fields.literal_or_regex(step)
    behavior, invert = fields.text(step, "behavior"), fields.flag(step, "invert")
    keeps_only_matches = behavior == "Removed" and invert
    if behavior != "Isolated" and not keeps_only_matches:
        return _delimited(delimiter, behavior, invert)

    if isinstance(delimiter, str):
        source = "".join(f"\\x{{{ord(character):x}}}" for character in delimiter)
    else:
        source = delimiter.source
    pattern = fields.regex_step(source, keep_unmatched=not keeps_only_matches)
    if pattern.scanner:
        return pattern
    from tokenry_bpe._dialect import as_runs

    return as_runs(pattern) or pattern


def _delimited(delimiter: str | Pattern | Runs, behavior: str, invert: bool) -> Delimited:
    if behavior not in _BEHAVIORS:
        raise DeclinedError(f"it splits with the behavior {behavior!r:.80}")
    return Delimited(delimiter, _BEHAVIORS[behavior], invert)


def _over_bytes(step: PreTokenizer) -> Runs:
    """Restate a step that follows `ByteLevel`, and so sees each byte as the character naming it."""
    from tokenry_bpe._unicode import contains, union

    if not isinstance(step, Runs):
        raise DeclinedError("after ByteLevel it splits by a regex, or by more than a set of bytes")
    names = enumerate(bytes_to_name(bytes(range(256))))
    members = union((byte, byte) for byte, name in names if contains(step.members, name))
    return step._replace(members=members)
