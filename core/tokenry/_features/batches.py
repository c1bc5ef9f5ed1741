"""Encoding and counting many texts at once."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from itertools import pairwise

from tokenry._backend.arguments import refuse_mapping
from tokenry._backend.batch import TokenBatch
from tokenry._backend.codec import ParseSpecial, TokenCodec


def encode_batch(
    codec: TokenCodec, texts: Iterable[str], wrap: bool, parse: ParseSpecial, threads: int | None
) -> TokenBatch:
    """Do what `Tokenizer.encode_batch` describes."""
    if isinstance(texts, str | bytes):
        raise TypeError("encode_batch takes many texts. Use encode for one")
    refuse_mapping(texts, "texts")
    return codec.encode_batch(list(texts), parse, wrap, threads)


def count_batch(
    codec: TokenCodec, texts: Iterable[str], wrap: bool, parse: ParseSpecial, threads: int | None
) -> Sequence[int]:
    """Do what `Tokenizer.count_batch` describes."""
    bounds = encode_batch(codec, texts, wrap, parse, threads).bounds
    return array("q", [end - start for start, end in pairwise(bounds)])
