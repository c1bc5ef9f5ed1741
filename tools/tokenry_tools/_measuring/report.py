"""The figures of a measurement, as the table, the JSON and the chart all give them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tokenry import Tokenizer
from tokenry_tools._measuring.measurement import Measurement

Row = dict[str, Any]


def as_row(name: str, tokenizer: Tokenizer, found: Measurement) -> Row:
    """Return a measurement as data. It tells apart the unknown token and byte fallback."""
    lost = found.unknown - found.byte_fallback
    return {
        "name": name,
        "backend": tokenizer.backend,
        "texts": found.texts,
        "bytes": found.bytes,
        "words": found.words,
        "tokens": found.tokens,
        "bytes_per_token": found.bytes_per_token,
        "tokens_per_word": found.tokens_per_word,
        "unknown": lost,
        "unknown_share": lost / found.tokens if found.tokens else None,
        "byte_fallback": found.byte_fallback,
        "byte_fallback_share": found.byte_fallback / found.tokens if found.tokens else None,
        "used": found.used,
        "used_share": found.used_share,
        "vocab_size": found.vocab_size,
    }


def _ratio(value: float) -> str:
    return f"{value:.2f}"


def _percentage(value: float) -> str:
    """Only a share that is exactly zero reads as zero."""
    if value == 0:
        return "0%"
    return "<0.01%" if value < 0.0001 else f"{value:.2%}"


class Figure(NamedTuple):
    """A key of a row, and how to show it."""

    key: str
    heading: str
    explanation: str
    spell: Callable[[float], str]

    def of(self, row: Row) -> str:
        return "-" if row[self.key] is None else self.spell(row[self.key])


FIGURES = (
    Figure("bytes_per_token", "bytes/token", "more is cheaper", _ratio),
    Figure("tokens_per_word", "tokens/word", "less is cheaper", _ratio),
    Figure("unknown_share", "unknown", "tokens that lose their text", _percentage),
    Figure("byte_fallback_share", "fallback", "tokens that are bare bytes", _percentage),
    Figure("used_share", "used", "of the vocabulary", _percentage),
)
