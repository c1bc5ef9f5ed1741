"""What `count`, `compare` and `split` read: whole files, or data sets as `corpus` does."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from tokenry import OptionError, TokenryError
from tokenry_tools._cli.output import complain
from tokenry_tools._cli.sources import Texts, is_folder, leaving_out
from tokenry_tools._files import STANDARD_INPUT
from tokenry_tools._inputs.folders import data_files, is_saved_dataset
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._inputs.source import ARROW_FORMATS, format_of
from tokenry_tools._measuring.progress import progress_bar
from tokenry_tools._storage.paths import Location, locate, shown

# The bar moves after each part of a file of about this size.
_SEGMENT_BYTES = 4 << 20
_JSON_LINES = re.compile(r"\.(jsonl|ndjson)(\.\w+)?$", re.IGNORECASE)


@dataclass
class Portion:
    """Some documents of one file. A whole file is a single document."""

    path: str
    is_data_set: bool
    column: Any
    """The documents: a list, or an Arrow array of strings."""
    groups: Sequence[str] = ()
    records: Sequence[int] = ()
    """Each document's number in its data set."""

    @cached_property
    def documents(self) -> list[Any]:
        return self.column if isinstance(self.column, list) else self.column.to_pylist()

    def adds_special_tokens(self, asked: bool | None) -> bool:
        """A data set's documents get none unless asked, so that counts agree with `corpus`."""
        return not self.is_data_set if asked is None else asked


class Documents:
    """The documents at some paths, and a progress bar over them.

    With `looks_for_records`, JSON Lines files are data sets even though no flag says so, and so are
    JSON and CSV files that have a field `text`.
    """

    def __init__(
        self, texts: Texts, reading: Reading, looks_for_records: bool, progress: bool | None
    ) -> None:
        self._texts, self._reading = texts, reading
        self._wants_records = reading.is_given or reading.chat or reading.group_by is not None
        if self._wants_records and texts.text is not None:
            raise click.UsageError(
                "--field, --format, --by and --chat are for files and standard input, not --text."
            )
        self._looks_for_records = looks_for_records
        self._bar = progress_bar(progress, "B")
        self._documents = 0

    def close(self) -> None:
        self._bar.close()

    def each_path(
        self, tally: Callable[[Iterator[Portion]], Any], convert: Callable[[Any], Any] | None = None
    ) -> Iterator[Any]:
        """Yield what `tally` makes of each path. One that fails is reported, and gives nothing.

        A part of a data set would mislead. `convert` is that of `Reader.batches`.
        """
        if self._texts.text is not None:
            yield tally(self._whole(self._texts))
            return
        for path in self._texts.paths or [STANDARD_INPUT]:
            try:
                if self._is_data_set(path):
                    yield tally(self._records(path, convert))
                else:
                    yield tally(self._whole(self._texts.at(path)))
            except TokenryError as error:
                self._texts.report(path, error)

    def _whole(self, files: Iterable[tuple[str, str]]) -> Iterator[Portion]:
        self._bar.total = None  # files are found as they are read
        for path, content in files:
            yield Portion(path, is_data_set=False, column=[content])
            self._advance(1, len(content.encode()))

    def _records(self, path: str, convert: Callable[[Any], Any] | None) -> Iterator[Portion]:
        # Whole files have no use for the parsers, which are slow to import.
        from tokenry_tools._inputs.formats import segments
        from tokenry_tools._inputs.reader import Reader

        reader, location = Reader(self._reading), locate(path)
        in_folder = path != STANDARD_INPUT and is_folder(location)
        follows_git = self._texts.gitignore and in_folder and isinstance(location, Path)
        inputs = reader.find([path], leaving_out(Path(path), follows_git))
        self._bar.total = self._bar.n + sum(input.size for input in inputs) or None
        has_groups = False
        for input in inputs:
            if in_folder and isinstance(location, Path):
                name = str(location / input.name)
            else:
                name = str(input) if in_folder or len(inputs) > 1 else shown(path)
            yield Portion(name, is_data_set=True, column=[])  # so that an empty file is listed
            records = 0
            for segment in segments(input, self._reading, _SEGMENT_BYTES):
                for batch in reader.batches(segment, convert):
                    batch.first_record = records
                    records += batch.record_count
                    has_groups = has_groups or any(group != "null" for group in batch.groups)
                    yield Portion(name, True, batch.column, batch.groups, batch.records)
                    self._advance(len(batch), 0)
                self._advance(0, segment.size)
        reader.report_skipped()
        if (field := self._reading.group_by) is not None and reader.documents and not has_groups:
            raise OptionError(
                f"no record of {shown(path)} has a value for --by {field}: name one of its fields"
            )

    def _advance(self, documents: int, size: int) -> None:
        # A pipe or a compressed file has no parts, so only this number moves while it is read.
        self._documents += documents
        self._bar.set_postfix_str(f"{self._documents:,} read", refresh=False)
        self._bar.update(size)

    def _is_data_set(self, path: str) -> bool:
        if self._wants_records or path == STANDARD_INPUT:
            return self._wants_records
        location = locate(path)
        if is_saved_dataset(location) if is_folder(location) else _is_binary_table(location):
            return True
        return self._looks_for_records and _holds_records(path, location)


def _is_binary_table(location: Location) -> bool:
    return format_of(location) in ARROW_FORMATS


def _holds_records(path: str, location: Location) -> bool:
    """Say whether all files are tables or JSON, and hold records rather than, say, settings."""
    files: Iterable[Location] = [location]
    if is_folder(location):
        found = data_files(location, leave_out=lambda file: file.name == "README.md")
        files = (file for _, file in found)
    try:
        can_only_be_records = []
        for file in files:
            if format_of(file) in (None, "text"):
                return False
            can_only_be_records.append(_is_binary_table(file) or _JSON_LINES.search(file.name))
        if not can_only_be_records:
            return False
        if any(can_only_be_records) or _starts_with_text(path):
            return True
    except (TokenryError, OSError):
        return False  # reading it as text will tell the cause
    complain(f"{shown(path)}: read as it stands; to read its records, give --field", "note")
    return False


def _starts_with_text(path: str) -> bool:
    from tokenry_tools._inputs.reader import Reader

    reader = Reader(Reading(skip_bad=True))
    input = reader.find([path])[0]
    if input.is_pipe:
        return False  # looking would use it up
    batches: Any = reader.batches(input)
    with closing(batches):
        return bool(next(batches, None))
