"""Marked text: decoded ids, in which each marker token is one symbol that no text can hold.

A marker is an added token such as `<tool_call>`. Its symbol is a lone surrogate, which decoding
never gives. So plain string operations tell the token from the same letters in ordinary tokens.
"""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from tokenry.errors import UnknownIdError

if TYPE_CHECKING:
    from tokenry import Tokenizer

#: Every symbol, for use in a regex's character class.
SYMBOLS = "\ud800-\udfff"
#: The symbol that follows a reply's last id.
END = "\udfff"
#: A marker, or text in a marker's shape, such as `</invoke>` or `[END FINAL RESPONSE]`.
TAG = re.compile(rf"[{SYMBOLS}]|<[^<>\s\"]+>|\[/?[A-Z][A-Z_ ]+\]")
_SYMBOL = re.compile(f"[{SYMBOLS}]")
_LETTER, _PUNCTUATION = re.compile(r"[^\W\d_]"), re.compile(r"[^\w\s]")


class TokenBytes(dict[int, bytes]):
    """The bytes of each id, looked up once. An id that the vocabulary lacks has none."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def __missing__(self, token_id: int) -> bytes:
        try:
            data = self[token_id] = self._tokenizer.token_bytes(token_id)
        except UnknownIdError:
            # Many models have more embeddings than tokens, and can sample one of the spare ids.
            return b""
        return data


class Markers:
    """Gives a symbol to each marker that a chat format is seen to write."""

    def __init__(self, tokenizer: Tokenizer, token_bytes: TokenBytes) -> None:
        self.token_bytes = token_bytes
        self.symbols: dict[int, str] = {}
        self.ids: dict[str, int] = {}
        self._spellings = {ord(END): ""}
        self._code_points = itertools.count(0xD800)
        self._special_ids = frozenset(tokenizer.special_tokens.values())
        # Vocabularies also add words and runs of spaces, which mark nothing.
        self._names = {
            token_id: token.content
            for token, token_id in tokenizer.added_tokens.items()
            if token.special
            or (_LETTER.search(token.content) and _PUNCTUATION.search(token.content))
        }

    def symbol(self, token_id: int) -> str:
        """Return a token's symbol, and make one if it has none."""
        if token_id not in self.symbols:
            symbol = chr(next(self._code_points))
            spelling = self._names.get(token_id) or self.token_bytes[token_id].decode(
                errors="replace"
            )
            self._spellings[ord(symbol)], self.ids[symbol] = spelling, token_id
            self.symbols.setdefault(token_id, symbol)
        return self.symbols[token_id]

    def named(self, spelling: str) -> str:
        """Return the symbol of the marker with this spelling, or else the spelling."""
        found = (token_id for token_id, name in self._names.items() if name == spelling)
        return next(map(self.symbol, found), spelling)

    def matching(self, spelling: re.Pattern[str]) -> list[str]:
        """Return the symbols of the markers whose spelling matches."""
        names = self._names.items()
        return [self.symbol(token_id) for token_id, name in names if spelling.fullmatch(name)]

    def is_special(self, symbol: str) -> bool:
        """Say whether a symbol stands for a special token."""
        return self.ids[symbol] in self._special_ids

    def learn(self, ids: list[int]) -> str:
        """Return the marked text of ids that a chat format wrote."""
        for token_id in sorted(self._names.keys() & ids):
            self.symbol(token_id)
        return self.mark(ids)

    def mark(self, ids: Iterable[int]) -> str:
        """Return the marked text of any ids. A marker that no format wrote is its spelling."""
        return "".join(self.pieces(ids))

    def pieces(self, ids: Iterable[int]) -> Iterator[str]:
        """Yield the marked text that each id completes."""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        for token_id in ids:
            if token_id in self.symbols:
                yield decoder.decode(b"", final=True) + self.symbols[token_id]
            else:
                yield decoder.decode(self.token_bytes[token_id])

    def spell(self, text: str) -> str:
        """Return ordinary text, with each marker spelled out."""
        return text.translate(self._spellings) if _SYMBOL.search(text) else text


def symbols_in(text: str) -> list[str]:
    """Return the symbols of a marked text, in order."""
    return _SYMBOL.findall(text)
