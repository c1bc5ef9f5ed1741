"""`split`: the chunks of files, or of the documents in data sets, as JSON Lines."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import click

from tokenry import LengthError
from tokenry_tools._cli import options
from tokenry_tools._cli.output import print_json
from tokenry_tools._cli.sources import Texts
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._measuring.documents import Documents, Portion


@click.command()
@options.tokenizer()
@options.paths
@click.option(
    "--max-tokens",
    type=click.IntRange(min=1),
    required=True,
    metavar="N",
    help="The most tokens in a chunk, with those that the model adds.",
)
@click.option(
    "--overlap",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Up to how many tokens a chunk repeats of the one before it.",
)
@options.reading
@options.encoding
@click.option("--json", is_flag=True, expose_value=False, help="The output is always JSON Lines.")
def split(
    choice: options.Choice,
    paths: tuple[str, ...],
    text: str | None,
    gitignore: bool,
    max_tokens: int,
    overlap: int,
    reading: Reading,
    **keywords: Any,
) -> None:
    """Cut files into chunks that fit a budget of tokens, and print a line of JSON for each.

    Of a data set it cuts the documents, which it reads as `corpus` does.
    """
    texts = Texts(paths, text, gitignore)
    tokenizer = choice.load()
    tokenizer.split("", max_tokens, overlap=overlap, **keywords)  # a wrong budget fails only once

    def print_chunks(portions: Iterator[Portion]) -> None:
        for origin, document in _with_origins(portions):
            try:
                chunks = tokenizer.split(document, max_tokens, overlap=overlap, **keywords)
            except LengthError as error:
                record = f", record {origin['record']}" if "record" in origin else ""
                texts.report(origin["source"], f"{origin['source']}{record}: {error}")
                continue
            for chunk in chunks:
                tokens = tokenizer.count(chunk.text, **keywords)
                span = {"start": chunk.start, "end": chunk.end}
                print_json(origin | span | {"tokens": tokens, "text": chunk.text})

    with closing(Documents(texts, reading, looks_for_records=True, progress=False)) as documents:
        list(documents.each_path(print_chunks))
    texts.exit_if_unread()


def _with_origins(portions: Iterator[Portion]) -> Iterator[tuple[dict[str, Any], str]]:
    """Yield each document, after the keys that say where it is from."""
    for portion in portions:
        if portion.is_data_set:
            for record, document in zip(portion.records, portion.documents, strict=True):
                yield {"source": portion.path, "record": record}, document
        else:
            yield {"source": portion.path}, portion.documents[0]
