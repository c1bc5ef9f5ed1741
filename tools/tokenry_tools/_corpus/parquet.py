"""One text column of a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tokenry.errors import InvalidFileError

_TEXT_TYPES = {"string", "large_string", "string_view", "binary", "large_binary", "binary_view"}


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    with path.open("rb") as raw:
        try:
            # Unbuffered, Arrow reads a row group's whole column at once.
            yield pq.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise InvalidFileError(f"{path} is damaged or is not Parquet: {error}") from None


def row_groups(path: Path, field: str) -> list[tuple[int, int]]:
    """The rows of each row group, and the bytes of its column before compression."""
    with _open(path) as file:
        names = file.schema_arrow.names
        if names.count(field) != 1:
            raise InvalidFileError(
                f"{path} needs one column named {field!r}, and has {', '.join(map(repr, names))}: "
                "name the field that holds the text"
            )
        kind = file.schema_arrow.field(field).type
        if str(kind.value_type if pa.types.is_dictionary(kind) else kind) not in _TEXT_TYPES:
            raise InvalidFileError(f"column {field!r} of {path} holds {kind}, not text")
        column = [each.path for each in file.schema].index(field)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        return [
            (g.num_rows, g.column(column).total_uncompressed_size) for g in groups if g.num_rows
        ]


def read_rows(
    path: Path, field: str, start: int, stop: int, batch_rows: int
) -> Iterator[list[bytes | None]]:
    with _open(path) as file:
        sizes = (file.metadata.row_group(i).num_rows for i in range(file.num_row_groups))
        for group, (row, end) in enumerate(pairwise(accumulate(sizes, initial=0))):
            if end <= start or row >= stop:
                continue
            for batch in file.iter_batches(batch_rows, [group], [field], use_threads=False):
                wanted = batch.column(0)[max(start - row, 0) : stop - row]
                if len(wanted):
                    # As bytes, so that invalid UTF-8 spoils one record and not its batch.
                    yield wanted.cast(pa.large_binary()).to_pylist()
                row += len(batch)
                if row >= stop:
                    break
