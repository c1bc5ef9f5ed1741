"""A tokenizer as files in memory: its source's own format, and `tokenizer_config.json`."""

from __future__ import annotations

import json
from typing import Any

from tokenry.plugin import ROLES, registry
from tokenry_pretrained._config.config import CARRIED, CONFIG_FILE, FORMAT_VERSION, folds_text
from tokenry_pretrained._config.options import CHOICES
from tokenry_pretrained._config.switches import SWITCH_OPTIONS, SWITCHES
from tokenry_pretrained._families.lookup import find_family
from tokenry_pretrained._pipeline import post_processors
from tokenry_pretrained._pipeline.pipeline import Pipeline, with_merges, with_model
from tokenry_pretrained._pipeline.switches import read_switch
from tokenry_pretrained._saving.parts import TokenizerParts

Keys = dict[str, Any]

# transformers would convert a rank file or a proto in its own way, and give other ids without a
# word. It reads this key first whatever the class, and stops with the "version" in its message.
BAR = {"fast_tokenizer_files": ["tokenizer.open this folder with Tokenry.json"]}


_OUR_KEYS = {
    *("tokenry", "model_input_names", "model_max_length", "padding_side", "truncation_side"),
    *("clean_up_tokenization_spaces", "chat_template", "added_tokens_decoder"),
    *(switch.config_key for switch in SWITCHES),
    "split_special_tokens",
    *("add_blank", "normalize", "offset", "replace_word_delimiter_char", "target_lang"),
    *CARRIED,
    *CHOICES,
    *BAR,
}


def is_our_key(key: str) -> bool:
    """Say whether a save may write this key of the config."""
    return key in _OUR_KEYS or key.endswith("_token")


def to_files(parts: TokenizerParts) -> dict[str, bytes]:
    """Return the files from which the same tokenizer loads."""
    files, config = vocabulary_and_config(parts)
    return files | {CONFIG_FILE: encoded(config)}


def encoded(config: Keys) -> bytes:
    """Return a config as a file's content."""
    return json.dumps(config, indent=2).encode() + b"\n"


def vocabulary_and_config(parts: TokenizerParts) -> tuple[dict[str, bytes], Keys]:
    """Return the files that hold the vocabulary, and the keys of the config."""
    config, source = _common_keys(parts), parts.backend.source
    if source.pipeline:
        files = _pipeline_files(parts, source.pipeline, config["tokenry"])
        config |= _pipeline_keys(parts, source.pipeline)
    else:
        files = _own_files(parts, config["tokenry"])
        config |= _keys_for_own_files(parts, config["tokenry"])
    if len(files) > 1:  # a later save may remove these, and no others
        config["tokenry"]["files"] = sorted(files)
    return files, config


def _common_keys(parts: TokenizerParts) -> Keys:
    settings = parts.settings
    type_ids = ["token_type_ids"] if settings.type_ids else []
    mask = ["attention_mask"] if settings.attention_mask else []
    typed = sorted(settings.typed)  # written even if empty: an absent list has to be worked out
    config: Keys = {
        "tokenry": {"version": FORMAT_VERSION, "family": settings.family, "typed": typed},
        **settings.metadata,
        # A null keeps a family's default from coming back.
        **dict.fromkeys(ROLES),
        **dict(sorted(settings.roles.items())),
        "model_input_names": ["input_ids", *type_ids, *mask],
        "padding_side": settings.padding_side,
        "truncation_side": settings.truncation_side,
        "clean_up_tokenization_spaces": False,
        "split_special_tokens": settings.parse_special is False,
        **settings.choices,
    }
    stops = [parts.id_to_token(token_id) for token_id in settings.stop_ids]
    own = {"stops": stops, "parse_special": settings.parse_special}
    config["tokenry"] |= {key: value for key, value in own.items() if value}
    usual = find_family(settings.family).config
    if chosen := {key: value for key, value in settings.choices.items() if value != usual[key]}:
        config["tokenry"]["choices"] = chosen  # what the post-processor was made for
    if settings.model_max_length:
        config["model_max_length"] = settings.model_max_length
    elif "model_max_length" in usual:
        config["model_max_length"] = 10**30  # transformers' "no limit", in place of the family's
    if list(settings.chat_templates) == ["default"]:
        config["chat_template"] = settings.chat_templates["default"]
    elif settings.chat_templates:
        named = settings.chat_templates.items()
        config["chat_template"] = [{"name": name, "template": text} for name, text in named]
    return config


