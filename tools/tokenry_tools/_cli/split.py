"""`split`: the chunks of files, or of the documents in data sets, as JSON Lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from tokenry import LengthError, TokenryError
from tokenry_tools._cli import options
from tokenry_tools._cli.output import print_json
from tokenry_tools._cli.sources import Texts, is_folder, leaving_out
from tokenry_tools._files import STANDARD_INPUT
from tokenry_tools._inputs.folders import is_saved_dataset
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.source import ARROW_FORMATS, format_of
from tokenry_tools._storage.paths import locate, shown

#: The keys that say where a text is from, and the text.
Document = tuple[dict[str, Any], str]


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

    With --field or --format, it cuts the documents in them, which it reads as `corpus` does.
    """
    if reading.is_given and text is not None:
        raise click.UsageError("--field and --format are for files and standard input, not --text.")
    texts = Texts(paths, text, gitignore)
    tokenizer = choice.load()
    tokenizer.split("", max_tokens, overlap=overlap, **keywords)  # a wrong budget fails only once
    for origin, document in _documents(texts, reading):
        try:
            chunks = tokenizer.split(document, max_tokens, overlap=overlap, **keywords)
        except LengthError as error:
            record = f", record {origin['record']}" if "record" in origin else ""
            texts.report(origin["source"], f"{origin['source']}{record}: {error}")
            continue
        for chunk in chunks:
            tokens = tokenizer.count(chunk.text, **keywords)
            print_json(
                origin
                | {"start": chunk.start, "end": chunk.end, "tokens": tokens, "text": chunk.text}
            )
    texts.exit_if_unread()


def _documents(texts: Texts, reading: Reading) -> Iterator[Document]:
    if not texts.paths and not reading.is_given:
        yield from (({"source": name}, text) for name, text in texts)
        return
    for path in texts.paths or [STANDARD_INPUT]:
        if reading.is_given or _is_data_set(path):
            try:
                yield from _records(path, reading, texts.gitignore)
            except TokenryError as error:
                texts.report(path, error)
        else:
            yield from (({"source": name}, text) for name, text in texts.at(path))


def _is_data_set(path: str) -> bool:
    """Say whether the path's field `text` is meant, since nobody wants chunks of its syntax."""
    location = locate(path)
    if is_folder(location):
        return is_saved_dataset(location)
    is_json_lines = ".jsonl" in location.name or ".ndjson" in location.name
    return format_of(location) in ARROW_FORMATS or (is_json_lines and bool(format_of(location)))


def _records(path: str, reading: Reading, gitignore: bool) -> Iterator[Document]:
    from tokenry_tools._inputs.reader import Reader

    reader = Reader(reading)
    location = locate(path)
    in_folder = path != STANDARD_INPUT and is_folder(location)
    uses_gitignore = gitignore and in_folder and isinstance(location, Path)
    for input in reader.find([path], leaving_out(Path(path), uses_gitignore)):
        if in_folder:
            source = str(location / input.name)
        else:
            source = str(input) if "*" in path else shown(path)
        for batch in reader.batches(input):
            for record, document in zip(batch.records, batch.documents, strict=True):
                yield {"source": source, "record": record}, document
    reader.report_skipped()
