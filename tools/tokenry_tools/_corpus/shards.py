"""Runs one task: encodes its documents into shards, or checks the shards that it already has."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import xxhash

from tokenry import Tokenizer
from tokenry_tools._corpus.disk import staged
from tokenry_tools._corpus.encoding import Encoded, JobOptions, encode_block, little_endian
from tokenry_tools._corpus.manifest import (
    BOUNDS_DTYPE,
    DTYPES,
    MASK_DTYPE,
    UNFINISHED,
    CorpusError,
    Shard,
    dump,
)
from tokenry_tools._corpus.npy import ArrayWriter, verify_shard
from tokenry_tools._corpus.plan import Task
from tokenry_tools._inputs.blocks import BLOCK_BYTES, Block, read_blocks
from tokenry_tools._inputs.records import BadRecord, Sieve

START_AGAIN = "Choose another folder, or start again with --overwrite (overwrite=True)"


@dataclass(frozen=True)
class Work:
    """What all the tasks of one run have in common."""

    options: JobOptions
    dtype: str
    out: Path
    staging: Path


class Outcome(NamedTuple):
    """A task's shards in order, and the first record that this run of it skipped."""

    shards: list[Shard]
    first_skipped: BadRecord | None


class TaskRun:
    """One run of a task. `advance` hears of progress, and `threads` says how many to use now."""

    def __init__(
        self,
        work: Work,
        task: Task,
        tokenizer: Tokenizer,
        advance: Callable[[int], object] = lambda size: None,
        threads: Callable[[], int] = lambda: 1,
    ) -> None:
        self._work = work
        self._task = task
        self._tokenizer = tokenizer
        self._advance = advance
        self._threads = threads
        self._sieve = Sieve(work.options.skip_bad)
        self._bytes_read = 0

    def run(self, finished: dict[str, Shard]) -> Outcome:
        """`finished` has the shards of earlier runs, by their file of ids."""
        shards = []
        for name, blocks in groupby(self._blocks(), self._shard_name):
            shard = finished.get(f"{name}.ids.npy")
            if shard and self._is_sound(shard):
                digest = xxhash.xxh3_128_hexdigest(b"".join(block.digest for block in blocks))
                self._require_same_input(shard, digest)
            else:
                shard = self._write(name, blocks, lost=shard)
            shards.append(shard)
        return Outcome(shards, self._sieve.first)

    def _blocks(self) -> Iterator[Block]:
        options = self._work.options
        block_size = min(BLOCK_BYTES, options.shard_size)
        for segment in self._task.segments:
            for block in read_blocks(segment, options.to_read, block_size):
                yield block
                self._advance(block.progress)

    def _shard_name(self, block: Block) -> str:
        # A compressed file is one task however large, so a task may fill many shards.
        number = self._bytes_read // self._work.options.shard_size
        self._bytes_read += block.size
        return f"{self._task.number:06}-{number:04}"

    def _is_sound(self, shard: Shard) -> bool:
        try:
            verify_shard(self._work.out, shard, self._work.dtype)
        except CorpusError:
            return False
        return True

    def _require_same_input(self, shard: Shard, digest: str) -> None:
        if digest == shard["input_digest"]:
            return
        first, last = self._task.segments[0].input, self._task.segments[-1].input
        which = first if first == last else f"one of the inputs from {first} to {last}"
        raise CorpusError(f"{which} has changed since {self._work.out} was begun. {START_AGAIN}")

    def _write(self, name: str, blocks: Iterable[Block], lost: Shard | None) -> Shard:
        """Write a shard. If it replaces a `lost` one, it must come from the same input."""
        work, sieve = self._work, self._sieve
        digest, skipped_before = xxhash.xxh3_128(), sieve.skipped
        with ExitStack() as stack:
            writer = _ShardWriter(work, name, stack)
            for block in blocks:
                digest.update(block.digest)
                threads = self._threads()
                writer.add(
                    encode_block(self._tokenizer, block, work.options, work.dtype, sieve, threads)
                )
            if lost:
                self._require_same_input(lost, digest.hexdigest())
            shard = writer.finish(sieve.skipped - skipped_before, digest.hexdigest())
        # The receipt comes last: a shard without one is written again.
        with staged(work.out / UNFINISHED / f"{name}.shard.json", work.staging) as receipt:
            receipt.write(dump(shard))
        return shard


class _ShardWriter:
    """A shard's files, which take their places when `stack` closes without an error."""

    def __init__(self, work: Work, name: str, stack: ExitStack) -> None:
        dtypes = {"ids": DTYPES[work.dtype], "bounds": BOUNDS_DTYPE}
        if work.options.chat:
            dtypes["mask"] = MASK_DTYPE
        self._names = {key: f"{name}.{key}.npy" for key in dtypes}
        self._arrays: dict[str, ArrayWriter] = {}
        for key, dtype in dtypes.items():
            file = stack.enter_context(staged(work.out / self._names[key], work.staging))
            self._arrays[key] = ArrayWriter(file, dtype)
        self._add_bounds([0])

    def add(self, encoded: Encoded) -> None:
        start = self._arrays["ids"].length
        self._add_bounds([start + end for end in encoded.bounds[1:]])
        self._arrays["ids"].extend(encoded.ids)
        if encoded.mask is not None:
            self._arrays["mask"].extend(encoded.mask)

    def _add_bounds(self, bounds: list[int]) -> None:
        self._arrays["bounds"].extend(little_endian(array("q", bounds)))

    def finish(self, skipped: int, input_digest: str) -> Shard:
        shard = Shard(
            ids=self._names["ids"],
            bounds=self._names["bounds"],
            documents=self._arrays["bounds"].length - 1,
            tokens=self._arrays["ids"].length,
            skipped=skipped,
            input_digest=input_digest,
            checksums={key: writer.finish() for key, writer in self._arrays.items()},
        )
        if "mask" in self._names:
            shard["mask"] = self._names["mask"]
        return shard
