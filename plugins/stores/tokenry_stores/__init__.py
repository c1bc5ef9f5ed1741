"""fsspec's URLs for `get_tokenizer` and `save`. Tokenry finds this by its entry point."""

import re
from collections.abc import Mapping, Sequence

from tokenry.plugin import Folder, LocatedFiles, Locator, Request, hookimpl


def _is_url(name: str) -> bool:
    # A scheme has at least two letters, since `C://data` is a path on Windows.
    return re.match(r"(\w+::)*[A-Za-z][\w+.-]+://", name) is not None


def _open(name: str, request: Request) -> Folder | LocatedFiles:
    from tokenry_stores._folder import open_url

    return open_url(name, request)


def _write(name: str, files: Mapping[str, bytes], remove: Sequence[str]) -> None:
    from tokenry_stores._saving import write

    write(name, files, remove)


@hookimpl
def tokenry_locators() -> list[Locator]:
    """Offer URLs. Another plugin that claims a scheme of its own comes first."""
    return [Locator("fsspec URL", _is_url, _open, is_fallback=True, write=_write)]
