"""The switches that a config or a caller may set: data only."""

from typing import NamedTuple


class Switch(NamedTuple):
    """A step of preparing text that is either on or off."""

    name: str
    config_key: str  # in tokenizer_config.json
    bert_field: str | None = None  # in a BertNormalizer
    steps: tuple[str, ...] = ()  # what does the same in any other normalizer
    is_option: bool = True  # whether `get_tokenizer` takes it


LOWERCASE = Switch("lowercase", "do_lower_case", "lowercase", ("Lowercase",))
STRIP_ACCENTS = Switch("strip_accents", "strip_accents", "strip_accents", ("NFKD", "StripAccents"))
CHINESE_CHARS = Switch(
    "chinese_chars", "tokenize_chinese_chars", "handle_chinese_chars", is_option=False
)
PREFIX_SPACE = Switch("add_prefix_space", "add_prefix_space")

SWITCHES = (LOWERCASE, STRIP_ACCENTS, CHINESE_CHARS, PREFIX_SPACE)
SWITCH_OPTIONS = {switch.name: switch for switch in SWITCHES if switch.is_option}
