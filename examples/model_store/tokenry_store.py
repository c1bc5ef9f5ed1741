"""Names such as `store:ferry`, for a company's store of zipped tokenizers."""

import os
from pathlib import Path
from zipfile import ZipFile

from tokenry import UnknownTokenizerError
from tokenry.plugin import Locator, Request, hookimpl


def claims(name: str) -> bool:
    return name.startswith("store:")


def open_files(name: str, request: Request) -> dict[str, bytes]:
    model, revision = name.removeprefix("store:"), request.revision or "latest"
    path = Path(os.environ["MODEL_STORE"], model, f"{revision}.zip")
    if not path.is_file():
        raise UnknownTokenizerError(f"The store has no {model!r} at the revision {revision!r}.")
    with ZipFile(path) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


@hookimpl
def tokenry_locators() -> list[Locator]:
    return [Locator("model store", claims, open_files)]
