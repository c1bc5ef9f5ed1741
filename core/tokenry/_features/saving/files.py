"""A tokenizer as files in memory: its source's own format, and `tokenizer_config.json`."""

from __future__ import annotations

import json
from typing import Any

from tokenry._contract.pipeline import Pipeline, model_digest, with_merges, with_model
from tokenry._formats.switches import read_switch
from tokenry._plugins.registry import registry
from tokenry._runtime import template as templates
from tokenry._runtime.codec import Codec
from tokenry._settings.config import CARRIED, CONFIG_FILE, FORMAT_VERSION, folds_text
from tokenry._settings.family import find_family
from tokenry._settings.options import CHOICES, ROLES
from tokenry._settings.switches import SWITCH_OPTIONS, SWITCHES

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


def to_files(codec: Codec) -> dict[str, bytes]:
    """Return the files from which the same tokenizer loads."""
    files, config = vocabulary_and_config(codec)
    return files | {CONFIG_FILE: encoded(config)}


def encoded(config: Keys) -> bytes:
    """Return a config as a file's content."""
    return json.dumps(config, indent=2).encode() + b"\n"


def vocabulary_and_config(codec: Codec) -> tuple[dict[str, bytes], Keys]:
    """Return the files that hold the vocabulary, and the keys of the config."""
    config, source = _common_keys(codec), codec.model.source
    if source.pipeline:
        files = _pipeline_files(codec, source.pipeline, config["tokenry"])
        config |= _pipeline_keys(codec, source.pipeline)
    else:
        files = _own_files(codec, config["tokenry"])
        config |= _keys_for_own_files(codec, config["tokenry"])
    if len(files) > 1:  # a later save may remove these, and no others
        config["tokenry"]["files"] = sorted(files)
    return files, config


def _common_keys(codec: Codec) -> Keys:
    settings = codec.settings
    type_ids = ["token_type_ids"] if settings.type_ids else []
    mask = ["attention_mask"] if settings.attention_mask else []
    config: Keys = {
        "tokenry": {"version": FORMAT_VERSION, "family": settings.family},
        **settings.carried,
        # A null keeps a family's default from coming back.
        **dict.fromkeys(ROLES),
        **dict(sorted(settings.roles.items())),
        "model_input_names": ["input_ids", *type_ids, *mask],
        "padding_side": settings.padding_side,
        "truncation_side": settings.truncation_side,
        "clean_up_tokenization_spaces": False,
        "split_special_tokens": not settings.parse_special,
        **settings.choices,
    }
    usual = find_family(settings.family).config
    if chosen := {key: it for key, it in settings.choices.items() if it != usual[key]}:
        config["tokenry"]["choices"] = chosen  # what the template was made for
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


def _pipeline_files(codec: Codec, pipeline: Pipeline, own: Keys) -> dict[str, bytes]:
    model, added = codec.model, codec.settings.added
    new = {token.content: it for token, it in added.items() if model.id_to_token(it) is None}
    if new and list(new.values()) != list(range(len(model.vocab), len(model.vocab) + len(new))):
        # `tokenizers` would count its way to other ids, so these go into the model itself.
        pipeline = with_model(pipeline, pipeline.model_with(new))
    pipeline = with_merges(pipeline)
    if pipeline is not model.source.pipeline or codec.settings.digest:
        own["digests"] = {model_digest(pipeline): codec.settings.digest or model.digest}
    if model.source.options:
        own |= {"options": dict(model.source.options), "backend": model.backend_name}
    document = pipeline.to_json(
        added_tokens=[{"id": token_id, **token._asdict()} for token, token_id in added.items()],
        post_processor=templates.to_processor(
            codec.settings.template, lambda it: codec.id_to_token(it) or ""
        ),
    )
    files = {"tokenizer.json": document}
    if (kind := model.source.file.format) in ("vocab.txt", "vocab.json"):
        files[kind] = model.source.file.data
    if merges := model.source.files.get("merges.txt"):
        files["merges.txt"] = merges.data
    return files


def _pipeline_keys(codec: Codec, pipeline: Pipeline) -> Keys:
    # transformers rebuilds the pipeline of any other class, which may change ids.
    keys: Keys = {"tokenizer_class": "PreTrainedTokenizerFast"}
    family = find_family(codec.settings.family)
    for switch in SWITCHES:
        if (position := read_switch(pipeline, switch)) is not None:
            keys[switch.config_key] = position
        elif folds_text(family, switch):
            keys[switch.config_key] = False
    # BERT's null means "as lowercase", and has to stay null to go on meaning that.
    if any(step.get("strip_accents", False) is None for step in pipeline.steps("normalizer")):
        keys["strip_accents"] = None
    return keys


def _own_files(codec: Codec, own: Keys) -> dict[str, bytes]:
    """Return the source's files unchanged, the vocabulary under a name that others look for."""
    source = codec.model.source
    format = registry().format(source.file.format)
    if not (format and format.backends):
        own["backend"] = codec.model.backend_name
    if not source.file.data:  # an algorithm with no vocabulary
        return {}
    name = source.file.name
    usual = [pattern for pattern in format.patterns if "*" not in pattern] if format else []
    if usual and name not in usual and len(source.files) == 1:
        name = usual[0]
    own["file"] = name
    others = {key: file.data for key, file in source.files.items() if file is not source.file}
    return {name: source.file.data, **others}


def _keys_for_own_files(codec: Codec, own: Keys) -> Keys:
    """Return what a `tokenizer.json` would say: the switches, the template, the added tokens."""
    source, keys = codec.model.source, dict[str, Any](BAR)
    format, options = registry().format(source.file.format), dict(source.options)
    if format and format.follows_folder:
        for name, switch in SWITCH_OPTIONS.items():
            if name in options:
                keys[switch.config_key] = options.pop(name)
    family = find_family(codec.settings.family)
    keys |= {key: options[key] for key in family.passed if key in options}
    own |= {"options": options, "rules": sorted(source.rules)}

    first = codec.role_id("bos_token") if codec.prefix else None
    last = codec.role_id("eos_token") if codec.suffix else None
    if codec.settings.template == templates.from_ends(first, last):
        keys |= {"add_bos_token": first is not None, "add_eos_token": last is not None}
    else:
        own["template"] = codec.settings.template._asdict()

    keys["added_tokens_decoder"] = decoder = added_tokens_decoder(codec)
    for token, token_id in codec.settings.added.items():
        if decoder[str(token_id)]["content"] != token.content:
            own.setdefault("aliases", {})[token.content] = token_id
    return keys


def added_tokens_decoder(codec: Codec) -> Keys:
    """Return the added tokens by id. Of two that share one, the first stands for it."""
    decoder: Keys = {}
    for token, token_id in codec.settings.added.items():
        decoder.setdefault(str(token_id), token._asdict())
    return decoder
