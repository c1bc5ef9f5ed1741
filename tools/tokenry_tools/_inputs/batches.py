"""Parses a block into a batch of documents, and says where a bad record is."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tokenry.errors import ChatError, InvalidFileError
from tokenry_tools._inputs.blocks import BLOCK_BYTES, Block, RecordError, Segment, count_byte
from tokenry_tools._inputs.json_values import NOT_AN_OBJECT
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.records import document_of, group_of
from tokenry_tools._inputs.source import ARROW_FORMATS, ITERABLE
from tokenry_tools._inputs.streams import open_input

ConvertAll = Callable[[list[Any]], list[Any]]
"""Gives a result for each document, or a `RecordError` for one that it cannot use."""


@dataclass(frozen=True)
class BadRecord:
    segment: Segment
    number: int
    """Its line or row in the segment, from 1."""
    cause: str

    def __str__(self) -> str:
        input, cause = self.segment.input, self.cause
        if input.path is None and cause.startswith(NOT_AN_OBJECT):
            cause += "; for standard input in another format, give --format"
        if input.format in (*ARROW_FORMATS, ITERABLE):
            return f"{input}, row {self.segment.start + self.number}: {cause}"
        return f"{input}, line {self._lines_before_segment() + self.number}: {cause}"

    def _lines_before_segment(self) -> int:
        """Only a message is worth reading everything before the segment for."""
        if not self.segment.start:
            return 0
        lines = 1
        with open_input(self.segment.input) as (file, _):
            while data := file.read(min(BLOCK_BYTES, self.segment.start - 1 - file.tell())):
                lines += count_byte(data, b"\n")
        return lines


@dataclass
class Batch:
    """The documents of one block."""

    column: Any
    """The documents for `encode_batch` or `count_batch`: a list, or an Arrow column of strings."""
    groups: list[str] = field(default_factory=list)
    """With `group_by`, each document's value in that field."""
    skipped: list[int] = field(default_factory=list)
    """Which of the block's records were bad, from 0."""
    first_bad: BadRecord | None = None
    first_record: int = 0
    """How many records came before this batch. `Reader` sets it."""

    def __len__(self) -> int:
        return len(self.column)

    @cached_property
    def documents(self) -> list[Any]:
        return self.column if isinstance(self.column, list) else self.column.to_pylist()

    @property
    def record_count(self) -> int:
        return len(self) + len(self.skipped)

    @property
    def records(self) -> Sequence[int]:
        """Each document's record in the input, from 0. Bad records count, and blank lines don't."""
        skipped = set(self.skipped)
        return [self.first_record + n for n in range(self.record_count) if n not in skipped]


def parse_block(block: Block, reading: Reading, convert_all: ConvertAll | None = None) -> Batch:
    """Raises `InvalidFileError` for the first bad record, unless those are to be skipped."""
    wants_only_texts = not reading.chat and reading.group_by is None and convert_all is None
    with suppress(UnicodeEncodeError):  # Only Python takes a lone surrogate in a field's name.
        if wants_only_texts and (column := block.text_column(reading)) is not None:
            return Batch(column)

    numbers, documents, groups = [], [], []
    for number, record in block.records(reading):
        document = document_of(record, reading)
        numbers.append(number)
        documents.append(document)
        if reading.group_by is not None:
            groups.append(group_of(record, reading.group_by))
        if isinstance(document, RecordError) and not reading.skip_bad:
            break
    if convert_all is not None:
        results = iter(convert_all([d for d in documents if not isinstance(d, RecordError)]))
        documents = [d if isinstance(d, RecordError) else next(results) for d in documents]

    skipped = [n for n, document in enumerate(documents) if isinstance(document, RecordError)]
    if not skipped:
        return Batch(documents, groups)
    cause = f"{documents[skipped[0]]}{block.hint_for(skipped[0])}"
    first_bad = BadRecord(block.segment, numbers[skipped[0]], cause)
    if not reading.skip_bad:
        raise InvalidFileError(
            f"{first_bad}. To skip and count such records, use --skip-bad (skip_bad=True)"
        )
    return Batch(_without(documents, skipped), _without(groups, skipped), skipped, first_bad)


def _without(values: list[Any], positions: list[int]) -> list[Any]:
    left_out = set(positions)
    return [value for position, value in enumerate(values) if position not in left_out]


def convert_each(convert: Callable[[Any], Any], documents: list[Any]) -> list[Any]:
    """Apply `convert` to each document. One that a chat template refuses is a bad record."""
    results = []
    for document in documents:
        try:
            results.append(convert(document))
        except ChatError as error:
            results.append(RecordError(str(error).removesuffix(".")))
        except RecursionError:
            results.append(RecordError("the JSON is nested too deep"))
    return results


def all_skipped(skipped: int, first: BadRecord) -> InvalidFileError:
    return InvalidFileError(f"every record was skipped ({skipped:,} in all). The first: {first}")
