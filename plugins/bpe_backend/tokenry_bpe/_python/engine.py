"""The backend and the engine: find added tokens, normalise, pre-tokenize, and run the model."""

from __future__ import annotations

import copy
from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, repeat
from typing import TYPE_CHECKING

from tokenry.plugin import AddedToken, AddedTokenSplitter, Spans, flattened
from tokenry_bpe._components import (
    Bpe,
    Components,
    SentencePiece,
    Unigram,
    Vocabulary,
    WordPiece,
    roles_of,
)
from tokenry_bpe._python.bpe import BpeModel
from tokenry_bpe._python.decoder import TokenDecoder
from tokenry_bpe._python.draws import Chance, Draws
from tokenry_bpe._python.piece import Piece, Token
from tokenry_bpe._python.preparation import Preparation
from tokenry_bpe._python.sentencepiece import SentencePieceModel
from tokenry_bpe._python.unigram import UnigramModel
from tokenry_bpe._python.wordpiece import WordPieceModel
from tokenry_bpe._unicode import contains, named

if TYPE_CHECKING:
    from typing_extensions import Buffer

_MAX_CACHED_PIECES = 2**16
_MAX_CACHED_LENGTH = 64

Model = BpeModel | WordPieceModel | UnigramModel | SentencePieceModel
Words = list[list[Token]]


class PythonBackend:
    """A vocabulary with its components."""

    def __init__(self, vocabulary: Vocabulary, components: Components) -> None:
        self.vocabulary = vocabulary
        self.components = components
        self.preparation = Preparation(components)
        self.model = self.model_without(frozenset())
        # Only Unigram can give one name several ids.
        self.names = {token_id: name for token_id, (name, _) in enumerate(vocabulary.scored)}
        self.names |= {token_id: name for name, token_id in vocabulary.ids.items()}

        self.added_tokens = components.added_tokens
        self.roles = roles_of(components, self.names.get)
        self.vocab_size = max(self.names) + 1
        self.token_to_id = vocabulary.ids.get
        self.id_to_token = self.names.get
        self._engine = self.with_added_tokens({})
        self.encode = self._engine.encode

    def model_without(self, hidden: frozenset[int]) -> Model:
        """Build the model. Unigram's search would find special tokens, unless they are hidden."""
        match self.components.algorithm:
            case Bpe() as bpe:
                return BpeModel(bpe, self.vocabulary)
            case WordPiece() as wordpiece:
                return WordPieceModel(wordpiece, self.vocabulary)
            case Unigram() as unigram:
                return UnigramModel(unigram, self.vocabulary.scored, hidden)
            case SentencePiece() as sentencepiece:
                return SentencePieceModel(sentencepiece, self.vocabulary.scored)

    def get_vocab(self) -> Mapping[str, int]:
        return self.vocabulary.ids

    def normalize(self, text: str) -> str:
        return self.preparation.normalize(Piece.of(text)).text

    def can_emit(self, token_id: int) -> bool:
        return token_id in self.names and self.model.can_emit(self.names[token_id])

    def decode(self, ids: Sequence[int]) -> bytes:
        return b"".join(map(self._engine.token_bytes, ids))

    def with_added_tokens(self, added: Mapping[AddedToken, int]) -> PythonEngine:
        return PythonEngine(self, added)


class PythonEngine:
    """Implements `tokenry.plugin.Engine`. Given a `Chance`, it samples."""

    def __init__(self, backend: PythonBackend, added: Mapping[AddedToken, int]) -> None:
        self._backend = backend
        self._model = backend.model
        self._cache: dict[str, list[Token]] = {}
        self._splitter = AddedTokenSplitter(added, backend.normalize, backend.id_to_token, _is_word)
        self._decoder = TokenDecoder(
            backend.components.decoding, backend.names, self._splitter.decoded
        )
        self.token_bytes = self._decoder.middle

    def ignoring(self, ids: frozenset[int]) -> PythonEngine:
        engine = copy.copy(self)
        engine._splitter = self._splitter.ignoring(ids)
        if isinstance(self._model, UnigramModel):
            engine._model, engine._cache = self._backend.model_without(ids), {}
        return engine

    def _normalized(self, text: str, offset: int) -> tuple[str, Piece]:
        piece = self._backend.preparation.normalize(Piece.of(text, offset))
        return piece.text, piece

    def _pieces(self, text: str, chance: Chance | None) -> Iterator[tuple[Piece, Words]]:
        """Yield each added token and each piece between them, with the tokens of its words."""
        chances: Iterator[Chance | None] = repeat(None)
        if chance:
            chances = (chance._replace(draws=chance.draws.part(number)) for number in count())
        for token_id, part, offset, start, whole in self._splitter.split(text, self._normalized):
            segment = whole.part(start, start + len(part)) if whole else Piece.of(part, offset)
            if token_id is not None:
                yield segment, [[(token_id, 0, len(part.encode()))]]
                continue
            for piece in self._backend.preparation.split(segment):
                yield piece, self._words(piece, next(chances))

    def _words(self, piece: Piece, chance: Chance | None) -> Words:
        model, text = self._model, piece.text
        if isinstance(model, SentencePieceModel):
            return model.words(text, piece.is_first, chance)
        if chance and not isinstance(model, WordPieceModel):
            return [model.sample(text, chance)]
        # Most words repeat, so the tokens of short ones are kept.
        tokens = self._cache.get(text)
        if tokens is None:
            tokens = model.tokenize(text)
            if len(self._cache) >= _MAX_CACHED_PIECES:
                self._cache.clear()
            if len(text) <= _MAX_CACHED_LENGTH:
                self._cache[text] = tokens
        return [tokens]

    def encode(self, text: str, chance: Chance | None = None) -> list[int]:
        pieces = self._pieces(text, chance)
        return [token_id for _, words in pieces for tokens in words for token_id, _, _ in tokens]

    def count(self, text: str) -> int:
        return len(self.encode(text))

    def encode_batch(
        self, texts: list[str], prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[Buffer, Buffer]:
        return flattened(map(self.encode, texts), prefix, suffix)

    def encode_spans(self, text: str, chance: Chance | None = None) -> Spans:
        ids, offsets, word_ids, word_numbers = [], [], [], count()
        for piece, words in self._pieces(text, chance):
            locate = piece.locator()
            for tokens, number in zip(words, word_numbers, strict=False):
                for token_id, start, end in tokens:
                    ids.append(token_id)
                    offsets.append(locate(start, end))
                    word_ids.append(number)
        return Spans(ids, offsets, word_ids)

    def decode(self, ids: list[int]) -> str:
        return self.decode_bytes(ids).decode(errors="replace")

    def decode_bytes(self, ids: list[int]) -> bytes:
        # The array refuses a float, which a dictionary would take for the integer.
        return self._decoder.decode(array("I", ids))


class PythonSampler:
    """Implements `_sampling.Sampler`."""

    def __init__(self, engine: PythonEngine, strength: float) -> None:
        self._engine, self._strength = engine, strength

    def encode(self, text: str, key: int, number: int) -> list[int]:
        return self._engine.encode(text, Chance(self._strength, Draws(key).part(number)))

    def encode_spans(self, text: str, key: int, number: int) -> Spans:
        return self._engine.encode_spans(text, Chance(self._strength, Draws(key).part(number)))


def _is_word(character: str) -> bool:
    return contains(named("word"), character)
