"""The output folder of a job: whose it is, what is finished, and the last step.

Until the manifest is written, `unfinished/` holds the job's description, a receipt for each
finished shard, a lock, and the running job's half-written files.
"""

import json
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path

from filelock import FileLock, Timeout

from tokenry_tools._corpus.manifest import (
    MANIFEST,
    UNFINISHED,
    CorpusError,
    Manifest,
    Shard,
    check_shard,
    dump,
    read_header,
    read_manifest,
)
from tokenry_tools._corpus.shards import START_AGAIN, staged

_SHARD_FILE = re.compile(r"\d{6,}-\d{4,}\.(ids|bounds)\.npy")
_WORK_FILE = re.compile(r"lock|job\.json|run-[0-9a-f]{32}|[\d-]+\.shard\.json|\..*")


class Folder:
    """A locked output folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.work = path / UNFINISHED
        self.job = self.work / "job.json"
        self.staging = self.work / f"run-{uuid.uuid4().hex}"

    def begin(self, header: Manifest, overwrite: bool) -> dict[str, Shard]:
        """Claim the folder for this job, and return the shards that earlier runs finished."""
        # Without its staging folder, a dead run's task still alive on a cluster can add nothing.
        for stale in self.work.glob("run-*"):
            shutil.rmtree(stale, ignore_errors=True)
        self.staging.mkdir()
        manifest = self.path / MANIFEST
        shards: list[Shard] = []
        if manifest.exists() and not overwrite:
            before = read_manifest(manifest)
            self._require_same(before, header)
            shards = before["shards"]
        elif self.job.exists() and not overwrite and (shards := list(self._receipts())):
            before = read_header(self.job)
            # Shards made without skipping hold no bad record, so they suit a run that skips.
            if header["options"]["skip_bad"]:
                before["options"]["skip_bad"] = True
            self._require_same(before, header)
        else:
            self._clear()
        with staged(self.job, self.staging) as file:
            file.write(dump(header))
        return {shard["ids"]: shard for shard in shards}

    def finish(self, header: Manifest, shards: list[Shard]) -> None:
        counts = {
            "documents": sum(shard["documents"] for shard in shards),
            "tokens": sum(shard["tokens"] for shard in shards),
            "skipped": sum(shard["skipped"] for shard in shards),
        }
        with staged(self.path / MANIFEST, self.staging) as file:
            file.write(dump(header | counts | {"shards": shards}))
        # A shard without a receipt may be left from before an input was corrected.
        kept = {name for shard in shards for name in (shard["ids"], shard["bounds"])}
        for path in self._shard_files():
            if path.name not in kept:
                path.unlink()

    def _receipts(self) -> Iterator[Shard]:
        for path in self.work.glob("*.shard.json"):
            with suppress(ValueError):  # Its shard is then written again.
                shard = json.loads(path.read_bytes())
                check_shard(path, shard)
                yield shard

    def _shard_files(self) -> list[Path]:
        return [path for path in self.path.iterdir() if _SHARD_FILE.fullmatch(path.name)]

    def _clear(self) -> None:
        # In this order, whatever a kill leaves behind promises nothing that is gone.
        for path in (self.path / MANIFEST, *self.work.glob("*.shard.json"), *self._shard_files()):
            path.unlink(missing_ok=True)

    def _require_same(self, before: Manifest, now: Manifest) -> None:
        if difference := next(_differences(before, now), None):
            raise CorpusError(f"{self.path} belongs to another job: {difference}. {START_AGAIN}")


def _differences(before: Manifest, now: Manifest) -> Iterator[str]:
    if before["tokenizer"]["fingerprint"] != now["tokenizer"]["fingerprint"]:
        name = before["tokenizer"].get("name")
        yield f"the tokenizer has changed (it was {name!r}, with another fingerprint)"
    for key, value in now["options"].items():
        if (old := before["options"].get(key)) != value:
            yield f"the option {key} has changed from {old!r} to {value!r}"
    # A file may be renamed, moved or touched: the digests of the shards judge its content.
    for old, new in zip_longest(before["inputs"], now["inputs"]):
        if old is None or new is None:
            yield f"the input {(old or new)['name']!r} was {'removed' if old else 'added'}"
        elif (old["bytes"], old["format"]) != (new["bytes"], new["format"]):
            was, now_is = (f"{i['name']!r} ({i['bytes']} bytes, {i['format']})" for i in (old, new))
            yield f"an input has changed from {was} to {now_is}"


def _require_ours(path: Path) -> None:
    """Refuse a folder in which a job would replace, or later delete, someone else's files."""
    work, manifest = path / UNFINISHED, path / MANIFEST
    if manifest.exists():
        ours = b'"tokenry-corpus"' in manifest.read_bytes()
    else:
        ours = work.is_dir() or all(each.name.startswith(".") for each in path.iterdir())
    if work.exists():
        ours = ours and all(_WORK_FILE.fullmatch(each.name) for each in work.iterdir())
    if not ours:
        raise CorpusError(
            f"{path} holds files that are not a corpus: choose an empty or new folder"
        )


@contextmanager
def claim(path: Path) -> Iterator[Folder]:
    """Lock an output folder, which is made if need be."""
    if path.exists() and not path.is_dir():
        raise CorpusError(f"{path} is a file: choose an empty or new folder")
    path.mkdir(parents=True, exist_ok=True)
    _require_ours(path)
    folder = Folder(path)
    folder.work.mkdir(exist_ok=True)
    lock = FileLock(folder.work / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise CorpusError(f"another job is writing to {path}: wait for it, or stop it") from None
    try:
        yield folder
    finally:
        shutil.rmtree(folder.staging, ignore_errors=True)
        lock.release()
        if (path / MANIFEST).exists():
            shutil.rmtree(folder.work, ignore_errors=True)
