"""The plain Python engine: normalise, split into pieces, spell each in bytes, merge.

Tokens are handled by name, in which each character stands for one byte.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from tokenry.plugin import Spans, bytes_to_name, name_to_bytes
from tokenry_bpe import _nfc
from tokenry_bpe._merge import merge
from tokenry_bpe._recipe import Recipe, Vocabulary
from tokenry_bpe._split import Splitter
from tokenry_bpe._unicode import contains, named

_MAX_CACHED_PIECES = 2**16
_MAX_CACHED_BYTES = 64


class PythonBackend:
    """Byte-level BPE for one stretch of text. The core finds the added tokens."""

    def __init__(self, vocabulary: Vocabulary, recipe: Recipe) -> None:
        self.added_tokens = recipe.added_tokens
        self.roles = recipe.roles
        self._recipe = recipe
        self._splitter = Splitter(recipe.steps)
        self._byte_splitter = Splitter(recipe.byte_steps)
        self._ids = vocabulary.ids
        self._names = {token_id: name for name, token_id in vocabulary.ids.items()}
        self._whole_pieces = vocabulary.whole_pieces
        self._merge_ranks = None
        if vocabulary.merges is not None:
            self._merge_ranks = {(a, b): rank for rank, (a, b) in enumerate(vocabulary.merges)}
        self._cache: dict[bytes, list[int]] = {}

    def get_vocab(self) -> Mapping[str, int]:
        return self._ids

    def normalize(self, text: str) -> str:
        return _nfc.normalize(text) if self._recipe.nfc else text

    def align(self, text: str) -> Sequence[tuple[int, int]]:
        return _nfc.align(text) if self._recipe.nfc else [(at, at + 1) for at in range(len(text))]

    def is_word_character(self, character: str) -> bool:
        return contains(named("word"), character)

    def can_emit(self, token_id: int) -> bool:
        name = self._names.get(token_id)
        return name is not None and (self._whole_pieces or len(name) == 1 or name in self._merged)

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for _, piece in self._splitter.split(self._prefix(text) + text):
            for _, word in self._split_bytes(piece):
                ids += self._encode_word(word)
        return ids

    def encode_spans(self, text: str) -> Spans:
        ids, offsets, word_ids = [], [], []
        words = list(self._located_words(text))
        for number, (word, origins) in enumerate(words):
            # `tokenizers` measures names in UTF-8, which shows only where bytes are dropped.
            named_bytes = zip(origins, bytes_to_name(word), strict=True)
            origins = [origin for origin, character in named_bytes for _ in character.encode()]
            start = 0
            for token_id in self._encode_word(word):
                end = start + len(self._names[token_id].encode())
                ids.append(token_id)
                offsets.append((origins[start], origins[end - 1] + 1))
                word_ids.append(number)
                start = end
        return Spans(ids, offsets, [*word_ids, len(words)])

    def decode(self, ids: Sequence[int]) -> bytes:
        names = (self._names[token_id] for token_id in ids)
        return b"".join(name_to_bytes(name) or name.encode() for name in names)

    def _prefix(self, text: str) -> str:
        return " " if self._recipe.prefix_space and text and not text.startswith(" ") else ""

    def _split_bytes(self, piece: str) -> list[tuple[int, bytes]]:
        if not self._recipe.byte_steps:
            return [(0, piece.encode())]
        words = self._byte_splitter.split(piece.encode().decode("latin-1"))
        return [(start, word.encode("latin-1")) for start, word in words]

    def _located_words(self, text: str) -> Iterator[tuple[bytes, list[int]]]:
        """Yield each word with the place in `text` of each byte. A prefix space is at 0."""
        prefix = self._prefix(text)
        for offset, piece in self._splitter.split(prefix + text):
            places = enumerate(piece, offset - len(prefix))
            origins = [max(at, 0) for at, character in places for _ in character.encode()]
            for start, word in self._split_bytes(piece):
                yield word, origins[start : start + len(word)]

    def _encode_word(self, word: bytes) -> list[int]:
        ids = self._cache.get(word)
        if ids is None:
            ids = [self._ids[token] for token in self._tokenize(bytes_to_name(word))]
            if len(self._cache) >= _MAX_CACHED_PIECES:
                self._cache.clear()
            if len(word) <= _MAX_CACHED_BYTES:
                self._cache[word] = ids
        return ids

    def _tokenize(self, name: str) -> list[str]:
        if self._whole_pieces and name in self._ids:
            return [name]
        # As in `tokenizers`, a byte that has no token is dropped, and its neighbours may merge.
        return merge("".join(byte for byte in name if byte in self._ids), self._rank)

    def _rank(self, left: str, right: str) -> int | None:
        if self._merge_ranks is None:
            return self._ids.get(left + right)
        return self._merge_ranks.get((left, right))

    @cached_property
    def _merged(self) -> frozenset[str]:
        return frozenset(left + right for left, right in self._merge_ranks or ())
