"""Turns a block of records into the bytes that a shard stores."""

import sys
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from tokenry import Tokenizer
from tokenry_tools._corpus.manifest import DTYPES, MASK_DTYPE
from tokenry_tools._corpus.npy import item_size
from tokenry_tools._corpus.options import JobOptions
from tokenry_tools._extras import optional_module
from tokenry_tools._inputs.batches import BadRecord, ConvertAll, convert_each, parse_block
from tokenry_tools._inputs.blocks import Block
from tokenry_tools._inputs.records import Chat

Data = bytes | memoryview


@dataclass(frozen=True)
class Encoded:
    """Documents end to end. Document `i` has the items from `bounds[i]` up to `bounds[i + 1]`."""

    ids: Data
    bounds: Sequence[int]
    mask: Data | None
    skipped: list[int]
    """Which of the block's records were bad, from 0."""
    first_bad: BadRecord | None


@dataclass(frozen=True)
class BlockEncoder:
    """Parses and encodes blocks. Several threads may use one at once."""

    tokenizer: Tokenizer
    options: JobOptions
    dtype: str
    threads_for: Callable[[Block], int] | None = None
    """How many threads the engine gets for a block. By default it is one."""
    annotate_elsewhere: ConvertAll | None = None

    def __call__(self, block: Block) -> Encoded:
        options, dtype = self.options, DTYPES[self.dtype]
        mask: Data | None = None
        bounds: Sequence[int]
        if options.reading.chat:
            annotate_here = partial(annotate_chats, self.tokenizer, options)
            batch = parse_block(block, options.reading, self.annotate_elsewhere or annotate_here)
            wide_ids = memoryview(b"".join(ids for ids, _ in batch.documents)).cast("I")
            mask = b"".join(chat_mask for _, chat_mask in batch.documents)
            bounds = [0, *accumulate(len(chat_mask) for _, chat_mask in batch.documents)]
        else:
            batch = parse_block(block, options.reading)
            tokens = self.tokenizer.encode_batch(
                batch.column,
                add_special_tokens=options.add_special_tokens,
                parse_special=options.parse_special,
                threads=self.threads_for(block) if self.threads_for else 1,
            )
            wide_ids, bounds = tokens.ids, tokens.bounds
        ids = _narrowed(wide_ids, dtype)
        if options.append_eos and self.tokenizer.eos_id is not None:
            ids = _after_each(ids, bounds, self.tokenizer.eos_id, dtype)
            # In a chat this id only parts documents, so it is nothing to learn.
            mask = None if mask is None else _after_each(mask, bounds, 0, MASK_DTYPE)
            bounds = _grown_by_one(bounds)
        return Encoded(ids, bounds, mask, batch.skipped, batch.first_bad)


def annotate_chats(tokenizer: Tokenizer, options: JobOptions, chats: list[Chat]) -> list[Any]:
    """For each chat, the bytes of its uint32 ids and of its mask, or a `RecordError`."""

    def annotate(chat: Chat) -> tuple[bytes, bytes]:
        annotated = tokenizer.annotate_chat(
            chat.messages, tools=chat.tools, train_on=options.train_on, now=options.now
        )
        return array("I", annotated.ids).tobytes(), bytes(annotated.assistant_mask)

    return convert_each(annotate, chats)


# Each function below has a way without NumPy, which the extra `cli` does not bring. NumPy's way is
# several times as fast, and lets other threads run meanwhile.


def _narrowed(ids: memoryview, dtype: str) -> Data:
    """uint32 ids as the bytes of a type that holds them all."""
    if numpy := optional_module("numpy"):
        return memoryview(numpy.asarray(ids).astype(dtype, copy=False).view("u1"))
    wide = array("I", ids.tobytes())
    size = item_size(dtype)
    # In little-endian order, an id that fits is the first bytes of its four.
    items = array({1: "B", 2: "H", 4: "I"}[size], _little_endian(wide))
    return items[:: 4 // size].tobytes()


def _after_each(data: Data, bounds: Sequence[int], item: int, dtype: str) -> Data:
    """Put one more item after each document."""
    if numpy := optional_module("numpy"):
        items = numpy.insert(numpy.frombuffer(data, dtype), numpy.asarray(bounds)[1:], item)
        return memoryview(items.view("u1"))
    size = item_size(dtype)
    documents = [data[start * size : stop * size] for start, stop in pairwise(bounds)]
    return item.to_bytes(size, "little").join([*documents, b""])


def _grown_by_one(bounds: Sequence[int]) -> Sequence[int]:
    """The bounds of the same documents, once each has one more item."""
    if numpy := optional_module("numpy"):
        return memoryview(numpy.asarray(bounds) + numpy.arange(len(bounds)))
    return [bound + added for added, bound in enumerate(bounds)]


def int64_bytes(numbers: Sequence[int], plus: int) -> Data:
    """The numbers, each raised by `plus`, as little-endian int64."""
    if numpy := optional_module("numpy"):
        return memoryview((numpy.asarray(numbers, "i8") + plus).astype("<i8").view("u1"))
    return _little_endian(array("q", [number + plus for number in numbers]))


def _little_endian(items: "array[int]") -> bytes:
    if sys.byteorder == "big":
        items.byteswap()
    return items.tobytes()
