"""llm.c's shards: a header of 256 int32, and then ids end to end.

The format has no place for masks. Those of chats go beside each shard, a byte for each id.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby

from tokenry_tools._corpus.export.documents import DocumentBatch, Documents
from tokenry_tools._corpus.ownership import named
from tokenry_tools._storage.paths import Location
from tokenry_tools._storage.writing import FileGroup

SHARD_TOKENS = 100_000_000
_HEADER_BYTES = 256 * 4
# The magic number, the version and the type of the ids.
_GPT2 = (20240520, 1, "<u2")
_LLAMA3 = (20240801, 7, "<u4")
_FILE_NAME = re.compile(r"shard_\d{6,}\.(bin|mask)")


def earlier_files(folder: Location) -> list[Location]:
    return named(folder, _FILE_NAME) if folder.is_dir() else []


def write(documents: Documents, folder: Location, files: FileGroup) -> None:
    magic, version, dtype = _LLAMA3 if documents.dtype == "uint32" else _GPT2
    for shard, pieces in groupby(_pieces(documents), lambda piece: piece[0]):
        with ExitStack() as stack:
            ids = stack.enter_context(files.open(folder / f"shard_{shard:06}.bin"))
            if documents.has_masks:
                masks = stack.enter_context(files.open(folder / f"shard_{shard:06}.mask"))
            ids.write(bytes(_HEADER_BYTES))
            tokens = 0
            for _, batch, part in pieces:
                ids.write(batch.ids[part].astype(dtype, copy=False).data)
                if batch.mask is not None:
                    masks.write(batch.mask[part].data)
                tokens += part.stop - part.start
            ids.seek(0)
            ids.write(struct.pack("<3i", magic, version, tokens))


def _pieces(documents: Documents) -> Iterator[tuple[int, DocumentBatch, slice]]:
    """A shard's number, and the part of a batch that goes there.

    llm.c refuses a shard with less than one step's tokens, so all shards get the same share.
    """
    total = sum(int(lengths.sum()) for lengths in documents.lengths())
    shards = max(-(-total // SHARD_TOKENS), 1)
    share = -(-total // shards)
    written = 0
    for batch in documents.batches():
        start = 0
        while start < len(batch.ids):
            shard, filled = divmod(written, share)
            stop = min(start + share - filled, len(batch.ids))
            yield shard, batch, slice(start, stop)
            written += stop - start
            start = stop
