"""Parquet with a row for each document, in the columns that transformers and TRL use."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import IO, Any

from tokenry_tools._corpus.arrays import NDArray, np
from tokenry_tools._corpus.export.documents import DocumentBatch, Documents
from tokenry_tools._corpus.ownership import named
from tokenry_tools._extras import missing_extra
from tokenry_tools._storage.paths import Location
from tokenry_tools._storage.writing import FileGroup

FILE_TOKENS = 250_000_000
_FILE_NAME = re.compile(r"part-\d{5,}\.parquet")
_IGNORED_BY_THE_LOSS = -100


def _is_one_file(path: Location) -> bool:
    return path.name.lower().endswith((".parquet", ".pq"))


def earlier_files(path: Location) -> list[Location]:
    if _is_one_file(path):
        return [path] if path.exists() else []
    return named(path, _FILE_NAME) if path.is_dir() else []


def write(documents: Documents, path: Location, files: FileGroup) -> None:
    if _is_one_file(path) or not documents.count:
        with files.open(path if _is_one_file(path) else path / "part-00000.parquet") as file:
            _write_file(file, documents.batches(), documents.has_masks)
        return
    for number, (_, batches) in enumerate(groupby(_numbered(documents), lambda pair: pair[0])):
        with files.open(path / f"part-{number:05}.parquet") as file:
            _write_file(file, (batch for _, batch in batches), documents.has_masks)


def _numbered(documents: Documents) -> Iterator[tuple[int, DocumentBatch]]:
    """Each batch, with a number that changes when a file is full."""
    tokens = 0
    for batch in documents.batches():
        yield tokens // FILE_TOKENS, batch
        tokens += len(batch.ids)


def _write_file(file: IO[bytes], batches: Iterable[DocumentBatch], has_masks: bool) -> None:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetWriter
    except ImportError:
        raise missing_extra("exporting to Parquet", "tools") from None

    types = {"input_ids": pyarrow.int32()}
    if has_masks:
        types |= {"assistant_masks": pyarrow.int8(), "labels": pyarrow.int32()}
    schema = pyarrow.schema({name: pyarrow.list_(kind) for name, kind in types.items()})
    with ParquetWriter(file, schema, write_page_checksum=True) as writer:
        for batch in batches:
            ids = batch.ids.astype(np.int32)
            columns: list[NDArray[Any]] = [ids]
            if batch.mask is not None:
                columns += [
                    batch.mask.view(np.int8),
                    np.where(batch.mask, ids, _IGNORED_BY_THE_LOSS),
                ]
            offsets = np.concatenate([[0], batch.lengths.cumsum()]).astype(np.int32)
            lists = [_as_lists(column, offsets) for column in columns]
            writer.write_batch(pyarrow.record_batch(lists, schema=schema))


def _as_lists(values: NDArray[Any], offsets: NDArray[Any]) -> Any:
    """`pyarrow.array` would import pandas, which takes more memory than the whole export."""
    import pyarrow

    def wrap(array: NDArray[Any]) -> Any:
        kind = pyarrow.from_numpy_dtype(array.dtype)
        return pyarrow.Array.from_buffers(kind, len(array), [None, pyarrow.py_buffer(array)])

    return pyarrow.ListArray.from_arrays(wrap(offsets), wrap(values))
