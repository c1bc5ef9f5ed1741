"""The output folder of a job: which job it belongs to, what is finished, and the last step.

Until the manifest is written, `unfinished/` holds the job's description, a receipt for each
finished shard, a lock, and the running job's half-written files.
"""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tokenry_tools._corpus.disk import remove, staged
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
from tokenry_tools._corpus.ownership import (
    JOB,
    LOCK,
    RECEIPT,
    SHARD_FILE,
    STAGING,
    named,
    require_ours,
)
from tokenry_tools._corpus.shards import START_AGAIN
from tokenry_tools._inputs.find import STANDARD_INPUT_NAME


class OutputFolder:
    """A locked output folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / MANIFEST
        self.work = path / UNFINISHED
        self.job = self.work / JOB
        self.staging = self.work / f"run-{uuid.uuid4().hex}"

    def begin(self, header: Manifest, overwrite: bool) -> dict[str, Shard]:
        """Claim the folder for this job, and return the shards that earlier runs finished."""
        # Without its staging folder, a dead run's task still alive on a cluster can add nothing.
        for stale in named(self.work, STAGING):
            shutil.rmtree(stale, ignore_errors=True)
        self.staging.mkdir()
        shards = [] if overwrite else self._shards_to_keep(header)
        if shards:
            self._write(self.job, header)
        else:
            self._start_afresh(header)
        return {shard["ids"]: shard for shard in shards}

    def finish(self, header: Manifest, shards: list[Shard]) -> None:
        # A shard without a receipt may be left from before an input was corrected.
        kept = {name for shard in shards for name in file_names(shard)}
        for path in named(self.path, SHARD_FILE):
            if path.name not in kept:
                remove(path)
        counts = {
            "documents": sum(shard["documents"] for shard in shards),
            "tokens": sum(shard["tokens"] for shard in shards),
            "skipped": sum(shard["skipped"] for shard in shards),
        }
        self._write(self.manifest, header | counts | {"shards": shards})

    def _shards_to_keep(self, header: Manifest) -> list[Shard]:
        """What earlier runs finished, which must have been runs of the same job."""
        if self.manifest.exists():
            before = read_manifest(self.manifest)
            shards: list[Shard] = before["shards"]
        elif self.job.exists() and (shards := list(self._receipts())):
            before = read_header(self.job)
            # Shards made without skipping hold no bad record, so they suit a run that skips.
            if header["options"]["skip_bad"]:
                before["options"]["skip_bad"] = True
        else:
            return []
        # With no document there is nothing to lose, as after a mistyped field.
        if not any(shard["documents"] for shard in shards):
            return []
        if difference := next(_differences(before, header), None):
            raise CorpusError(f"{self.path} belongs to another job: {difference}. {START_AGAIN}")
        return shards

    def _receipts(self) -> Iterator[Shard]:
        for path in named(self.work, RECEIPT):
            with suppress(ValueError, RecursionError):  # Its shard is then written again.
                shard = json.loads(path.read_bytes())
                check_shard(path, shard)
                yield shard

    def _start_afresh(self, header: Manifest) -> None:
        # In this order, whatever a kill leaves behind promises nothing that is gone, and still
        # shows that the shards are ours.
        for path in named(self.work, RECEIPT):
            remove(path)
        self._write(self.job, header)
        for path in (self.manifest, *named(self.path, SHARD_FILE)):
            remove(path)

    def _write(self, path: Path, data: Manifest) -> None:
        with staged(path, self.staging) as file:
            file.write(dump(data))

    def tidy(self) -> None:
        """Remove what only an unfinished job needs. Anything left over does no harm."""
        shutil.rmtree(self.staging, ignore_errors=True)
        if self.manifest.exists():
            with suppress(OSError):
                for path in (*named(self.work, RECEIPT), self.job):
                    remove(path)


def _differences(before: Manifest, now: Manifest) -> Iterator[str]:
    if any(each["name"] == STANDARD_INPUT_NAME for each in before["inputs"] + now["inputs"]):
        yield "a job that reads standard input cannot be resumed"
    if before["tokenizer"]["fingerprint"] != now["tokenizer"]["fingerprint"]:
        name = before["tokenizer"].get("name")
        yield f"the tokenizer has changed (it was {name!r}, with another fingerprint)"
    for key, value in ({"chat": False} | now["options"]).items():
        if (old := before["options"].get(key, False)) != value:
            yield f"the option {key} has changed from {old!r} to {value!r}"
    # A file may be renamed, moved or touched: the digests of the shards judge its content.
    for old, new in zip_longest(before["inputs"], now["inputs"]):
        if old is None:
            yield f"the input {new['name']!r} was added"
        elif new is None:
            yield f"the input {old['name']!r} was removed"
        elif (old["bytes"], old["format"]) != (new["bytes"], new["format"]):
            yield f"an input has changed from {_brief(old)} to {_brief(new)}"


def _brief(input: dict[str, Any]) -> str:
    return f"{input['name']!r} ({input['bytes']} bytes, {input['format']})"


@contextmanager
def claim(path: Path) -> Iterator[OutputFolder]:
    """Lock an output folder, which is made if need be."""
    if path.exists() and not path.is_dir():
        raise CorpusError(f"{path} is a file: choose an empty or new folder")
    path.mkdir(parents=True, exist_ok=True)
    require_ours(path)
    folder = OutputFolder(path)
    folder.work.mkdir(exist_ok=True)
    lock = _locked(folder)
    try:
        yield folder
    finally:
        folder.tidy()
        # Windows cannot remove a lock's file while the lock is held.
        lock.release()
        if folder.manifest.exists():
            with suppress(OSError):
                (folder.work / LOCK).unlink(missing_ok=True)
                folder.work.rmdir()


def _locked(folder: OutputFolder) -> FileLock:
    lock = FileLock(folder.work / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise CorpusError(
            f"another job is writing to {folder.path}: wait for it, or stop it"
        ) from None
    except NotImplementedError:
        raise CorpusError(
            f"the file system of {folder.path} has no locks: choose a folder on another"
        ) from None
    return lock
