"""`convert`: the command line of `Tokenizer.save` with a format."""

from collections.abc import Iterable, Iterator

import click

from tokenry import TokenryError
from tokenry_tools._cli import options
from tokenry_tools._cli.output import print_json, visible
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._storage.paths import shown


@click.command()
@options.tokenizer(metavar="SOURCE")
@click.option(
    "--to", required=True, metavar="FORMAT", help="tokenizer.json, tiktoken or sentencepiece."
)
@click.option("--out", required=True, metavar="FOLDER", help="The folder to write.")
@click.option(
    "--check",
    metavar="INPUT",
    multiple=True,
    callback=options.expand,
    help="Also check on these texts of your own, which are read as `corpus` reads. Repeatable.",
)
@options.overwrite
@options.reading
@options.as_json
def convert(
    choice: options.Choice,
    to: str,
    out: str,
    check: tuple[str, ...],
    overwrite: bool,
    reading: Reading,
    as_json: bool,
) -> None:
    """Write a tokenizer in another format, if that gives the same ids.

    --field, --format and --skip-bad say how to read the inputs of --check.
    """
    texts = _CountedTexts(_own_texts(check, reading))
    choice.load().save(out, format=to, check_texts=texts, overwrite=overwrite)
    if as_json:
        print_json({"path": shown(out), "format": to, "own_texts": texts.count})
    else:
        yours = f" and on {texts.count:,} of your own" if check else ""
        print(visible(f"{shown(out)}: {to}, with the same ids on generated texts{yours}"))


def _own_texts(paths: tuple[str, ...], reading: Reading) -> Iterable[str]:
    if paths:
        from tokenry_tools._inputs.reader import Reader

        return Reader(reading).texts(paths)
    if reading != Reading():
        raise click.UsageError("--field, --format and --skip-bad need an input given with --check.")
    return ()


class _CountedTexts:
    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = texts
        self.count = 0

    def __iter__(self) -> Iterator[str]:
        try:
            for text in self._texts:
                self.count += 1
                yield text
        except TokenryError as error:
            # `save` would take an `InvalidFileError` for a fault of the converted tokenizer.
            raise click.ClickException(str(error)) from None
