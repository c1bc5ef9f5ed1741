"""Finding added tokens in text."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from tokenry._contract.protocols import AddedToken, spell_added

# Unicode's White_Space. Python's own idea of a space also has U+001C to U+001F.
WHITESPACE = frozenset("\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000") | {
    chr(code) for code in range(0x2000, 0x200B)
}
_MOST_PREFIXES = 200
Trace = TypeVar("Trace")


def is_word_character(character: str) -> bool:
    """Match `\\w` as Unicode defines it, which differs from Python's on marks and numbers."""
    from unicodedata import category

    kind = category(character)
    return (
        kind[0] in "LM"
        or kind in ("Nd", "Nl", "Pc")
        or character in "\u200c\u200d"
        or (kind == "So" and (character.isupper() or character.islower()))
    )


class Matcher:
    """Finds tokens by their spellings, leftmost and longest. Building it takes linear time.

    A regex of all the spellings would take minutes to compile for a large table. So a small
    regex finds where one may start, and a dictionary says whether one does.
    """

    def __init__(
        self,
        tokens: Mapping[str, tuple[AddedToken, int]],
        is_word: Callable[[str], bool] = is_word_character,
    ) -> None:
        self._tokens = tokens
        self._is_word = is_word
        lengths: dict[str, set[int]] = {}
        for spelling in tokens:
            lengths.setdefault(spelling[0], set()).add(len(spelling))
        self._lengths = {first: sorted(found, reverse=True) for first, found in lengths.items()}
        prefixes = set(tokens)
        for depth in (8, 4, 2, 1):
            prefixes = {prefix[:depth] for prefix in prefixes}
            if len(prefixes) <= _MOST_PREFIXES:
                break
        self.search = re.compile("|".join(map(re.escape, sorted(prefixes))) or "(?!)").search
        if not tokens:
            self.search = re.compile(r"\A(?!)").match

    def occurrences(self, text: str) -> Iterator[tuple[int, int, AddedToken, int]]:
        """Yield the span, token and id of each match, without the whitespace that it strips."""
        position = 0
        while found := self.search(text, position):
            start = found.start()
            position = start + 1
            for length in self._lengths[text[start]]:
                if entry := self._tokens.get(spelling := text[start : start + length]):
                    position = start + len(spelling)
                    neighbours = text[max(start - 1, 0) : start] + text[position : position + 1]
                    if not (entry[0].single_word and any(map(self._is_word, neighbours))):
                        yield start, position, *entry
                    break

    def split(self, text: str, ignored: frozenset[int]) -> Iterator[tuple[int, int, int | None]]:
        """Yield spans that cover the text, each with its token's id or None."""
        done = 0
        for start, end, token, token_id in self.occurrences(text):
            if token_id in ignored:
                continue
            if token.lstrip:
                while start > done and text[start - 1] in WHITESPACE:
                    start -= 1
                start = max(start, done)
            while token.rstrip and end < len(text) and text[end] in WHITESPACE:
                end += 1
            if done < start:
                yield done, start, None
            if start < end:
                yield start, end, token_id
            done = end
        if done < len(text):
            yield done, len(text), None


class AddedTokenSplitter:
    """Cuts text into added tokens and segments, by the rules that `Engine` states."""

    def __init__(
        self,
        added: Mapping[AddedToken, int],
        normalize: Callable[[str], str],
        id_to_token: Callable[[int], str | None],
        is_word: Callable[[str], bool],
    ) -> None:
        spellings, self.decoded = spell_added(added, normalize, id_to_token)
        entries: tuple[dict[str, tuple[AddedToken, int]], ...] = ({}, {})
        for token, spelling in spellings.items():
            entries[bool(token.normalized)][spelling] = (token, added[token])
        self._raw, self._normalized = (Matcher(tokens, is_word) for tokens in entries)
        self._ignored: frozenset[int] = frozenset()

    def ignoring(self, ids: frozenset[int]) -> AddedTokenSplitter:
        """Return a splitter that leaves these added tokens as text."""
        splitter = copy.copy(self)
        splitter._ignored = ids
        return splitter

    def split(
        self, text: str, normalize: Callable[[str, int], tuple[str, Trace]]
    ) -> Iterator[tuple[int | None, str, int, int, Trace | None]]:
        """Yield each part's id (None for a segment), text, offset, start and trace.

        `normalize` gets the text from an offset to the next raw token, and returns it normalised,
        with any trace of that. A part's start counts in the normalised text.
        """
        str.isascii(text) or text.encode()  # raises for a surrogate, or for what is no str
        for offset, stop, token_id in self._raw.split(text, self._ignored):
            if token_id is not None:
                yield token_id, text[offset:stop], offset, 0, None
                continue
            normalized, trace = normalize(text[offset:stop], offset)
            for start, end, token_id in self._normalized.split(normalized, self._ignored):
                yield token_id, normalized[start:end], offset, start, trace
