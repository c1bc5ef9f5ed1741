"""What the caller gave: one text or many, with or without pairs, as strings or lists of words."""

from __future__ import annotations

from typing import Any

from tokenry import OptionError
from tokenry.plugin import refuse_mapping


def read_samples(texts: Any, pairs: Any, words: bool) -> tuple[list[list[Any]], bool]:
    """Return the batch of texts and that of any pairs, and whether the caller gave just one.

    With `words`, a text is a list of words.
    """
    firsts, is_single = _read_side(texts, words)
    if pairs is None:
        return [firsts], is_single
    seconds, second_is_single = _read_side(pairs, words)
    if is_single != second_is_single or len(firsts) != len(seconds):
        raise OptionError(
            f"There are {len(firsts)} texts and {len(seconds)} pairs. Give one of each, "
            "or two lists of the same length."
        )
    return [firsts, seconds], is_single


def _read_side(given: Any, words: bool) -> tuple[list[Any], bool]:
    if isinstance(given, str):
        return [given], True
    if given is None:
        raise TypeError("There is nothing to encode. Give a text, or a list of them")
    if type(given) is not list:
        refuse_mapping(given, "texts")
        given = list(given)
    if words and all(isinstance(word, str) for word in given):
        return [given], True
    return given, False


def check_texts(sides: list[list[Any]]) -> None:
    """transformers would read a list of two strings as a pair. Here the caller must say."""
    if not all(isinstance(text, str) for side in sides for text in side):
        raise TypeError(
            "Each text must be a str. Give pairs as the second argument, and lists of words "
            "with is_split_into_words=True"
        )
