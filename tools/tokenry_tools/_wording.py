"""Pieces of messages that several modules need."""

from collections.abc import Iterable
from itertools import islice


def counted(number: int, noun: str) -> str:
    """Return "1 document", or "2,000 documents"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[object]) -> str:
    """The keys or columns that there are, short enough for a message."""
    return ", ".join(repr(str(name)[:40]) for name in islice(names, 10)) or "none"
