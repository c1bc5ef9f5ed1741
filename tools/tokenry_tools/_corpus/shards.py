"""Runs one task: encodes its documents into shards, or checks the shards that it already has."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from tokenry import Tokenizer
from tokenry_tools._corpus.manifest import (
    BOUNDS_DTYPE,
    DTYPES,
    UNFINISHED,
    CorpusError,
    Shard,
    dump,
)
from tokenry_tools._corpus.plan import Task
from tokenry_tools._corpus.reader import map_shard
from tokenry_tools._corpus.records import BLOCK_BYTES, Block, documents, read_blocks

START_AGAIN = "Choose another folder, or start again with --overwrite (overwrite=True)"


@dataclass(frozen=True)
class Options:
    """Everything but the tokenizer and the inputs that shapes the output."""

    field: str
    add_special_tokens: bool
    append_eos: bool
    skip_bad: bool
    shard_size: int


@dataclass(frozen=True)
class Work:
    """What all the tasks of one run have in common."""

    options: Options
    dtype: str
    out: Path
    staging: Path


@contextmanager
def staged(path: Path, staging: Path) -> Iterator[IO[bytes]]:
    """A file that appears at `path` whole, or not at all."""
    # The name is unique because a cluster may run a task twice at once.
    part = staging / uuid.uuid4().hex
    try:
        with part.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


class _Column:
    """An `.npy` file written piece by piece. NumPy leaves room in the header for any length."""

    def __init__(self, file: IO[bytes], dtype: str) -> None:
        self.file, self.dtype, self.length = file, np.dtype(dtype), 0
        self.write_header()

    def write_header(self) -> None:
        self.file.seek(0)
        header = {"descr": self.dtype.str, "fortran_order": False, "shape": (self.length,)}
        np.lib.format.write_array_header_1_0(self.file, header)

    def extend(self, values: NDArray[Any]) -> None:
        self.file.write(values.astype(self.dtype, copy=False).data)
        self.length += len(values)


def run_task(
    work: Work,
    task: Task,
    finished: dict[str, Shard],
    tokenizer: Tokenizer,
    advance: Callable[[int], None] = lambda size: None,
    threads: Callable[[], int] = lambda: 1,
) -> list[Shard]:
    """The task's shards, in order. `finished` has those of earlier runs, by their file of ids."""
    options, read = work.options, 0

    def blocks() -> Iterator[Block]:
        for segment in task.segments:
            for block in read_blocks(segment, options.field, min(BLOCK_BYTES, options.shard_size)):
                yield block
                advance(block.progress)

    def shard_name(block: Block) -> str:
        # A compressed file is one task however large, so a task may fill many shards.
        nonlocal read
        before, read = read, read + block.size
        return f"{task.number:06}-{before // options.shard_size:04}"

    shards = []
    for name, group in groupby(blocks(), shard_name):
        shard = finished.get(f"{name}.ids.npy")
        if shard and _is_whole(work, shard):
            digest = xxhash.xxh3_128_hexdigest(b"".join(block.digest for block in group))
            _require_same_input(work, task, shard, digest)
        else:
            shard = _write(work, task, name, group, shard, tokenizer, threads)
        shards.append(shard)
    return shards


def _is_whole(work: Work, shard: Shard) -> bool:
    try:
        map_shard(work.out, shard, work.dtype)
    except CorpusError:
        return False
    return True


def _require_same_input(work: Work, task: Task, shard: Shard, digest: str) -> None:
    if digest != shard["input_digest"]:
        first, last = (task.segments[i].input.path for i in (0, -1))
        which = first if first == last else f"one of the inputs from {first} to {last}"
        raise CorpusError(f"{which} has changed since {work.out} was begun. {START_AGAIN}")


def _write(
    work: Work,
    task: Task,
    name: str,
    blocks: Iterable[Block],
    lost: Shard | None,
    tokenizer: Tokenizer,
    threads: Callable[[], int],
) -> Shard:
    options, digest, skipped = work.options, xxhash.xxh3_128(), 0
    ids_name, bounds_name = f"{name}.ids.npy", f"{name}.bounds.npy"
    with (
        staged(work.out / ids_name, work.staging) as ids_file,
        staged(work.out / bounds_name, work.staging) as bounds_file,
    ):
        all_ids = _Column(ids_file, DTYPES[work.dtype])
        all_bounds = _Column(bounds_file, BOUNDS_DTYPE)
        all_bounds.extend(np.zeros(1))
        for block in blocks:
            digest.update(block.digest)
            texts, bad = documents(block, options.field, options.skip_bad)
            skipped += bad
            batch = tokenizer.encode_batch(
                texts,
                add_special_tokens=options.add_special_tokens,
                parse_special=False,
                threads=threads(),
            )
            ids = np.asarray(batch.ids).astype(all_ids.dtype, copy=False)
            ends = np.asarray(batch.bounds)[1:]
            if options.append_eos and tokenizer.eos_id is not None:
                ids = np.insert(ids, ends, tokenizer.eos_id)
                ends = ends + np.arange(1, len(ends) + 1)
            all_bounds.extend(ends + all_ids.length)
            all_ids.extend(ids)
        if lost:
            _require_same_input(work, task, lost, digest.hexdigest())
        all_ids.write_header()
        all_bounds.write_header()
    shard = Shard(
        ids=ids_name,
        bounds=bounds_name,
        documents=all_bounds.length - 1,
        tokens=all_ids.length,
        skipped=skipped,
        input_digest=digest.hexdigest(),
    )
    # The receipt comes last: a shard without one is written again.
    with staged(work.out / UNFINISHED / f"{name}.shard.json", work.staging) as receipt:
        receipt.write(dump(shard))
    return shard
