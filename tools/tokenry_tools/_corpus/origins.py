"""Leads from a document back to its record in the inputs."""

from bisect import bisect_right
from collections import Counter
from typing import NamedTuple

from tokenry_tools._corpus.manifest import MANIFEST, CorpusError
from tokenry_tools._corpus.store import ShardStore


class _Run(NamedTuple):
    """Records that follow one another in a shard and in an input."""

    first_in_shard: int
    input: str
    first_in_input: int


class Origins:
    """A shard lists how many records it read from each input, and which of them it skipped."""

    def __init__(self, store: ShardStore) -> None:
        self._store = store
        shards, inputs = store.manifest["shards"], store.manifest["inputs"]
        if any("origin" not in shard for shard in shards):
            raise CorpusError(
                f"{store.folder} was written by an earlier release, which did not store each "
                "document's origin. To get it, make the corpus again with --overwrite "
                "(overwrite=True)"
            )
        self._runs_by_shard: list[list[_Run]] = []
        read_so_far: Counter[int] = Counter()
        for shard in shards:
            runs, in_shard = [], 0
            for input, records in shard["origin"]:
                if input >= len(inputs):
                    raise CorpusError(f'{store.folder / MANIFEST} is damaged: "origin" is wrong')
                runs.append(_Run(in_shard, inputs[input]["name"], read_so_far[input]))
                in_shard += records
                read_so_far[input] += records
            self._runs_by_shard.append(runs)

    def of(self, document: int) -> tuple[str, int]:
        shard, number = self._store.locate(document)
        record = number + self._skipped_before(shard, number)
        runs = self._runs_by_shard[shard]
        run = runs[bisect_right(runs, record, key=lambda run: run.first_in_shard) - 1]
        return run.input, run.first_in_input + record - run.first_in_shard

    def _skipped_before(self, shard: int, number: int) -> int:
        count = self._store.manifest["shards"][shard]["skipped"]
        if not count:
            return 0
        skips = self._store.read(shard, "skips", 0, count)
        # Before the n-th skipped record there are `skips[n] - n` documents.
        return bisect_right(range(count), number, key=lambda n: int(skips[n]) - n)
