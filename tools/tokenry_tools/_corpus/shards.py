"""Runs one task: encodes its documents into shards, or checks the shards that it already has."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

import xxhash

from tokenry_tools._corpus.encoding import BlockEncoder, Encoded, int64_bytes
from tokenry_tools._corpus.folder import Destination
from tokenry_tools._corpus.manifest import (
    BOUNDS_DTYPE,
    DTYPES,
    MASK_DTYPE,
    CorpusError,
    Shard,
    dump,
)
from tokenry_tools._corpus.npy import ArrayWriter, verify_shard
from tokenry_tools._corpus.plan import Task
from tokenry_tools._corpus.resuming import input_has_changed
from tokenry_tools._inputs.batches import BadRecord
from tokenry_tools._inputs.blocks import BLOCK_BYTES, Block
from tokenry_tools._inputs.formats import read_blocks

# Handing a smaller block to another thread costs more than encoding it.
_WORTH_A_THREAD = 1 << 16


class Outcome(NamedTuple):
    """A task's shards in order, and the first record that this run of it skipped."""

    shards: list[Shard]
    first_bad: BadRecord | None


class _Step(NamedTuple):
    shard_name: str
    block: Block
    encoded: Callable[[], Encoded]
    """Waits for the block's ids, or makes them."""


@dataclass
class TaskRun:
    """One run of a task. It reads and writes in order, while `pool` encodes the blocks between."""

    task: Task
    encoder: BlockEncoder
    destination: Destination
    finished: dict[str, Shard]
    """The shards of earlier runs, by their file of ids."""
    advance: Callable[[int], object] = lambda size: None
    """Hears how many bytes of input have been read."""
    pool: Executor | None = None
    blocks_ahead: Callable[[], int] = lambda: 0

    def run(self) -> Outcome:
        shards, first_bad = [], None
        is_kept = cache(self._is_sound)
        for name, steps in groupby(self._steps(is_kept), lambda step: step.shard_name):
            if is_kept(name):
                shard = self.finished[f"{name}.ids.npy"]
                digests = b"".join(step.block.digest for step in steps)
                self._require_same_input(name, xxhash.xxh3_128_hexdigest(digests))
            else:
                shard, bad = self._write(name, steps)
                first_bad = first_bad or bad
            shards.append(shard)
        return Outcome(shards, first_bad)

    def _steps(self, is_kept: Callable[[str], bool]) -> Iterator[_Step]:
        """The blocks in order. The next few are being encoded while the caller writes one."""
        waiting: deque[_Step] = deque()
        for name, block in self._named_blocks():
            encoded: Callable[[], Encoded] = partial(self.encoder, block)
            if self.pool is not None and block.size >= _WORTH_A_THREAD and not is_kept(name):
                encoded = self.pool.submit(encoded).result
            waiting.append(_Step(name, block, encoded))
            while len(waiting) > self.blocks_ahead():
                yield waiting.popleft()
        while waiting:
            yield waiting.popleft()

    def _named_blocks(self) -> Iterator[tuple[str, Block]]:
        """Each block with its shard. A compressed file is one task, and may fill many shards."""
        options = self.encoder.options
        block_size = min(BLOCK_BYTES, options.shard_size)
        bytes_read = 0
        for segment in self.task.segments:
            for block in read_blocks(segment, options.reading, block_size):
                yield f"{self.task.number:06}-{bytes_read // options.shard_size:04}", block
                bytes_read += block.size
                self.advance(block.progress)

    def _is_sound(self, name: str) -> bool:
        shard = self.finished.get(f"{name}.ids.npy")
        if shard is None:
            return False
        try:
            verify_shard(self.destination.folder, shard, self.encoder.dtype)
        except CorpusError:
            return False
        return True

    def _require_same_input(self, name: str, digest: str) -> None:
        """A shard of an earlier run, sound or lost, must have come from this same input."""
        earlier = self.finished.get(f"{name}.ids.npy")
        if earlier is not None and earlier["input_digest"] != digest:
            first, last = self.task.segments[0].input, self.task.segments[-1].input
            raise input_has_changed(first, last, self.destination.folder)

    def _write(self, name: str, steps: Iterable[_Step]) -> tuple[Shard, BadRecord | None]:
        digest, first_bad = xxhash.xxh3_128(), None
        with ExitStack() as stack:
            writer = _ShardWriter(name, self.encoder, self.destination, stack)
            for step in steps:
                encoded = step.encoded()
                writer.add(encoded, step.block.segment.input.position)
                digest.update(step.block.digest)
                first_bad = first_bad or encoded.first_bad
            self._require_same_input(name, digest.hexdigest())
            shard = writer.finish(digest.hexdigest())
        # The receipt comes last: a shard without one is written again.
        self.destination.write(self.destination.receipt(name), dump(shard))
        return shard, first_bad


class _ShardWriter:
    """A shard's files, which take their places when `stack` closes without an error."""

    def __init__(
        self, name: str, encoder: BlockEncoder, destination: Destination, stack: ExitStack
    ) -> None:
        self._name = name
        self._destination = destination
        self._stack = stack
        self._arrays: dict[str, ArrayWriter] = {}
        self._records = 0
        self._records_by_input: dict[int, int] = {}
        self._array("ids", DTYPES[encoder.dtype])
        self._array("bounds", BOUNDS_DTYPE).extend(int64_bytes([0], 0))

    def _array(self, key: str, dtype: str) -> ArrayWriter:
        """The writer of one of the files, which is begun when it is first asked for."""
        if key not in self._arrays:
            path = self._destination.folder / self._file_name(key)
            file = self._stack.enter_context(self._destination.staged(path))
            self._arrays[key] = ArrayWriter(file, dtype)
        return self._arrays[key]

    def _file_name(self, key: str) -> str:
        return f"{self._name}.{key}.npy"

    def add(self, encoded: Encoded, input: int) -> None:
        ids, bounds = self._arrays["ids"], self._arrays["bounds"]
        bounds.extend(int64_bytes(encoded.bounds[1:], plus=ids.length))
        ids.extend(encoded.ids)
        if encoded.mask is not None:
            self._array("mask", MASK_DTYPE).extend(encoded.mask)
        if encoded.skipped:
            self._array("skips", BOUNDS_DTYPE).extend(int64_bytes(encoded.skipped, self._records))
        records = len(encoded.bounds) - 1 + len(encoded.skipped)
        self._records += records
        self._records_by_input[input] = self._records_by_input.get(input, 0) + records

    def finish(self, input_digest: str) -> Shard:
        documents = self._arrays["bounds"].length - 1
        shard = Shard(
            ids=self._file_name("ids"),
            bounds=self._file_name("bounds"),
            documents=documents,
            tokens=self._arrays["ids"].length,
            skipped=self._records - documents,
            input_digest=input_digest,
            origin=[[input, records] for input, records in self._records_by_input.items()],
            checksums={key: writer.finish() for key, writer in self._arrays.items()},
        )
        if "mask" in self._arrays:
            shard["mask"] = self._file_name("mask")
        if "skips" in self._arrays:
            shard["skips"] = self._file_name("skips")
        return shard
