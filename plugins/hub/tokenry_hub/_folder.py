"""One commit of a Hub repository as a folder, whose files are fetched as they are asked for.

A load asks whether each of many files exists, and a wrong "no" gives wrong ids. So it needs the
commit's list of files. That comes from our record of an earlier load, from the client's cache or
from the Hub. Where none of them has it, `_unlisted.py` judges what is in the cache.
"""

from __future__ import annotations

import os
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from huggingface_hub import constants

from tokenry import DownloadError, OptionError, UnknownTokenizerError
from tokenry.plugin import (
    MAX_FILE_BYTES,
    Folder,
    RangedFile,
    Request,
    SourceFile,
    extracting_formats,
    matching,
    read_file,
    read_ranged,
    write_cache,
)
from tokenry_hub._record import (
    Record,
    Sizes,
    our_folder,
    read_record,
    read_sizes,
    record_path,
    stamp_of,
    write_record,
    write_sizes,
)

if TYPE_CHECKING:
    from tokenry_hub._client import HubClient
    from tokenry_hub._unlisted import UnlistedSnapshot


class HubFolder(Folder):
    """The files of `commit`, which is the one that is cached unless the request says `refresh`."""

    def __init__(self, repo: str, request: Request) -> None:
        super().__init__(repo + (f"/{request.subfolder}" if request.subfolder else ""))
        self._repo, self._request = repo, request
        self._revision = request.revision or "main"
        self._subfolder = PurePosixPath(request.subfolder or "")
        for path in (self._subfolder, PurePosixPath(self._revision)):
            if path.is_absolute() or ".." in path.parts:
                raise OptionError(f"{str(path)!r} is no revision or subfolder of {repo}.")
        hub_cache = request.cache_dir or constants.HF_HUB_CACHE
        if "://" in str(hub_cache):
            raise OptionError("The Hub's cache must be a folder on this machine, and not a URL.")
        self._hub_cache = os.path.abspath(os.path.expanduser(hub_cache))

        self._record_path = record_path(repo, self._revision, self._hub_cache)
        self._record = None if request.refresh else read_record(self._record_path)
        self._snapshot: str | None = None
        self._unlisted: UnlistedSnapshot | None = None
        self._downloaded: list[str] = []
        self._is_latest = False

        commit = None if request.refresh else self._cached_commit()
        if commit is not None:
            self.commit = commit
            known = read_sizes(repo, commit) or self._client.cached_sizes(commit)
            self._sizes = known or self._list_cached_commit(commit)
        else:
            self._is_latest = True
            self.commit, self._sizes = self._client.list_files(self._revision)

    @cached_property
    def _client(self) -> HubClient:
        from tokenry_hub._client import HubClient

        return HubClient(self._repo, self._request, self._hub_cache)

    def _cached_commit(self) -> str | None:
        if self._record and self._record.is_current():
            self._snapshot = self._record.snapshot
            return self._record.commit
        return self._client.cached_commit() or (self._record.commit if self._record else None)

    def _list_cached_commit(self, commit: str) -> Sizes:
        """Ask the Hub for the files of a commit that another library cached, or do without."""
        from tokenry_hub._unlisted import UnlistedSnapshot

        snapshot = UnlistedSnapshot(self._client, commit, self._subfolder)
        can_do_without = snapshot.was_filled()
        try:
            return self._client.list_files(commit, patient=not can_do_without)[1]
        except (DownloadError, UnknownTokenizerError) as error:
            if not can_do_without:
                raise
            snapshot.failure = error
        self._unlisted = snapshot
        return {}

    def names(self, pattern: str) -> list[str]:
        if self._unlisted:
            return self._unlisted.names(pattern)
        prefix = f"{self._subfolder}/" if self._subfolder.parts else ""
        inside = (path.removeprefix(prefix) for path in self._sizes if path.startswith(prefix))
        return matching(inside, pattern)

    def fetch(self, name: str) -> SourceFile:
        path = str(self._subfolder / name)
        extract = our_folder(self._repo) / self.commit / "parts" / path
        if self._snapshot and os.path.isfile(whole := Path(self._snapshot, path)):
            return read_file(whole)
        if os.path.isfile(extract):
            return read_file(extract)

        cached = self._client.cached_file(path, self.commit)
        if cached is None and self._is_large(path):
            file = self._read_by_ranges(path)
            write_cache(extract, file.data)
            return file
        if cached is None:
            cached = self._client.download(path, self.commit)
            self._downloaded.append(path)
        self._snapshot = str(cached.parents[path.count("/")])
        return read_file(cached)

    def _is_large(self, path: str) -> bool:
        """Say whether a file is too large to download, or of a format that holds weights too."""
        size = self._sizes.get(path)
        if size is not None and size > MAX_FILE_BYTES:
            return True
        patterns = (pattern for format in extracting_formats() for pattern in format.patterns)
        return any(fnmatchcase(PurePosixPath(path).name, pattern) for pattern in patterns)

    def _read_by_ranges(self, path: str) -> SourceFile:
        listed_size = self._sizes.get(path)
        size = self._client.size(path, self.commit) if listed_size is None else listed_size

        def read(start: int, length: int) -> bytes:
            within = max(min(length, size - start), 0)
            return self._client.read_range(path, self.commit, start, within)

        name = PurePosixPath(path).name
        return read_ranged(RangedFile(name, f"{self._repo}/{path}", size, read))

    def finish(self) -> None:
        """Point the revision at this commit only now, so that a failed refresh leaves the old."""
        if self._unlisted:
            return
        if self._is_latest or self._downloaded:
            self._client.note_in_cache(self.commit, self._downloaded, is_latest=self._is_latest)
        record = Record(self.commit, self._snapshot, stamp_of(self._snapshot))
        if read_sizes(self._repo, self.commit) is None:
            write_sizes(self._repo, self.commit, self._sizes)
        if record != self._record:
            write_record(self._record_path, record)
