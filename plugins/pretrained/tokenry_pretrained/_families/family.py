"""What a row of the family table can say."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tokenry.plugin import AddedToken

if TYPE_CHECKING:
    from tokenry_pretrained._families.languages import Speech, Translation

# The smaller ways in which a class differs from the others.
Trait = Literal[
    "codes_unless_listed",  # a config that lists only some of the languages numbers them itself
    "defaults_outrank_pipeline",  # it sets its switches even in a tokenizer.json
    "exact_lines",  # it keeps the spaces at the end of a line of vocab.txt
    "extra_ids_rise",  # <extra_id_0> comes first, where T5 has it last
    "keeps_stored_template",  # it takes even an empty post-processor from tokenizer.json
    "ordinary_codes",  # its languages' tokens are special only if the config says so
    "own_files_first",  # a tokenizer.json cannot stand in for its files
    "pipeline_outranks_config",  # it saves switches that it does not set
    "ships_code",  # the row stands for the class that its folders name in their auto_map
]


class Decoding(NamedTuple):
    """What a family's class does to decoded text, beyond joining its tokens."""

    # Whitespace is taken off both ends.
    strips: bool = False
    # The text after a special token starts afresh, behind this.
    after_special: str | None = None
    # Added tokens are words like any other, with a space after each.
    spaces_added: bool = False
    # Repeats collapse, and padding is CTC's blank. A special token that is skipped is a blank
    # too, or is as if it had never been there.
    ctc: Literal["skipped_is_blank", "skipped_is_gone"] | None = None
    # False where the caller wants the repeats, as in labels.
    collapses: bool = True
    # Every other id is a blank.
    alternates: bool = False
    # Skipping special tokens also skips Whisper's timestamps and its prompt.
    hides_timestamps: bool = False
    # False where an id's text depends on more than the ids just before it.
    streams: bool = True
    # True if this holds for a `tokenizer.json` too, whose decoder otherwise says all.
    with_pipeline: bool = False
    # A mark such as `</w>` that the file's decoder leaves in, and that stands for a space.
    word_end: str = ""


class Family(NamedTuple):
    """What transformers keeps in a class and no file states. Whatever a file states outranks it.

    The family *builds* the tokenizer when there is no `tokenizer.json` and the vocabulary is in
    its `format`. Otherwise only its defaults for roles, inputs, languages and decoding count.
    """

    # "vocab.txt", "vocab.json", "sentencepiece", "ranks", or with `algorithm` a backend.
    format: str | None = None
    # Each role's token.
    roles: Mapping[str, str] = {}
    # The post-processor. `A` and `B` are the texts, other words are roles or tokens, `:1` is a type
    # id, and a role with `?` may be absent. Without them, `add_bos_token` and `add_eos_token` say.
    single: str | None = None
    pair: str = ""
    # The keys of `tokenizer_config.json` that the class reads, with their defaults.
    config: Mapping[str, Any] = {}
    # Whether the model takes `token_type_ids`.
    type_ids: bool = False
    # What is done to a SentencePiece model, as `docs/plugins.md` lists.
    rules: frozenset[str] = frozenset()
    # Special tokens whose ids follow the file's.
    appended: tuple[str, ...] = ()
    # The same, given the first id after the file's, where the config may give an id another name.
    numbered: Callable[[int], Sequence[AddedToken]] | None = None
    # A regex that, with NFC, replaces GPT-2's way to split.
    pattern: str | None = None
    # The backend's options that the class sets, such as a rank file's `pattern`.
    options: Mapping[str, Any] = {}
    # Changes the vocabulary's bytes as the class does, given the config's added tokens by id.
    rewrite: Callable[[bytes, Mapping[int, str]], bytes] | None = None

    # The vocabulary's file, where it has an unusual name, and then the files that go with it.
    files: tuple[str, ...] = ()
    # The parts of `tokenizer.json` that differ from BERT's or GPT-2's, which `format` implies.
    pipeline: Mapping[str, Any] = {}
    # The family's own algorithm, which the backend that `format` names gets as an option.
    algorithm: str | None = None
    # The keys of `config` that are its options.
    passed: tuple[str, ...] = ()
    # The further rule that each of these keys of `config` turns on.
    rules_if: Mapping[str, str] = {}
    # The roles whose tokens take the whitespace on that side with them.
    lstrip: tuple[str, ...] = ()
    rstrip: tuple[str, ...] = ()
    # How languages enter the post-processor.
    languages: "Translation | Speech | None" = None
    decoding: Decoding | None = None
    traits: frozenset[Trait] = frozenset()
    # The extra that has the real row, where this one only stands in for it.
    extra: str | None = None
    # What the class needs that we cannot do, always or unless a key has the value given.
    needs: str | None = None
    needs_unless: Mapping[str, tuple[Any, str]] = {}


class Identity(NamedTuple):
    """What a folder calls its tokenizer, the family's key, and any code that we do not run."""

    name: str | None = None
    key: str | None = None
    code: str | None = None


def roles(**tokens: str) -> dict[str, str]:
    """Spell `unk="<unk>"` as `{"unk_token": "<unk>"}`."""
    return {f"{role}_token": token for role, token in tokens.items()}
