"""The way from a text to the pieces that a model sees."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from tokenry.plugin import bytes_to_name
from tokenry_bpe._components import Components, Runs
from tokenry_bpe._python.normalizers import normalizer
from tokenry_bpe._python.piece import Piece
from tokenry_bpe._python.pre_tokenizers import Split, pre_tokenizer
from tokenry_bpe._unicode import union


class Preparation:
    """A tokenizer's normalizers and pre-tokenizers."""

    def __init__(self, components: Components) -> None:
        self._normalizers = [normalizer(step) for step in components.normalizers]
        self._prefix_space = components.prefix_space
        self._pre_tokenizers = [pre_tokenizer(step) for step in components.pre_tokenizers]
        self._byte_level = components.byte_level
        self._byte_pre_tokenizers = [
            pre_tokenizer(_over_names(step)) for step in components.byte_pre_tokenizers
        ]

    def normalize(self, piece: Piece) -> Piece:
        """Normalise a segment between added tokens."""
        for step in self._normalizers:
            piece = step(piece)
        return piece

    def split(self, segment: Piece) -> Iterable[Piece]:
        """Cut a normalised segment. For a byte-level model, pieces are the names of bytes."""
        if self._prefix_space and not segment.text.startswith(" "):
            segment = segment.prepended(" ")
        pieces = _through(self._pre_tokenizers, [segment] if segment.text else [])
        if self._byte_level:
            pieces = _through(self._byte_pre_tokenizers, map(_as_byte_names, pieces))
        return pieces


def _through(pre_tokenizers: list[Split], pieces: Iterable[Piece]) -> Iterable[Piece]:
    for split in pre_tokenizers:
        pieces = chain.from_iterable(map(split, pieces))
    return pieces


def _as_byte_names(piece: Piece) -> Piece:
    names = bytes_to_name(piece.text.encode())
    return piece if names == piece.text else Piece(names, piece.byte_origins())


def _over_names(step: Runs) -> Runs:
    """Restate a set of bytes as the set of their names."""
    members = bytes(byte for first, last in step.members for byte in range(first, last + 1))
    return step._replace(members=union((ord(name), ord(name)) for name in bytes_to_name(members)))
