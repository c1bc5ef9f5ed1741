"""From a file's metadata to a `tokenizer.json`, and settings."""

from __future__ import annotations

from typing import Any

import msgspec

from tokenry.plugin import (
    AddedToken,
    Contents,
    MissingFileError,
    OptionError,
    SourceFile,
    UnknownFormatError,
    name_to_bytes,
)
from tokenry_gguf import _pipelines
from tokenry_gguf._metadata import Metadata
from tokenry_gguf._post_processor import post_processor
from tokenry_gguf._pre_tokenizers import PRE_RULES, PreRules
from tokenry_gguf._repairs import repair
from tokenry_gguf._steps import sequence
from tokenry_gguf._vocabulary import GgufVocabulary

_MODELS = ("gpt2", "llama", "bert", "t5", "gemma4")
_ROLES = ("bos", "eos", "unk", "pad", "cls", "sep", "mask")


def read(file: SourceFile, pre: str | None) -> Contents:
    """Read a GGUF file. `pre` is the caller's name for its pre-tokenizer, or None."""
    metadata = Metadata(file)
    repair(metadata)
    model = _model_name(metadata)
    rules = _pre_rules(metadata, model, pre)
    vocabulary = GgufVocabulary(metadata, model)
    added = vocabulary.added_tokens()
    settings = _settings(metadata, vocabulary, model)

    if rules is not None:
        if rules.byte_level:
            settings |= _move_to_settings(added, vocabulary)
        parts = _pipelines.listed_merges(metadata, vocabulary, rules)
    elif model == "llama":
        parts = _pipelines.scored_merges(metadata, vocabulary)
    elif model == "bert":
        parts = _pipelines.word_pieces(metadata, vocabulary)
    else:
        parts = _pipelines.unigram(metadata, vocabulary)

    pipeline = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": token_id, **token._asdict()} for token, token_id in added.items()],
        "normalizer": sequence("normalizers", parts.normalizers),
        "pre_tokenizer": sequence("pretokenizers", parts.pre_tokenizers),
        "post_processor": post_processor(metadata, vocabulary, model, rules),
        "decoder": sequence("decoders", parts.decoders),
        "model": parts.model,
    }
    return Contents(msgspec.json.encode(pipeline), settings)


def _model_name(metadata: Metadata) -> str:
    location = metadata.file.location
    model = metadata.get(".model", "")
    if model in _MODELS:
        return model
    if model not in ("", "none", "no_vocab"):
        raise UnknownFormatError(
            f"{location} has a tokenizer of the model {model!r:.80}, and Tokenry reads only "
            f"{', '.join(_MODELS)}. Load the tokenizer from the model's own repository."
        )
    if part := metadata.get("split.no", 0):
        raise MissingFileError(
            f"{location} is part {part + 1} of a split file, and only the first holds the "
            "tokenizer. Load the file whose name has 00001-of."
        )
    raise MissingFileError(
        f"{location} holds no tokenizer, as with a projector or an adapter. Load the file of the "
        "language model itself."
    )


def _pre_rules(metadata: Metadata, model: str, pre: str | None) -> PreRules | None:
    """Return the rules of the file's pre-tokenizer, for the models that have a choice."""
    location = metadata.file.location
    if model != "gpt2":
        if pre is not None:
            raise OptionError(
                f"pre= is for the model 'gpt2', and {location} has {model!r}. Leave it out."
            )
        return PRE_RULES["gemma4"] if model == "gemma4" else None

    name = metadata.get(".pre", "") if pre is None else pre
    if name in PRE_RULES:
        return PRE_RULES[name]
    if pre is not None:
        fault = f"pre={pre!r:.80} is not a name that Tokenry knows"
    elif name:
        fault = f"its tokenizer.ggml.pre is {name!r:.80}, which Tokenry does not know"
    else:
        fault = "it has no tokenizer.ggml.pre, and a guess would give wrong ids"
    raise OptionError(
        f"Cannot tell how {location} splits text: {fault}. Pass the name that llama.cpp has for "
        "the model's pre-tokenizer, such as pre='llama-bpe', 'qwen2' or 'gpt-2'. "
        "docs/gguf.md lists them."
    )


def _settings(metadata: Metadata, vocabulary: GgufVocabulary, model: str) -> dict[str, Any]:
    # A null keeps the family of a `config.json` beside the file from filling a role.
    settings: dict[str, Any] = dict.fromkeys(f"{role}_token" for role in _ROLES)
    settings |= vocabulary.roles()
    architecture = metadata.get("general.architecture", "")
    if length := metadata.get(f"{architecture}.context_length", 0):
        settings["model_max_length"] = length
    if model == "bert":
        settings["model_input_names"] = ["input_ids", "token_type_ids", "attention_mask"]

    templates = metadata.under("tokenizer.chat_template.")
    if default := metadata.get("tokenizer.chat_template", ""):
        templates = {"default": default, **templates}
    if templates:
        settings["chat_template"] = [
            {"name": name, "template": text} for name, text in templates.items()
        ]
    return settings


def _move_to_settings(added: dict[AddedToken, int], vocabulary: GgufVocabulary) -> dict[str, Any]:
    """Move tokens such as "Zürich" out of the model, and return the settings that declare them.

    An added token is plain text, but in a byte-level model its "ü" would name one byte.
    """
    moved = {}
    for token, token_id in list(added.items()):
        spelt = name_to_bytes(token.content)
        if not token.special and spelt and len(spelt) > 1 and spelt != token.content.encode():
            moved[str(token_id)] = token._asdict()
            del added[token], vocabulary.ids[token.content]
    return {"added_tokens_decoder": moved} if moved else {}
