"""A snapshot that another library cached, when the Hub cannot say which files belong in it.

transformers keeps no list of a repository's files. But it asks for every file of a tokenizer, and
the client notes each one that the Hub says does not exist.
"""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath

from tokenry import TokenryError
from tokenry.plugin import matching
from tokenry_hub._client import HubClient

# transformers asks for these whatever the model, after the files that its class names.
_ALWAYS_ASKED_FOR = frozenset(
    {
        "tokenizer_config.json",
        "tokenizer.json",
        "added_tokens.json",
        "special_tokens_map.json",
        "chat_template.jinja",
    }
)
# The cache names a small file, such as a config or a template, by its git hash. Weights have
# longer names, and a tokenizer is whole without them.
_SMALL_FILE = re.compile("[0-9a-f]{40}")


class UnlistedSnapshot:
    """Stands in for the list of files. `failure` is why the Hub gave none."""

    failure: TokenryError

    def __init__(self, client: HubClient, commit: str, subfolder: PurePosixPath) -> None:
        self._cached: set[str] = set()
        self._noted_absent: set[str] = set()
        self._root: Path | None = None
        for name in (*_ALWAYS_ASKED_FOR, "config.json"):
            if client.is_noted_absent(str(subfolder / name), commit):
                self._noted_absent.add(name)
            elif not self._cached and (path := client.cached_file(str(subfolder / name), commit)):
                self._root = path.parents[len(subfolder.parts)]
                files = filter(lambda file: file.is_file(), path.parent.rglob("*"))
                self._cached = {file.relative_to(path.parent).as_posix() for file in files}

    def was_filled(self) -> bool:
        """Say whether a library loaded the tokenizer from here, and so fetched what there is."""
        if self._noted_absent - {"config.json"}:
            return bool(self._cached)
        # Some mirrors answer in a way that leaves no notes. Then go by the files that transformers
        # fetches first, and by those that it fetches after the vocabulary.
        has_begun = {"config.json", "tokenizer_config.json"} <= self._cached | self._noted_absent
        has_ended = bool({"tokenizer.json", "special_tokens_map.json"} & self._cached)
        if self._root is None or not (has_begun and has_ended):
            return False
        try:
            return not _has_lost_a_file(self._root)
        except OSError:  # another process is changing the cache, or we may not read it
            return False

    def names(self, pattern: str) -> list[str]:
        """Return the cached files that match, or raise for one that the repository may have."""
        is_open = pattern in _ALWAYS_ASKED_FOR - self._cached - self._noted_absent
        if is_open and self._noted_absent - {"config.json"}:
            raise self.failure
        return matching(self._cached, pattern)


def _has_lost_a_file(snapshot: Path) -> bool:
    """Say whether the download of a small file began, and no snapshot has that file.

    A download that failed, or a file that was deleted, leaves a lock, a blob or a broken link.
    """
    repo = snapshot.parents[1]
    links = [path for path in snapshot.parent.rglob("*") if path.is_symlink()]
    own_links = [link for link in links if link.is_relative_to(snapshot)]
    if not own_links:  # the cache holds copies, which do not say what they are copies of
        return False
    # Older traces are those of commits that were cleared from the cache.
    since = min(link.lstat().st_mtime for link in own_links)
    traces = [*repo.glob("blobs/*"), *repo.parent.glob(f".locks/{repo.name}/*")]
    begun = {trace.name.partition(".")[0] for trace in traces if trace.lstat().st_mtime >= since}
    begun.update(link.readlink().name for link in own_links)
    present = {link.readlink().name for link in links if link.exists()}
    return any(map(_SMALL_FILE.fullmatch, begun - present))
