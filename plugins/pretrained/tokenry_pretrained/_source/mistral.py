"""Mistral's `tokenizer.json` files that were converted from Tekken with another model's regex."""

import re

from tokenry import OptionError
from tokenry.plugin import Folder, SourceFile
from tokenry_pretrained._config.config import Config
from tokenry_pretrained._pipeline.pipeline import Pipeline

_TEKKEN_PATTERN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_MISTRALS_SPECIAL_COUNT = 1000
# The entries of the bytes 0 and 33 in a byte-level vocabulary.
_ENTRIES = [re.compile(rf'"(?:{name})"\s*:\s*(\d{{1,9}})'.encode()) for name in (r"Ā|\\u0100", "!")]


def with_tekken_pattern(pipeline: Pipeline, folder: Folder, config: Config) -> Pipeline:
    """Split as the `tekken.json` beside the file does, which is what the model was trained with."""
    fixes = config.get("fix_mistral_regex", bool)
    special_count = _tokens_before_bytes(pipeline)
    if not special_count:
        if fixes and config.was_asked("fix_mistral_regex"):
            raise OptionError(
                f"fix_mistral_regex= cannot be honoured: {pipeline.file.location} was not "
                "converted from Mistral's Tekken. Leave it out."
            )
        return pipeline
    patterns = [step["pattern"] for step in pipeline.steps("pre_tokenizer") if "pattern" in step]
    is_declined = config.was_asked("fix_mistral_regex") and not fixes
    if is_declined or patterns == [{"Regex": _TEKKEN_PATTERN}]:
        return pipeline

    tekken = folder.get("tekken.json") if config.has_folder else None
    if tekken is None and not fixes and special_count != _MISTRALS_SPECIAL_COUNT:
        return pipeline
    pattern = {"Regex": _pattern_of(tekken) if tekken else _TEKKEN_PATTERN}
    if patterns == [pattern]:
        return pipeline
    split = {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}
    to_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    steps = [split, to_bytes | {"use_regex": False}]
    return pipeline._replace(pre_tokenizer={"type": "Sequence", "pretokenizers": steps})


def _tokens_before_bytes(pipeline: Pipeline) -> int:
    """Tekken has special tokens, and then the bytes by value. For any other order, return 0."""
    nul, bang = (entry.search(pipeline.file.data, pipeline.model_start) for entry in _ENTRIES)
    return int(nul[1]) if nul and bang and int(bang[1]) == int(nul[1]) + ord("!") else 0


def _pattern_of(tekken: SourceFile) -> str:
    """Return the regex that a `tekken.json` states."""
    # The rest of the file is megabytes of vocabulary, which need not be parsed.
    found = re.search(rb'"pattern"\s*:\s*("(?:[^"\\]|\\.)*")', tekken.data)
    if found is None:
        raise tekken.invalid("it has no pattern")
    return str(SourceFile(tekken.name, found[1], None, tekken.location).json())
