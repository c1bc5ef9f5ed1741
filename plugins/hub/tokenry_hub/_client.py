"""Requests to the Hub through huggingface_hub, with its failures as errors that say what to do.

Importing that client takes longer than loading a tokenizer, so a load that `_record.py` can answer
never imports this module.
"""

from __future__ import annotations

import os
import re
import ssl
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import huggingface_hub
from huggingface_hub import constants, errors, utils

from tokenry import DownloadError, GatedRepoError, OfflineError, TokenryError, UnknownTokenizerError
from tokenry.plugin import Request
from tokenry_hub._record import Sizes

# These modules load their names lazily, which hides them from type checkers.
hub: Any = huggingface_hub
hub_utils: Any = utils
Answer = TypeVar("Answer")

_COMMIT = re.compile("[0-9a-f]{40}")
_TIMEOUT_SECONDS = 30.0
_BRIEF_TIMEOUT_SECONDS = 5.0
# The client waits longer before each try, and as long as the server asks. A machine without a
# network gets its error at once.
_RETRY = {"retry_on_status_codes": (408, 429, *range(500, 600)), "retry_on_exceptions": ()}


class _NoProgressBar(hub_utils.tqdm):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords | {"disable": True})


class HubClient:
    """Asks the Hub, and the client's cache, about one repository."""

    def __init__(self, repo: str, request: Request, cache: str) -> None:
        self._repo, self._revision = repo, request.revision or "main"
        self._token, self._cache = request.token, cache
        self._offline = request.is_offline("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")

    # The cache. None of these makes a request.

    def cached_commit(self) -> str | None:
        """Return the commit that the revision stood for when a library last asked."""
        with suppress(OSError, ValueError, errors.RevisionResolutionError):
            commit = hub.resolve_revision(
                self._repo, revision=self._revision, cache_dir=self._cache, local_files_only=True
            ).resolved
            return commit if _COMMIT.fullmatch(commit) else None
        return None

    def cached_sizes(self, commit: str) -> Sizes | None:
        """Return the list of a commit's files, which the client keeps after some downloads."""
        with suppress(OSError, errors.CachedRepoTreeNotFoundError):
            files = hub.get_cached_repo_tree(self._repo, revision=commit, cache_dir=self._cache)
            return {file.path: file.size for file in files}
        return None

    def cached_file(self, name: str, commit: str) -> Path | None:
        """Return a file's place in the cache, if it has been downloaded."""
        found = hub.try_to_load_from_cache(self._repo, name, self._cache, commit)
        return Path(found) if isinstance(found, str) else None

    def is_noted_absent(self, name: str, commit: str) -> bool:
        """Say whether a library once asked for a file, and was told that there is none."""
        found = hub.try_to_load_from_cache(self._repo, name, self._cache, commit)
        return found is hub._CACHED_NO_EXIST  # documented, despite its name

    # The Hub

    def list_files(self, revision: str, *, patient: bool = True) -> tuple[str, Sizes]:
        """Return a revision's commit and files. Unless `patient`, ask once and wait briefly."""

        def request() -> Any:
            # `model_info` makes the same request, but never tries again.
            response = hub_utils.http_backoff(
                "GET",
                f"{constants.ENDPOINT}/api/models/{self._repo}/revision/{quote(revision, safe='')}",
                params={"blobs": True},
                headers=self._headers(),
                timeout=_TIMEOUT_SECONDS if patient else _BRIEF_TIMEOUT_SECONDS,
                **(_RETRY if patient else {"retry_on_status_codes": (), "retry_on_exceptions": ()}),
            )
            hub.hf_raise_for_status(response)
            return hub.ModelInfo(**response.json())

        listing = self._ask(request, "the list of its files", repo_is_known=False)
        if not _COMMIT.fullmatch(listing.sha or "") or listing.siblings is None:
            raise DownloadError(f"The Hub did not list {self._repo}. Check HF_ENDPOINT.")
        return listing.sha, {file.rfilename: file.size for file in listing.siblings}

    def download(self, name: str, commit: str) -> Path:
        """Put a whole file into the cache, and return its place."""

        def download_once() -> str:
            path: str = hub.hf_hub_download(
                self._repo, name, revision=commit, token=self._token, cache_dir=self._cache
            )
            return path

        def request() -> str:
            try:
                return download_once()
            except errors.HfHubHTTPError as error:
                if error.response.status_code < 500:
                    raise
            # The client retries a server's error while it looks a file up, but not in the
            # download itself. So wait, by its means, until the server is willing again.
            with self._stream(name, commit, {}) as response:
                hub.hf_raise_for_status(response)
            return download_once()

        return Path(self._ask(request, name))

    def size(self, name: str, commit: str) -> int:
        """Return the size of a file for which the list had none."""
        url = hub.hf_hub_url(self._repo, name, revision=commit)
        size: int | None = self._ask(
            lambda: hub.get_hf_file_metadata(url, token=self._token, retry_on_errors=True).size,
            name,
        )
        if size is None:
            raise DownloadError(
                f"The Hub does not say how large {self._repo}/{name} is, so it cannot be read in "
                "parts. Download the file, and load it by its path."
            )
        return size

    def read_range(self, name: str, commit: str, start: int, length: int) -> bytes:
        """Return a range that lies within a file."""

        def request() -> bytes:
            wanted = {"Range": f"bytes={start}-{start + length - 1}", "Accept-Encoding": "identity"}
            with self._stream(name, commit, wanted) as response:
                hub.hf_raise_for_status(response)
                # A mirror may ignore the range and send everything, of which we read only enough.
                skipped = 0 if response.status_code == 206 else start
                data = bytearray()
                for block in response.iter_bytes():
                    data += block
                    if len(data) >= skipped + length:
                        return bytes(data[skipped : skipped + length])
            raise ConnectionResetError(f"the connection was cut after {len(data)} bytes")

        return self._ask(request, name) if length else b""

    def note_in_cache(self, commit: str, downloaded: Collection[str], *, is_latest: bool) -> None:
        """Have the client keep the commit and its list of files, for any library to use offline."""
        where = {"token": self._token, "cache_dir": self._cache}
        with suppress(Exception):  # the tokenizer has loaded, whatever happens here
            if is_latest:
                hub.resolve_revision(self._repo, revision=self._revision, **where)
            if downloaded:
                hub.snapshot_download(
                    self._repo,
                    revision=commit,
                    allow_patterns=list(downloaded),
                    tqdm_class=_NoProgressBar,
                    **where,
                )

    def _headers(self) -> dict[str, str]:
        return dict(hub_utils.build_hf_headers(token=self._token))

    def _stream(self, name: str, commit: str, headers: dict[str, str]) -> Any:
        url = hub.hf_hub_url(self._repo, name, revision=commit)
        return hub_utils.http_stream_backoff(
            "GET", url, headers=self._headers() | headers, timeout=_TIMEOUT_SECONDS, **_RETRY
        )

    # Failures

    def _ask(self, request: Callable[[], Answer], what: str, repo_is_known: bool = True) -> Answer:
        if self._offline:
            raise OfflineError(
                f"Tokenry is offline, and the cache lacks {what} for {self._repo} (revision "
                f"{self._revision}). Load it once online, or put a copy on TOKENRY_PATH."
            )
        try:
            return _with_requests_certificates(request)
        except Exception as error:
            failure = self._explain(error, what, repo_is_known)
        # Raised out here so that the client's error, which holds the token, is not attached.
        raise failure

    def _explain(self, error: BaseException, what: str, repo_is_known: bool) -> TokenryError:
        error = _first_cause(error)
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = self._without_tokens(getattr(error, "server_message", None) or "")
        server_says = f" The server said: {reason!r:.400}" if reason else ""

        if isinstance(error, errors.GatedRepoError):
            return GatedRepoError(
                f"{self._repo} is gated. Accept its terms at https://huggingface.co/{self._repo}, "
                f"then pass token= or set HF_TOKEN.{server_says}"
            )
        if isinstance(error, errors.RevisionNotFoundError):
            return UnknownTokenizerError(
                f"{self._repo} has no revision {self._revision!r}. Name a branch, tag or commit."
            )
        # A mirror may answer with a bare status where the Hub names the cause.
        is_missing = status in (401, 403, 404) and not repo_is_known
        if is_missing or isinstance(error, errors.RepositoryNotFoundError):
            return UnknownTokenizerError(
                f"Unknown tokenizer {self._repo!r}: it is no registered name or path, and the Hub "
                f"has no such repository at revision {self._revision!r}, or keeps it private. "
                f"Check the name, or pass token=.{server_says}"
            )
        cause = f"the server answered {status}" if status else f"{type(error).__name__}: {error}"
        return DownloadError(
            f"Cannot download {what} for {self._repo} from the Hub into {self._cache}: "
            f"{self._without_tokens(cause)}. Try again, or put a copy on TOKENRY_PATH.{server_says}"
        )

    def _without_tokens(self, text: str) -> str:
        for secret in (self._token, os.environ.get("HF_TOKEN"), hub.get_token()):
            if isinstance(secret, str):
                for part in secret.split():
                    text = text.replace(part, "***")
        return text


def _first_cause(error: BaseException) -> BaseException:
    """The client reports a failed request as a file that is not in its cache."""
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        return error.__cause__
    return error


def _with_requests_certificates(request: Callable[[], Answer]) -> Answer:
    """Make a request. If the server is not trusted, try again with `REQUESTS_CA_BUNDLE`.

    The client does not read that variable. All libraries in a process share its session, so that
    is replaced only once it has failed.
    """
    bundle = os.environ.get("REQUESTS_CA_BUNDLE")
    try:
        return request()
    except Exception as error:
        if not bundle or "CERTIFICATE_VERIFY_FAILED" not in str(_first_cause(error)):
            raise
    if os.path.isdir(bundle):
        trusted = ssl.create_default_context(capath=bundle)
    else:
        trusted = ssl.create_default_context(cafile=bundle)
    session = hub.get_session()
    kept = {"event_hooks": session.event_hooks, "timeout": session.timeout}
    hub.set_client_factory(lambda: type(session)(verify=trusted, follow_redirects=True, **kept))
    return request()
