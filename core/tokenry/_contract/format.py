"""A format: a plugin's way to recognise, read and write one kind of file."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tokenry._contract.protocols import AddedToken
from tokenry._contract.source import Source, SourceFile, invalid_file
from tokenry.errors import InvalidFileError


class RangedFile(NamedTuple):
    """A file of any size, on this machine or another, that is read a range at a time.

    `read(start, length)` returns fewer bytes only at the end of the file. Each call may be
    a request, so ask for a megabyte or more at once.
    """

    name: str
    location: str
    size: int
    read: Callable[[int, int], bytes]

    def invalid(self, cause: str) -> InvalidFileError:
        """Return the error to raise when this file is at fault."""
        return invalid_file(self.location, cause)


class Contents(NamedTuple):
    """What a format found in a file.

    `pipeline` is a whole `tokenizer.json`, parsed or not, which any engine then runs. A BPE
    model in it may list its tokens as `ranked`, best first, in the place of `merges`. Without a
    pipeline, the file itself goes to the format's backends. `settings` has the keys of a
    folder's config, and yields to the folder's own.
    """

    pipeline: Mapping[str, Any] | bytes | None = None
    settings: Mapping[str, Any] = {}


class Written(NamedTuple):
    """A vocabulary in a format's own files, the main one first. The core checks and saves them.

    `options` are the keywords that loading them needs. `doubts` are texts on which the ids are
    likely to differ, if on any. An `objection` says why they must differ on some text, as in "it
    normalises text": the conversion then fails, with an example if the check finds one.
    """

    files: Mapping[str, bytes]
    options: Mapping[str, Any] = {}
    doubts: Sequence[str] = ()
    objection: str | None = None


class Format(NamedTuple):
    """Tells the core about one kind of file. Only the first three fields are needed.

    Attributes:
        name: What `SourceFile.format` says of such a file.
        patterns: The file names to look for in a folder, with `*` as a wildcard.
        recognises: Says whether a file is of this format, given up to its first MiB.
        read: Returns what a file says, given those of the caller's keywords that `options` lists.
        backends: The backends that read the file as it is, in order, where there is no pipeline.
        options: The keywords of `get_tokenizer` that the format honours. If its files name no
            special tokens it lists `special_tokens`, which Tokenry then takes care of.
        follows_folder: Whether the file leaves case, accents and added tokens to its folder. Its
            backends then get the config's switches as options, and the family's rules.
        extract: Returns the part of a large file that the tokenizer needs, as a small file of
            this format. That takes the file's place, and a locator may cache it.
        choose: Picks one of several matching file names, or None if they are different tokenizers.
        scheme: The word before the colon in names such as `acme:large`.
        locate: Returns the local path for what follows that colon.
        write: Writes any source with its added tokens in this format, for `save(format=name)`,
            or raises `ConversionError` with the cause. One of `backends` must read the result.
        restate: Returns the `normalizer`, `pre_tokenizer`, `decoder` and `model` of a
            `tokenizer.json` that gives a source's ids, or raises as `write` does.
        parse: Returns what a source says, for those of `backends` that other plugins have.
    """

    name: str
    patterns: Sequence[str]
    recognises: Callable[[bytes], object]
    read: Callable[[SourceFile, Mapping[str, Any]], Contents] | None = None
    backends: Sequence[str] = ()
    options: Sequence[str] = ()
    follows_folder: bool = False
    extract: Callable[[RangedFile], bytes] | None = None
    choose: Callable[[Sequence[str]], str | None] | None = None
    scheme: str | None = None
    locate: Callable[[str], str | os.PathLike[str]] | None = None
    write: Callable[[Source, Mapping[AddedToken, int]], Written] | None = None
    restate: Callable[[Source], Mapping[str, Any]] | None = None
    parse: Callable[[Source], Any] | None = None
