"""Text from an argument, files or standard input."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from tokenry_tools._cli.output import complain
from tokenry_tools._files import line_of, to_text, walk, why_not_text

STANDARD_INPUT = "-"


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
        return _decode(sys.stdin.buffer.read(), "standard input")
    try:
        with open(file, "rb") as opened:
            return _decode(opened.read(), file)
    except OSError as error:
        raise click.ClickException(f"{file}: {error.strerror}") from None


class Texts:
    """The texts of files and folders. As with `wc`, one that cannot be read stops no other."""

    def __init__(self, paths: Sequence[str], text: str | None) -> None:
        if paths and text is not None:
            raise click.UsageError("Give --text or paths, not both.")
        self.paths, self.text = paths, text
        self.unread: list[str] = []

    def __iter__(self) -> Iterator[tuple[str, str]]:
        if not self.paths:
            yield STANDARD_INPUT, read_one(self.text, None)
        for path in self.paths:
            is_folder = path != STANDARD_INPUT and os.path.isdir(path)
            for file in map(str, walk(Path(path))) if is_folder else [path]:
                try:
                    # In a folder, a file named `-` is only a file.
                    text = read_one(None, "./-" if is_folder and file == STANDARD_INPUT else file)
                except click.ClickException as error:
                    complain(error)
                    self.unread.append(file)
                else:
                    yield file, text

    def exit_if_unread(self) -> None:
        if self.unread:
            raise click.exceptions.Exit(1)
