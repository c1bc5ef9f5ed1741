"""WordPiece: take the longest token that fits, and go on from its end."""

from __future__ import annotations

from tokenry_bpe._components import Vocabulary, WordPiece
from tokenry_bpe._python.piece import Token


class WordPieceModel:
    """Turns `unaffable` into `un`, `##aff`, `##able`."""

    def __init__(self, rules: WordPiece, vocabulary: Vocabulary) -> None:
        self._rules = rules
        self._ids = vocabulary.ids
        self._longest = max(map(len, vocabulary.ids))

    def tokenize(self, piece: str) -> list[Token]:
        """Return the tokens, or one unknown token if any part of the piece has none."""
        unknown = [(self._ids[self._rules.unknown], 0, len(piece.encode()))]
        if len(piece) > self._rules.max_characters:
            return unknown
        tokens: list[Token] = []
        start = offset = 0
        while start < len(piece):
            prefix = self._rules.prefix if start else ""
            part = piece[start : start + self._longest]
            while part and prefix + part not in self._ids:
                part = part[:-1]
            if not part:
                return unknown
            size = len(part.encode())
            tokens.append((self._ids[prefix + part], offset, offset + size))
            start, offset = start + len(part), offset + size
        return tokens

    def can_emit(self, name: str) -> bool:
        """Say whether some piece may give this token: its own name does."""
        return True
