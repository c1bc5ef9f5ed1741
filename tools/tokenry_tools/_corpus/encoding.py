"""Turns a block of records into the bytes that a shard stores."""

import sys
from array import array
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import Any

from tokenry import ChatError, Tokenizer
from tokenry_tools._corpus.manifest import DTYPES
from tokenry_tools._corpus.npy import item_size
from tokenry_tools._inputs.blocks import Block
from tokenry_tools._inputs.fields import Field, RecordError
from tokenry_tools._inputs.records import Sieve, chat_in_json

Data = bytes | memoryview


@dataclass(frozen=True)
class JobOptions:
    """Everything but the tokenizer and the inputs that shapes the output."""

    field: str
    add_special_tokens: bool
    append_eos: bool
    skip_bad: bool
    shard_size: int
    chat: bool

    @property
    def to_read(self) -> Field:
        return Field(self.field, self.chat)

    def for_manifest(self) -> dict[str, Any]:
        stored = asdict(self)
        if not self.chat:
            del stored["chat"]
        return stored


@dataclass(frozen=True)
class Encoded:
    """Documents end to end. Document `i` has the items from `bounds[i]` up to `bounds[i + 1]`."""

    ids: Data
    bounds: Sequence[int]
    mask: Data | None = None


def encode_block(
    tokenizer: Tokenizer, block: Block, options: JobOptions, dtype: str, sieve: Sieve, threads: int
) -> Encoded:
    stored_as = DTYPES[dtype]
    if options.chat:
        encoded = _encode_chats(tokenizer, block, options.field, sieve, stored_as)
    else:
        batch = tokenizer.encode_batch(
            sieve.texts(block, options.field),
            add_special_tokens=options.add_special_tokens,
            parse_special=False,
            threads=threads,
        )
        encoded = Encoded(_narrowed(batch.ids, stored_as), batch.bounds)
    if options.append_eos and tokenizer.eos_id is not None:
        return _with_end(encoded, tokenizer.eos_id.to_bytes(item_size(stored_as), "little"))
    return encoded


def _encode_chats(
    tokenizer: Tokenizer, block: Block, field: str, sieve: Sieve, dtype: str
) -> Encoded:
    chats = sieve.documents(block, partial(_annotate, tokenizer, field))
    ids, mask = array("I"), bytearray()
    for chat_ids, chat_mask in chats:
        ids.extend(chat_ids)
        mask += chat_mask
    bounds = [0, *accumulate(len(chat_ids) for chat_ids, _ in chats)]
    return Encoded(_narrowed(memoryview(ids), dtype), bounds, bytes(mask))


def _annotate(tokenizer: Tokenizer, field: str, line: bytes) -> tuple[Sequence[int], bytes] | None:
    if (chat := chat_in_json(field, line)) is None:
        return None
    messages, tools = chat
    try:
        annotated = tokenizer.annotate_chat(messages, tools=tools)
    except ChatError as error:
        raise RecordError(str(error).removesuffix(".")) from None
    except RecursionError:
        raise RecordError("the JSON is nested too deep") from None
    return array("I", annotated.ids), bytes(annotated.assistant_mask)


def _with_end(encoded: Encoded, end: bytes) -> Encoded:
    """Put one more id after each document. In a chat it only parts documents, so its mask is 0."""
    ids = _after_each(encoded.ids, encoded.bounds, end)
    bounds = [bound + added for added, bound in enumerate(encoded.bounds)]
    if encoded.mask is None:
        return Encoded(ids, bounds)
    return Encoded(ids, bounds, _after_each(encoded.mask, encoded.bounds, b"\0"))


def _after_each(data: Data, bounds: Sequence[int], item: bytes) -> bytes:
    size = len(item)
    documents = [data[start * size : stop * size] for start, stop in pairwise(bounds)]
    return item.join([*documents, b""])


def _narrowed(ids: memoryview, dtype: str) -> Data:
    """uint32 ids as the bytes of a type that holds them all."""
    if numpy := _numpy():
        # Several times as fast as what follows, and other workers wait for the global lock.
        return memoryview(numpy.asarray(ids).astype(dtype, copy=False).view("u1"))
    wide = array("I", ids.tobytes())
    size = item_size(dtype)
    # In little-endian order, an id that fits is the first bytes of its four.
    items = array({1: "B", 2: "H", 4: "I"}[size], little_endian(wide))
    return items[:: 4 // size].tobytes()


@cache
def _numpy() -> Any:
    try:
        import numpy
    except ImportError:
        return None
    return numpy


def little_endian(items: "array[int]") -> bytes:
    if sys.byteorder == "big":
        items.byteswap()
    return items.tobytes()
