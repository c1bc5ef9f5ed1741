"""Text that knows where each of its characters came from.

Beside its characters, such a text has a second string of the same length: their origins. Text
without one counts as `OTHER`, so a step that loses track can only take trust away.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex

from markupsafe import Markup

from tokenry.errors import ChatError

OWN = "t"  # the template's text, and the tokens of roles
OTHER = "o"  # tools, variables, the caller's numbers, and whatever has no origins
TANGLED = "?"  # made from several turns, by a step that does not show which part is whose
# What `OWN` and all the rest become inside `{% generation %}`.
OWN_GENERATED = "T"
OTHER_GENERATED = "O"
_FIRST_MESSAGE = 0x80
_MOST_TAKEN_APART = 500_000

OWN_RUN = re.compile(f"[{OWN}{OWN_GENERATED}]+")
GENERATED_RUN = re.compile(f"[{OWN_GENERATED}{OTHER_GENERATED}]+")
MESSAGE_RUN = re.compile(r"([^\x00-\x7f])\1*+")


def message_origin(index: int) -> str:
    """Return the origin of what a message says."""
    code = _FIRST_MESSAGE + index
    return chr(code) if code <= sys.maxunicode else TANGLED


def message_index(origin: str) -> int:
    """Return which message an origin stands for."""
    return ord(origin) - _FIRST_MESSAGE


class Traced(str):
    """A `str` with origins. The sandbox hides them from a template, as it does any `_name`."""

    __slots__ = ("_origins",)
    _origins: str

    def __str__(self) -> str:
        return self

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        return traced(str.__getitem__(self, key), origins_of(self)[key])

    def __iter__(self) -> Iterator[str]:
        return _characters(self)


class _TracedMarkup(Markup):
    """What the filter `safe` returns. It stays `Markup`, since that escapes what is added to it."""

    _origins: str

    def __getitem__(self, key: SupportsIndex | slice) -> Any:
        return traced(super().__getitem__(key), origins_of(self)[key])

    def __iter__(self) -> Iterator[str]:
        return _characters(self)

    def __repr__(self) -> str:
        return repr(Markup(self))


class OwnNumber(int):
    """An integer that the template wrote or counted, as in `<extra_id_{{ loop.index0 }}>`."""

    __slots__ = ()


def own_if_all(result: Any, *operands: Any) -> Any:
    """Return the result of arithmetic, which is the template's own if its operands are."""
    is_own_number = type(result) is int and all(type(it) is OwnNumber for it in operands)
    return OwnNumber(result) if is_own_number else result


def _characters(text: str) -> Iterator[str]:
    # Filters and `f(*text)` take a text apart where no step is counted.
    if len(text) > _MOST_TAKEN_APART:
        raise ChatError(
            "The chat template was stopped: it goes one by one through more than "
            f"{_MOST_TAKEN_APART:,} characters of a text. Check the template."
        )
    return map(traced, str.__iter__(text), origins_of(text))


def traced(text: str, origins: str) -> str:
    """Return the text with an origin for each character."""
    result = _TracedMarkup(text) if isinstance(text, Markup) else Traced(text)
    result._origins = origins
    return result


def from_origin(text: str, origin: str) -> str:
    """Return the text with one origin for all of it."""
    return traced(text, origin * len(text))


def has_origins(text: str) -> bool:
    """Say whether a text's origins are known."""
    return hasattr(text, "_origins")


def origins_of(text: str) -> str:
    """Return the origin of each character."""
    return getattr(text, "_origins", None) or OTHER * len(text)


def is_own(text: str) -> bool:
    """Say whether the template wrote all of a text."""
    return not origins_of(text).strip(OWN + OWN_GENERATED)


def joined(pieces: Sequence[str], separator: str = "") -> str:
    """Join texts with their origins."""
    result = Traced(str.join(separator, pieces))
    result._origins = origins_of(separator).join(map(origins_of, pieces))
    return result


def generated(text: str) -> str:
    """Mark the body of `{% generation %}`."""
    origins = origins_of(text)
    marks = {ord(origin): OTHER_GENERATED for origin in set(origins)}
    marks[ord(OWN)] = marks[ord(OWN_GENERATED)] = OWN_GENERATED
    return traced(text, origins.translate(marks))


def data_from(value: Any, origin: str) -> Any:
    """Copy plain data, giving one origin to all its text."""
    if isinstance(value, str):
        return traced(value, origin * len(value))
    if isinstance(value, dict):
        return {data_from(key, origin): data_from(item, origin) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(data_from(item, origin) for item in value)
    return value