def _pipeline_files(parts: TokenizerParts, pipeline: Pipeline, own: Keys) -> dict[str, bytes]:
    backend, added = parts.backend, parts.settings.added
    new = {token.content: at for token, at in added.items() if backend.id_to_token(at) is None}
    if new and list(new.values()) != list(range(len(backend.vocab), len(backend.vocab) + len(new))):
        # `tokenizers` would count its way to other ids, so these go into the model itself.
        pipeline = with_model(pipeline, pipeline.model_with(new))
    pipeline = with_merges(pipeline)
    if pipeline is not backend.source.pipeline or parts.settings.digest:
        own["digests"] = {pipeline.digest(): parts.settings.digest or backend.digest}
    if backend.source.options:
        own |= {"options": dict(backend.source.options), "backend": backend.name}
    document = pipeline.to_json(
        added_tokens=[{"id": token_id, **token._asdict()} for token, token_id in added.items()],
        post_processor=post_processors.to_processor(
            parts.settings.post_processor, lambda token_id: parts.id_to_token(token_id) or ""
        ),
    )
    files = {"tokenizer.json": document}
    if (kind := backend.source.file.format) in ("vocab.txt", "vocab.json"):
        files[kind] = backend.source.file.data
    if merges := backend.source.files.get("merges.txt"):
        files["merges.txt"] = merges.data
    return files


def _pipeline_keys(parts: TokenizerParts, pipeline: Pipeline) -> Keys:
    # transformers rebuilds the pipeline of any other class, which may change ids.
    keys: Keys = {"tokenizer_class": "PreTrainedTokenizerFast"}
    family = find_family(parts.settings.family)
    for switch in SWITCHES:
        if (position := read_switch(pipeline, switch)) is not None:
            keys[switch.config_key] = position
        elif folds_text(family, switch):
            keys[switch.config_key] = False
    # BERT's null means "as lowercase", and has to stay null to go on meaning that.
    if any(step.get("strip_accents", False) is None for step in pipeline.steps("normalizer")):
        keys["strip_accents"] = None
    return keys


def _own_files(parts: TokenizerParts, own: Keys) -> dict[str, bytes]:
    """Return the source's files unchanged, the vocabulary under a name that others look for."""
    source = parts.backend.source
    format = registry().format(source.file.format)
    if not (format and format.backends):
        own["backend"] = parts.backend.name
    if not source.file.data:  # an algorithm with no vocabulary
        return {}
    name = source.file.name
    usual = [pattern for pattern in format.patterns if "*" not in pattern] if format else []
    if usual and name not in usual and len(source.files) == 1:
        name = usual[0]
    own["file"] = name
    others = {key: file.data for key, file in source.files.items() if file is not source.file}
    return {name: source.file.data, **others}


def _keys_for_own_files(parts: TokenizerParts, own: Keys) -> Keys:
    """Return what a `tokenizer.json` would say: switches, post-processor and added tokens."""
    source, keys = parts.backend.source, dict[str, Any](BAR)
    format, options = registry().format(source.file.format), dict(source.options)
    if format and format.follows_folder:
        for name, switch in SWITCH_OPTIONS.items():
            if name in options:
                keys[switch.config_key] = options.pop(name)
    family = find_family(parts.settings.family)
    keys |= {key: options[key] for key in family.passed if key in options}
    own |= {"options": options, "rules": sorted(source.rules)}

    prefix, suffix = parts.settings.post_processor.around()
    first = parts.role_id("bos_token") if prefix else None
    last = parts.role_id("eos_token") if suffix else None
    if parts.settings.post_processor == post_processors.from_ends(first, last):
        keys |= {"add_bos_token": first is not None, "add_eos_token": last is not None}
    else:
        own["template"] = parts.settings.post_processor._asdict()

    keys["added_tokens_decoder"] = decoder = added_tokens_decoder(parts)
    for token, token_id in parts.settings.added.items():
        if decoder[str(token_id)]["content"] != token.content:
            own.setdefault("aliases", {})[token.content] = token_id
    return keys


def added_tokens_decoder(parts: TokenizerParts) -> Keys:
    """Return the added tokens by id. Of two that share one, the first stands for it."""
    decoder: Keys = {}
    for token, token_id in parts.settings.added.items():
        decoder.setdefault(str(token_id), token._asdict())
    return decoder
