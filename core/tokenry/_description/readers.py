"""Who reads a file. A `Format` says what a file is, and names the backends for it.

A backend with a file of its own needs no `Format`: the patterns and the claim of its `Loader`
stand for one, and the file's format is then None.
"""

import codecs
from collections.abc import Iterator, Sequence

from tokenry._contract.loader import Loader
from tokenry._contract.source import CR_ONLY, Source, SourceFile
from tokenry._files.folder import Folder
from tokenry._registry.claims import loaders_claiming
from tokenry._registry.registry import registry
from tokenry.errors import InvalidFileError, PluginError, TokenryError, UnknownFormatError


def vocabulary_patterns(named: Loader | None) -> Iterator[str]:
    """Yield the names under which a vocabulary may be, for this backend or else for any."""
    if named:
        yield from named.patterns
    for format in registry().formats():
        # A format that hands on a pipeline may suit any backend.
        if not named or named.name in format.backends or not format.backends:
            yield from format.patterns
    for loader in () if named else registry().loaders():
        yield from loader.patterns


def find_readers(
    source: Source, folder: Folder, backend: str | None
) -> tuple[Source, Sequence[str]]:
    """Return the source with all of its files, and the backends to try on it, in order."""
    file = source.file
    if file.format is not None:
        format = registry().format(file.format)
        # An algorithm that has no file format goes by the name of its backend.
        return source, [backend] if backend else format.backends if format else [file.format]
    notes: list[str] = []
    names = sorted({loader.name for loader in loaders_claiming(source, notes)})
    if backend:
        registry().loader(backend, file.location)  # raises if it is missing or broken
        notes.append(f" The backend {backend!r} does not read files like {file.name}.")
        names = [name for name in names if name == backend]
    if not names:
        raise _unreadable(file, "".join(notes) + registry().failure_notes())
    if len(names) > 1:
        raise PluginError(
            f"The backends {' and '.join(map(repr, names))} all claim {file.location}. "
            "Choose one with backend=."
        )
    patterns = registry().loader(names[0], file.location).patterns
    companions = (folder.get(name) for name in patterns if "*" not in name)
    files = {companion.name: companion for companion in companions if companion}
    return source._replace(files={**files, **source.files}), names


def _unreadable(file: SourceFile, notes: str) -> TokenryError:
    """Return the error for a file that nobody claims, with the likeliest cause."""
    if file.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return file.invalid("it is saved as UTF-16, and must be UTF-8")
    if file.data.lstrip().startswith((b"{", b"```")):
        try:
            file.json()
        except InvalidFileError as error:
            return error
    if b"\r" in file.data.strip() and b"\n" not in file.data.strip() and b"\0" not in file.data:
        return file.invalid(CR_ONLY)
    if file.name.endswith(".txt"):
        notes = " If it is a list of tokens, it lacks [UNK], so it may be truncated." + notes
    known = ", ".join(format.name for format in registry().formats())
    return UnknownFormatError(
        f"{file.location} is in no format that Tokenry knows (tokenizer.json, vocab.json with "
        f"merges.txt, vocab.txt, {known}), and no installed plugin claims it. "
        f"Check the file, or install a plugin for it.{notes}"
    )
