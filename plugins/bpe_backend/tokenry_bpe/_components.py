"""What a file is read into, whatever its format and whichever engine runs it.

This is plain data, already checked. The package `_python` states what each step does. Sets that
are named in quotes are those of `unicode.txt`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from tokenry.plugin import AddedToken

Ranges = tuple[tuple[int, int], ...]
"""A set of code points, as sorted and disjoint `(first, last)` pairs."""

MAX_MERGES = 2_000_000
"""The most merges or ranks in a vocabulary: the kernel packs three of their numbers in a word."""

TEXT_BYTES = bytes([*range(0xC0), *range(0xC2, 0xF5)])
"""The bytes that can occur in UTF-8."""


# Pre-tokenizers: each cuts the pieces of the one before. Empty pieces are dropped.


class Pattern(NamedTuple):
    """Cuts at both ends of each match. `scanner` names the kernel's equivalent, if it has one."""

    source: str
    oniguruma: bool
    keep_unmatched: bool
    scanner: str | None


class UnsupportedPattern(ValueError):
    """A regex is malformed, or uses a feature that our engines might read in another way."""


class Runs(NamedTuple):
    """Cuts out runs of `least` to `most` members of a set, and keeps what lies between them."""

    members: Ranges
    least: int
    most: int | None


class Delimited(NamedTuple):
    """Cuts at delimiters: the matches of a literal or a step, or with `invert` what lies between.

    A delimiter is `removed`, or joins the `previous` or the `next` piece unless that is a
    delimiter too, or joins the delimiters that it touches (`contiguous`).
    """

    delimiter: str | Pattern | Runs
    behavior: Literal["removed", "previous", "next", "contiguous"]
    invert: bool


class Words(NamedTuple):
    """Drops "space", and keeps the runs of other characters.

    `bert` also makes a piece of each "punctuation" mark. `word` also cuts wherever a "word"
    character meets one that is not.
    """

    kind: Literal["space", "bert", "word"]


class Metaspace(NamedTuple):
    """Replaces each space with `mark`, puts one in front, and with `split` cuts before each.

    A piece that starts with the mark gets no second. With `first`, only a piece whose first
    character comes from the very first of the caller's text gets one.
    """

    mark: str
    prepend: Literal["always", "first", "never"]
    split: bool


PreTokenizer = Pattern | Runs | Delimited | Words | Metaspace


# Normalizers: each rewrites a segment of text between added tokens.


class NormalForm(NamedTuple):
    """A normal form of Unicode 9."""

    name: Literal["NFC", "NFD", "NFKC", "NFKD"]


class Lowercase(NamedTuple):
    """Lowers each character by itself, so that no sigma is final."""


class Drop(NamedTuple):
    """Removes the characters of a set of `unicode.txt`."""

    members: Literal["marks", "bert_marks", "bert_controls", "nmt_controls"]


class Blank(NamedTuple):
    """Replaces each character of a set of `unicode.txt` with a space."""

    members: Literal["space", "nmt_spaces"]


class SpaceOutChinese(NamedTuple):
    """Puts a space on both sides of each "bert_chinese" character."""


class CharacterMap(NamedTuple):
    """SentencePiece's precompiled map: a size, a double-array trie, and the replacements."""

    data: bytes


class Replace(NamedTuple):
    """Replaces each match of a literal that is not empty, a run, or a regex, which may insert."""

    old: str | Pattern | Runs
    new: str


class Strip(NamedTuple):
    """Removes "space" from the ends."""

    left: bool
    right: bool


class Prepend(NamedTuple):
    """Puts text that is not empty in front of a segment that is not empty."""

    text: str


Normalizer = (
    NormalForm
    | Lowercase
    | Drop
    | Blank
    | SpaceOutChinese
    | CharacterMap
    | Replace
    | Strip
    | Prepend
)


# Models: each turns one piece into ids.


class Bpe(NamedTuple):
    """Merges the characters of a piece, or the names of its bytes.

    All but the first take `prefix`, and the last takes `suffix`. One that has no token becomes
    tokens such as `<0x0A>` with `byte_fallback`, or else `unknown`, or else is dropped. With
    `whole_pieces`, a piece that is a token is not merged at all. `dropout` is the file's own, which
    only `with_sampling` applies.
    """

    whole_pieces: bool = False
    unknown: str | None = None
    fuse_unknown: bool = False
    byte_fallback: bool = False
    prefix: str = ""
    suffix: str = ""
    dropout: float | None = None


