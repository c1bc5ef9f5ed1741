"""An encoded text or pair, with what is known of each token."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from tokenry._registry.registry import registry

_FIELDS = ("ids", "tokens", "offsets", "word_ids", "sequence_ids", "type_ids", "special_mask")


class Encoding:
    """Lists with one entry for each token. A look-up that finds nothing returns None.

    Padding and the post-processor's tokens have the offsets `(0, 0)`, no word and no sequence.
    """

    ids: list[int]
    tokens: list[str]
    offsets: list[tuple[int, int]]
    """Each token's `(start, end)`, in code points of its text or, in a list of words, its word."""
    word_ids: list[int | None]
    sequence_ids: list[int | None]
    """0 for the tokens of the first text, and 1 for those of the second."""
    type_ids: list[int]
    special_mask: list[int]
    """1 for padding and the post-processor's tokens."""
    spell: Callable[[int], bytes] | None = None
    """Gives an id's bytes, with which a notebook draws the tokens. A pickled copy has lost it."""

    # With these tables, asking about every character or word costs no more than the text is long.

    @cached_property
    def _character_tokens(self) -> dict[int | None, dict[int, int]]:
        """The first token that covers each character, for each sequence."""
        tables: dict[int | None, dict[int, int]] = {}
        for index in reversed(range(len(self))):
            characters = dict.fromkeys(range(*self.offsets[index]), index)
            tables.setdefault(self.sequence_ids[index], {}).update(characters)
        return tables

    @cached_property
    def _word_tokens(self) -> dict[tuple[int | None, int | None], tuple[int, int]]:
        """The `(start, end)` of the tokens of each word and sequence."""
        spans: dict[tuple[int | None, int | None], tuple[int, int]] = {}
        for index, owner in enumerate(zip(self.word_ids, self.sequence_ids, strict=True)):
            start, _ = spans.get(owner, (index, index))
            spans[owner] = (start, index + 1)
        return spans

    def char_to_token(self, char: int, sequence: int = 0) -> int | None:
        """Return the index of the first token that covers a character."""
        return self._character_tokens.get(sequence, {}).get(char)

    def char_to_word(self, char: int, sequence: int = 0) -> int | None:
        """Return the word that holds a character."""
        token = self.char_to_token(char, sequence)
        return None if token is None else self.word_ids[token]

    def token_to_chars(self, token: int) -> tuple[int, int] | None:
        """Return the offsets of the token at an index."""
        return None if self.sequence_ids[token] is None else self.offsets[token]

    def token_to_word(self, token: int) -> int | None:
        """Return the word of the token at an index."""
        return self.word_ids[token]

    def word_to_tokens(self, word: int, sequence: int = 0) -> tuple[int, int] | None:
        """Return the `(start, end)` of a word's tokens."""
        return self._word_tokens.get((word, sequence))

    def word_to_chars(self, word: int, sequence: int = 0) -> tuple[int, int] | None:
        """Return the `(start, end)` of a word's characters."""
        tokens = self.word_to_tokens(word, sequence)
        if tokens is None:
            return None
        start, end = tokens
        return self.offsets[start][0], self.offsets[end - 1][1]

    def __len__(self) -> int:
        return len(self.ids)

    def __getstate__(self) -> dict[str, Any]:
        return {field: getattr(self, field) for field in _FIELDS}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoding) and self.__getstate__() == other.__getstate__()

    def __repr__(self) -> str:
        return f"<Encoding of {len(self)} tokens>"

    def _repr_html_(self) -> Any:
        return registry().ask("tokenry_html", value=self)
