"""Text from an argument, files or standard input."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click

from tokenry import TokenryError
from tokenry_tools._cli.output import complain
from tokenry_tools._files import (
    STANDARD_INPUT,
    is_utf16,
    line_of,
    to_text,
    walk,
    walk_store,
    why_not_text,
)
from tokenry_tools._inputs.source import ARROW_FORMATS, Input, compression_of, format_of
from tokenry_tools._inputs.streams import open_input
from tokenry_tools._storage.paths import Location, locate, shown
from tokenry_tools._storage.remote import StorePath

# As in git, a NUL among a file's first bytes makes it binary, and the rest need not be read.
_HEAD = 8000
_NOT_IN_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class _BinaryError(Exception):
    """A file is not meant to be text. The argument is a word of advice, or empty."""


def _decode(data: bytes, name: str) -> str:
    try:
        return to_text(data)
    except UnicodeDecodeError as error:
        raise click.ClickException(
            f"{name}, line {line_of(error)}: {why_not_text(error)}"
        ) from None


def read_one(text: str | None, file: str | None) -> str:
    if text is not None:
        if file is not None:
            raise click.UsageError("Give text or a file, not both.")
        return _decode(os.fsencode(text), "the text")
    if file is None or file == STANDARD_INPUT:
        if sys.stdin is None:
            raise click.ClickException("standard input is closed")
        return _decode(sys.stdin.buffer.read(), "standard input")
    path = locate(file)
    with open_input(Input(path, file, "text", compression_of(path))) as (content, _):
        return _decode(content.read(), shown(file))


def _read_found(path: Location) -> str:
    """The text of a file that a folder's walk came upon, and that may be anything."""
    format = format_of(path)
    if format in ARROW_FORMATS:
        raise _BinaryError("; to read its documents, give --field")
    # `notes.txt.gz` is a text, and `release.tar.gz` is not.
    compression = compression_of(path) if format else None
    with open_input(Input(path, path.name, "text", compression)) as (content, _):
        data = content.read(_HEAD)
        if b"\0" in data:
            raise _BinaryError("; if it is UTF-16 text, save it as UTF-8" * is_utf16(data))
        data += content.read()
    try:
        return _decode(data, str(path))
    except click.ClickException:
        # Text in another encoding stays an error, because the total would lack it.
        if _NOT_IN_TEXT.search(data):
            raise _BinaryError("") from None
        raise


def is_folder(location: Location) -> bool:
    """What cannot be looked at is no folder: reading it will tell the cause."""
    try:
        return location.is_dir()
    except OSError:
        return False


def leaving_out(folder: Path, gitignore: bool) -> Callable[[Path], bool]:
    if not gitignore:
        return lambda path: False
    from tokenry_tools._cli.gitignore import Ignored

    return Ignored(folder)


class Texts:
    """The texts of files and folders. As with `wc`, one that cannot be read stops no other."""

    def __init__(self, paths: Sequence[str], text: str | None, gitignore: bool) -> None:
        if paths and text is not None:
            raise click.UsageError("Give --text or paths, not both.")
        self.paths, self.text, self.gitignore = paths, text, gitignore
        self.unread: list[str] = []
        self.binary: list[str] = []

    def __iter__(self) -> Iterator[tuple[str, str]]:
        if not self.paths:
            yield STANDARD_INPUT, read_one(self.text, None)
        for path in self.paths:
            yield from self.at(path)

    def at(self, path: str) -> Iterator[tuple[str, str]]:
        """The name and the text of a file, or of each file in a folder."""
        location = locate(path)
        if path != STANDARD_INPUT and is_folder(location):
            yield from self._in_folder(location)
            return
        try:
            yield shown(path), read_one(None, path)
        except (click.ClickException, TokenryError) as error:
            self.report(path, error)

    def _in_folder(self, folder: Location) -> Iterator[tuple[str, str]]:
        def cannot_list(path: Path, error: OSError) -> None:
            self.report(str(path), f"cannot read {path}: {error.strerror}")

        files: Iterator[Location]
        if isinstance(folder, StorePath):
            files = walk_store(folder, lambda path: False)
        else:
            files = walk(folder, leaving_out(folder, self.gitignore), cannot_list)
        for file in files:
            try:
                yield str(file), _read_found(file)
            except _BinaryError as advice:
                complain(f"{file}: skipped as binary{advice}", "note")
                self.binary.append(str(file))
            except (click.ClickException, TokenryError) as error:
                self.report(str(file), error)

    def report(self, path: str, error: object) -> None:
        complain(error)
        self.unread.append(shown(path))

    def exit_if_unread(self) -> None:
        if self.unread:
            raise click.exceptions.Exit(1)
