"""`corpus`, `verify` and `export`: the command lines of `encode_corpus` and of `Corpus`."""

import os
import re
import sys
from datetime import datetime
from typing import Any

import click

from tokenry_tools._cli import options
from tokenry_tools._cli.output import complain, print_json, visible
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._storage.paths import locate, shown
from tokenry_tools._wording import counted


def _parse_size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,15}) ?([kmg]?)b?", text.lower())
    if not found:
        raise ValueError(f"expected a size such as 500KB, 64MB or 1GB, not {text!r}.")
    return int(found[1]) * {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}[found[2]]


def _parse_date(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"expected a date such as 2025-01-31, not {text!r}.") from None


@click.command()
@options.tokenizer()
@options.inputs
@click.option("--out", required=True, metavar="DIR", help="The folder or URL to write.")
@options.reading
@click.option("--chat", is_flag=True, help="Encode conversations, and store assistant masks.")
@click.option(
    "--train-on",
    type=click.Choice(["all", "last"]),
    default="all",
    help="The answers that a chat's mask covers (default: all).",
)
@click.option(
    "--now",
    type=_parse_date,
    metavar="DATE",
    help="The date that a chat template prints (default: the day on which the job began).",
)
@click.option("--append-eos", is_flag=True, help="End each document with the end-of-text id.")
@click.option(
    "--add-special-tokens/--no-add-special-tokens",
    default=False,
    help="Whether to add the model's tokens, such as a leading <s> (default: no).",
)
@options.parse_special
@click.option(
    "--shard-size",
    type=_parse_size,
    metavar="SIZE",
    default="64MB",
    help="Input for each shard (default: 64MB).",
)
@click.option("--workers", type=int, metavar="N", help="The cores to use (default: all).")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--overwrite", is_flag=True, help="Discard the corpus in DIR and start again.")
@click.option("--progress/--no-progress", default=None, help="By default, on a terminal.")
@options.as_json
def corpus(
    choice: options.Choice,
    inputs: tuple[str, ...],
    out: str,
    reading: Reading,
    progress: bool | None,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Encode a corpus into NumPy shards; run it again to resume.

    An INPUT is a text, JSON, JSON Lines, CSV, TSV, Parquet or Arrow file, a folder of them, a URL
    of either, or - for standard input. All but Parquet may be compressed with gzip, zstd, xz or
    bzip2.
    """
    from tokenry_tools import encode_corpus

    manifest = encode_corpus(
        choice.load(),
        inputs,
        out,
        field=reading.fields,
        separator=reading.separator,
        format=reading.format,
        skip_bad=reading.skip_bad,
        progress=sys.stderr.isatty() if progress is None else progress,
        **keywords,
    ).manifest
    if manifest["skipped"]:
        complain(f"bad records skipped: {manifest['skipped']:,}", "warning")
    _print_counts(out, manifest, as_json)


@click.command()
@click.argument("folder", metavar="DIR")
@options.as_json
def verify(folder: str, as_json: bool) -> None:
    """Check a corpus's shards against their checksums."""
    from tokenry_tools import open_corpus

    opened = open_corpus(folder)
    opened.verify()
    _print_counts(folder, opened.manifest, as_json, remark=", no damage found")


def _print_counts(path: str, manifest: dict[str, Any], as_json: bool, remark: str = "") -> None:
    shards = len(manifest["shards"])
    if as_json:
        counts = {key: manifest[key] for key in ("documents", "tokens", "skipped", "dtype")}
        print_json({"path": shown(path), **counts, "shards": shards})
    else:
        documents = counted(manifest["documents"], "document")
        tokens = f"{counted(manifest['tokens'], 'token')} ({manifest['dtype']})"
        print(
            f"{visible(shown(path))}: {documents}, {tokens} in {counted(shards, 'shard')}{remark}"
        )


def _destination(path: str) -> str:
    """The same for any two spellings of one export, where the second would replace the first."""
    resolved = os.path.normcase(os.path.realpath(str(locate(path))))
    return resolved.removesuffix(".bin").removesuffix(".idx")


@click.command()
@click.argument("folder", metavar="DIR")
@click.option(
    "--out",
    required=True,
    metavar="PATH",
    help="For megatron, the prefix of .bin and .idx. Otherwise a folder, or one .parquet file.",
)
@click.option(
    "--format",
    "--to",
    required=True,
    type=click.Choice(["megatron", "llm.c", "parquet"]),
    help="The trainer's format.",
)
@click.option("--shuffle", is_flag=True, help="Write the documents in a random order.")
@click.option(
    "--validation",
    type=float,
    metavar="FRACTION",
    help="Hold out this share of the documents, such as 0.01, and write it to --validation-out.",
)
@click.option("--validation-out", metavar="PATH", help="Where the held-out documents go.")
@click.option("--seed", type=int, metavar="N", help="For --shuffle and --validation (default: 0).")
@options.overwrite
@options.as_json
def export(
    folder: str,
    out: str,
    shuffle: bool,
    validation: float | None,
    validation_out: str | None,
    seed: int | None,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Write a corpus in Megatron's or llm.c's format, or as Parquet."""
    from tokenry_tools import open_corpus

    if (validation is None) != (validation_out is None):
        raise click.UsageError("Give --validation and --validation-out together.")
    if seed is not None and not shuffle and validation is None:
        raise click.UsageError("--seed needs --shuffle or --validation.")
    if validation_out is not None and _destination(validation_out) == _destination(out):
        raise click.UsageError("--out and --validation-out must be two different paths.")
    parts = {out: open_corpus(folder)}
    if validation is not None and validation_out is not None:
        parts[out], parts[validation_out] = parts[out].split(validation, seed=seed or 0)
    reports: list[dict[str, Any]] = []
    for path, part in parts.items():
        files = (part.shuffled(seed or 0) if shuffle else part).export(path, **keywords)
        reports.append({"path": shown(path), "documents": len(part), "files": files})
        if not as_json:
            written = f"{counted(len(part), 'document')} in {counted(len(files), 'file')}"
            print(f"{visible(shown(path))}: {written}")
    if as_json:
        held_out = reports[1] if len(reports) > 1 else None
        print_json({**reports[0], "format": keywords["format"], "validation": held_out})
