"""Names on the Hugging Face Hub. Tokenry finds this by its entry point."""

import re

from tokenry.plugin import Folder, Locator, Request, hookimpl

_FILE_ENDINGS = (".json", ".txt", ".model", ".tiktoken", ".gguf")


def _is_hub_id(name: str) -> bool:
    is_id = re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name, re.ASCII)
    return bool(is_id) and not name.endswith(_FILE_ENDINGS)


def _open(name: str, request: Request) -> Folder:
    from tokenry_hub._folder import HubFolder

    return HubFolder(name, request)


@hookimpl
def tokenry_locators() -> list[Locator]:
    """Offer Hub ids. Nearly any name could be one, so other kinds of name come first."""
    return [Locator("Hub id", _is_hub_id, _open, is_fallback=True)]
