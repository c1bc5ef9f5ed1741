"""From a chosen file, its config and the caller's options to the source that a loader gets."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tokenry.plugin import (
    CALLER,
    Contents,
    Folder,
    Format,
    Source,
    SourceFile,
    is_shipped,
    plugin_errors,
    registry,
)
from tokenry_pretrained._config.config import Config, folds_text
from tokenry_pretrained._config.options import refusal, without_keys
from tokenry_pretrained._config.switches import (
    CHINESE_CHARS,
    LOWERCASE,
    PREFIX_SPACE,
    SWITCH_OPTIONS,
    SWITCHES,
)
from tokenry_pretrained._families.family import Family
from tokenry_pretrained._pipeline.pipeline import Pipeline
from tokenry_pretrained._pipeline.reading import Head, read_pipeline
from tokenry_pretrained._pipeline.switches import prefixes_after_tokens, read_switch, set_switch
from tokenry_pretrained._source.companions import algorithm_options, companions

# The formats that are read into a pipeline, and the backends that run those, in order.
PIPELINE_BACKENDS = {
    "tokenizer.json": ("bpe", "wordpiece", "unigram", "hf"),
    "vocab.json": ("bpe", "hf"),
    "vocab.txt": ("wordpiece", "hf"),
}


class Prepared(NamedTuple):
    """The source for a loader, and what is settled once that has given a vocabulary.

    `family` is the config's where it builds the tokenizer, which is only from the format that it
    knows. `special_tokens` is the caller's option. `origins` says where each switch came from.
    """

    source: Source
    head: Head | None
    family: Family
    special_tokens: Any
    origins: dict[str, str]


def read_format(file: SourceFile, options: Mapping[str, Any]) -> Contents:
    """Ask a plugin's format what its file says."""
    format = registry().format(file.format)
    if format is None or format.read is None:
        return Contents()
    with plugin_errors(f"format {format.name!r}", file.location):
        contents = format.read(
            file, {key: options[key] for key in format.options if key in options}
        )
        if isinstance(contents.pipeline, Mapping):
            return contents._replace(pipeline=json.dumps(contents.pipeline).encode())
        return contents


def prepare(
    file: SourceFile, contents: Contents, folder: Folder, config: Config, options: Mapping[str, Any]
) -> Prepared:
    """Apply the family's, the config's and the caller's settings to a file."""
    format = registry().format(file.format)
    is_familys = config.family.format == file.format
    is_algorithm = is_familys and config.family.algorithm is not None
    builds = is_algorithm or (is_familys and not config.saved)
    options = without_keys(options, config.family, builds, _declared(file, format))
    if is_algorithm:
        return _for_algorithm(file, folder, config, options)
    origins = dict.fromkeys(options, CALLER)
    options = {**(config.own("options", dict) or {}), **options}
    special_tokens = options.pop("special_tokens", None)
    takes_special = file.format is None or (format and "special_tokens" in format.options)
    if special_tokens is not None and not takes_special:
        raise refusal("special_tokens", file.location, ())
    if format and isinstance(contents.pipeline, bytes):
        # From here on it is a tokenizer.json like any other, with the format's options in it.
        file = SourceFile(file.name, contents.pipeline, "tokenizer.json", file.location)
        options = {key: value for key, value in options.items() if key not in format.options}

    family = config.family if is_familys else Family()
    if builds and family.rewrite:
        file = _rewritten(file, config, family.rewrite)
    if builds:
        options = {**family.options, **options}
    plain = Prepared(
        Source(file, {file.name: file}, options), None, family, special_tokens, origins
    )
    if file.format in PIPELINE_BACKENDS:
        return _switched(_with_pipeline(plain, folder, config), config)
    if format and format.follows_folder:
        return _following(plain, folder, config)
    return plain


def _rewritten(
    file: SourceFile, config: Config, rewrite: Callable[[bytes, Mapping[int, str]], bytes]
) -> SourceFile:
    stated = config.added_tokens()
    added = {token_id: token.content for token, token_id in stated.pairs} if stated else {}
    return SourceFile(file.name, rewrite(file.data, added), file.format, file.location)


def _declared(file: SourceFile, format: Format | None) -> list[str]:
    """Return the options of the format, or of the third parties' backends that may read a file."""
    if file.format:
        return list(format.options) if format else []
    loaders = (loader for loader in registry().loaders() if not is_shipped(loader.name))
    return [option for loader in loaders for option in loader.options]


def _for_algorithm(
    file: SourceFile, folder: Folder, config: Config, left: Mapping[str, Any]
) -> Prepared:
    """Hand a family's algorithm its files and keys. It has no other options."""
    for option in left:
        raise refusal(option, file.location, config.family.config)
    source = Source(file, companions(file, folder, config), algorithm_options(config))
    return Prepared(
        source, None, config.family, None, {key: config.origin(key) for key in source.options}
    )


