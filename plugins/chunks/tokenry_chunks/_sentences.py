"""Finds the sentence around a position."""

import re

#: Titles and other abbreviations that a capital may follow within the sentence.
_TITLES = (
    "Dr Mr Mrs Ms Mx Prof St Mt Sr Sra Rev Hon Gen Col Capt Lt Sgt Gov Sen Rep Pres Messrs "
    "Mme Mlle Hr Fr vs cf Cf viz bzw vgl ca Fig Figs Eq Sec Ch Vol Nr डॉ"
)
#: Abbreviations that end a sentence only before a capital.
_ABBREVIATIONS = (
    "etc al Inc Ltd Co Corp Jr No no vol pp fig eq sec ch approx dept est resp incl usw "
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec Ave Blvd Rd"
)
_LONGEST_STOP = 8  # characters, with the quotes and brackets that close after it
_CLOSERS = r"""["')\]}»”’」』）】》*_]"""


def _not_after(words: str) -> str:
    """Return a pattern that fails right after one of the words and its full stop."""
    by_length: dict[int, list[str]] = {}
    for word in words.split():
        by_length.setdefault(len(word), []).append(word)
    # A lookbehind must have a fixed length.
    return "".join(rf"(?<!\b(?:{'|'.join(group)})\.)" for group in by_length.values())


_STOP = rf"""
    [.!?…।॥؟۔։።။។。！？．｡] (?:
        (?<=[。！？｡।॥]) [。！？]*+ {_CLOSERS}*+
      | (?<=\D．)
      | (?<!\.) (?: {_CLOSERS}{{1,3}}+ (?=\s++[^a-z]) | (?=\s) )  # not in: "Why?" she asked
      | (?= (?:{_CLOSERS}|\[\d++\]){{0,4}}+ \s )
        (?: (?<=[a-z]{{7}}\.)  # the usual case, and too long for an abbreviation
          | (?<!(?<![^\s(.])[A-Za-zА-Яа-я]\.)  # an initial, or the end of "e.g."
            (?<!(?<![^\s(])\d\.) (?<!(?<![^\s(])\d\d\.) (?<!(?<![^\n])\d\d\d\.)  # an item's number
            (?<!(?<![^\n])\d\.\d\.)
            {_not_after(_TITLES)}
            (?: {_not_after(_ABBREVIATIONS)} (?<!\.\.) | (?={_CLOSERS}*+\s++[A-Z]) ) )
        (?:{_CLOSERS}|\[\d++\])*+
    )
    (?: \s*\n | \s*+ )  # the next line keeps its indentation
"""
_NEXT_STOP = re.compile(_STOP, re.VERBOSE)
_LAST_STOP = re.compile(".*" + _STOP, re.VERBOSE | re.DOTALL)


def sentence_around(text: str, floor: int, position: int, ceiling: int) -> tuple[int, int]:
    """Return the start and end of a sentence, within `floor` and `ceiling`."""
    end = ceiling
    for stop in _NEXT_STOP.finditer(text, max(floor, position - _LONGEST_STOP), ceiling):
        if stop.end() > position:
            position, end = min(position, stop.start()), stop.end()
            break
    # The search sees one character more, which may show that a stop ends no sentence.
    before = _LAST_STOP.match(text, floor, position + 1)
    if before and before.end() > position:
        before = _LAST_STOP.match(text, floor, position)
    return before.end() if before else floor, end
