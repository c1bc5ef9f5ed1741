"""NFC as of Unicode 9, with the alignment that `tokenizers` gives it.

Unicode never changes how characters normalise once they are assigned. So Python's newer tables
serve for the characters of Unicode 9, and all later ones are left alone.
"""

from __future__ import annotations

import unicodedata
from itertools import groupby

from tokenry_bpe._unicode import contains, named

# A character, and how many characters of the original text it uses up.
_Counted = tuple[str, int]


def normalize(text: str) -> str:
    """Return the text in NFC."""
    if unicodedata.is_normalized("NFC", text):
        return text
    return "".join(character for character, _ in _compose(_decompose(text)))


def align(text: str) -> list[tuple[int, int]]:
    """Return the span in `text` of each character of `normalize(text)`.

    A composed character points at the first of its parts only.
    """
    if unicodedata.is_normalized("NFC", text):
        return [(at, at + 1) for at in range(len(text))]
    spans, used = [], 0
    for _, count in _compose(_decompose(text)):
        spans.append((used, used + 1) if count else (used - 1, used))
        used += count
    return spans


def _is_known(character: str) -> bool:
    return character < "\u0300" or contains(named("nfc_known"), character)


def _combining_class(character: str) -> int:
    found = unicodedata.combining(character)
    return found if found and _is_known(character) else 0


def _decompose(text: str) -> list[_Counted]:
    parts: list[_Counted] = []
    for character in text:
        spelling = unicodedata.normalize("NFD", character) if _is_known(character) else character
        parts += ((part, int(at == 0)) for at, part in enumerate(spelling))
    runs = groupby(parts, key=lambda part: _combining_class(part[0]) > 0)
    return [part for _, run in runs for part in sorted(run, key=lambda p: _combining_class(p[0]))]


def _compose(parts: list[_Counted]) -> list[_Counted]:
    composed: list[_Counted] = []
    starter = None
    for character, count in parts:
        rank = _combining_class(character)
        if starter is not None and (
            starter == len(composed) - 1 or _combining_class(composed[-1][0]) < rank
        ):
            base, base_count = composed[starter]
            joined = unicodedata.normalize("NFC", base + character)
            if len(joined) == 1 and all(map(_is_known, base + character + joined)):
                composed[starter] = (joined, base_count + count)
                continue
        if rank == 0:
            starter = len(composed)
        composed.append((character, count))
    return composed