def _with_pipeline(prepared: Prepared, folder: Folder, config: Config) -> Prepared:
    source = prepared.source
    if source.file.format == "tokenizer.json":
        pipeline, head = read_pipeline(source.file)
        if _may_be_mistrals(pipeline, folder, config):
            from tokenry_pretrained._source.mistral import with_tekken_pattern

            pipeline = with_tekken_pattern(pipeline, folder, config)
        return prepared._replace(source=source._replace(pipeline=pipeline), head=head)

    from tokenry_pretrained._source import vocab_files

    if source.file.format == "vocab.txt":
        pipeline = vocab_files.wordpiece(source.file, config, prepared.family)
        knows_case = LOWERCASE.name in source.options or config.has(LOWERCASE.config_key)
        if not (knows_case or prepared.family.format or config.identity.name):
            pipeline = vocab_files.with_case_of_vocabulary(pipeline, source.file)
    else:
        merges = vocab_files.find_merges(source.file, folder)
        source = source._replace(files={**source.files, "merges.txt": merges})
        pipeline = vocab_files.bpe(source.file, merges, config, prepared.family)
    return prepared._replace(source=source._replace(pipeline=pipeline))


def _may_be_mistrals(pipeline: Pipeline, folder: Folder, config: Config) -> bool:
    if config.was_asked("fix_mistral_regex"):
        return True
    if config.saved:
        return False
    # The converter put in Llama 3's regex, which takes digits in threes.
    has_llamas = "{1,3}" in str(pipeline.pre_tokenizer)
    has_tekken = config.has_folder and folder.names("tekken.json")
    return has_llamas or bool(config.stated("fix_mistral_regex") or has_tekken)


def _switched(prepared: Prepared, config: Config) -> Prepared:
    """Set the switches in the pipeline itself, so that no backend has to know of them."""
    source, origins = prepared.source, dict(prepared.origins)
    pipeline: Pipeline | None = source.pipeline
    assert pipeline is not None
    traits = config.family.traits
    insists = "defaults_outrank_pipeline" in traits and not config.saved
    is_settled = "pipeline_outranks_config" in traits and prepared.head is not None
    for switch in SWITCHES:
        origins[switch.name] = source.file.name
        wanted = config.switch(switch, default=bool(prepared.family.format) or insists)
        # A config only moves a switch that is there, or that the family is known to have.
        is_there = read_switch(pipeline, switch) is not None or folds_text(config.family, switch)
        if wanted is not None and is_there and not is_settled:
            pipeline = set_switch(pipeline, switch, wanted)
            origins[switch.name] = config.origin(switch.config_key)
    options = dict(source.options)
    for switch in SWITCHES:
        # Only BERT's normalizer knows of Chinese characters. Elsewhere the option is refused.
        can_set = switch is not CHINESE_CHARS or read_switch(pipeline, switch) is not None
        if switch.name in options and can_set:
            pipeline = set_switch(pipeline, switch, options.pop(switch.name))
            origins[switch.name] = CALLER
    source = source._replace(pipeline=pipeline, options=options)
    return prepared._replace(source=source, origins=origins)


def _following(prepared: Prepared, folder: Folder, config: Config) -> Prepared:
    """Hand the folder's switches and the family's rules to a backend that reads the file itself."""
    family, origins = prepared.family, dict(prepared.origins)
    rules = {*family.rules, *map(str, config.own("rules", list) or ())}
    rules.update(rule for key, rule in family.rules_if.items() if config.get(key, bool))
    source = prepared.source
    if len(family.files) > 1:
        source = source._replace(files=companions(source.file, folder, config))

    # A tokenizer.json beside the file knows the added tokens and the post-processor best.
    head = None
    has_twin = config.has_folder and not config.own("file", str) and len(source.files) == 1
    if has_twin and (twin := folder.get("tokenizer.json")):
        pipeline, head = read_pipeline(twin)
        rules.discard("prefix_after_tokens")
        if prefixes_after_tokens(pipeline):
            rules.add("prefix_after_tokens")

    options = dict(source.options)
    # Configs often carry do_lower_case where their class ignores it.
    is_all_ours = config.saved and not config.own("shared", bool)
    folds = is_all_ours or LOWERCASE.config_key in family.config
    for name, switch in SWITCH_OPTIONS.items():
        wanted = config.switch(switch, default=bool(family.format))
        if wanted is not None and name not in options and (folds or switch is PREFIX_SPACE):
            options[name], origins[name] = wanted, config.origin(switch.config_key)
    source = source._replace(options=options, rules=frozenset(rules))
    return prepared._replace(source=source, head=head, origins=origins)
