"""Finds the sentences of a line or a paragraph that is too large for one chunk."""

import re

from tokenry_chunks._blocks import LEVEL

SENTENCE = 3 * LEVEL

#: Titles and other abbreviations that a capital may follow within the sentence.
_TITLES = (
    "Dr Mr Mrs Ms Mx Prof St Mt Sr Sra Rev Hon Gen Col Capt Lt Sgt Gov Sen Rep Pres Messrs "
    "Mme Mlle Hr Fr vs cf Cf viz bzw vgl ca Fig Figs Eq Sec Ch Vol Nr डॉ प्रो श्री श्रीमती"
)
#: Abbreviations that end a sentence only before a capital.
_ABBREVIATIONS = (
    "etc al Inc Ltd Co Corp Jr No no vol pp fig eq sec ch approx dept est resp incl usw "
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec Ave Blvd Rd"
)
_CLOSERS = r"""["')\]}»”’」』）】》*_\u200e\u200f]"""


def _not_after(words: str) -> str:
    """Return a pattern that fails right after one of the words and its full stop."""
    by_length: dict[int, list[str]] = {}
    for word in words.split():
        by_length.setdefault(len(word), []).append(word)
    # A lookbehind must have a fixed length.
    return "".join(rf"(?<!\b(?:{'|'.join(group)})\.)" for group in by_length.values())


_SENTENCE_END = re.compile(
    rf"""
    [.!?…।॥؟۔։።။។。！？．｡] (?:
        (?<=[。！？｡।॥]) [。！？]*+ {_CLOSERS}*+
      | (?<=\D．)
      | (?<!\.) (?: {_CLOSERS}{{1,3}}+ (?=\s++[^a-z]) | (?=\s) )  # not in: "Why?" she asked
      | (?<=\.) (?= (?:{_CLOSERS}|\[\d++\]){{0,4}}+ \s )
        (?: (?<=[a-z]{{7}}\.)  # the usual case, and too long for an abbreviation
          | (?<!(?<![^\s(.])[A-Za-zА-Яа-я\u0621-\u064a]\.)  # an initial, or the end of "e.g."
            (?<!(?<![^\s(])\d\.) (?<!(?<![^\s(])\d\d\.) (?<!(?<![^\n])\d\d\d\.)  # an item's number
            (?<!(?<![^\n])\d\.\d\.)
            {_not_after(_TITLES)}
            (?: {_not_after(_ABBREVIATIONS)} (?<!\.\.) | (?={_CLOSERS}*+\s++[A-Z]) ) )
        (?:{_CLOSERS}|\[\d++\])*+
    )
    (?: \s*\n | \s*+ )  # the next line keeps its indentation
    """,
    re.VERBOSE,
)


def find_sentences(text: str, start: int, end: int) -> dict[int, int]:
    """Return the depth at the start of each sentence but the first."""
    depths = {stop.end(): SENTENCE for stop in _SENTENCE_END.finditer(text, start, end)}
    depths.pop(end, None)
    return depths
