"""Counts the words of the inputs a part at a time, here or on a Dask cluster."""

import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

from tokenry import EngineError, OptionError, Tokenizer, count_words
from tokenry_tools._corpus.plan import Task, plan
from tokenry_tools._corpus.runners import connect
from tokenry_tools._inputs.reader import Reader
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._training.held_out import HeldOut

PART_BYTES = 16 << 20
_PARTS_AHEAD_PER_THREAD = 2


@dataclass
class _Counted:
    words: dict[bytes, int]
    held: HeldOut
    reader: Reader


@dataclass(frozen=True)
class Counting:
    """How to read a part, and the keywords of `count_words` but for `like`."""

    reading: Reading
    holds_out: bool
    keywords: dict[str, Any]


class _Part:
    """A task with its arguments, which Dask would otherwise search for keys and rebuild."""

    def __init__(self, task: Task, counting: Counting) -> None:
        self._task, self._counting = task, counting

    def __call__(self, like: Tokenizer | None) -> _Counted:
        counting, held = self._counting, HeldOut()
        reader = Reader(counting.reading)
        texts = self._texts(reader)
        if counting.holds_out:
            texts = held.sift(texts)
        words = count_words(texts, like=like, progress=False, **counting.keywords)
        return _Counted(words, held, reader)

    def _texts(self, reader: Reader) -> Iterator[str]:
        for segment in self._task.segments:
            for batch in reader.batches(segment):
                yield from batch.documents


def counted_parts(
    paths: Iterable[str],
    counting: Counting,
    like: Tokenizer | None,
    held: HeldOut,
    scheduler: str | None,
) -> Iterator[str | dict[bytes, int]]:
    """What `train` takes: each part's words in order, and the passages that leave the sample."""
    total = Reader(counting.reading)
    inputs = total.find(paths)
    parts = [_Part(task, counting) for task in plan(inputs, counting.reading, PART_BYTES)]
    results: Iterable[_Counted] = (part(like) for part in parts)
    if scheduler is not None:
        if pipe := next((input for input in inputs if input.is_pipe), None):
            raise OptionError(f"{pipe} is a pipe, which a cluster cannot read: name a file")
        results = _on_cluster(parts, like, scheduler)
    for result in results:
        total.absorb(result.reader)
        yield result.words
        yield from held.absorb(result.held)
    total.report_skipped()
    yield from held.settle()


def _on_cluster(parts: list[_Part], like: Tokenizer | None, scheduler: str) -> Iterator[_Counted]:
    with connect(scheduler) as client:
        from distributed import KilledWorker

        # A task and not scattered data, which would die with its worker.
        sent = client.submit(pickle.loads, pickle.dumps(like))
        # Results wait in the workers' memory, so only a few are asked for ahead.
        ahead = _PARTS_AHEAD_PER_THREAD * max(sum(client.nthreads().values()), 4)
        running: deque[Any] = deque()
        try:
            for part in parts:
                running.append(client.submit(part, sent, pure=False))
                if len(running) > ahead:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except (KilledWorker, CancelledError) as error:
            raise EngineError(f"the cluster gave up ({error}): run the command again") from None
