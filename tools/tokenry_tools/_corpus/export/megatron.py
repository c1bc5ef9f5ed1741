"""Megatron's indexed data set: `PREFIX.bin` has the ids, and `PREFIX.idx` says where each starts.

The format has no place for masks. Those of chats go into a second data set, `PREFIX.mask`.
"""

import os
import struct
from contextlib import ExitStack
from typing import IO

from tokenry.errors import OptionError
from tokenry_tools._corpus.arrays import np
from tokenry_tools._corpus.export.documents import Documents
from tokenry_tools._storage.paths import Location, is_url
from tokenry_tools._storage.writing import FileGroup

_MAGIC = b"MMIDIDX\x00\x00"
_VERSION = 1
_TYPE_CODES = {"|u1": 1, "<i4": 4, "<u2": 8}
# Megatron's own scripts take uint16 below this size, and int32 from there on.
_SMALL_VOCABULARY = 65_500
# The indices come first: a data set without its index is plainly incomplete.
_SUFFIXES = (".idx", ".mask.idx", ".bin", ".mask.bin")
_AT_ONCE = 1 << 16


def check_prefix(path: str) -> None:
    """For `out/` or `s3://bucket`, the files would land beside the folder or in another bucket."""
    is_bucket = is_url(path) and "/" not in path.partition("://")[2]
    if is_bucket or os.path.basename(path) in ("", ".", "..", ".bin", ".idx"):
        raise OptionError(f"{path} has no name to put before .bin: give a prefix such as data/web")


def _file(prefix: Location, suffix: str) -> Location:
    return prefix.with_name(prefix.name.removesuffix(".bin").removesuffix(".idx") + suffix)


def earlier_files(prefix: Location) -> list[Location]:
    return [path for suffix in _SUFFIXES if (path := _file(prefix, suffix)).exists()]


def write(documents: Documents, prefix: Location, files: FileGroup) -> None:
    is_small = documents.vocab_size is not None and documents.vocab_size < _SMALL_VOCABULARY
    dtype = "<u2" if is_small else "<i4"
    with ExitStack() as stack:
        ids = stack.enter_context(files.open(_file(prefix, ".bin")))
        if documents.has_masks:
            masks = stack.enter_context(files.open(_file(prefix, ".mask.bin")))
        for batch in documents.batches():
            ids.write(batch.ids.astype(dtype, copy=False).data)
            if batch.mask is not None:
                masks.write(batch.mask.data)
    if documents.has_masks:
        with files.open(_file(prefix, ".mask.idx")) as index:
            _write_index(index, documents, "|u1")
    with files.open(_file(prefix, ".idx")) as index:
        _write_index(index, documents, dtype)


def _write_index(file: IO[bytes], documents: Documents, dtype: str) -> None:
    """Megatron groups sequences into documents. Here each document is one sequence."""
    count = documents.count
    file.write(_MAGIC + struct.pack("<QBQQ", _VERSION, _TYPE_CODES[dtype], count, count + 1))
    for lengths in documents.lengths():
        if lengths.max() >= 2**31:
            raise OptionError("a document has more tokens than Megatron can index: cut it up")
        file.write(lengths.astype("<i4").data)
    tokens_before = 0
    for lengths in documents.lengths():
        first_bytes = (tokens_before + lengths.cumsum() - lengths) * np.dtype(dtype).itemsize
        file.write(first_bytes.astype("<i8").data)
        tokens_before += int(lengths.sum())
    for first in range(0, count + 1, _AT_ONCE):
        file.write(np.arange(first, min(first + _AT_ONCE, count + 1), dtype="<i8").data)
