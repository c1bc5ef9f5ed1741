"""Decoding to bytes, which `tokenizers` does not offer.

Its decoders return text, so a stray byte takes its neighbours with it and an added token goes
through the byte map. Here the library decodes each ordinary token once, and the bytes are joined.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Mapping
from typing import Any

from tokenry.plugin import Pipeline, name_to_bytes

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_FILLER = "x"


class Decoding(dict[int, bytes]):
    """The bytes of each id in the middle of a text, worked out on first use."""

    def __init__(
        self,
        pipeline: Pipeline,
        decoder: Any,
        name: Callable[[int], str | None],
        spelt: Mapping[int, str],
    ) -> None:
        self._join: Callable[[list[str]], str] = " ".join if decoder is None else decoder.decode
        self._name, self._spelt = name, spelt
        steps = pipeline.steps("decoder")
        kinds = [step["type"] for step in steps]
        self._byte_level = kinds == ["ByteLevel"]
        self._byte_fallback = "ByteFallback" in kinds
        # Some decoders look at the last token, or across tokens. Those decode the whole text.
        fused = min((kinds.index(it) for it in ("Fuse", "ByteLevel") if it in kinds), default=None)
        later = [] if fused is None else steps[fused + 1 :]
        self._by_token = self._byte_level or not (
            {"BPEDecoder", "CTC", "ByteLevel"} & set(kinds)
            or any(it["type"] != "Strip" or it["stop"] or it["start"] > 1 for it in later)
        )
        self._strips_space = any(
            it["type"] == "Strip" and it["content"] == " " and it["start"] for it in later
        )

    def _token(self, token_id: int) -> str:
        token = self._spelt[token_id] if token_id in self._spelt else self._name(token_id)
        if token is None:
            raise LookupError("unknown id")
        return token

    def _raw(self, token_id: int) -> bytes | None:
        """Return the bytes of a token that the library must not turn into text."""
        token = self._token(token_id)
        if self._byte_level:
            data = None if token_id in self._spelt else name_to_bytes(token)
            return token.encode() if data is None else data
        byte = self._byte_fallback and _BYTE_TOKEN.fullmatch(token)
        return bytes.fromhex(byte[1]) if byte else None

    def __missing__(self, token_id: int) -> bytes:
        data = self._raw(token_id)
        if data is None:
            before = self._join([_FILLER])
            data = self._join([_FILLER, self._token(token_id)]).removeprefix(before).encode()
        self[token_id] = data
        return data

    def token_bytes(self, token_id: int) -> bytes:
        return self[token_id]

    def decode_bytes(self, ids: list[int]) -> bytes:
        if not array("I", ids):  # raises for a float, which a dictionary would take for the integer
            return b""
        if not self._by_token:
            return self._join(list(map(self._token, ids))).encode()
        first = self._raw(ids[0])
        if first is None:
            first = self._join([self._token(ids[0])]).encode()
        elif self._strips_space:
            first = first.removeprefix(b" ")
        return first + b"".join(map(self.__getitem__, ids[1:]))
