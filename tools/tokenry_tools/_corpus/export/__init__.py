"""Writes a corpus in the formats that trainers read: one module for each."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokenry.errors import OptionError, StorageError
from tokenry_tools._corpus.arrays import Numbers, reporting_read_errors
from tokenry_tools._corpus.export import llmc, megatron, parquet
from tokenry_tools._corpus.export.documents import Documents
from tokenry_tools._corpus.manifest import file_names
from tokenry_tools._corpus.npy import verify_shard
from tokenry_tools._corpus.store import ShardStore
from tokenry_tools._storage.paths import StorageOptions, StrPath, locate, shown
from tokenry_tools._storage.remote import StorePath
from tokenry_tools._storage.writing import FileGroup, remove, reporting_write_errors

_FORMATS = {"megatron": megatron, "llm.c": llmc, "parquet": parquet}


def export(
    store: ShardStore,
    order: Numbers | None,
    path: StrPath,
    format: str,
    overwrite: bool,
    storage_options: StorageOptions,
) -> list[str]:
    """See `Corpus.export`."""
    if format not in _FORMATS:
        raise OptionError(f"unknown format {format!r}: use one of {', '.join(_FORMATS)}")
    writer = _FORMATS[format]
    if storage_options is None and isinstance(store.folder, StorePath):
        is_same_kind = str(path).partition(":")[0] == store.folder.url.partition(":")[0]
        storage_options = store.folder.options if is_same_kind else None
    target = locate(path, storage_options)
    if writer is megatron:
        megatron.check_prefix(shown(path))
    with reporting_write_errors(target):
        earlier = writer.earlier_files(target)
        if earlier and not overwrite:
            raise StorageError(
                f"{earlier[0]} already exists. Choose another path, or replace it with "
                "--overwrite (overwrite=True)"
            )
        with _quick_to_read(store, order) as source, FileGroup() as files:
            # The new files have no checksums, so damage would go on unseen.
            for shard in source.manifest["shards"]:
                verify_shard(source.folder, shard, source.manifest["dtype"])
            writer.write(Documents(source, order), target, files)
            # All is written, and nothing is in place yet. Old and new files must never be mixed.
            for old in earlier if len(earlier) > 1 else ():
                remove(old)
            files.put_in_place()
        written = list(map(str, files.paths))
        for old in earlier:
            if str(old) not in written:
                remove(old)
    return written


@contextmanager
def _quick_to_read(store: ShardStore, order: Numbers | None) -> Iterator[ShardStore]:
    """A shuffled view would cost a request for each document, so it is read from a local copy."""
    if isinstance(store.folder, Path) or order is None or (order[1:] >= order[:-1]).all():
        yield store
        return
    with tempfile.TemporaryDirectory(prefix="tokenry-") as copy:
        for shard in store.manifest["shards"]:
            for name in file_names(shard):
                with reporting_read_errors(store.folder / name):
                    (store.folder / name).download(str(Path(copy, name)))
        yield ShardStore(Path(copy), store.manifest)
