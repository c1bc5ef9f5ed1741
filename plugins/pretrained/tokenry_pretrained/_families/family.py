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
    "image_addresses",  # it writes what is between <img> and </img> as 256 ids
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
    Most families need only the first four fields.

    Attributes:
        format: The kind of vocabulary: `"sentencepiece"`, `"ranks"` for tiktoken's format,
            `"vocab.txt"` for WordPiece, or `"vocab.json"` for BPE with a `merges.txt`. With
            `algorithm`, it is a backend's name.
        roles: Each role's token, as `roles` spells them.
        single: What goes around one text, such as `"cls A sep"`. `A` is the text, and the other
            words are roles or tokens. A role that ends in `?` may be absent. Without this field,
            the keys `add_bos_token` and `add_eos_token` decide.
        pair: The same for two texts, `A` and `B`. A word that ends in `:1` has the type id 1.
            With `single` and no `pair`, a pair is an error.
        config: The keys of `tokenizer_config.json` that the class reads, with their defaults.
        type_ids: Whether the model takes `token_type_ids`.
        rules: What the class does to a SentencePiece model. The manual's page on plugins lists
            the rules.
        appended: Special tokens that the class numbers after the file's own.
        numbered: Returns such tokens, given the first id after the file's. Use it in place of
            `appended` where a config may give one of those ids another name.
        pattern: For `"vocab.json"`, a regex that, with NFC, replaces GPT-2's pre-tokenizer.
        options: The backend's options that the class sets, such as a rank file's `pattern`.
        rewrite: Changes the vocabulary's bytes as the class does, given the config's added
            tokens by id.
        files: The vocabulary's file, if it has an unusual name, and then those that go with it.
        pipeline: The parts of `tokenizer.json` that differ from BERT's, for `"vocab.txt"`, or
            from GPT-2's, for `"vocab.json"`.
        algorithm: The family's own algorithm, which its backend gets as an option.
        passed: The keys of `config` that are that algorithm's options.
        rules_if: Keys of `config`, each with the further rule that it turns on.
        lstrip: The roles whose tokens take the whitespace before them.
        rstrip: The roles whose tokens take the whitespace after them.
        languages: How languages enter the post-processor.
        decoding: What the class does to decoded text.
        traits: The smaller ways in which the class differs from the others.
        extra: The extra that has the real family, where this one only stands in for it.
        needs: What the class needs and Tokenry lacks. A load is then refused, with these words.
        needs_unless: Keys that make the class need such a thing, each with its harmless value and
            the words for the need.
    """

    format: str | None = None
    roles: Mapping[str, str] = {}
    single: str | None = None
    pair: str = ""
    config: Mapping[str, Any] = {}
    type_ids: bool = False
    rules: frozenset[str] = frozenset()
    appended: tuple[str, ...] = ()
    numbered: Callable[[int], Sequence[AddedToken]] | None = None
    pattern: str | None = None
    options: Mapping[str, Any] = {}
    rewrite: Callable[[bytes, Mapping[int, str]], bytes] | None = None
    files: tuple[str, ...] = ()
    pipeline: Mapping[str, Any] = {}
    algorithm: str | None = None
    passed: tuple[str, ...] = ()
    rules_if: Mapping[str, str] = {}
    lstrip: tuple[str, ...] = ()
    rstrip: tuple[str, ...] = ()
    languages: "Translation | Speech | None" = None
    decoding: Decoding | None = None
    traits: frozenset[Trait] = frozenset()
    extra: str | None = None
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
