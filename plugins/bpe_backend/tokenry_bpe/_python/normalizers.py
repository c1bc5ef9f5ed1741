"""What each normalizer does to a piece."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tokenry_bpe._components import (
    Blank,
    CharacterMap,
    Drop,
    Lowercase,
    NormalForm,
    Normalizer,
    Prepend,
    Replace,
    SpaceOutChinese,
    Strip,
)
from tokenry_bpe._python.character_map import CharacterMapper
from tokenry_bpe._python.forms import in_form
from tokenry_bpe._python.piece import Piece
from tokenry_bpe._python.search import Finder, finder, matches_of, one_of, spell
from tokenry_bpe._unicode import contains, lowercase, named, union


def normalizer(step: Normalizer) -> Callable[[Piece], Piece]:
    """Return the function for a step."""
    match step:
        case NormalForm(name):
            return partial(in_form, name)
        case CharacterMap(data):
            return CharacterMapper(data).apply
        case Lowercase():
            capitals = union((ord(capital), ord(capital)) for capital in lowercase())
            return _substituting(matches_of(spell(capitals)), lowercase().__getitem__)
        case Drop(members):
            return _substituting(matches_of(one_of(members)), lambda _: "")
        case Blank(members):
            return _substituting(matches_of(f"(?! ){one_of(members)}"), lambda _: " ")
        case SpaceOutChinese():
            return _substituting(matches_of(one_of("bert_chinese")), " {} ".format)
        case Replace(old, new):
            return _substituting(finder(old), lambda _: new)
        case Strip():
            return partial(_stripped, step)
        case Prepend(text):
            return lambda piece: piece.prepended(text)


def _substituting(find: Finder, new: Callable[[str], str]) -> Callable[[Piece], Piece]:
    return lambda piece: piece.substituted(find(piece.text), new)


def _stripped(step: Strip, piece: Piece) -> Piece:
    start, end, space = 0, len(piece.text), named("space")
    while step.left and start < end and contains(space, piece.text[start]):
        start += 1
    while step.right and start < end and contains(space, piece.text[end - 1]):
        end -= 1
    return piece.part(start, end)
