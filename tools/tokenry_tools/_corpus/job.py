"""A corpus job from start to end."""

import operator
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tokenry import Tokenizer, get_tokenizer
from tokenry.errors import OptionError
from tokenry.plugin import thread_count
from tokenry_tools._corpus.encoding import BlockEncoder
from tokenry_tools._corpus.folder import OutputFolder, claim
from tokenry_tools._corpus.manifest import (
    FORMAT,
    VERSION,
    CorpusError,
    Manifest,
    Shard,
    smallest_dtype,
)
from tokenry_tools._corpus.options import JobOptions, TrainOn, as_datetime
from tokenry_tools._corpus.plan import Task, plan
from tokenry_tools._corpus.reader import Corpus, open_at
from tokenry_tools._corpus.resuming import input_has_changed
from tokenry_tools._corpus.runners import connect, run_here, run_on_cluster
from tokenry_tools._corpus.shards import Outcome
from tokenry_tools._inputs.batches import all_skipped
from tokenry_tools._inputs.find import distinct_names
from tokenry_tools._inputs.formats import read_blocks
from tokenry_tools._inputs.reader import Reader
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.source import ITERABLE, Input
from tokenry_tools._storage.paths import Location, StorageOptions, StrPath, locate, shown
from tokenry_tools._storage.writing import reporting_write_errors

_HOW_TO_RESUME = ". Finished shards are kept: put that right, and run the job again to resume"


def encode_corpus(
    tokenizer: Tokenizer | StrPath,
    inputs: StrPath | Iterable[Any],
    out: StrPath,
    *,
    field: str | Sequence[str] | None = None,
    separator: str = "\n\n",
    format: str | None = None,
    chat: bool = False,
    train_on: TrainOn = "all",
    now: date | None = None,
    append_eos: bool = False,
    add_special_tokens: bool = False,
    parse_special: bool | None = None,
    skip_bad: bool = False,
    shard_size: int = 64_000_000,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
    storage_options: StorageOptions = None,
) -> Corpus:
    """Encode a data set into the folder `out`. Call it again to resume an unfinished job.

    Args:
        tokenizer: A `Tokenizer`, or a name for `get_tokenizer`.
        inputs: A path or an fsspec URL of a file or folder, or a list of them. Or else a data
            frame, or any iterable of records. A list of strings is a list of paths, so pass texts
            as `iter(texts)`.
        out: The folder to write, as a path or a URL.
        field: The key or column with the text, or several to join. By default it is "text", and
            for chats "messages" or ShareGPT's "conversations".
        separator: What stands between joined fields.
        format: "jsonl", "json", "parquet", "arrow", "csv", "tsv", "unquoted-tsv", "text" (a
            document a file) or "lines" (a document a line). By default each file's name tells.
        chat: Encode conversations, and store their assistant masks.
        train_on: Which of a chat's answers the mask covers: "all" or "last".
        now: The date that a chat template prints. By default, the day on which the job began.
        append_eos: End each document with the end-of-text id.
        add_special_tokens: Add the model's tokens, such as a leading `<s>`.
        parse_special: Whether a text may spell special tokens, as in `Tokenizer.encode`.
        skip_bad: Skip and count bad records, which otherwise stop the job.
        shard_size: The bytes of input for each shard.
        workers: How many cores to use. It does not change the output.
        scheduler: The address of a Dask cluster to run on. It does not change the output.
        overwrite: Discard the corpus in `out`, and start again.
        progress: Show a progress bar.
        storage_options: Keywords for fsspec, such as a store's address and keys.

    Raises:
        InvalidFileError: A record is bad, or an input is damaged.
        CorpusError: `out` holds another job's corpus or other files, or the cluster failed.
        StorageError: A disk or a store failed. The finished shards are kept.
        OptionError: The options do not go together.

    Examples:
        >>> records = [{"text": "ab"}, {"text": "c"}]
        >>> corpus = encode_corpus("bytes", records, folder)
        >>> [ids.tolist() for ids in corpus]
        [[97, 98], [99]]
    """
    _check_numbers(shard_size, workers, scheduler)
    fields = (field,) if isinstance(field, str) else tuple(field or ())
    options = JobOptions(
        reading=Reading(fields, separator, format, bool(skip_bad), bool(chat)),
        add_special_tokens=bool(add_special_tokens),
        parse_special=parse_special,
        append_eos=bool(append_eos),
        shard_size=int(shard_size),
        train_on=train_on,
        now=as_datetime(now),
    )
    if not isinstance(tokenizer, Tokenizer):
        tokenizer = get_tokenizer(tokenizer)
    options.check(tokenizer)

    path = locate(out, storage_options).absolute()
    found = Reader(options.reading).find(inputs, partial(_is_same_folder, path), storage_options)
    _check_inputs(found, scheduler)
    job = _Job(tokenizer, options, found, plan(found, options.reading, options.shard_size))

    with reporting_write_errors(path, _HOW_TO_RESUME), ExitStack() as stack:
        # Before the folder is touched: a mistyped field or address must not cost a corpus.
        if overwrite:
            job.try_first_record()
        client = None if scheduler is None else stack.enter_context(connect(scheduler))
        folder = stack.enter_context(claim(path))
        kept = job.begin(folder, overwrite)
        outcomes = job.run(folder, kept, client, thread_count(workers), progress)
        folder.finish(job.header(), job.accept(outcomes, kept, path))
    return open_at(path)


