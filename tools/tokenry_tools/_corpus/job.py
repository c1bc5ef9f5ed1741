"""A corpus job from start to end."""

import operator
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tokenry import Tokenizer, get_tokenizer
from tokenry.errors import OptionError, StorageError, TokenryError
from tokenry_tools._corpus.encoding import JobOptions, encode_block
from tokenry_tools._corpus.folder import OutputFolder, claim
from tokenry_tools._corpus.manifest import (
    FORMAT,
    VERSION,
    CorpusError,
    Manifest,
    Shard,
    smallest_dtype,
)
from tokenry_tools._corpus.plan import Task, plan
from tokenry_tools._corpus.reader import Corpus, open_corpus
from tokenry_tools._corpus.runners import connect, cores, run_here, run_on_cluster
from tokenry_tools._corpus.shards import Outcome, Work
from tokenry_tools._inputs.blocks import read_blocks
from tokenry_tools._inputs.find import ARROW_FORMATS, Input, StrPath, find_inputs
from tokenry_tools._inputs.records import Sieve, all_skipped


class _Default(str):
    """A default that can be told from the same word given by the caller."""


_TEXT = _Default("text")


def encode_corpus(
    tokenizer: Tokenizer | StrPath,
    inputs: StrPath | Iterable[StrPath],
    out: StrPath,
    *,
    field: str = _TEXT,
    format: str | None = None,
    chat: bool = False,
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

    `format` is "jsonl", "parquet", "arrow", "csv", "tsv", "unquoted-tsv", "text" (a document a
    file) or "lines" (a document a line); by default each file's name tells. With `chat`, a document
    is the list in the field "messages", and its assistant mask is stored too. `shard_size` is in
    bytes of input. `workers` is a number of threads here, `scheduler` the address of a Dask
    cluster; neither changes the output.
    """
    _check_numbers(shard_size, workers, scheduler)
    if field is _TEXT:
        field = "messages" if chat else "text"
    options = JobOptions(
        field=field,
        add_special_tokens=bool(add_special_tokens),
        append_eos=bool(append_eos),
        skip_bad=bool(skip_bad),
        shard_size=int(shard_size),
        chat=bool(chat),
    )
    if not isinstance(tokenizer, Tokenizer):
        tokenizer = get_tokenizer(tokenizer)
    _check_tokenizer(tokenizer, options)

    path = Path(out).absolute()
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    files = find_inputs(paths, format, leave_out=partial(_is_same_folder, path))
    _check_inputs(files, options, scheduler)
    job = _Job(tokenizer, options, files, plan(files, options.to_read, options.shard_size))

    with _reporting_disk_errors(path), ExitStack() as stack:
        # Before the folder is touched: a mistyped field or address must not cost a corpus.
        if overwrite:
            job.try_first_record()
        client = None if scheduler is None else stack.enter_context(connect(scheduler))
        folder = stack.enter_context(claim(path))
        finished = folder.begin(job.header(), overwrite)
        outcomes = job.run(folder, finished, client, workers or cores(), progress)
        folder.finish(job.header(), job.accept(outcomes))
    return open_corpus(path)


def _check_numbers(shard_size: int, workers: int | None, scheduler: str | None) -> None:
    for name, value in (("shard_size", shard_size), ("workers", workers)):
        if value is not None and operator.index(value) < 1:
            raise OptionError(f"{name} must be at least 1, not {value}")
    if workers is not None and scheduler is not None:
        raise OptionError("a cluster has its own workers: give workers or a scheduler, not both")


def _check_tokenizer(tokenizer: Tokenizer, options: JobOptions) -> None:
    if options.append_eos and tokenizer.eos_id is None:
        raise OptionError(
            f"{tokenizer.name} has no end-of-text token to append: load it with one, as in "
            "--option eos_token='</s>' (eos_token=\"</s>\")"
        )
    if options.chat and tokenizer.chat_template is None:
        raise OptionError(f"{tokenizer.name} has no chat template: load a chat model's tokenizer")
    if options.chat and options.add_special_tokens:
        raise OptionError("a chat template adds the special tokens: leave add_special_tokens out")


def _is_same_folder(path: Path, other: Path) -> bool:
    # Paths alone do not tell: macOS takes `Out` for `out`, and `resolve` keeps them as spelt.
    return os.path.isdir(path) and os.path.isdir(other) and path.samefile(other)


def _check_inputs(files: list[Input], options: JobOptions, scheduler: str | None) -> None:
    for file in files:
        if file.is_pipe and file.path is not None:
            raise OptionError(
                f"{file} is not a file: a job reads its inputs again to resume. If it need not "
                "resume, give it the data on standard input, as -"
            )
        if file.is_pipe and scheduler is not None:
            raise OptionError("a cluster's workers cannot read this machine's standard input")
        if options.chat and file.format not in ("jsonl", *ARROW_FORMATS):
            raise OptionError(f"{file} is {file.format}: chats come in jsonl, parquet or arrow")


@contextmanager
def _reporting_disk_errors(out: Path) -> Iterator[None]:
    try:
        yield
    except TokenryError:
        raise
    except OSError as error:
        cause = error.strerror or str(error)
        if isinstance(error, PermissionError):
            cause += " (on Windows, also while a program holds arrays of the corpus)"
        raise StorageError(
            f"cannot write to {out}: {cause}. Finished shards are kept: put that right, and run "
            "the job again to resume"
        ) from error


@dataclass(frozen=True)
class _Job:
    tokenizer: Tokenizer
    options: JobOptions
    files: list[Input]
    tasks: list[Task]

    @property
    def dtype(self) -> str:
        return smallest_dtype(self.tokenizer.vocab_size)

    def header(self) -> Manifest:
        """The manifest without the shards and their counts."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "tokenizer": {
                "name": self.tokenizer.name,
                "fingerprint": self.tokenizer.fingerprint,
                "vocab_size": self.tokenizer.vocab_size,
                "eos_id": self.tokenizer.eos_id,
            },
            "options": self.options.for_manifest(),
            "inputs": [{"name": f.name, "format": f.format, "bytes": f.size} for f in self.files],
            "dtype": self.dtype,
        }

    def try_first_record(self) -> None:
        """Raise now what the job would raise at its very start."""
        if not self.tasks or (segment := self.tasks[0].segments[0]).input.is_pipe:
            return
        sieve = Sieve(self.options.skip_bad)
        for block in islice(read_blocks(segment, self.options.to_read, block_size=1), 1):
            encode_block(self.tokenizer, block, self.options, self.dtype, sieve, threads=1)

    def run(
        self,
        folder: OutputFolder,
        finished: dict[str, Shard],
        client: Any,
        workers: int,
        progress: bool,
    ) -> list[Outcome]:
        work = Work(self.options, self.dtype, folder.path, folder.staging)
        total = sum(task.size for task in self.tasks)
        with tqdm(
            total=total, unit="B", unit_scale=True, dynamic_ncols=True, disable=not progress
        ) as bar:
            shared = (work, self.tasks, finished, self.tokenizer, bar.update)
            if client is None:
                outcomes = run_here(*shared, workers)
            else:
                outcomes = run_on_cluster(*shared, client)
            bar.update(max(total - bar.n, 0))
        return outcomes

    def accept(self, outcomes: list[Outcome]) -> list[Shard]:
        """The shards in order, if they make a corpus of the inputs as those are now."""
        if changed := next(filter(Input.has_changed, self.files), None):
            raise CorpusError(f"{changed} changed while the job ran: run the job again")
        shards = [shard for outcome in outcomes for shard in outcome.shards]
        reasons = [outcome.first_skipped for outcome in outcomes if outcome.first_skipped]
        if reasons and not any(shard["documents"] for shard in shards):
            raise all_skipped(sum(shard["skipped"] for shard in shards), reasons[0])
        return shards
