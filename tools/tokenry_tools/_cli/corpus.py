"""`corpus`: the command line of `encode_corpus`."""

import re
import sys
from typing import Any

import click

from tokenry_tools._cli import options
from tokenry_tools._cli.output import complain, print_json, visible
from tokenry_tools._corpus.plan import FORMATS


def _parse_size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,15}) ?([kmg]?)b?", text.lower())
    if not found:
        raise ValueError(f"expected a size such as 500KB, 64MB or 1GB, not {text!r}.")
    return int(found[1]) * {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}[found[2]]


@click.command()
@options.tokenizer()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--out", required=True, metavar="DIR", help="The folder to write.")
@click.option("--field", default="text", help="The key or column with the text (default: text).")
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    help="text is a document a file, lines a document a line. By default, file names tell.",
)
@click.option("--append-eos", is_flag=True, help="End each document with the end-of-text id.")
@click.option("--add-special-tokens", is_flag=True, help="Apply the model's template.")
@click.option("--skip-bad", is_flag=True, help="Skip and count bad records.")
@click.option(
    "--shard-size",
    type=_parse_size,
    metavar="SIZE",
    default="64MB",
    help="Input for each shard (default: 64MB).",
)
@click.option("--workers", type=int, metavar="N", help="Threads (default: one for each core).")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--overwrite", is_flag=True, help="Discard the corpus in DIR and start again.")
@click.option("--progress/--no-progress", default=None, help="By default, on a terminal.")
@options.as_json
def corpus(
    choice: options.Choice,
    inputs: tuple[str, ...],
    out: str,
    progress: bool | None,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Encode a corpus into NumPy shards; run it again to resume.

    An INPUT is a text, JSON Lines or Parquet file, or a folder of them. Text and JSON Lines may be
    compressed with gzip or zstd.
    """
    from tokenry_tools import encode_corpus

    progress = sys.stderr.isatty() if progress is None else progress
    manifest = encode_corpus(choice.load(), inputs, out, progress=progress, **keywords).manifest
    shards = len(manifest["shards"])
    if manifest["skipped"]:
        complain(f"bad records skipped: {manifest['skipped']:,}", "warning")
    if as_json:
        counts = {key: manifest[key] for key in ("documents", "tokens", "skipped", "dtype")}
        print_json({"path": out, **counts, "shards": shards})
    else:
        print(
            f"{visible(out)}: {manifest['documents']:,} documents, {manifest['tokens']:,} tokens "
            f"({manifest['dtype']}) in {shards:,} shard{'s' * (shards != 1)}"
        )