def _check_numbers(shard_size: int, workers: int | None, scheduler: str | None) -> None:
    for name, value in (("shard_size", shard_size), ("workers", workers)):
        if value is not None and operator.index(value) < 1:
            raise OptionError(f"{name} must be at least 1, not {value}")
    if workers is not None and scheduler is not None:
        raise OptionError("a cluster has its own workers: give workers or a scheduler, not both")


def _is_same_folder(path: Location, other: Location) -> bool:
    if isinstance(path, Path) and isinstance(other, Path):
        # Paths alone do not tell: macOS takes `Out` for `out`, and `resolve` keeps them as spelt.
        return os.path.isdir(path) and os.path.isdir(other) and path.samefile(other)
    return str(path) == str(other)


def _check_inputs(inputs: list[Input], scheduler: str | None) -> None:
    for input in inputs:
        if input.is_pipe and input.path is not None:
            raise OptionError(
                f"{input} is not a file: a job reads its inputs again to resume. If it need not "
                "resume, give it the data on standard input, as -"
            )
        if input.is_pipe and scheduler is not None:
            what = "iterable" if input.format == ITERABLE else "standard input"
            raise OptionError(f"a cluster's workers cannot read this machine's {what}: name files")


@dataclass
class _Job:
    tokenizer: Tokenizer
    options: JobOptions
    inputs: list[Input]
    tasks: list[Task]

    @property
    def encoder(self) -> BlockEncoder:
        return BlockEncoder(self.tokenizer, self.options, smallest_dtype(self.tokenizer.vocab_size))

    def header(self) -> Manifest:
        """The manifest without the shards and their counts."""
        tokenizer = {
            "name": shown(self.tokenizer.name),
            "fingerprint": self.tokenizer.fingerprint,
            "vocab_size": self.tokenizer.vocab_size,
            "eos_id": self.tokenizer.eos_id,
        }
        if self.tokenizer.pad_id is not None:
            tokenizer["pad_id"] = self.tokenizer.pad_id
        return {
            "format": FORMAT,
            "version": VERSION,
            "tokenizer": tokenizer,
            "options": self.options.for_manifest(),
            "inputs": [
                {"name": name, "format": input.format, "bytes": input.size}
                for input, name in zip(self.inputs, distinct_names(self.inputs), strict=True)
            ],
            "dtype": self.encoder.dtype,
        }

    def try_first_record(self) -> None:
        """Raise now what the job would raise at its very start."""
        if not self.tasks:
            return
        segment = self.tasks[0].segments[0]
        if preview := segment.input.preview():
            segment = replace(segment, input=preview)
            for block in islice(read_blocks(segment, self.options.reading, block_size=1), 1):
                self.encoder(block)

    def begin(self, folder: OutputFolder, overwrite: bool) -> list[Shard]:
        """Settle the options that depend on earlier runs, and return those runs' shards."""
        earlier = None if overwrite else folder.earlier_run()
        if earlier is not None:
            self.options = earlier.settle(self.options)
        if self.options.reading.chat and self.options.now is None:
            self.options = replace(self.options, now=as_datetime(date.today()))
        if earlier is not None:
            earlier.require_same_job(self.header(), folder.path)
        kept = [] if earlier is None else earlier.shards
        folder.begin(self.header(), kept)
        return kept

    def run(
        self, folder: OutputFolder, kept: list[Shard], client: Any, workers: int, progress: bool
    ) -> list[Outcome]:
        finished = {shard["ids"]: shard for shard in kept}
        total = sum(task.size for task in self.tasks)
        with tqdm(
            total=total, unit="B", unit_scale=True, dynamic_ncols=True, disable=not progress
        ) as bar:
            work = (self.tasks, self.encoder, folder.destination, finished, bar.update)
            outcomes = run_here(*work, workers) if client is None else run_on_cluster(*work, client)
            bar.update(max(total - bar.n, 0))
        return outcomes

    def accept(self, outcomes: list[Outcome], kept: list[Shard], out: Location) -> list[Shard]:
        """The shards in order, if they make a corpus of the inputs as those are now."""
        if changed := next(filter(Input.has_changed, self.inputs), None):
            raise CorpusError(f"{changed} changed while the job ran: run the job again")
        shards = [shard for outcome in outcomes for shard in outcome.shards]
        # Only this shows that an iterable has ended earlier than it did before.
        if {shard["ids"] for shard in kept} - {shard["ids"] for shard in shards}:
            raise input_has_changed(self.inputs[0], self.inputs[-1], out)
        reasons = [outcome.first_bad for outcome in outcomes if outcome.first_bad]
        if reasons and not any(shard["documents"] for shard in shards):
            raise all_skipped(sum(shard["skipped"] for shard in shards), reasons[0])
        return shards
