"""Downloading one file that is pinned by hash."""

from __future__ import annotations

import os
import ssl
import sys
from collections.abc import Mapping
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3

from tokenry import DownloadError
from tokenry.plugin import MAX_FILE_BYTES, SourceFile

TIMEOUT_SECONDS = 30.0
RETRIES = urllib3.Retry(
    total=None,
    connect=0,
    read=2,
    status=2,
    other=0,
    redirect=10,
    status_forcelist=(429, 500, 502, 503, 504),
    backoff_factor=0.5,
    raise_on_status=False,
    respect_retry_after_header=False,
)
BY_HAND = "or put a copy in a folder on TOKENRY_PATH (`tokenry download` makes one)"


def fetch(url: str, sha256: str, headers: Mapping[str, str]) -> bytes:
    """Return the content at `url`, which must have this digest."""
    address = urllib3.util.parse_url(url)
    shown = address._replace(auth=None).url  # a mirror's address may carry a password
    try:
        with _pool(address) as pool:
            data = _get(pool, shown, {**_basic_auth(address, "basic_auth"), **headers})
    except (urllib3.exceptions.HTTPError, OSError) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, urllib3.exceptions.ProtocolError):
            cause = f"the connection was cut after part of the answer ({cause.args[-1]})"
        raise DownloadError(f"Cannot download {shown}: {cause}. Try again, {BY_HAND}.") from None
    found = SourceFile(shown, data).sha256
    if found != sha256:
        raise DownloadError(
            f"The download of {shown} has the sha256 hash {found}, not {sha256}, "
            f"and was not kept. Check for a proxy that alters it, {BY_HAND}."
        )
    return data


def _pool(address: urllib3.util.Url) -> urllib3.PoolManager:
    """Return a client with the environment's proxy and certificates."""
    context = None
    trusted = os.environ.get("REQUESTS_CA_BUNDLE")
    if trusted and address.scheme == "https":
        capath, cafile = (trusted, None) if os.path.isdir(trusted) else (None, trusted)
        context = ssl.create_default_context(capath=capath, cafile=cafile)
    proxy = getproxies().get(address.scheme or "")
    if not proxy or proxy_bypass(address.netloc or ""):
        return urllib3.PoolManager(ssl_context=context)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = _basic_auth(urllib3.util.parse_url(proxy), "proxy_basic_auth")
    return urllib3.ProxyManager(proxy, proxy_headers=login, ssl_context=context)


def _basic_auth(address: urllib3.util.Url, kind: str) -> dict[str, str]:
    login = {kind: unquote(address.auth)} if address.auth else {}
    return urllib3.make_headers(**login)  # type: ignore[arg-type]


def _get(pool: urllib3.PoolManager, url: str, headers: Mapping[str, str]) -> bytes:
    retries = RETRIES
    while True:
        response = pool.request(
            "GET",
            url,
            headers=headers,
            retries=retries,
            timeout=TIMEOUT_SECONDS,
            preload_content=False,
        )
        with response:
            if response.status != 200:
                raise OSError(f"the server answered {response.status}")
            try:
                return _read(response, url.rpartition("/")[2])
            except urllib3.exceptions.ProtocolError as error:  # cut off within the body
                retries = retries.increment("GET", url, error=error)
                retries.sleep()


def _read(response: urllib3.BaseHTTPResponse, name: str) -> bytes:
    data = bytearray()
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    total = f" of {response.length_remaining / 1e6:.1f}" if response.length_remaining else ""
    try:
        while len(data) <= MAX_FILE_BYTES and (block := response.read(2**16)):
            data += block
            if is_terminal:
                line = f"\rDownloading {name}: {len(data) / 1e6:.1f}{total} MB"
                print(line, end="", file=sys.stderr, flush=True)
    finally:
        if is_terminal:
            print(file=sys.stderr)
    return bytes(data)
