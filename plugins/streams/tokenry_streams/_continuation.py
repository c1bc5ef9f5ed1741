"""Encoding text that goes on from earlier ids, and so gets no space put before it."""

from __future__ import annotations

import re

from tokenry.plugin import ParseSpecial, TokenCodec, load_backend


def encode_continuation(codec: TokenCodec, text: str, parse: ParseSpecial) -> list[int]:
    """Do what `Tokenizer.encode` describes for `continuation=True`."""
    usual = codec.encode(text, parse)
    if "unprefixed" not in codec.memo:
        codec.memo["unprefixed"] = _unprefixed(codec)
    unprefixed: TokenCodec | None = codec.memo["unprefixed"]
    if unprefixed is None:
        return usual
    parse = codec.allowed(parse) & codec.special.keys()  # the usual encoding has warned already
    if unprefixed.encode(" a", False) == unprefixed.encode("a", False):
        # It drops spaces, and marks each word by its prefix. Only the first word is to lack that.
        first_word = re.split(r"\s", text, maxsplit=1)[0]
        marked = codec.encode(first_word, parse)
        return unprefixed.encode(first_word, parse) + usual[len(marked) :]
    # After an added token, a prefix is part of the text's usual ids.
    bare = unprefixed.encode(text, parse)
    return bare[: _first_added(codec, bare)] + usual[_first_added(codec, usual) :]


def _unprefixed(codec: TokenCodec) -> TokenCodec | None:
    loaded, settings = codec.backend, codec.settings
    source = settings.without_prefix(loaded.source) if settings.without_prefix else None
    backend = load_backend(source, [loaded.name]) if source else loaded.continuation()
    if backend and settings.sampling:
        backend = backend.with_sampling(settings.sampling)
    return TokenCodec(backend, settings) if backend else None


def _first_added(codec: TokenCodec, ids: list[int]) -> int:
    added = codec.added_names.keys() - {codec.role_id("unk_token")}
    return next((place for place, token_id in enumerate(ids) if token_id in added), len(ids))
