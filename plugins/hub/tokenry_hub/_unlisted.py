"""A snapshot that another library cached, when the Hub cannot say which files belong in it.

transformers keeps no list of a repository's files. But it asks for every file of a tokenizer, and
the client notes each one that the Hub says does not exist.
"""

from __future__ import annotations

from pathlib import PurePosixPath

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


class UnlistedSnapshot:
    """Stands in for the list of files. `failure` is why the Hub gave none."""

    failure: TokenryError

    def __init__(self, client: HubClient, commit: str, subfolder: PurePosixPath) -> None:
        self._cached: set[str] = set()
        self._noted_absent: set[str] = set()
        for name in (*_ALWAYS_ASKED_FOR, "config.json"):
            if client.is_noted_absent(str(subfolder / name), commit):
                self._noted_absent.add(name)
            elif not self._cached and (path := client.cached_file(str(subfolder / name), commit)):
                files = filter(lambda file: file.is_file(), path.parent.rglob("*"))
                self._cached = {file.relative_to(path.parent).as_posix() for file in files}

    def was_filled(self) -> bool:
        """Say whether a library loaded the tokenizer from here, and so fetched what there is."""
        if self._noted_absent - {"config.json"}:
            return bool(self._cached)
        # Some mirrors answer in a way that leaves no notes. Then go by the files that transformers
        # fetches first, and by those that it fetches after the vocabulary.
        has_begun = {"config.json", "tokenizer_config.json"} <= self._cached | self._noted_absent
        return has_begun and bool({"tokenizer.json", "special_tokens_map.json"} & self._cached)

    def names(self, pattern: str) -> list[str]:
        """Return the cached files that match, or raise for one that the repository may have."""
        is_open = pattern in _ALWAYS_ASKED_FOR - self._cached - self._noted_absent
        if is_open and self._noted_absent - {"config.json"}:
            raise self.failure
        return matching(self._cached, pattern)
