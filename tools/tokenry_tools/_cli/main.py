"""The entry point: finds the command, and turns every way of failing into a message and status."""

import errno
import io
import os
import re
import signal
import sys
import warnings
from collections import Counter
from typing import Any, NoReturn

import click

from tokenry import TokenryError
from tokenry_tools._cli import about, compare, convert, corpus, count, show, split, text, train
from tokenry_tools._cli.output import complain

_FLAG_OF = {
    "parse_special=True": "--parse-special",
    "parse_special=False": "--no-parse-special",
    "overwrite=True": "--overwrite",
}
# A keyword in brackets stands beside its flag already.
_KEYWORD = re.compile(rf"(?<!\()({'|'.join(_FLAG_OF)})")


class _Commands(click.Group):
    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None:
            _warn_of_repeats(command, click.Context(command, ctx, resilient_parsing=True), rest)
        return name, command, rest


def _warn_of_repeats(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """Of an option that takes one value, such as `--out`, click silently keeps the last."""
    _, _, given = command.make_parser(context).parse_args(list(arguments))
    for option, times in Counter(given).items():
        if (
            times > 1
            and isinstance(option, click.Option)
            and not (option.multiple or option.is_flag)
        ):
            complain(
                f"{option.opts[-1]} is given more than once, and only the last counts", "warning"
            )


@click.group(
    cls=_Commands,
    commands=[
        text.encode,
        text.decode,
        count.count,
        show.show,
        compare.compare,
        split.split,
        corpus.corpus,
        corpus.verify,
        corpus.export,
        train.train,
        train.extend,
        train.prune,
        about.info,
        about.list_names,
        about.backends,
        about.download,
        convert.convert,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="tokenry-tools", message="tokenry %(version)s")
def cli() -> None:
    """Encode, count, show and compare text with any tokenizer, and encode whole corpora.
    Train and convert tokenizers.

    NAME is a name from `tokenry list`, a file, a folder or a Hub id.
    """


def run(arguments: list[str]) -> int:
    """Run one command line and return its status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *rest: complain(_in_flags(message), "warning")
            try:
                with cli.make_context("tokenry", arguments) as context:
                    cli.invoke(context)
            finally:
                sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "tokenry"
        complain(f"{error.format_message()} See `{command} --help`.")
        return error.exit_code
    except (TokenryError, click.ClickException) as error:
        complain(_in_flags(error))
        return 1
    except MemoryError:
        complain("out of memory. Each document is held whole: cut a huge one, or use fewer workers")
        return 1
    except RecursionError:
        complain("a file, a folder or an option is nested too deep to be read")
        return 1
    except OSError as error:
        if _reader_has_left(error):
            raise BrokenPipeError from None
        complain(f"{error.filename or 'standard output'}: {error.strerror or error}")
        return 1
    return 0


def _in_flags(message: object) -> str:
    """The library's advice names keywords. Here the user can give only flags."""
    return _KEYWORD.sub(lambda found: _FLAG_OF[found[0]], str(message))


def _reader_has_left(error: OSError) -> bool:
    # Windows calls writing to a closed pipe an invalid argument.
    if sys.platform == "win32" and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def main() -> NoReturn:
    """The `tokenry` script."""
    if sys.stdout is None:
        complain("standard output is closed, so no result could be written")
        sys.exit(1)
    _reopen_standard_output()
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        _die_of("SIGINT", 130)
    except BrokenPipeError:
        _die_of("SIGPIPE", 141)
    # What could not be written has been reported; Python would try again on its way out.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


def _reopen_standard_output() -> None:
    """Make every write reach its end or raise, and keep text as it is in any locale.

    Under `PYTHONUNBUFFERED`, Python's own stream drops what the system did not take at once.
    """
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    by_line = sys.stdout.write_through or sys.stdout.line_buffering
    buffer = open(sys.stdout.fileno(), "wb", closefd=False)  # noqa: SIM115
    sys.stdout = io.TextIOWrapper(buffer, "utf-8", newline="", line_buffering=by_line)


def _die_of(name: str, status: int) -> NoReturn:
    # A shell stops its loop or script only for a child that the signal itself ended.
    if os.name == "posix":
        signal.signal(signal.Signals[name], signal.SIG_DFL)
        signal.raise_signal(signal.Signals[name])
    os._exit(status)
