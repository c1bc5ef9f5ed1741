"""Qwen-VL's `<img>address</img>`, whose address the model's own code reads from the ids.

The address takes 256 ids: the value of each of its bytes, and then `<imgpad>`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tokenry import LengthError
from tokenry.plugin import Engine, Spans, bytes_to_name, flattened

TAG_NAMES = ("<img>", "</img>", "<imgpad>")
_ADDRESS_IDS = 256


class ImageTags(NamedTuple):
    """The ids of `TAG_NAMES`."""

    start: int
    end: int
    pad: int

    def addresses(self, ids: list[int]) -> Iterator[slice]:
        """Yield what lies between each start tag and its end tag."""
        first = None
        for position, token_id in enumerate(ids):
            if token_id == self.start:
                first = position + 1
            elif token_id == self.end and first is not None:
                yield slice(first, position)
                first = None

    def with_readable_addresses(self, ids: list[int], id_of: Callable[[str], Any]) -> list[int]:
        """Return the ids with each address spelt in the ordinary tokens of its bytes."""
        readable = list(ids)
        for address in reversed(list(self.addresses(ids))):
            values = [token_id for token_id in ids[address] if token_id != self.pad]
            if len(ids[address]) == _ADDRESS_IDS and all(0 <= value < 256 for value in values):
                readable[address] = map(id_of, bytes_to_name(bytes(values)))
        return readable


class ImageEngine:
    """Encodes as an `Engine` does, and then rewrites each image's address."""

    def __init__(self, engine: Engine, tags: ImageTags) -> None:
        self._engine, self._tags = engine, tags

    def _address_ids(self, ids: list[int]) -> list[int]:
        address = self._engine.decode_bytes(ids)
        if len(address) > _ADDRESS_IDS:
            raise LengthError(
                f"The address between <img> and </img> has {len(address):,} bytes, and the model "
                f"has room for {_ADDRESS_IDS}. Give the image a shorter path."
            )
        return [*address, *[self._tags.pad] * (_ADDRESS_IDS - len(address))]

    def encode(self, text: str) -> list[int]:
        ids = self._engine.encode(text)
        for address in reversed(list(self._tags.addresses(ids))):
            ids[address] = self._address_ids(ids[address])
        return ids

    def count(self, text: str) -> int:
        return len(self.encode(text))

    def encode_batch(
        self, texts: list[str], prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[Any, Any]:
        if not any(TAG_NAMES[0] in text for text in texts):
            return self._engine.encode_batch(texts, prefix, suffix, threads)
        return flattened(map(self.encode, texts), prefix, suffix)

    def encode_spans(self, text: str) -> Spans:
        spans = self._engine.encode_spans(text)
        ids, offsets, word_ids = list(spans.ids), list(spans.offsets), list(spans.word_ids)
        for address in reversed(list(self._tags.addresses(ids))):
            # All of an address's ids stand for the whole of it.
            whole = (offsets[address.start - 1][1], offsets[address.stop][0])
            ids[address] = self._address_ids(ids[address])
            offsets[address] = [whole] * _ADDRESS_IDS
            word_ids[address] = [word_ids[address.start]] * _ADDRESS_IDS
        return Spans(ids, offsets, word_ids)


class ImageDecoder:
    """Has the decoding methods of `Engine`, and gives each image's address as text."""

    def __init__(self, engine: Engine, readable: Callable[[list[int]], list[int]]) -> None:
        self._engine, self._readable = engine, readable
        self.token_bytes = engine.token_bytes

    def decode(self, ids: list[int]) -> str:
        return self._engine.decode(self._readable(ids))

    def decode_bytes(self, ids: list[int]) -> bytes:
        return self._engine.decode_bytes(self._readable(ids))
