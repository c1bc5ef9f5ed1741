"""Decoding to bytes, which `tokenizers` does not offer.

Its decoders return text, so a stray byte takes its neighbours with it and an added token goes
through the byte map. Here the library decodes each ordinary token once, and the bytes are joined.
"""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer

from tokenry.plugin import name_to_bytes
from tokenry_pretrained import Pipeline

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_FILLER = "x"


class TokenBytes(dict[int, bytes]):
    """The bytes of each id in the middle of a text, worked out on first use."""

    def __init__(
        self,
        pipeline: Pipeline,
        name: Callable[[int], str | None],
        spelt: Mapping[int, str],
    ) -> None:
        self._name, self._spelt = name, spelt
        steps = pipeline.steps("decoder")
        kinds = [step["type"] for step in steps]
        self._byte_level = kinds == ["ByteLevel"]
        self._byte_fallback = "ByteFallback" in kinds
        # That decoder drops the last token's word end, which in the middle of a text is a space.
        self._following = [_FILLER] if "BPEDecoder" in kinds else []
        after_fuse = steps[kinds.index("Fuse") + 1 :] if "Fuse" in kinds else []
        # Some decoders look at the last token, or across tokens. Those decode the whole text.
        looks_across = bool({"BPEDecoder", "CTC", "ByteLevel"} & set(kinds))
        is_simple = not looks_across and all(map(_strips_one_at_most, after_fuse))
        self.by_token = self._byte_level or is_simple
        self._stripped = [step["content"] * step["start"] for step in after_fuse if is_simple]
        if is_simple:
            steps = steps[: len(steps) - len(after_fuse)]
        self._join = " ".join if pipeline.decoder is None else _joiner(steps)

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

    @cached_property
    def _filler_texts(self) -> tuple[str, str]:
        """What the fillers before and after a token decode to."""
        before = self._join([_FILLER])
        return before, self._join([_FILLER, *self._following]).removeprefix(before)

    def __missing__(self, token_id: int) -> bytes:
        data = self._raw(token_id)
        if data is None:
            before, after = self._filler_texts
            text = self._join([_FILLER, self._token(token_id), *self._following])
            data = text.removeprefix(before).removesuffix(after).encode()
        self[token_id] = data
        return data

    def decode_bytes(self, ids: list[int]) -> bytes:
        if not array("I", ids):  # raises for a float, which a dictionary would take for the integer
            return b""
        if not self.by_token:
            return self._join(list(map(self._token, ids))).encode()
        # The start is stripped of whatever comes first, even if the first token gives nothing.
        data = self._first(ids[0]) + b"".join(map(self.__getitem__, ids[1:]))
        for character in self._stripped:
            data = data.removeprefix(character.encode())
        return data

    def _first(self, token_id: int) -> bytes:
        data = self._raw(token_id)
        return self._join([self._token(token_id)]).encode() if data is None else data


def _strips_one_at_most(step: dict[str, Any]) -> bool:
    return step["type"] == "Strip" and not step["stop"] and step["start"] <= 1


def _joiner(steps: list[dict[str, Any]]) -> Callable[[list[str]], str]:
    """Return the library's function that decodes a list of names with these steps."""
    model = {"type": "BPE", "vocab": {}, "merges": []}
    content = {"decoder": {"type": "Sequence", "decoders": steps}, "model": model}
    library: Any = Tokenizer.from_str(json.dumps(content)).decoder
    join: Callable[[list[str]], str] = library.decode
    return join
