"""Choosing the file that holds the vocabulary."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PureWindowsPath

from tokenry import MissingFileError, OptionError
from tokenry.plugin import (
    Folder,
    Loader,
    LocatedFiles,
    Source,
    SourceFile,
    loaders_claiming,
    registry,
    vocabulary_patterns,
)
from tokenry_pretrained._config.config import Config
from tokenry_pretrained._source.companions import algorithm_file
from tokenry_pretrained._source.detect import detect
from tokenry_pretrained._source.prepare import PIPELINE_BACKENDS

# These names promise a vocabulary, so a damaged one must not be passed over for another.
_DEFINITE = (
    *("tokenizer.json", "tekken.json"),
    *("tokenizer.model", "spiece.model", "sentencepiece.bpe.model"),
)
# The files that hold a vocabulary, in the order in which they outrank each other.
VOCABULARY_FILES = (*_DEFINITE, "vocab.json", "vocab.txt")
# The release whose choice we follow among files that are each for a release of transformers.
_TRANSFORMERS = (5, 27)


def choose_file(files: LocatedFiles, config: Config, backend: str | None) -> SourceFile:
    """Return the file to load. What is installed has no say among the formats that we ship."""
    if config.saved and backend == "bytes":
        return SourceFile("bytes", b"", "bytes")
    if not files.file and _runs_own_algorithm(files.folder, config, backend):
        return algorithm_file(files.folder, config)
    file = detect(files.file) if files.file else _from_folder(files.folder, config, backend)
    if files.known_as:
        from tokenry_pretrained._catalogue.hashes import check_pin

        check_pin(file, files.known_as)
    return file


def _runs_own_algorithm(folder: Folder, config: Config, backend: str | None) -> bool:
    """Say whether the family's own algorithm is to run. A `tokenizer.json` comes before that."""
    if not config.family.algorithm:
        return False
    return backend == config.family.format if backend else not folder.names("tokenizer.json")


def _from_folder(folder: Folder, config: Config, backend: str | None) -> SourceFile:
    named = registry().loader(backend, folder.location) if backend else None
    unknown = config.role("unk_token")
    patterns = list(dict.fromkeys(_patterns(config, named)))
    passed_over: list[SourceFile] = []
    for pattern in patterns:
        names = _candidates(folder, pattern)
        files = [detect(folder.read(name), unknown and unknown.content) for name in names]
        usable = [file for file in files if _is_usable(file, folder, named)]
        if len(usable) > 1:
            raise _ambiguous(folder, [file.name for file in usable])
        if usable:
            return usable[0]
        passed_over += files
        is_definite = pattern in _DEFINITE or pattern in config.family.files
        if files and files[0].format is None and is_definite:
            break
    if passed_over:
        return passed_over[0]  # loading it will say what is wrong with it
    kind = f" that the backend {backend!r} reads" if named else ""
    code = config.identity.code
    note = f" Note that {code} is code that Tokenry does not run." if code else ""
    raise MissingFileError(
        f"{folder.location} has no vocabulary{kind}: no {', '.join(patterns)}. "
        f"Name the folder, subfolder or file that holds the tokenizer."
        f"{note}{registry().failure_notes()}"
    )


def _patterns(config: Config, named: Loader | None) -> Iterator[str]:
    """Yield the names to look for, the first choice first."""
    if saved := config.own("file", str):
        yield PureWindowsPath(saved).name  # either kind of slash would lead out of the folder
    family = config.family
    own_file = family.files[:1] if not family.algorithm else ()
    if named is None or "tokenizer.json" in named.patterns:
        if "own_files_first" in family.traits:
            yield from own_file
        yield from _versioned_file(config)
        yield "tokenizer.json"
    yield from own_file
    known = list(vocabulary_patterns(named))
    yield from (name for name in VOCABULARY_FILES if named is None or name in known)
    yield from known


def _versioned_file(config: Config) -> list[str]:
    """Return the one of `fast_tokenizer_files` that stands in for `tokenizer.json`, if any."""
    listed = None if config.saved else config.get("fast_tokenizer_files", list)
    versions = {}
    for name in listed or ():
        if found := re.fullmatch(r"tokenizer\.(\d{1,9}(?:\.\d{1,9})*)\.json", str(name)):
            versions[tuple(map(int, found[1].split(".")))] = name
    known = [version for version in versions if version[:2] <= _TRANSFORMERS]
    return [versions[max(known)]] if known else []


def _candidates(folder: Folder, pattern: str) -> list[str]:
    """Return the matching names. A format whose files are large picks one without reading."""
    names = folder.names(pattern)
    for format in registry().formats() if names else ():
        if format.choose and any(fnmatchcase(pattern, own) for own in format.patterns):
            chosen = format.choose(names)
            if chosen is None:
                raise _ambiguous(folder, names)
            return [chosen]
    return names


def _ambiguous(folder: Folder, names: list[str]) -> OptionError:
    return OptionError(
        f"{folder.location} holds {' and '.join(names)}. Give the path of one of them."
    )


def _is_usable(file: SourceFile, folder: Folder, named: Loader | None) -> bool:
    if file.format == "vocab.json" and folder.get("merges.txt") is None:
        return False
    if file.format:
        format = registry().format(file.format)
        backends = format.backends if format else PIPELINE_BACKENDS.get(file.format)
        if named is None or not backends or named.name in backends:
            return True
    claiming = loaders_claiming(Source(file, {file.name: file}, {}))
    return named in claiming if named else bool(claiming)
