"""From a name to the place that holds its files."""

import os
import re
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from tokenry._contract.source import SourceFile
from tokenry._locate import catalogue
from tokenry._locate.folder import Folder, LocalFolder, MemoryFolder, read_file
from tokenry._locate.request import Request
from tokenry._plugins.claims import blaming
from tokenry._plugins.names import NAMES, encoding_by_prefix
from tokenry._plugins.registry import registry
from tokenry.errors import (
    DownloadError,
    MissingFileError,
    MissingPluginError,
    PluginError,
    TokenryError,
    UnknownTokenizerError,
)

# Written beside a copy from the Hub: the revisions that the copy stands for, one a line.
REVISION_FILE = ".tokenry-revision"
_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_FILE_ENDINGS = (".json", ".txt", ".model", ".tiktoken", ".gguf")


class Place(NamedTuple):
    """A folder, or one `file` of it that is to be read without the folder's settings.

    A name of the catalogue also gives the `encoding` that the file must hold, and `options`.
    """

    folder: Folder
    file: SourceFile | None = None
    encoding: str | None = None
    options: Mapping[str, Any] = {}

    def files(self) -> list[SourceFile]:
        """Return the files that have been read."""
        alone = [self.file] if self.file and self.file.data else []
        return [*alone, *self.folder.opened.values()]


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


def find_place(source: str | os.PathLike[str], request: Request) -> Place:
    """Find a source that is no registered name. `docs/loading.md` lists the order."""
    if not isinstance(source, str | os.PathLike) or not isinstance(os.fspath(source), str):
        raise TypeError(f"A source is a name or a path, not {source!r:.80}")
    name = os.fspath(source)
    if not isinstance(source, str) or name.startswith((".", "~")) or os.path.isabs(name):
        return _local(Path(os.path.expanduser(name)), request)
    if name in NAMES:
        return _from_catalogue(name, NAMES[name], request)
    if os.path.exists(name):
        return _local(Path(name), request)
    for path in _on_search_path(name, f"{name}.tiktoken", as_file_name(name)) if name else ():
        if _is_revision(path, request.revision):
            return _local(path, request._replace(revision=None))
    if encoding := encoding_by_prefix(name):
        return _from_catalogue(name, encoding, request)
    return _from_scheme(name, request) or _from_hub(name, request)


def _local(path: Path, request: Request) -> Place:
    request.refuse(path, "revision")
    path = path / (request.subfolder or "")
    if os.path.isdir(path):
        return Place(LocalFolder(path))
    if not os.path.isfile(path):
        raise MissingFileError(f"There is no file or folder at {path}. Check the path.")
    return Place(LocalFolder(path.parent), read_file(path))


def _on_search_path(*entries: str) -> Iterator[Path]:
    for folder in filter(None, os.environ.get("TOKENRY_PATH", "").split(os.pathsep)):
        for entry in entries:
            if os.path.exists(path := Path(os.path.expanduser(folder), entry)):
                yield path


def as_file_name(name: str) -> str:
    """Return the name of a copy. On Windows, a colon would name a hidden part of another file."""
    return name.replace(":", "--")


def _is_revision(copy: Path, revision: str | None) -> bool:
    record = copy / REVISION_FILE
    return revision is None or (record.is_file() and revision in record.read_text("utf-8").split())


def _from_catalogue(name: str, encoding: str, request: Request) -> Place:
    request.refuse(name, "revision", "subfolder")
    if encoding == "bytes":
        return Place(MemoryFolder(name, {}), SourceFile("bytes", b"", "bytes"), encoding)
    ranks, options = encoding, {}
    if variant := catalogue.VARIANTS.get(encoding):
        ranks, options = variant.ranks, {"special_tokens": variant.special_tokens()}
    stems = dict.fromkeys((name, encoding, ranks))
    for path in _on_search_path(*(stem + end for stem in stems for end in ("", ".tiktoken"))):
        return _local(path, request)._replace(encoding=ranks, options=options)

    from tokenry._locate import pinned

    if encoding == "gpt2":
        folder = MemoryFolder(name, {"tokenizer_config.json": catalogue.GPT2_CONFIG})
        folder.opened["tokenizer.json"] = pinned.gpt2_file(request)
        return Place(folder, None, encoding)
    registry().loader(request.backend or "bpe", f"{name!r}")  # fail before any download
    return Place(MemoryFolder(name, {}), pinned.rank_file(ranks, request), ranks, options)


def _from_scheme(name: str, request: Request) -> Place | None:
    scheme, _, rest = name.partition(":")
    for format in registry().formats():
        if rest and format.scheme == scheme and format.locate:
            request.refuse(name, "revision", "subfolder")
            with blaming(f"format {format.name!r}", name):
                path = Path(format.locate(rest))
            return _local(path, request)
    return None


def _from_hub(name: str, request: Request) -> Place:
    unknown = f"Unknown tokenizer {name!r}: it is no registered name, file or folder"
    if not _HUB_ID.fullmatch(name) or name.endswith(_FILE_ENDINGS):
        if os.path.splitext(name)[1] and " " not in name:
            raise MissingFileError(f"There is no file or folder at {name}. Check the path.")
        raise UnknownTokenizerError(f"{unknown}, and no Hub id.{_advice(name)}")
    # A name without a slash is more likely a slip of the pen than one of the Hub's short ids.
    is_short = "/" not in name
    if find_spec("huggingface_hub") is None:
        from tokenry._plugins.install import install_hint

        needs = f"A Hub id needs the extra `hub`. {install_hint('hub')}"
        if is_short:
            raise UnknownTokenizerError(f"{unknown}.{_advice(name)} {needs}")
        raise MissingPluginError(f"Cannot load {name!r}, which is no file or folder. {needs}")

    from tokenry._locate.hub import HubFolder

    try:
        return Place(HubFolder(name, request))
    except UnknownTokenizerError as error:
        raise UnknownTokenizerError(f"{error}{_advice(name)}") from None
    except DownloadError as error:
        if not (is_short and _close_names(name)):
            raise
        raise UnknownTokenizerError(f"{unknown}.{_advice(name)} As a Hub id: {error}") from None


def _close_names(name: str) -> list[str]:
    from difflib import get_close_matches

    return get_close_matches(name.lower(), registry().names(), cutoff=0.7)


def _advice(name: str) -> str:
    close = " or ".join(map(repr, _close_names(name)))
    advice = f" Did you mean {close}?" if close else " list_tokenizers() gives the known names."
    return advice + registry().failure_notes()
