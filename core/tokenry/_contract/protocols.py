"""What the core asks of a backend: the little that it must supply, and what it may."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from typing_extensions import Buffer


class AddedToken(NamedTuple):
    """A token that is found in the text before the rest is encoded.

    `lstrip` and `rstrip` take the whitespace on that side with it. `single_word` keeps it from
    matching inside a word. `normalized` matches it in the normalised text, and defaults to
    true for ordinary tokens and to false for special ones.
    """

    content: str
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False
    normalized: bool | None = None
    special: bool = False


class Spans(NamedTuple):
    """Ids, with each one's `(start, end)` in code points and the number of its word, from 0."""

    ids: list[int]
    offsets: Sequence[tuple[int, int]]
    word_ids: Sequence[int]


class Encoder(Protocol):
    """Turns text into ids."""

    def encode(self, text: str) -> list[int]:
        """Encode one segment of text: not empty, with no added token and no surrogate."""


class Decoder(Protocol):
    """Turns ids into bytes."""

    def decode(self, ids: Sequence[int]) -> bytes:
        """Return the bytes of a run of the vocabulary's ids. They need not be valid UTF-8."""


class Backend(Encoder, Decoder, Protocol):
    """All that a backend must supply. It is shared between threads and never changes.

    It may set `decodes_by_token = True` if, once a text has begun, each id adds the same bytes
    whatever stands around it. A stream then decodes each id only once.
    """

    def get_vocab(self) -> Mapping[str, int]:
        """Return each token's name and id."""


class SupportsOffsets(Protocol):
    """Optional, for a backend: offsets and word ids."""

    def encode_spans(self, text: str) -> Spans:
        """Encode as `encode` does, with spans.

        Where a word may have no tokens, `word_ids` ends with an extra entry: the number of words.
        """


class SupportsNormalization(Protocol):
    """Optional, for a backend: text is normalised before added tokens are matched."""

    def normalize(self, text: str) -> str:
        """Return the normalised text."""

    def align(self, text: str) -> Sequence[tuple[int, int]]:
        """Return the span in `text` of each normalised character. Only offsets need this."""


class SupportsBatches(Protocol):
    """Optional, for a backend: many segments at once."""

    def encode_batch(self, texts: Sequence[str], threads: int) -> Sequence[Sequence[int]]:
        """Encode each text as `encode` does. Rows are lists or uint32 memoryviews."""


class SupportsSampling(Protocol):
    """Optional, for a backend: random segmentations, for `Tokenizer.with_sampling`."""

    def with_sampling(
        self, *, dropout: float | None, alpha: float | None, seed: int | None
    ) -> Backend:
        """Return a backend that samples, or raise `OptionError` for the wrong argument."""


class SupportsAddedTokens(Protocol):
    """Optional, for a backend: it matches added tokens itself, and the core calls its engine."""

    def with_added_tokens(self, added: Mapping[AddedToken, int]) -> Engine:
        """Return an engine for these tokens, which are in order of id, `normalized` settled.

        Two special tokens may share an id, which decodes as the first.
        """


class Engine(Protocol):
    """A backend together with its added tokens. The core builds one if the backend does not.

    Tokens that are not `normalized` are found first, leftmost and longest. What lies between
    them is normalised, and the others are found there by their normalised spelling. Where that
    is empty or repeats an earlier token's, the token never matches. A match that is ignored or
    breaks `single_word` stays text, and the search goes on after it.

    An added token decodes as that spelling, and a special one as its content. One that is not
    special and has an id of the vocabulary decodes as the vocabulary's token.

    Given a surrogate or something that is no `str`, the encoding methods raise
    `UnicodeEncodeError` or `TypeError`. Given anything but known ids, the decoding methods
    raise `LookupError`, `OverflowError` or `TypeError`. The core then repairs or explains.
    """

    def ignoring(self, ids: frozenset[int]) -> Engine:
        """Return an engine that leaves these added tokens as text."""

    def encode(self, text: str) -> list[int]:
        """Encode a whole text, without the post-processor's tokens."""

    def count(self, text: str) -> int:
        """Return `len(encode(text))`."""

    def encode_batch(
        self, texts: list[str], prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[Buffer, Buffer]:
        """Return the ids (uint32), each text's within `prefix` and `suffix`, and int64 bounds."""

    def encode_spans(self, text: str) -> Spans:
        """Encode with offsets that are not trimmed. An added token is a word of its own."""

    def decode(self, ids: list[int]) -> str:
        """Return `decode_bytes(ids)` as text, with `errors="replace"`."""

    def decode_bytes(self, ids: list[int]) -> bytes:
        """Return the bytes of a whole text."""

    def token_bytes(self, token_id: int) -> bytes:
        """Return the bytes that an id stands for in the middle of a text."""


def spell_added(
    added: Mapping[AddedToken, int],
    normalize: Callable[[str], str],
    id_to_token: Callable[[int], str | None],
) -> tuple[dict[AddedToken, str], dict[int, str]]:
    """Apply `Engine`'s rules of spelling, given the backend's normaliser and its own vocabulary.

    Returns the spelling that finds each token that can match, and the text of each id that does
    not decode through the vocabulary.
    """
    found_by: dict[AddedToken, str] = {}
    decoded: dict[int, str] = {}
    taken: set[str] = set()
    for token, token_id in added.items():
        spelling = normalize(token.content) if token.normalized else token.content
        if spelling and not (token.normalized and spelling in taken):
            found_by[token] = spelling
        if token.normalized:
            taken.add(spelling)
        if token.special:
            decoded.setdefault(token_id, token.content)
        elif id_to_token(token_id) is None:
            decoded.setdefault(token_id, spelling)
    return found_by, decoded
