"""Cuts the inputs into tasks.

The cuts depend on the inputs and the shard size alone, never on the number of workers, which is
why any run gives the same bytes.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from tokenry_tools._inputs.blocks import Segment
from tokenry_tools._inputs.formats import segments
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.source import Input


@dataclass(frozen=True)
class Task:
    number: int
    segments: tuple[Segment, ...]

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self.segments)


def plan(inputs: Iterable[Input], reading: Reading, shard_size: int) -> list[Task]:
    """Tasks of about one shard each: big files are cut, and small ones share a task."""
    groups: list[list[Segment]] = []
    room = 0
    for input in inputs:
        for segment in segments(input, reading, shard_size):
            if not groups or segment.size > room:
                groups.append([])
                room = shard_size
            room -= segment.size
            _append(groups[-1], segment)
    return [Task(number, tuple(group)) for number, group in enumerate(groups)]


def _append(group: list[Segment], segment: Segment) -> None:
    """Neighbours in one file become one segment, so that the file is opened once."""
    if group and group[-1].input is segment.input:
        last = group.pop()
        segment = replace(last, stop=segment.stop, size=last.size + segment.size)
    group.append(segment)
