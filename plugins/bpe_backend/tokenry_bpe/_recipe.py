"""What a file is read into, whatever its format and whichever engine runs it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tokenry.plugin import AddedToken

Ranges = tuple[tuple[int, int], ...]
"""A set of code points, as sorted and disjoint `(first, last)` pairs."""

MAX_MERGES = 2_000_000
"""The most merges or ranks in a vocabulary: the kernel packs three of their numbers in a word."""

TEXT_BYTES = bytes([*range(0xC0), *range(0xC2, 0xF5)])
"""The bytes that can occur in UTF-8."""


class Pattern(NamedTuple):
    """Cuts at both ends of each match. `scanner` names the kernel's equivalent, if it has one."""

    source: str
    oniguruma: bool
    keep_unmatched: bool
    scanner: str | None


class Runs(NamedTuple):
    """Cuts out runs of `least` to `most` members of a set, and keeps what lies between them."""

    members: Ranges
    least: int
    most: int | None


class Recipe(NamedTuple):
    """How text becomes the pieces that are merged, and the tokens that the format itself names.

    Each of `steps` cuts the pieces of the one before. `byte_steps` then cut their UTF-8 bytes.
    """

    steps: tuple[Pattern | Runs, ...]
    byte_steps: tuple[Runs, ...] = ()
    nfc: bool = False
    prefix_space: bool = False
    added_tokens: Mapping[AddedToken, int] = {}
    roles: Mapping[str, str] = {}


class Vocabulary(NamedTuple):
    """Tokens by name, and how they merge.

    Without `merges`, any two tokens that spell a third merge, the lowest id first. With
    `whole_pieces`, a piece that is a token is not merged at all. `notes` is JSON that the format
    needs for its recipe.
    """

    ids: dict[str, int]
    merges: list[list[str]] | None
    whole_pieces: bool
    notes: str = ""


def special_tokens(ids: Mapping[str, int]) -> dict[AddedToken, int]:
    """Describe the special tokens of a format that gives them no flags."""
    return {AddedToken(name, normalized=False, special=True): ids[name] for name in ids}
