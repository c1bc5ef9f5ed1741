"""What some models do to text before SentencePiece sees it."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Callable

from tokenry.plugin import Source

RULES = ("plain_quotes", "bare_words", "printable_nfc")
_MOST_KEPT_CHARACTERS = 2**16
_QUOTES = re.compile("``|''")
_BARE = str.maketrans("▁", " ", string.punctuation)
_PRINTABLE = {
    **dict.fromkeys(map(ord, "\u2002\u2003\u2005\u2008\u2009\u200a\u202f\u3000\ufffc"), " "),
    **dict.fromkeys([*range(9), *range(11, 32), *range(127, 161), 0xAD, 0x200B], ""),
}


def is_needed(source: Source) -> bool:
    """Say whether a source's rules and options ask for any of this."""
    is_switched_on = source.options.get("strip_accents") or source.options.get("lowercase")
    return bool(is_switched_on or source.rules.intersection(RULES))


def normalizer_for(source: Source) -> Normalizer | BareWords | Printable:
    """Return the normaliser that a source's rules and options ask for."""
    normalizer = Normalizer(
        "plain_quotes" in source.rules,
        bool(source.options.get("strip_accents")),
        bool(source.options.get("lowercase")),
    )
    if "bare_words" in source.rules:
        return BareWords(normalizer)
    if "printable_nfc" in source.rules:
        return Printable(normalizer)
    return normalizer


class _LazyTable(dict[int, str]):
    """A table for `str.translate`, which works out each character when it first meets it."""

    def __init__(self, rewrite: Callable[[str], str]) -> None:
        self._rewrite = rewrite

    def __missing__(self, code: int) -> str:
        new = self._rewrite(chr(code))
        if len(self) < _MOST_KEPT_CHARACTERS:
            self[code] = new
        return new


class Normalizer:
    """Plain quotes, then no accents, then lower case, each if asked for."""

    def __init__(self, plain_quotes: bool, strip_accents: bool, lowercase: bool) -> None:
        self._plain_quotes, self._strip_accents, self._lowercase = (
            plain_quotes,
            strip_accents,
            lowercase,
        )
        self._table = _LazyTable(self._folded)

    def _folded(self, text: str) -> str:
        if self._strip_accents:
            decomposed = unicodedata.normalize("NFKD", text)
            text = "".join(part for part in decomposed if unicodedata.category(part)[0] != "M")
        return text.lower() if self._lowercase else text

    def normalize(self, text: str) -> str:
        """Return the normalised text."""
        if self._plain_quotes:
            text = text.replace("``", '"').replace("''", '"')
        if not (self._lowercase or self._strip_accents):
            return text
        if text.isascii():
            return text.lower() if self._lowercase else text
        # A character at a time, as `tokenizers` does it: a final sigma is no different.
        return text.translate(self._table)

    def align(self, text: str) -> list[tuple[int, int]]:
        """Return, for each normalised character, its span in `text`."""
        quotes = (
            {found.start() for found in _QUOTES.finditer(text)} if self._plain_quotes else set()
        )
        spans: list[tuple[int, int]] = []
        for index, character in enumerate(text):
            if index in quotes:
                spans.append((index, index + 2))
            elif index - 1 not in quotes:
                spans += [(index, index + 1)] * len(self._table[ord(character)])
        return spans


class BareWords:
    """SigLIP's text: no ASCII punctuation, and single spaces between words."""

    def __init__(self, first: Normalizer) -> None:
        self._first = first

    def normalize(self, text: str) -> str:
        """Return the normalised text."""
        return " ".join(self._first.normalize(text).translate(_BARE).split())

    def align(self, text: str) -> list[tuple[int, int]]:
        """Return, for each normalised character, its span in `text`."""
        spans: list[tuple[int, int]] = []
        space = None  # the first of a run, which counts only if a word follows
        for character, span in _characters(self._first, text):
            character = character.translate(_BARE)
            if character.isspace():
                space = space or span
            elif character:
                spans += [space, span] if space and spans else [span]
                space = None
        return spans


class Printable:
    """GPT-SW3's text: no characters that do not print, plain spaces, and NFC."""

    def __init__(self, first: Normalizer) -> None:
        self._first = first

    def normalize(self, text: str) -> str:
        """Return the normalised text."""
        return _nfc(self._first.normalize(text).translate(_PRINTABLE))

    def align(self, text: str) -> list[tuple[int, int]]:
        """Return, for each normalised character, the span of all that it may be composed of."""
        clusters: list[tuple[list[str], int, int]] = []
        for character, (start, end) in _characters(self._first, text):
            character = character.translate(_PRINTABLE)
            if not character:
                continue
            if clusters and _joins(clusters[-1][0], character):
                cluster, start, _ = clusters.pop()
                cluster.append(character)
            else:
                cluster = [character]
            clusters.append((cluster, start, end))
        return [(start, end) for cluster, start, end in clusters for _ in _nfc("".join(cluster))]


def _characters(normalizer: Normalizer, text: str) -> list[tuple[str, tuple[int, int]]]:
    return list(zip(normalizer.normalize(text), normalizer.align(text), strict=True))


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _joins(cluster: list[str], character: str) -> bool:
    """Say whether NFC may change a character together with those before it."""
    if unicodedata.combining(unicodedata.normalize("NFD", character)[0]):
        return True
    before = "".join(cluster)
    return _nfc(before + character) != _nfc(before) + _nfc(character)
