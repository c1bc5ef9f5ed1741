"""What each pre-tokenizer does to a piece."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from tokenry_bpe._components import Delimited, Metaspace, Pattern, PreTokenizer, Runs, Words
from tokenry_bpe._python.piece import Piece
from tokenry_bpe._python.search import Finder, finder, matches_of, one_of

Split = Callable[[Piece], Iterable[Piece]]
"""Cuts a piece that is not empty into pieces that are not empty."""


def pre_tokenizer(step: PreTokenizer) -> Split:
    """Return the function for a step."""
    match step:
        case Pattern(keep_unmatched=False):
            return partial(_matches, finder(step))
        case Pattern() | Runs():
            return partial(_isolated, finder(step))
        case Words(kind):
            return partial(_matches, matches_of(_word_regex(kind)))
        case Delimited(delimiter):
            return partial(_delimited, step, finder(delimiter))
        case Metaspace(mark):
            return partial(_metaspace, step, pre_tokenizer(Delimited(mark, "next", invert=False)))


def _word_regex(kind: str) -> str:
    space = one_of("space")
    if kind == "bert":
        return f"[^{space}{one_of('punctuation')}]+|{one_of('punctuation')}"
    if kind == "word":
        return f"{one_of('word')}+|[^{space}{one_of('word')}]+"
    return f"[^{space}]+"


def _matches(find: Finder, piece: Piece) -> Iterator[Piece]:
    return (piece.part(start, end) for start, end in find(piece.text))


def _spans(find: Finder, text: str) -> Iterator[tuple[int, int, bool]]:
    """Yield spans that cover the text, and whether each is a match."""
    done = 0
    for start, end in find(text):
        if done < start:
            yield done, start, False
        yield start, end, True
        done = end
    if done < len(text):
        yield done, len(text), False


def _isolated(find: Finder, piece: Piece) -> Iterator[Piece]:
    return (piece.part(start, end) for start, end, _ in _spans(find, piece.text))


def _delimited(step: Delimited, find: Finder, piece: Piece) -> Iterator[Piece]:
    kept: list[tuple[int, int]] = []
    after_delimiter = False
    for start, end, is_match in _spans(find, piece.text):
        is_delimiter = is_match != step.invert
        if kept and _joins(step.behavior, after_delimiter, is_delimiter):
            kept[-1] = (kept[-1][0], end)
        elif not (is_delimiter and step.behavior == "removed"):
            kept.append((start, end))
        after_delimiter = is_delimiter
    return (piece.part(start, end) for start, end in kept)


def _joins(behavior: str, left_is_delimiter: bool, right_is_delimiter: bool) -> bool:
    """Say whether two spans that touch belong to one piece."""
    if behavior == "previous":
        return right_is_delimiter and not left_is_delimiter
    if behavior == "next":
        return left_is_delimiter and not right_is_delimiter
    return behavior == "contiguous" and left_is_delimiter == right_is_delimiter


def _metaspace(step: Metaspace, split: Split, piece: Piece) -> Iterable[Piece]:
    piece = Piece(piece.text.replace(" ", step.mark), piece.origins)
    wants_mark = step.prepend == "always" or (step.prepend == "first" and piece.is_first)
    if wants_mark and not piece.text.startswith(step.mark):
        piece = piece.prepended(step.mark)
    return split(piece) if step.split else [piece]
