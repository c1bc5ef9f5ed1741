"""Offsets and word ids, from the pieces that the library finds."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

from tokenry.plugin import Spans


def piece_spans(processor: Any, text: str, space_ends_words: bool) -> tuple[Spans, list[str]]:
    """Return a text's spans, and the pieces' names. A word's offsets leave out its space.

    A model puts `▁` at the start of each word, or with `space_ends_words` at its end.
    """
    found = processor.encode(text, return_type="offset_mapping")
    offsets, pieces = list(found["offsets"]), found["pieces"]
    # Of the pieces that share a character, the library gives it to the last alone.
    for index in reversed(range(len(offsets) - 1)):
        start, end = offsets[index]
        if start == end and pieces[index] != "▁":
            offsets[index] = (start, min(start + 1, len(text)))

    for index, piece in enumerate(pieces):
        start, end = offsets[index]
        if space_ends_words and piece.endswith("▁"):
            offsets[index] = (start, start + len(text[start:end].rstrip().rstrip("▁")))
        elif not space_ends_words and piece.startswith("▁"):
            offsets[index] = (end - len(text[start:end].lstrip().lstrip("▁")), end)

    if space_ends_words:
        breaks = [piece.endswith("▁") for piece in pieces[:-1]]
    else:
        breaks = [piece.startswith("▁") for piece in pieces[1:]]
    word_ids = list(accumulate(breaks, initial=0)) if pieces else []
    return Spans(found["ids"], offsets, word_ids), pieces
