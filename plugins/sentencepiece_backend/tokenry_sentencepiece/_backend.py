"""A SentencePiece model as a Tokenry backend."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import sentencepiece

from tokenry.plugin import AddedToken, Backend, Source, SourceFile, Spans
from tokenry_sentencepiece import _normalizing, _proto
from tokenry_sentencepiece._parse import check_runnable
from tokenry_sentencepiece._spans import piece_spans


def load(source: Source) -> Backend:
    """Return the backend of a model, which a file beside it may give other ids."""
    if len(source.files) == 1:
        return read(source)

    from tokenry_sentencepiece._vocabulary import with_vocabulary

    return with_vocabulary(source, read)


def read(source: Source) -> SentencePieceBackend:
    """Read a model, and edit it as its family and the options say."""
    proto = _proto.read(source.file)
    check_runnable(source, proto)
    _proto.edit_pieces(proto, source.rules, source.file)
    if "add_prefix_space" in source.options:
        proto.normalizer.add_dummy_prefix = bool(source.options["add_prefix_space"])
    return SentencePieceBackend(proto, source)


def _processor(proto: Any, file: SourceFile) -> Any:
    try:
        return sentencepiece.SentencePieceProcessor(model_proto=proto.SerializeToString())
    except (RuntimeError, OSError, ValueError, IndexError) as error:
        cause = "it has a duplicate piece" if "already defined" in str(error) else "it is damaged"
        raise file.invalid(f"{cause} (sentencepiece says: {error})") from None


class _Continuation:
    """Encodes and decodes the segments that follow an added token."""

    def __init__(self, backend: SentencePieceBackend) -> None:
        self._backend = backend

    def _processor_for(self, text: str) -> Any:
        backend = self._backend
        # A model that strips leading spaces would lose the one between the token and the text.
        keeps_space = backend.trims_spaces and text[0].isspace()
        return backend.processor if backend.always_prefixes or keeps_space else backend.unprefixed

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._processor_for(text).encode(text)
        return ids

    def encode_spans(self, text: str) -> Spans:
        return piece_spans(self._processor_for(text), text, self._backend.space_ends_words)[0]

    def decode(self, ids: Sequence[int]) -> bytes:
        return b"".join(map(self._backend.pieces.__getitem__, ids))


class SentencePieceBackend:
    """Encodes and decodes from the start of a text. Control pieces are its special tokens."""

    decodes_by_token = True

    def __init__(self, proto: Any, source: Source) -> None:
        self.proto, self._file = proto, source.file
        self._names = _proto.names(proto, source.file)
        self.processor = processor = _processor(proto, source.file)
        self._types = [piece.type for piece in proto.pieces]
        self._prefixes = proto.normalizer.add_dummy_prefix
        self.trims_spaces = proto.normalizer.remove_extra_whitespaces
        self.space_ends_words = proto.trainer.treat_whitespace_as_suffix
        self.always_prefixes = "prefix_after_tokens" in source.rules or not self._prefixes
        self.continuation = _Continuation(self)
        self.vocab_size = len(self._names)
        self.id_to_token = self._names.__getitem__
        self.added_tokens = {
            AddedToken(self._names[token_id], normalized=False, special=True): token_id
            for token_id, kind in enumerate(self._types)
            if kind in (_proto.CONTROL, _proto.UNKNOWN)
        }
        ids = {role: getattr(processor, f"{role}_id")() for role in ("bos", "eos", "unk", "pad")}
        self.roles = {
            f"{role}_token": self._names[found] for role, found in ids.items() if found >= 0
        }
        normalizer = _normalizing.normalizer_for(source)
        self.normalize, self.align = normalizer.normalize, normalizer.align

    @cached_property
    def unprefixed(self) -> Any:
        """The model without its dummy prefix."""
        proto = type(self.proto)()
        proto.CopyFrom(self.proto)
        proto.normalizer.add_dummy_prefix = False
        return _processor(proto, self._file)

    @cached_property
    def pieces(self) -> list[bytes]:
        """Each id's bytes in the middle of a text."""
        return [
            bytes.fromhex(name[3:5]) if kind == _proto.BYTE else name.replace("▁", " ").encode()
            for name, kind in zip(self._names, self._types, strict=True)
        ]

    def get_vocab(self) -> dict[str, int]:
        return {name: token_id for token_id, name in enumerate(self._names)}

    def token_to_id(self, token: str) -> int | None:
        token_id: int = self.processor.piece_to_id(token)
        return token_id if self._names[token_id] == token else None

    def can_emit(self, token_id: int) -> bool:
        # A control piece of one character is found all the same by the BPE and character models.
        return bool(self._types[token_id] != _proto.CONTROL or len(self._names[token_id]) == 1)

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self.processor.encode(text)
        return ids

    def encode_batch(self, texts: Sequence[str], threads: int) -> Sequence[Sequence[int]]:
        encode = partial(self.processor.encode, list(texts), num_threads=threads)
        # Buffers spare making Python's integers, but are not worth importing NumPy for.
        if sys.modules.get("numpy") is None:
            return list(encode())
        return [row.view("uint32").data for row in encode(return_type="numpy")]

    def encode_spans(self, text: str) -> Spans:
        return piece_spans(self.processor, text, self.space_ends_words)[0]

    def decode(self, ids: Sequence[int]) -> bytes:
        """Drop the dummy prefix as the library does, but keep bytes as bytes."""
        opening, taken = b"", 0
        while (self._prefixes or self.trims_spaces) and taken < len(ids) and not opening:
            token_id = ids[taken]
            opening = self.pieces[token_id][self._names[token_id].startswith("▁") :]
            taken += 1
            if not self.trims_spaces:
                break
        return opening + self.continuation.decode(ids[taken:])
