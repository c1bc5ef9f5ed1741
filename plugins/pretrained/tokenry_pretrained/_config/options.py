"""The caller's keywords: checked, sorted, and refused with a remedy where nobody honours them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tokenry import OptionError
from tokenry.plugin import ROLES, AddedToken, Source, registry
from tokenry_pretrained._config.switches import STRIP_ACCENTS, SWITCH_OPTIONS, SWITCHES
from tokenry_pretrained._families.family import Family

_TYPES: dict[str, type] = {**dict.fromkeys(SWITCH_OPTIONS, bool), "pattern": str}
# The keys of tokenizer_config.json that any tokenizer honours. A family may have more.
KEYS = (
    *("add_bos_token", "add_eos_token", "added_tokens_decoder", "additional_special_tokens"),
    *("chat_template", "clean_up_tokenization_spaces", "extra_special_tokens"),
    *("fast_tokenizer_files", "fix_mistral_regex", "max_len", "model_input_names"),
    *("model_max_length", "model_specific_special_tokens", "padding_side"),
    *("split_special_tokens", "tokenizer_class", "truncation_side"),
)
# A family's keys that choose its post-processor or its decoding, whatever file it is built from.
CHOICES = (
    *("decode_with_timestamps", "fill_token", "group_tokens", "lang_codes", "language"),
    *("language_codes", "legacy_behaviour", "predict_timestamps", "src_lang", "task", "tgt_lang"),
)
# Its keys that the caller may set in a finished tokenizer too.
_ALWAYS = (*CHOICES, "return_token_type_ids", "trim_offsets")
# Keys that some family has. Any other is more likely a slip of the pen.
_OF_FAMILIES = (*_ALWAYS, "extra_ids", "legacy", "target_lang")
_SWITCH_NAMES = {switch.config_key: switch.name for switch in SWITCHES}
_SWITCH_NAMES |= {"keep_accents": STRIP_ACCENTS.name}


class Options(NamedTuple):
    """The roles, which go on the finished tokenizer, and the others, which shape the load."""

    roles: dict[str, Any]
    others: dict[str, Any]


def sort_options(keywords: Mapping[str, Any]) -> Options:
    """Check the types of the keywords that we know. For those, None is as good as absent."""
    options = Options({}, {})
    for key, value in keywords.items():
        if key in ROLES:
            options.roles[key] = value
        elif key not in _TYPES or isinstance(value, _TYPES[key]):
            options.others[key] = value
        elif value is not None:
            raise TypeError(f"{key} must be a {_TYPES[key].__name__}, not {value!r:.80}")
    return options


def without_keys(
    options: Mapping[str, Any], family: Family, builds: bool, theirs: Collection[str]
) -> dict[str, Any]:
    """Return the options that are left for the backend once the config has its own.

    A switch stays, under its own name. So does what a plugin declares, which is in `theirs`.
    """
    left: dict[str, Any] = {}
    for key, value in options.items():
        if key in theirs or key in _TYPES:
            left[key] = value
        elif not _is_the_configs(key, value, family, builds):
            name, value = _as_switch(key, value)
            if options.get(name, value) is not value:
                raise OptionError(f"The options {key}= and {name}= contradict each other.")
            left[name] = value
    return left


def _is_the_configs(key: str, value: Any, family: Family, builds: bool) -> bool:
    if key in _SWITCH_NAMES:
        return value is None or (builds and key in family.passed)
    is_role = key.endswith("_token") and isinstance(value, str | dict | AddedToken)
    if is_role or key in KEYS or (value is None and key in _OF_FAMILIES):
        return True
    if key in family.config and not (builds or key in _ALWAYS):
        raise OptionError(
            f"The option {key}= cannot be honoured: a tokenizer.json or a saved tokenizer has "
            "settled it. Leave it out."
        )
    return key in family.config


def _as_switch(key: str, value: Any) -> tuple[str, Any]:
    if key not in _SWITCH_NAMES:
        return key, value
    if not isinstance(value, bool):
        raise TypeError(f"{key} must be a bool, not {value!r:.80}")
    return _SWITCH_NAMES[key], not value if key == "keep_accents" else value


def check_backend_options(source: Source, backends: Sequence[str]) -> None:
    """Refuse an option that none of the installed backends for a source honours."""
    loaders = [loader for loader in registry().loaders() if loader.name in backends]
    format = registry().format(source.file.format)
    offered = [option for offer in filter(None, [*loaders, format]) for option in offer.options]
    if source.pipeline:  # the switches are in it already, and it has its own way to split
        offered = [*SWITCH_OPTIONS, *(option for option in offered if option != "pattern")]
    for option in source.options if loaders else ():
        if option not in offered:
            raise refusal(option, source.file.location, offered)


def refusal(option: str, location: str, offered: Iterable[str]) -> OptionError:
    """Return the error for an option that nobody honours for a file."""
    if option == "special_tokens":
        return OptionError(f"special_tokens= is for rank files, not {location}. Use with_tokens().")
    spelt = {switch.name: switch.config_key for switch in SWITCHES if not switch.is_option}
    if option in (*_TYPES, *_OF_FAMILIES, *spelt):
        return OptionError(
            f"The option {spelt.get(option, option)}= cannot be honoured for {location}. "
            "Leave it out."
        )
    listed = ", ".join(dict.fromkeys(["the roles", "the keys of tokenizer_config.json", *offered]))
    return OptionError(f"The option {option}= is unknown. The options for {location} are {listed}.")
