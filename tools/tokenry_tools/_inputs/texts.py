"""The names under which `count` and `train` still read."""

from collections.abc import Iterable, Iterator
from typing import Any

from tokenry_tools._inputs.batches import parse_block
from tokenry_tools._inputs.reader import Reader
from tokenry_tools._inputs.reading import Reading


class _Field(Reading):
    name = ""


class _Sieve:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    skipped = property(lambda s: s.reader.skipped, lambda s, v: setattr(s.reader, "skipped", v))
    first = property(lambda s: s.reader.first_bad, lambda s, v: setattr(s.reader, "first_bad", v))

    def texts(self, block: Any, name: str) -> list[str]:
        batch = parse_block(block, self.reader.reading)
        self.reader.skipped += len(batch.skipped)
        self.reader.first_bad = self.reader.first_bad or batch.first_bad
        return batch.documents


class TextReader(Reader):
    def __init__(self, field: str | None, skip_bad: bool) -> None:
        super().__init__(Reading(() if field is None else (field,), skip_bad=skip_bad))
        self.field: Any = _Field(self.reading.fields, skip_bad=skip_bad)
        self.sieve: Any = _Sieve(self)

    def batches(self, source: Any, convert: Any = None) -> Any:
        return (batch.documents for batch in super().batches(source))


def stream_texts(
    paths: Iterable[Any],
    *,
    field: str | None = None,
    format: str | None = None,
    skip_bad: bool = False,
) -> Iterator[str]:
    fields = () if field is None else (field,)
    return Reader(Reading(fields, format=format, skip_bad=skip_bad)).texts(paths)
