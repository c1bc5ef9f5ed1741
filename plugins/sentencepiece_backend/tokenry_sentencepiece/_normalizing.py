"""What some models do to text before SentencePiece sees it."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

_QUOTES = re.compile("``|''")


class Normalizer:
    """Plain quotes, then no accents, then lower case, each if asked for."""

    def __init__(self, plain_quotes: bool, strip_accents: bool, lowercase: bool) -> None:
        self._plain_quotes, self._strip_accents, self._lowercase = (
            plain_quotes,
            strip_accents,
            lowercase,
        )
        self._character = lru_cache(maxsize=2**16)(self._folded)

    def _folded(self, text: str) -> str:
        if self._strip_accents:
            decomposed = unicodedata.normalize("NFKD", text)
            text = "".join(it for it in decomposed if unicodedata.category(it)[0] != "M")
        return text.lower() if self._lowercase else text

    def normalize(self, text: str) -> str:
        """Return the normalised text."""
        if self._plain_quotes:
            text = text.replace("``", '"').replace("''", '"')
        if not (self._lowercase or self._strip_accents):
            return text
        if text.isascii():
            return text.lower() if self._lowercase else text
        # A character at a time, as `tokenizers` does it: a final sigma is no different.
        return "".join(map(self._character, text))

    def align(self, text: str) -> list[tuple[int, int]]:
        """Return, for each normalised character, its span in `text`."""
        quotes = {it.start() for it in _QUOTES.finditer(text)} if self._plain_quotes else set()
        spans: list[tuple[int, int]] = []
        for index, character in enumerate(text):
            if index in quotes:
                spans.append((index, index + 2))
            elif index - 1 not in quotes:
                spans += [(index, index + 1)] * len(self._character(character))
        return spans
