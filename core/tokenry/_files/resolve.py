"""From a name to the files that it stands for. `docs/loading.md` lists the order."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tokenry._contract.locator import LocatedFiles, Locator, Request
from tokenry._contract.source import SourceFile
from tokenry._files.folder import Folder, LocalFolder, MemoryFolder, read_file
from tokenry._registry.claims import claimants, plugin_errors
from tokenry._registry.extras import NAME_EXTRAS
from tokenry._registry.install import install_hint
from tokenry._registry.registry import registry
from tokenry.errors import (
    DownloadError,
    MissingFileError,
    PluginError,
    TokenryError,
    UnknownTokenizerError,
)

# Written beside a downloaded copy: the revisions that the copy stands for, one a line.
REVISION_FILE = ".tokenry-revision"


def follow_names(source: Any) -> Any:
    """Follow the names that callers and plugins registered, to a source or a ready tokenizer."""
    seen = set()
    while isinstance(source, str) and source not in seen:
        seen.add(source)
        target = registry().target(source)
        if target is None:
            break
        try:
            source = target() if callable(target) else target
        except TokenryError:
            raise
        except (Exception, SystemExit) as error:
            message = f"The factory of {source!r} failed ({error!r}). Repair it."
            raise PluginError(message) from error
    return source


def find_files(source: str | os.PathLike[str], request: Request) -> LocatedFiles:
    """Find the files of a source that is no registered name."""
    if not isinstance(source, str | os.PathLike) or not isinstance(os.fspath(source), str):
        raise TypeError(f"A source is a name or a path, not {source!r:.80}")
    name = os.fspath(source)
    if not isinstance(source, str) or name.startswith((".", "~")) or os.path.isabs(name):
        return local_files(Path(os.path.expanduser(name)), request)
    if name == "bytes":
        request.refuse(name, "revision", "subfolder")
        return LocatedFiles(MemoryFolder(name, {}), SourceFile(name, b"", name), name)
    for locator in registry().locators():
        if name in locator.names:
            return _open(locator, name, request)
    if "://" not in name and os.path.exists(name):
        return local_files(Path(name), request)
    for path in on_search_path(name, f"{name}.tiktoken", as_file_name(name)) if name else ():
        if _is_revision(path, request.revision):
            return local_files(path, request._replace(revision=None))
    return _from_plugin(name, request)


def local_files(path: Path, request: Request) -> LocatedFiles:
    """Return the folder or the file at a path on this machine."""
    request.refuse(path, "revision")
    path = path / (request.subfolder or "")
    if os.path.isdir(path):
        return LocatedFiles(LocalFolder(path))
    if not os.path.isfile(path):
        raise MissingFileError(f"There is no file or folder at {path}. Check the path.")
    return LocatedFiles(LocalFolder(path.parent), read_file(path))


def on_search_path(*entries: str) -> Iterator[Path]:
    """Yield those of the entries that exist in a folder on `TOKENRY_PATH`."""
    for folder in filter(None, os.environ.get("TOKENRY_PATH", "").split(os.pathsep)):
        for entry in entries:
            if os.path.exists(path := Path(os.path.expanduser(folder), entry)):
                yield path


def as_file_name(name: str) -> str:
    """Return the name of a copy. On Windows, a colon would name a hidden part of another file."""
    return name.replace(":", "--")


def without_credentials(name: str) -> str:
    """Return a name as it may be shown: a URL loses its password and its query."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", name) if "://" in name else name


def _is_revision(copy: Path, revision: str | None) -> bool:
    record = copy / REVISION_FILE
    return revision is None or (record.is_file() and revision in record.read_text("utf-8").split())


def find_locator(name: str) -> Locator | None:
    """Return the locator that claims a name. Raise if one of our extras would, and is missing."""
    claiming = claimants(registry().locators(), lambda locator: locator.claims(name))
    specific = [locator for locator in claiming if not locator.is_fallback]
    if len(specific) > 1:
        rivals = " and ".join(repr(locator.name) for locator in specific)
        raise PluginError(
            f"The locators {rivals} claim {name!r}. Uninstall one, or choose with TOKENRY_PLUGINS."
        )
    if claiming:
        return (specific or claiming)[0]
    for pattern, extra in NAME_EXTRAS.items():
        if re.fullmatch(pattern, name) and not registry().has_plugin(extra):
            needed_by = f"{without_credentials(name)!r}, which is no file or folder,"
            raise registry().missing(needed_by, extra)
    return None


def _from_plugin(name: str, request: Request) -> LocatedFiles:
    locator = find_locator(name)
    if locator and not locator.is_fallback:
        return _open(locator, name, request)
    unknown = f"Unknown tokenizer {name!r}: it is no registered name, file or folder."
    if locator is None:
        if os.path.splitext(name)[1] and " " not in name:
            raise MissingFileError(f"There is no file or folder at {name}. Check the path.")
        if not registry().has_plugin("hub"):
            unknown += f" A Hub id needs the extra `hub`. {install_hint('hub')}"
        raise UnknownTokenizerError(f"{unknown}{_advice(name)}")
    try:
        return _open(locator, name, request)
    except UnknownTokenizerError as error:
        raise UnknownTokenizerError(f"{error}{_advice(name)}") from None
    except DownloadError as error:
        if "/" in name or not _close_names(name):
            raise
        # A name that is nearly a known one is more likely a slip than something to download.
        message = f"{unknown}{_advice(name)} As a {locator.name}: {error}"
        raise UnknownTokenizerError(message) from None


def _open(locator: Locator, name: str, request: Request) -> LocatedFiles:
    with plugin_errors(f"locator {locator.name!r}", without_credentials(name)):
        found = locator.open(name, request)
        if isinstance(found, LocatedFiles):
            return found
        if isinstance(found, Folder):
            return LocatedFiles(found)
        if isinstance(found, Mapping):
            return LocatedFiles(MemoryFolder(without_credentials(name), found))
        return local_files(Path(found), request._replace(revision=None))


def _close_names(name: str) -> list[str]:
    from difflib import get_close_matches

    return get_close_matches(name.lower(), registry().names(), cutoff=0.7)


def _advice(name: str) -> str:
    close = " or ".join(map(repr, _close_names(name)))
    advice = f" Did you mean {close}?" if close else " list_tokenizers() gives the known names."
    return advice + registry().failure_notes()
