"""Requests to the Hub, through huggingface_hub, with its failures told apart."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import huggingface_hub
from huggingface_hub import constants

from tokenry import (
    DownloadError,
    GatedRepoError,
    OfflineError,
    TokenryError,
    UnknownTokenizerError,
)
from tokenry.plugin import Request

TIMEOUT_SECONDS = 30.0
OFFLINE_VARIABLES = ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")
COMMIT = re.compile("[0-9a-f]{40}")
T = TypeVar("T")


class HubClient:
    """Asks about one repository."""

    def __init__(self, repo: str, request: Request) -> None:
        self._repo, self._revision = repo, request.revision or "main"
        self._token, self._offline = request.token, request.is_offline(*OFFLINE_VARIABLES)

    def list_files(self, revision: str) -> tuple[str, dict[str, int]]:
        """Return a revision's commit, and the size of each of its files."""
        info = self._ask(
            lambda: huggingface_hub.model_info(
                self._repo,
                revision=revision,
                files_metadata=True,
                timeout=TIMEOUT_SECONDS,
                token=self._token,
            ),
            repo_is_known=False,
        )
        if not COMMIT.fullmatch(info.sha or "") or info.siblings is None:
            raise DownloadError(f"The Hub did not list {self._repo}. Check HF_ENDPOINT.")
        return str(info.sha), {file.rfilename: file.size or 0 for file in info.siblings}

    def download(self, name: str, commit: str) -> Path:
        """Put a whole file into the Hub's cache."""
        download: Any = huggingface_hub.hf_hub_download
        return Path(
            self._ask(lambda: download(self._repo, name, revision=commit, token=self._token))
        )

    def read_range(self, name: str, commit: str, start: int, length: int) -> bytes:
        """Return a range that lies within a file."""
        return self._ask(lambda: self._get_range(name, commit, start, length)) if length else b""

    def _get_range(self, name: str, commit: str, start: int, length: int) -> bytes:
        url = huggingface_hub.hf_hub_url(self._repo, name, revision=commit)
        headers = hub_headers(self._token)
        headers |= {"Range": f"bytes={start}-{start + length - 1}", "Accept-Encoding": "identity"}
        session = huggingface_hub.get_session()
        with session.stream("GET", url, headers=headers, timeout=TIMEOUT_SECONDS) as response:
            huggingface_hub.hf_raise_for_status(response)
            # A mirror may ignore the range and send everything, of which we read only enough.
            skipped = 0 if response.status_code == 206 else start
            data = bytearray()
            for block in response.iter_bytes():
                data += block
                if len(data) >= skipped + length:
                    return bytes(data[skipped : skipped + length])
        raise ConnectionResetError(f"the connection was cut after {len(data)} bytes")

    def _ask(self, request: Callable[[], T], repo_is_known: bool = True) -> T:
        if self._offline:
            raise OfflineError(
                f"{self._repo} (revision {self._revision}) is not wholly in the cache, and "
                "Tokenry is offline. Load it once online, or put a copy on TOKENRY_PATH."
            )
        try:
            _open_session()
            return request()
        except Exception as error:
            failure = self._explain(error, repo_is_known)
        # Raised out here so that the client's error, which holds the token, is not attached.
        raise failure

    def _explain(self, error: BaseException, repo_is_known: bool) -> TokenryError:
        from huggingface_hub import errors

        if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
            error = error.__cause__
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, errors.GatedRepoError):
            return GatedRepoError(
                f"{self._repo} is gated. Accept its terms at https://huggingface.co/{self._repo}, "
                "then pass token= or set HF_TOKEN."
            )
        if isinstance(error, errors.RevisionNotFoundError):
            return UnknownTokenizerError(
                f"{self._repo} has no revision {self._revision!r}. Name a branch, tag or commit."
            )
        # A mirror may answer with a bare status where the Hub names the cause.
        is_missing = status in (401, 403, 404) and not repo_is_known
        if is_missing or isinstance(
            error, errors.RepositoryNotFoundError | errors.HFValidationError
        ):
            return UnknownTokenizerError(
                f"Unknown tokenizer {self._repo!r}: it is no registered name or path, and the Hub "
                f"has no such repository at revision {self._revision!r}, or keeps it private. "
                "Check the name, or pass token=."
            )
        cause = f"the server answered {status}" if status else f"{type(error).__name__}: {error}"
        return DownloadError(
            f"Cannot download {self._repo} from the Hub into {constants.HF_HUB_CACHE}: "
            f"{self._without_tokens(cause)}. Try again, or put a copy on TOKENRY_PATH."
        )

    def _without_tokens(self, text: str) -> str:
        for secret in (self._token, os.environ.get("HF_TOKEN"), huggingface_hub.get_token()):
            if isinstance(secret, str):
                for part in secret.split():
                    text = text.replace(part, "***")
        return text


def hub_headers(token: str | bool | None) -> dict[str, str]:
    """Return the headers of a request to the Hub, with the caller's token or the saved one."""
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    return build_hf_headers(token=token)


def _open_session() -> None:
    """Have the client trust `REQUESTS_CA_BUNDLE`. It reads only OpenSSL's names, when it opens."""
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or None
    if bundle is None:
        return
    name = "SSL_CERT_DIR" if os.path.isdir(bundle) else "SSL_CERT_FILE"
    before = os.environ.get(name)
    if before == bundle:
        return
    os.environ[name] = bundle
    try:
        huggingface_hub.get_session()
    finally:
        if before is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = before
