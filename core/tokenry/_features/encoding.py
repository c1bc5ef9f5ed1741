"""An encoded text or pair, with what is known of each token."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tokenry._contract.protocols import Spans
from tokenry._registry.registry import registry

_FIELDS = ("ids", "tokens", "offsets", "word_ids", "sequence_ids", "type_ids", "special_mask")


class Part(NamedTuple):
    """A filled slot of the template: the tokens of text number `sequence`, or of none."""

    spans: Spans
    sequence: int | None
    type_id: int

    @classmethod
    def outside_text(cls, token_id: int, type_id: int, count: int = 1) -> Part:
        """Return a token of the template, or a run of padding."""
        no_words: list[Any] = [None] * count
        return cls(Spans([token_id] * count, [(0, 0)] * count, no_words), None, type_id)


class Encoding:
    """Lists with one entry for each token. Offsets count code points of the caller's string.

    The template's tokens and padding have the offsets `(0, 0)`, no word, no sequence and a 1 in
    `special_mask`. A look-up that finds nothing returns None. A token's index works as a list's.
    """

    #: Gives an id's bytes, with which a notebook draws the tokens. A pickled copy has lost it.
    spell: Callable[[int], bytes] | None = None

    def __init__(
        self, parts: list[Part], name: Callable[[int], str | None], spell: Any = None
    ) -> None:
        self._parts, self._name, self.spell = parts, name, spell

    def _joined(self, column: Callable[[Part], Sequence[Any]]) -> list[Any]:
        joined: list[Any] = []
        for values in map(column, self._parts):
            # An engine's offsets and word ids become Python's objects only now, if ever.
            listed = values.tolist() if hasattr(values, "tolist") else values
            if len(self._parts) == 1 and isinstance(listed, list):
                return listed  # a long text with no special tokens around it needs no copy
            joined += listed
        return joined

    @cached_property
    def ids(self) -> list[int]:
        """The ids."""
        return self._joined(lambda part: part.spans.ids)

    @cached_property
    def tokens(self) -> list[str]:
        """The names of the ids."""
        return [self._name(token_id) or "" for token_id in self.ids]

    @cached_property
    def offsets(self) -> list[tuple[int, int]]:
        """Each token's `(start, end)` in its text or, for a list of words, in its word."""
        return self._joined(lambda part: part.spans.offsets)

    @cached_property
    def word_ids(self) -> list[int | None]:
        """The number of each token's word within its text."""
        return self._joined(lambda part: part.spans.word_ids)

    @cached_property
    def sequence_ids(self) -> list[int | None]:
        """0 for the tokens of the first text, and 1 for those of the second."""
        return self._joined(lambda part: [part.sequence] * len(part.spans.ids))

    @cached_property
    def type_ids(self) -> list[int]:
        """The segment numbers that models like BERT take."""
        return self._joined(lambda part: [part.type_id] * len(part.spans.ids))

    @cached_property
    def special_mask(self) -> list[int]:
        """1 for the tokens that the template or padding put in."""
        return [int(sequence is None) for sequence in self.sequence_ids]

    # The look-ups read tables that are made on first use, so that asking about every character
    # or word of a text costs no more than the text is long.

    @cached_property
    def _character_tables(self) -> dict[int, _CharacterTable]:
        sequences = {it for it in self.sequence_ids if it is not None}
        return {it: _CharacterTable(self, it) for it in sequences}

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
        table = self._character_tables.get(sequence)
        return None if table is None else table.token_at(char)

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


class _CharacterTable:
    """The first token that covers each character of one text.

    Bisecting the offsets would not do: they start again at each word of a list of words.
    """

    def __init__(self, encoding: Encoding, sequence: int) -> None:
        tokens = [index for index, it in enumerate(encoding.sequence_ids) if it == sequence]
        offsets = encoding.offsets
        # A window may lie far into its text, and pays only for its own stretch.
        self._origin = min(offsets[index][0] for index in tokens)
        length = max(offsets[index][1] for index in tokens) - self._origin
        self._tokens: list[int | None] = [None] * length
        for index in reversed(tokens):  # where tokens share a character, the first is written last
            start, end = offsets[index]
            self._tokens[start - self._origin : end - self._origin] = [index] * (end - start)

    def token_at(self, char: int) -> int | None:
        position = char - self._origin
        return self._tokens[int(position)] if 0 <= position < len(self._tokens) else None
