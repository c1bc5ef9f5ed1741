"""Reads inputs once, from start to end."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from tokenry.errors import OptionError, TokenryWarning
from tokenry_tools._inputs.batches import BadRecord, Batch, all_skipped, convert_each, parse_block
from tokenry_tools._inputs.blocks import BLOCK_BYTES, Segment
from tokenry_tools._inputs.find import find_inputs
from tokenry_tools._inputs.folders import LeaveOut
from tokenry_tools._inputs.formats import read_blocks, segments
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.source import Input
from tokenry_tools._storage.paths import StorageOptions, StrPath


class Reader:
    """Gives the documents of inputs in batches, and keeps count of what it could not use."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.documents = 0
        self.skipped = 0
        self.first_bad: BadRecord | None = None

    def find(
        self,
        paths: StrPath | Iterable[Any],
        leave_out: LeaveOut = lambda path: False,
        storage_options: StorageOptions = None,
    ) -> list[Input]:
        """The inputs in order. `leave_out` is asked about what is found in folders."""
        inputs = find_inputs(paths, self.reading.format, leave_out, storage_options)
        if self.reading.chat:
            if len(self.reading.fields) > 1:
                raise OptionError("a chat is one list of messages: name only the field that has it")
            for input in inputs:
                if input.format in ("text", "lines"):
                    raise OptionError(
                        f"{input} is {input.format}: chats come in jsonl, parquet, arrow or csv"
                    )
        return inputs

    def batches(
        self, source: Input | Segment, convert: Callable[[Any], Any] | None = None
    ) -> Iterator[Batch]:
        """The documents of an input, or of one segment of it.

        With `convert`, the batches hold its results, and a `ChatError` makes a bad record.
        """
        parts = (
            segments(source, self.reading, sys.maxsize) if isinstance(source, Input) else [source]
        )
        convert_all = None if convert is None else partial(convert_each, convert)
        records = 0
        for segment in parts:
            for block in read_blocks(segment, self.reading, BLOCK_BYTES):
                batch = parse_block(block, self.reading, convert_all)
                batch.first_record = records
                records += batch.record_count
                self.documents += len(batch)
                self.skipped += len(batch.skipped)
                self.first_bad = self.first_bad or batch.first_bad
                yield batch

    def texts(self, paths: StrPath | Iterable[Any]) -> Iterator[str]:
        """Every document of these inputs. A missing input is an error at once."""
        return self._texts(self.find(paths))

    def _texts(self, inputs: list[Input]) -> Iterator[str]:
        for input in inputs:
            for batch in self.batches(input):
                yield from batch.documents
        self.report_skipped()

    def absorb(self, other: "Reader") -> None:
        """Add the counts of a reader that read the next part of the inputs."""
        self.documents += other.documents
        self.skipped += other.skipped
        self.first_bad = self.first_bad or other.first_bad

    def report_skipped(self) -> None:
        """Warn of bad records. If there were no others, raise `InvalidFileError`."""
        if self.first_bad is None:
            return
        if not self.documents:
            raise all_skipped(self.skipped, self.first_bad)
        message = f"bad records skipped: {self.skipped:,}. The first: {self.first_bad}"
        warnings.warn(message, TokenryWarning, stacklevel=2)
