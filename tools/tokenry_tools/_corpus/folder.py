"""The output folder of a job: who may write to it, what is finished, and the last step.

Until the manifest is written, `unfinished/` holds the job's description, a receipt for each
finished shard, a lock, and a staging folder that belongs to the running job.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from tokenry_tools._corpus.manifest import (
    MANIFEST,
    UNFINISHED,
    CorpusError,
    Manifest,
    Shard,
    check_shard,
    dump,
    file_names,
    read_header,
    read_manifest,
)
from tokenry_tools._corpus.npy import verify_shard
from tokenry_tools._corpus.ownership import (
    JOB,
    LOCK,
    RECEIPT,
    SHARD_FILE,
    STAGING,
    named,
    require_ours,
)
from tokenry_tools._corpus.resuming import EarlierRun
from tokenry_tools._storage.paths import Location
from tokenry_tools._storage.remote import StorePath
from tokenry_tools._storage.writing import remove, remove_folder, staged

_RUNNING = "running"


@dataclass(frozen=True)
class Destination:
    """Where one run writes. A later run removes `staging`, and this one can then add nothing.

    That stops the tasks of a dead run that are still alive on a cluster. In a store, which has no
    locks, it is also what keeps two jobs apart: the newer one goes on.
    """

    folder: Location
    staging: Location

    def open(self) -> None:
        self.staging.mkdir()
        if isinstance(self.staging, StorePath):
            with staged(self.staging / _RUNNING):
                pass

    def receipt(self, shard_name: str) -> Location:
        return self.folder / UNFINISHED / f"{shard_name}.shard.json"

    @contextmanager
    def staged(self, path: Location) -> Iterator[IO[bytes]]:
        """A file that appears at `path` whole, or not at all."""
        with staged(path, self.staging) as file:
            yield file
            self.require_still_ours()

    def write(self, path: Location, data: bytes) -> None:
        with self.staged(path) as file:
            file.write(data)

    def require_still_ours(self) -> None:
        if isinstance(self.staging, StorePath) and not (self.staging / _RUNNING).exists():
            raise CorpusError(f"another job has taken over {self.folder}, so this one stops")


class OutputFolder:
    """An output folder that `claim` has checked and locked."""

    def __init__(self, path: Location) -> None:
        self.path = path
        self.manifest = path / MANIFEST
        self.work = path / UNFINISHED
        self.job = self.work / JOB
        self.destination = Destination(path, self.work / f"run-{uuid.uuid4().hex}")
        self._kept: list[Shard] = []
        self._may_have_a_rival = False

    def earlier_run(self) -> EarlierRun | None:
        if self.manifest.exists():
            header = read_manifest(self.manifest)
            earlier = EarlierRun(header, header["shards"], is_finished=True)
        elif self.job.exists() and (shards := list(self._receipts())):
            earlier = EarlierRun(read_header(self.job), shards, is_finished=False)
        else:
            return None
        # With no document there is nothing to lose, as after a mistyped field.
        return earlier if any(shard["documents"] for shard in earlier.shards) else None

    def _receipts(self) -> Iterator[Shard]:
        for path in named(self.work, RECEIPT):
            with suppress(ValueError, RecursionError):  # Its shard is then written again.
                shard = json.loads(path.read_bytes())
                check_shard(path, shard)
                yield shard

    def begin(self, header: Manifest, kept: list[Shard]) -> None:
        """Make the folder this job's. Without shards to keep, remove what earlier jobs wrote."""
        self.destination.open()
        for other in named(self.work, STAGING):
            if other.name != self.destination.staging.name:
                remove_folder(other)
                self._may_have_a_rival = isinstance(other, StorePath)
        self._kept = kept
        if kept:
            self.destination.write(self.job, dump(header))
            return
        # In this order, whatever a kill leaves behind promises nothing that is gone, and still
        # shows that the shards are ours.
        for path in named(self.work, RECEIPT):
            remove(path)
        self.destination.write(self.job, dump(header))
        for path in (self.manifest, *named(self.path, SHARD_FILE)):
            remove(path)

    def finish(self, header: Manifest, shards: list[Shard]) -> None:
        if self._may_have_a_rival:
            # An upload that the other job had already begun may have replaced one of ours.
            kept = {shard["ids"] for shard in self._kept}
            for shard in shards:
                if shard["ids"] not in kept:
                    verify_shard(self.path, shard, header["dtype"])
        self.destination.require_still_ours()
        # A shard without a receipt may be left from before an input was corrected.
        listed = {name for shard in shards for name in file_names(shard)}
        for path in named(self.path, SHARD_FILE):
            if path.name not in listed:
                remove(path)
        counts = {
            "documents": sum(shard["documents"] for shard in shards),
            "tokens": sum(shard["tokens"] for shard in shards),
            "skipped": sum(shard["skipped"] for shard in shards),
        }
        self.destination.write(self.manifest, dump(header | counts | {"shards": shards}))

    def tidy(self) -> None:
        """Remove what only an unfinished job needs. Anything left over does no harm."""
        with suppress(OSError):
            remove_folder(self.destination.staging)
            others = isinstance(self.work, StorePath) and named(self.work, STAGING)
            if self.manifest.exists() and not _is_any_running(others or []):
                for path in (*named(self.work, RECEIPT), self.job):
                    remove(path)


def _is_any_running(staging_folders: list[Location]) -> bool:
    return any((folder / _RUNNING).exists() for folder in staging_folders)


@contextmanager
def claim(path: Location) -> Iterator[OutputFolder]:
    """Check and lock an output folder, which is made if need be."""
    if path.exists() and not path.is_dir():
        raise CorpusError(f"{path} is a file: choose an empty or new folder")
    path.mkdir(parents=True, exist_ok=True)
    require_ours(path)
    folder = OutputFolder(path)
    folder.work.mkdir(exist_ok=True)
    with ExitStack() as stack:
        if isinstance(path, Path):
            stack.enter_context(_locked(path))
        try:
            yield folder
        except OSError:
            # Each further request to a store that has failed would wait for its own retries.
            if isinstance(path, Path):
                folder.tidy()
            raise
        except BaseException:
            folder.tidy()
            raise
        folder.tidy()
    if isinstance(path, StorePath):
        with suppress(OSError):
            folder.work.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / UNFINISHED / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise CorpusError(f"another job is writing to {folder}: wait for it, or stop it") from None
    except NotImplementedError:
        raise CorpusError(
            f"the file system of {folder} has no locks: choose a folder on another"
        ) from None
    try:
        yield
    finally:
        # Windows cannot remove a lock's file while the lock is held.
        lock.release()
        if (folder / MANIFEST).exists():
            with suppress(OSError):
                (folder / UNFINISHED / LOCK).unlink(missing_ok=True)
                (folder / UNFINISHED).rmdir()
