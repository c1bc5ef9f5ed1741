"""The rows behind a `BatchEncoding`, which answer `word_ids` and the other look-ups."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from tokenry import ChatError, Encoding, LengthError, OptionError


class Row:
    """A padded `tokenry.Encoding` under the names of `tokenizers.Encoding`."""

    def __init__(self, encoding: Encoding, attention_mask: list[int], n_sequences: int) -> None:
        self._encoding = encoding
        self.attention_mask = attention_mask
        self.n_sequences = n_sequences
        self.find_overflowing: Callable[[], list[Row]] = list

    def __getstate__(self) -> dict[str, Any]:
        # The function holds a whole tokenizer, so a pickle gets its result in its place.
        try:
            overflowing = self.overflowing
        except (OptionError, LengthError):  # these keywords of the call allow no windows
            overflowing = []
        return vars(self) | {"find_overflowing": partial(list, overflowing)}

    @property
    def overflowing(self) -> list[Row]:
        """The windows that hold what truncation cut off this row's text."""
        return self.find_overflowing()

    ids = property(lambda self: list(self._encoding.ids))
    tokens = property(lambda self: list(self._encoding.tokens))
    offsets = property(lambda self: list(self._encoding.offsets))
    type_ids = property(lambda self: list(self._encoding.type_ids))
    word_ids = property(lambda self: list(self._encoding.word_ids))
    sequence_ids = property(lambda self: list(self._encoding.sequence_ids))
    special_tokens_mask = property(lambda self: list(self._encoding.special_mask))

    def __len__(self) -> int:
        return len(self._encoding)

    def __repr__(self) -> str:
        return f"Encoding(num_tokens={len(self)})"

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        return self._encoding.char_to_token(char_pos, sequence_index)

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        return self._encoding.char_to_word(char_pos, sequence_index)

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        return self._encoding.word_to_tokens(word_index, sequence_index)

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        return self._encoding.word_to_chars(word_index, sequence_index)

    # Past the end of the row, `tokenizers` answers None.

    def token_to_chars(self, token_index: int) -> tuple[int, int] | None:
        return self._encoding.token_to_chars(token_index) if token_index < len(self) else None

    def token_to_word(self, token_index: int) -> int | None:
        return self._encoding.token_to_word(token_index) if token_index < len(self) else None

    def token_to_sequence(self, token_index: int) -> int | None:
        return self._encoding.sequence_ids[token_index] if token_index < len(self) else None


class LazyRows(Sequence[Row]):
    """Rows that are made on first use. Offsets cost more than ids, and most callers need none."""

    def __init__(self, count: int, make: Callable[[], list[Row]]) -> None:
        self._count = count
        self._make = make

    @cached_property
    def _rows(self) -> list[Row]:
        return self._make()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker sends the rows, and not a whole tokenizer with every batch.
        try:
            return list, (self._rows,)
        except ChatError:  # a guarded chat may have ids and no rows
            return type(None), ()
