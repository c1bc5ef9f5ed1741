"""Describing a vocabulary that has no settings beside it: all that the core reads on its own."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from tokenry._contract.layout import Description
from tokenry._contract.locator import LocatedFiles
from tokenry._contract.settings import Settings
from tokenry._contract.source import Source, SourceFile
from tokenry._description.added import AddedTokens, checked_token
from tokenry._description.readers import find_readers, vocabulary_patterns
from tokenry._files.folder import Folder
from tokenry._registry.claims import recognize
from tokenry._registry.extras import LAYOUT_FILES, STAND_INS
from tokenry._registry.registry import registry
from tokenry.errors import MissingFileError, OptionError

if TYPE_CHECKING:
    from tokenry._backend.loaded import LoadedBackend


def describe(files: LocatedFiles, backend: str | None, options: dict[str, Any]) -> Description:
    """Do what `Layout.describe` does, and refuse the files that only a layout can read."""
    folder = files.folder
    for name, extra in LAYOUT_FILES.items():
        if (files.file.name == name and not backend) if files.file else folder.names(name):
            if extra == "pretrained":  # a backend's extra brings that one too
                present = (
                    format for format in STAND_INS if any(map(folder.names, format.patterns))
                )
                extra = next((format.backends[-1] for format in present if format.backends), extra)
            raise registry().missing(f"{folder.location}/{name}", extra)
    file = files.file or _vocabulary_in(folder, backend)
    if format := recognize(file.data, file.location, registry().formats()):
        if not format.backends:  # it hands on a pipeline
            raise registry().missing(file.location, "bpe")
        file.format = format.name
    special_tokens = options.pop("special_tokens", None)
    source, backends = find_readers(Source(file, {file.name: file}, options), folder, backend)
    return Description(source, backends, partial(_settings, special_tokens))


def _vocabulary_in(folder: Folder, backend: str | None) -> SourceFile:
    named = registry().loader(backend, folder.location) if backend else None
    patterns = list(dict.fromkeys(vocabulary_patterns(named)))
    for names in filter(None, map(folder.names, patterns)):
        if len(names) > 1:
            rivals = " and ".join(names)
            raise OptionError(f"{folder.location} holds {rivals}. Give the path of one of them.")
        return folder.read(names[0])
    raise MissingFileError(
        f"{folder.location} has no vocabulary: no {', '.join(patterns)}. "
        f"Name the folder or file that holds the tokenizer.{registry().failure_notes()}"
    )


def _settings(special_tokens: Any, backend: LoadedBackend) -> Settings:
    table = AddedTokens(backend, {})
    table.add_from_format(special_tokens)
    roles = {role: name for role, name in backend.roles.items() if table.id_of(name) is not None}
    for name in roles.values():
        table.add(checked_token(name, special=True))
    return Settings(table.freeze(), roles)
