"""A corpus job from start to end."""

import operator
import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from tokenry import Tokenizer, get_tokenizer
from tokenry.errors import OptionError, StorageError, TokenryError
from tokenry_tools._corpus.folder import claim
from tokenry_tools._corpus.manifest import FORMAT, VERSION, CorpusError, Manifest
from tokenry_tools._corpus.plan import FORMATS, Input, find_inputs, plan
from tokenry_tools._corpus.reader import Corpus, open_corpus
from tokenry_tools._corpus.runners import connect, run_here, run_on_cluster
from tokenry_tools._corpus.shards import Options, Work

StrPath = str | os.PathLike[str]


def encode_corpus(
    tokenizer: Tokenizer | StrPath,
    inputs: StrPath | Iterable[StrPath],
    out: StrPath,
    *,
    field: str = "text",
    format: str | None = None,
    append_eos: bool = False,
    add_special_tokens: bool = False,
    skip_bad: bool = False,
    shard_size: int = 64_000_000,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Corpus:
    """Encode files or folders of documents into the folder `out`, resuming an unfinished job.

    `format` is "jsonl", "parquet", "text" (a document a file) or "lines" (a document a line); by
    default each file's name tells. `shard_size` is in bytes of input. `workers` is a number of
    threads here, `scheduler` the address of a Dask cluster; neither changes the output.
    """
    if format is not None and format not in FORMATS:
        raise OptionError(f"unknown format {format!r}: use one of {', '.join(FORMATS)}")
    for name, value in (("shard_size", shard_size), ("workers", workers)):
        if value is not None and operator.index(value) < 1:
            raise OptionError(f"{name} must be at least 1, not {value}")
    if workers is not None and scheduler is not None:
        raise OptionError("a cluster has its own workers: give workers or a scheduler, not both")
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))
    if not paths:
        raise OptionError("there are no inputs: name at least one file or folder")
    if not isinstance(tokenizer, Tokenizer):
        tokenizer = get_tokenizer(tokenizer)
    if append_eos and tokenizer.eos_id is None:
        raise OptionError(
            f"{tokenizer.name} has no end-of-text token to append: load it with one, as in "
            "--option eos_token='</s>' (eos_token=\"</s>\")"
        )
    options = Options(
        field, bool(add_special_tokens), bool(append_eos), bool(skip_bad), int(shard_size)
    )
    folder_path = Path(out).absolute()
    try:
        files = find_inputs(paths, format, folder_path)
        tasks = plan(files, field, options.shard_size)
    except TokenryError:
        raise
    except OSError as error:
        raise StorageError(f"cannot read {error.filename}: {error.strerror}") from error
    header = _header(tokenizer, options, files)
    try:
        with ExitStack() as stack:
            # Before the folder is touched: a mistyped address must not cost an overwritten corpus.
            client = None if scheduler is None else stack.enter_context(connect(scheduler))
            folder = stack.enter_context(claim(folder_path))
            finished = folder.begin(header, overwrite)
            work = Work(options, header["dtype"], folder_path, folder.staging)
            total = sum(task.size for task in tasks)
            bar = stack.enter_context(
                tqdm(
                    total=total, unit="B", unit_scale=True, dynamic_ncols=True, disable=not progress
                )
            )
            if client is None:
                shards = run_here(work, tasks, finished, tokenizer, bar.update, workers or _cores())
            else:
                shards = run_on_cluster(work, tasks, finished, tokenizer, bar.update, client)
            bar.update(total - bar.n)
            if changed := next(filter(Input.has_changed, files), None):
                raise CorpusError(f"{changed.path} changed while the job ran: run the job again")
            folder.finish(header, shards)
    except TokenryError:
        raise
    except OSError as error:
        failure = StorageError(
            f"cannot write to {folder_path}: {error.strerror or error}. Finished shards are kept: "
            "put that right, and run the job again to resume"
        )
        raise failure from error
    return open_corpus(folder_path)


def _header(tokenizer: Tokenizer, options: Options, files: list[Input]) -> Manifest:
    size = tokenizer.vocab_size
    return {
        "format": FORMAT,
        "version": VERSION,
        "tokenizer": {
            "name": tokenizer.name,
            "fingerprint": tokenizer.fingerprint,
            "vocab_size": size,
            "eos_id": tokenizer.eos_id,
        },
        "options": asdict(options),
        "inputs": [{"name": f.name, "format": f.format, "bytes": f.size} for f in files],
        "dtype": "uint8" if size <= 1 << 8 else "uint16" if size <= 1 << 16 else "uint32",
    }


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
