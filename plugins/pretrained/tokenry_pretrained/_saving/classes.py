"""Whether a folder's tokenizer class still gives our ids in transformers after a save.

A class takes the vocabulary and the added tokens from `tokenizer.json`, and builds the other
steps anew. So it may stay only where the file's steps are the ones that it builds.
"""

from __future__ import annotations

from collections.abc import Collection

from tokenry.plugin import ROLES
from tokenry_pretrained._config.config import Config, folds_text
from tokenry_pretrained._config.switches import LOWERCASE, SWITCH_OPTIONS, SWITCHES
from tokenry_pretrained._families import rebuilding
from tokenry_pretrained._families.family import Family
from tokenry_pretrained._families.names import GENERIC_CLASSES
from tokenry_pretrained._pipeline import post_processors
from tokenry_pretrained._pipeline.pipeline import Component, Pipeline
from tokenry_pretrained._pipeline.switches import read_switch
from tokenry_pretrained._saving.parts import TokenizerParts

# Classes hard-code the tokens of these roles, or put them in other places than we do.
_BUILT_IN_ROLES = ("bos_token", "eos_token", "unk_token", "cls_token", "sep_token")


def keeps_class(parts: TokenizerParts, config: Config, changed: Collection[str]) -> bool:
    """Say whether the folder's class may stay. `changed` names what the caller has set."""
    source, family, key = parts.backend.source, config.family, config.family_key
    if source.pipeline and config.stated("tokenizer_class") in GENERIC_CLASSES:
        return True
    if any(role in changed for role in _BUILT_IN_ROLES) or not _has_its_post_processor(
        parts, family
    ):
        return False
    if source.pipeline is None:
        return _reads_as_before(config, source.file.format, changed)
    if key in rebuilding.RUNS_THE_FILE:
        return True
    if key in rebuilding.READS_THE_LIST:
        return config.has("added_tokens_decoder")
    if key in rebuilding.OTHER_STEPS_IF and config.stated(rebuilding.OTHER_STEPS_IF[key]):
        return False
    if key in rebuilding.ALWAYS_LOWERCASE and not read_switch(source.pipeline, LOWERCASE):
        return False
    outline = _outline(source.pipeline, family, key)
    return key in rebuilding.FAMILIES_BY_STEPS.get(outline, "").split()


def _reads_as_before(config: Config, format: str | None, changed: Collection[str]) -> bool:
    """Say whether a class, which cannot know our options, reads a model's own file as we do."""
    family, key = config.family, config.family_key
    if config.saved and config.has("fast_tokenizer_files"):  # an earlier save barred it
        return False
    if key in rebuilding.SPACES_DIFFER.split() and not {"added_tokens", *ROLES}.isdisjoint(changed):
        return False
    has_options = not {*SWITCH_OPTIONS, *family.rules_if}.isdisjoint(changed)
    return family.format == format and not has_options and key not in rebuilding.MISCONVERTED


def _has_its_post_processor(parts: TokenizerParts, family: Family) -> bool:
    if family.single is None or "keeps_stored_template" in family.traits:
        return True  # the class takes the post-processor from the file, or from the languages

    def usual_id(word: str) -> int | None:
        role = f"{word.removesuffix('?')}_token"
        if word.endswith("?") and role not in parts.settings.roles:
            return None
        name = family.roles.get(role, word)
        return parts.added_ids.get(name, parts.backend.token_to_id(name) or -1)

    usual = post_processors.from_words(family.single, family.pair, usual_id)
    ours = parts.settings.post_processor
    return [what for what, _ in usual.single + usual.pair] == [
        what for what, _ in ours.single + ours.pair
    ]


def _outline(pipeline: Pipeline, family: Family, key: str | None) -> str:
    """Name a pipeline's steps, less those that the class takes from the file or the config."""
    taken = {step for switch in SWITCHES if folds_text(family, switch) for step in switch.steps}
    if family.format == "sentencepiece" and key not in rebuilding.DROPS_CHARACTER_MAP:
        taken.add("Precompiled")

    def described(step: Component) -> str:
        kind: str = step["type"]
        if kind == "ByteLevel" and not step.get("use_regex", True):
            return "ByteLevel:whole"
        if kind == "Metaspace":
            has_prefix = step.get("add_prefix_space", True)
            return f"Metaspace:{step.get('prepend_scheme', 'always') if has_prefix else 'never'}"
        if kind == "Split" and family.pattern and step.get("pattern") != {"Regex": family.pattern}:
            return "Split:other"
        return kind

    steps = pipeline.steps("normalizer") + pipeline.steps("pre_tokenizer")
    return " ".join(described(step) for step in steps if step["type"] not in taken)