class WordPiece(NamedTuple):
    """Takes the longest token each time. A piece that fails or is too long is `unknown`."""

    unknown: str
    prefix: str
    max_characters: int


class Unigram(NamedTuple):
    """Takes the tokens with the highest sum of scores."""

    unknown_id: int | None
    byte_fallback: bool


class SentencePiece(NamedTuple):
    """Normalises a whole segment and finds its pieces, as the library of that name does.

    No search finds the pieces of `hidden_ids`. `dummy_prefix` says which segments get a space: all,
    none, or the `first` of a text. With `first` or `continued` and `trims_spaces`, so does any
    segment that starts with whitespace. With `space_ends_words`, the space goes at the end.
    """

    is_unigram: bool
    unknown_id: int
    byte_fallback: bool
    user_defined_ids: tuple[int, ...]
    hidden_ids: tuple[int, ...]
    character_map: bytes
    dummy_prefix: Literal["always", "first", "continued", "never"]
    trims_spaces: bool
    space_ends_words: bool


Algorithm = Bpe | WordPiece | Unigram | SentencePiece


# Decoding.


class Edit(NamedTuple):
    """A change to a token's name, at these places in the list of ids.

    `replace` replaces each `old` with `new`. `join` removes the prefix `old` from a name that has
    it, and puts `new` in front of any other. `prepend` puts `new` in front of all.
    """

    action: Literal["replace", "join", "prepend"]
    old: str
    new: str
    place: Literal["any", "first", "not first", "last", "not last"] = "any"


class DecodeRules(NamedTuple):
    """How ids become bytes. Added tokens are treated like the rest, except by `byte_names`.

    With `collapse_repeats`, a run of tokens of one name counts once. A name then becomes the
    bytes that it spells (`byte_names`). Or else it goes through `edits` in order, and with
    `byte_fallback` a result such as `<0x0A>` becomes that byte. One `strip` is removed from the
    start of the whole, if it is there.

    With `spares_added`, an added token is its own text, and no edit applies to it. With
    `first_has_text`, a token also counts as first if those before it have decoded to nothing.
    """

    byte_names: bool = False
    byte_fallback: bool = False
    edits: tuple[Edit, ...] = ()
    collapse_repeats: bool = False
    strip: str = ""
    spares_added: bool = False
    first_has_text: bool = False

    @property
    def by_token(self) -> bool:
        """Whether each token after the first gives the same bytes wherever it stands."""
        return not self.collapse_repeats and not any("last" in edit.place for edit in self.edits)


class Components(NamedTuple):
    """All that a file says besides its vocabulary.

    Text goes through `normalizers`, then `pre_tokenizers`, then `algorithm`. With `byte_level`,
    the algorithm is `Bpe` and sees the names of a piece's bytes. `prefix_space` then puts a space
    before a segment that has none, and `byte_pre_tokenizers` cut the bytes of each piece.
    """

    pre_tokenizers: tuple[PreTokenizer, ...]
    byte_pre_tokenizers: tuple[Runs, ...] = ()
    normalizers: tuple[Normalizer, ...] = ()
    prefix_space: bool = False
    byte_level: bool = True
    algorithm: Algorithm = Bpe(whole_pieces=True)
    decoding: DecodeRules = DecodeRules(byte_names=True)
    added_tokens: Mapping[AddedToken, int] = {}
    roles: Mapping[str, str] = {}


class Vocabulary(NamedTuple):
    """Tokens by name, and how they merge or score.

    For `Bpe` without `merges`, any two tokens that spell a third merge, the lowest id first.
    `notes` is JSON that the format needs for its components: for a pipeline, the model with its
    `vocab` and `merges` emptied. For `Unigram`, `scored` has the name and score of each id, and
    of equal names `ids` has the last.
    """

    ids: dict[str, int]
    merges: list[list[str]] | None
    notes: str = ""
    scored: Sequence[tuple[str, float]] = ()


def roles_of(components: Components, id_to_token: Callable[[int], str | None]) -> Mapping[str, str]:
    """Return the components' roles, with the unknown token that Unigram names only by its id."""
    algorithm = components.algorithm
    if isinstance(algorithm, Unigram) and algorithm.unknown_id is not None:
        unknown = id_to_token(algorithm.unknown_id)
        return {"unk_token": unknown} if unknown else {}
    return components.roles


def special_tokens(ids: Mapping[str, int]) -> dict[AddedToken, int]:
    """Describe the special tokens of a format that gives them no flags."""
    return {AddedToken(name, normalized=False, special=True): ids[name] for name in ids}
