"""A Hub repository as a folder, kept in huggingface_hub's own cache."""

from __future__ import annotations

import json
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import huggingface_hub
from huggingface_hub import constants

from tokenry import OptionError
from tokenry.plugin import (
    MAX_FILE_BYTES,
    Folder,
    LocalFolder,
    RangedFile,
    Request,
    SourceFile,
    cache_dir,
    extracting_formats,
    matching,
    read_file,
    read_ranged,
    write_cache,
)
from tokenry_hub._client import COMMIT, OFFLINE_VARIABLES, HubClient


def repo_cache(repo: str) -> Path:
    """Return a repository's folder in the Hub's cache.

    We read that cache's documented layout directly, because importing the client costs more than
    loading a tokenizer.
    """
    return Path(constants.HF_HUB_CACHE, "models--" + repo.replace("/", "--"))


class HubFolder(Folder):
    """The files of one commit. Each is fetched unless it is cached or known to be absent."""

    def __init__(self, repo: str, request: Request) -> None:
        super().__init__(repo + (f"/{request.subfolder}" if request.subfolder else ""))
        self._repo, self._revision = repo, request.revision or "main"
        self._subfolder = PurePosixPath(request.subfolder or "")
        for path in (self._subfolder, PurePosixPath(self._revision)):
            if path.is_absolute() or ".." in path.parts:
                raise OptionError(f"{str(path)!r} is no revision or subfolder of {repo}.")
        self._client, self._offline = (
            HubClient(repo, request),
            request.is_offline(*OFFLINE_VARIABLES),
        )

        root = repo_cache(repo)
        self._ref = root / "refs" / self._revision
        self._known = None if request.refresh else self._cached_commit()
        self._asked: dict[str, int] | None = None
        if self._known:
            self.commit = self._known
        else:
            self.commit, self._asked = self._client.list_files(self._revision)
        self._snapshot = LocalFolder(root / "snapshots" / self.commit / self._subfolder)
        self._absent = root / ".no_exist" / self.commit / self._subfolder
        # What has no place in the Hub's cache: the list of files, and the parts of large ones.
        self._ours = cache_dir() / "hub" / root.name / self.commit

    def _cached_commit(self) -> str | None:
        if COMMIT.fullmatch(self._revision):
            return self._revision
        with suppress(OSError, ValueError):
            if COMMIT.fullmatch(commit := self._ref.read_text().strip()):
                return commit
        return None

    def finish(self) -> None:
        """Point the revision at this commit only now, so a failed refresh leaves the old one."""
        if self.commit not in (self._known, self._revision):
            write_cache(self._ref, self.commit.encode())

    def names(self, pattern: str) -> list[str]:
        cached = self._snapshot.names(pattern)
        # For a wildcard, the marker says that no file matches but those in the snapshot.
        marker = self._absent / quote(pattern)
        if (cached and "*" not in pattern) or marker.exists():
            return cached
        if self._sizes is None:
            return cached
        found = matching(self._sizes, pattern)
        if found == cached:
            write_cache(marker, b"")
        return found

    def fetch(self, name: str) -> SourceFile:
        path = str(self._subfolder / name)
        for copy in (self._snapshot.path / name, self._ours / "parts" / path):
            if copy.is_file():
                return read_file(copy)
        size = (self._sizes or {}).get(name, 0)
        patterns = (pattern for format in extracting_formats() for pattern in format.patterns)
        if size <= MAX_FILE_BYTES and not any(fnmatchcase(name, it) for it in patterns):
            return read_file(self._client.download(path, self.commit))

        def read(start: int, length: int) -> bytes:
            within = max(min(length, size - start), 0)
            return self._client.read_range(path, self.commit, start, within)

        file = read_ranged(RangedFile(name, f"{self.location}/{name}", size, read))
        write_cache(self._ours / "parts" / path, file.data)
        return file

    @cached_property
    def _sizes(self) -> dict[str, int] | None:
        """The size of each file, or None where the snapshot has to stand for the repository."""
        sizes = self._asked or self._cached_sizes()
        if sizes is None:
            if self._offline and self._is_filled():
                return None
            sizes = self._asked = self._client.list_files(self.commit)[1]
        if self._asked:
            write_cache(self._ours / "files.json", json.dumps(sizes).encode())
        prefix = f"{self._subfolder}/" if self._subfolder.parts else ""
        return {it.removeprefix(prefix): sizes[it] for it in sizes if it.startswith(prefix)}

    def _cached_sizes(self) -> dict[str, int] | None:
        with suppress(OSError, ValueError):
            return dict(json.loads((self._ours / "files.json").read_bytes()))
        # Newer clients keep this list when they download a snapshot.
        with suppress(Exception):
            tree = huggingface_hub.get_cached_repo_tree(self._repo, revision=self.commit)
            return {file.path: file.size for file in tree}
        return None

    def _is_filled(self) -> bool:
        """Say whether another library has loaded the tokenizer, and so fetched what there is.

        transformers leaves no list of the files, but always starts with this one.
        """
        first = "tokenizer_config.json"
        has_started = self._snapshot.names(first) or (self._absent / first).exists()
        others = set(self._snapshot.names("*")) - {first, "config.json"}
        return bool(has_started and others)
