"""Arguments that several commands share."""

import functools
import glob
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from tokenry import Tokenizer, get_tokenizer
from tokenry_tools._cli.settings import parse_settings
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.source import FORMATS

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

as_json: Decorator = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
overwrite: Decorator = click.option(
    "--overwrite", is_flag=True, help="Replace what an earlier run wrote there."
)
one_file: Decorator = click.option(
    "-f", "--file", metavar="FILE", help="Read this file; - is standard input, the default."
)


def all_of(*parameters: Decorator) -> Decorator:
    """One decorator that adds the parameters in this order."""

    def decorate(command: Command) -> Command:
        for parameter in reversed(parameters):
            command = parameter(command)
        return command

    return decorate


def expand(context: click.Context, parameter: click.Parameter, paths: tuple[str, ...]) -> Any:
    """Windows' shells leave `data/*.parquet` for the program to expand."""
    if sys.platform != "win32":
        return paths
    return tuple(match for path in paths for match in _matches(path))


def _matches(path: str) -> list[str]:
    if os.path.lexists(path):
        return [path]
    return sorted(glob.glob(path)) or [path]


paths = all_of(
    click.argument("paths", nargs=-1, metavar="[PATH]...", callback=expand),
    click.option("--text", help="Use this text in place of files."),
    click.option("--gitignore", is_flag=True, help="In folders, leave out what git ignores."),
)
inputs: Decorator = click.argument(
    "inputs", nargs=-1, required=True, metavar="INPUT...", callback=expand
)
_reading_flags = all_of(
    click.option(
        "--field",
        "fields",
        multiple=True,
        metavar="NAME",
        help="The key or column with the text, such as meta.body (default: text). Repeat it to "
        "join several.",
    ),
    click.option(
        "--separator",
        default=Reading.separator,
        metavar="TEXT",
        help="What stands between joined fields (default: an empty line).",
    ),
    click.option(
        "--format",
        type=click.Choice(FORMATS),
        metavar="FORMAT",
        help=f"One of {', '.join(FORMATS)}. text is a document a file, lines a document a line. "
        "By default, file names tell, and standard input is jsonl.",
    ),
    click.option("--skip-bad", is_flag=True, help="Skip and count bad records."),
)


def reading(command: Command) -> Command:
    """The flags that say how to read records, passed to the command as `reading`."""

    @functools.wraps(command)
    def with_reading(
        *arguments: Any,
        fields: tuple[str, ...],
        separator: str,
        format: str | None,
        skip_bad: bool,
        **rest: Any,
    ) -> None:
        command(*arguments, reading=Reading(fields, separator, format, skip_bad), **rest)

    return _reading_flags(with_reading)


def _add_special_tokens(default: bool | None, about_default: str) -> Decorator:
    return click.option(
        "--add-special-tokens/--no-add-special-tokens",
        default=default,
        help=f"Whether to add the model's tokens, such as [CLS] and [SEP] ({about_default}).",
    )


parse_special: Decorator = click.option(
    "--parse-special/--no-parse-special",
    default=None,
    help="Whether the text may spell special tokens (default: only those that are meant to be "
    "typed, such as [MASK]).",
)
# The two keywords of `Tokenizer.encode`, with its defaults.
encoding = all_of(_add_special_tokens(True, "default: yes"), parse_special)
# The same for commands that take both whole files and a data set's documents. Documents are
# encoded as `corpus` encodes them, so that the counts agree.
encoding_by_input = all_of(
    _add_special_tokens(None, "default: yes for a whole file, no for a data set's documents"),
    parse_special,
)


@dataclass(frozen=True)
class Choice:
    """The tokenizers that a command line names."""

    names: tuple[str, ...]
    backends: tuple[str | None, ...]
    where: dict[str, Any]
    options: dict[str, Any]

    def load(self) -> Tokenizer:
        return self.load_all()[0][1]

    def load_all(self) -> list[tuple[str, Tokenizer]]:
        """Each name on each backend."""
        return [(name, self._load(name, each)) for name in self.names for each in self.backends]

    def _load(self, name: str, backend: str | None) -> Tokenizer:
        try:
            return get_tokenizer(name, backend=backend, **self.where, **self.options)
        except TypeError as error:
            if not self.options:
                raise
            advice = "For a value that is not text, write KEY:=JSON."
            raise click.BadParameter(f"{error}. {advice}", param_hint="--option") from None


def tokenizer(*, several: bool = False, settings: bool = True, metavar: str = "NAME") -> Decorator:
    """NAME and the flags that go with it, passed to the command as `choice`."""
    about_backend = "A name from `tokenry backends`." + " Repeatable." * several
    parameters: list[Decorator] = [
        click.argument("name", metavar=metavar),
        click.option("--backend", metavar="NAME", multiple=several, help=about_backend),
        click.option("--revision", metavar="REV", help="A Hub branch, tag or commit."),
        click.option("--subfolder", metavar="DIR", help="Where the tokenizer is inside NAME."),
        click.option("--offline", is_flag=True, help="Make no request."),
    ]
    if several:
        about = "Another tokenizer to set beside NAME. Repeatable."
        parameters.insert(
            1, click.option("--with", "more", metavar="NAME", multiple=True, help=about)
        )
    if settings:
        about = "An option of get_tokenizer, such as lowercase=true, or KEY:=JSON. Repeatable."
        parameters.append(
            click.option("--option", "pairs", metavar="KEY=VALUE", multiple=True, help=about)
        )

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_choice(
            name: str,
            backend: Any,
            revision: str | None,
            subfolder: str | None,
            offline: bool,
            more: tuple[str, ...] = (),
            pairs: tuple[str, ...] = (),
            **rest: Any,
        ) -> None:
            # Only a command that takes several gets a tuple of backends.
            backends = (backend or (None,)) if several else (backend or None,)
            # Without the flag, the environment decides whether requests are allowed.
            where = {"revision": revision, "subfolder": subfolder, "offline": offline or None}
            choice = Choice((name, *more), backends, where, parse_settings(pairs))
            command(choice, **rest)

        return all_of(*parameters)(with_choice)

    return decorate
