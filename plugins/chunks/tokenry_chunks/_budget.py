"""A text, a number of tokens, and the means to count a slice of the text against it."""

import operator
from itertools import repeat
from typing import Any

from tokenry import LengthError, Tokenizer

_GUESSES = 4  # after which a search halves its range, in case tokens are spread unevenly


class Budget:
    """`tokens` is what `max_tokens` leaves for text, beside the special tokens that are added."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        text: str,
        max_tokens: int,
        add_special_tokens: bool,
        parse_special: Any,
    ) -> None:
        if not isinstance(text, str):
            raise TypeError(f"The text must be a str, not {type(text).__name__}.")
        self.tokenizer, self.text, self.parse_special = tokenizer, text, parse_special
        self._max_tokens = operator.index(max_tokens)
        self._added = tokenizer.count(
            "", add_special_tokens=add_special_tokens, parse_special=parse_special
        )
        self._empty_count = tokenizer.count("", parse_special=parse_special)
        self.tokens = self._max_tokens - self._added
        if self.tokens < 0:
            raise self.too_small("anything")

    def too_small(self, what: str) -> LengthError:
        """Return the error for something that no slice can hold."""
        taken = f", of which special tokens take {self._added}," if self._added else ""
        return LengthError(
            f"max_tokens={self._max_tokens}{taken} leaves no room for {what}. Raise it."
        )

    def count(self, start: int, end: int) -> int:
        """Return the tokens of a slice that is encoded alone."""
        # To subtract the added tokens is quicker than to ask for a count without them.
        tokens = self.tokenizer.count(self.text[start:end], parse_special=self.parse_special)
        return tokens - self._empty_count

    def count_spans(self, starts: list[int], ends: list[int]) -> list[int]:
        """Return about the tokens that each of some spans has inside the text."""
        spans = map(self.text.__getitem__, map(slice, starts, ends))
        # The space after a sentence is part of the next word's token, and no token of its own.
        texts = list(map(str.removesuffix, spans, repeat(" ")))
        counts = self.tokenizer.count_batch(
            texts, add_special_tokens=False, parse_special=self.parse_special
        )
        return list(counts)

    def reach(self, anchor: int, bound: int, room: int, density: float) -> int:
        """Return about how far from `anchor` towards `bound` a slice of `room` tokens reaches.

        The slice does fit. `density`, in characters for each token, is only for the first guess.
        """
        available, direction = abs(bound - anchor), 1 if bound > anchor else -1
        fitting, fitting_tokens = 0, 0
        excess, excess_tokens = available + 1, 0
        length, attempts = int(room * density), 0
        while fitting + 1 < excess:
            length = min(max(length, fitting + 1), excess - 1)
            tokens = self.count(*sorted((anchor, anchor + direction * length)))
            attempts += 1
            if tokens > room:
                excess, excess_tokens = length, tokens
            else:
                fitting, fitting_tokens = length, tokens
                if tokens == room:
                    break
            if excess > available:
                # Growth has a cap, so that text with few tokens does not reach far past the room.
                growth = min((room + 0.5) / max(tokens, 1), 4)
                length = int(length * (growth if attempts < _GUESSES else max(growth, 2)))
            elif attempts < _GUESSES:
                share = (room + 0.5 - fitting_tokens) / (excess_tokens - fitting_tokens)
                length = fitting + int((excess - fitting) * share)
            else:
                length = (fitting + excess) // 2
        return anchor + direction * fitting
