"""Cutting text to a budget of tokens.

A slice can have more tokens than it had inside its text. So token positions only suggest
where to cut, and every slice is counted again before it is returned.
"""

from __future__ import annotations

import operator
import re
import unicodedata
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from tokenry._backend.arguments import repaired
from tokenry._backend.codec import ParseSpecial, TokenCodec
from tokenry.errors import LengthError, OptionError

# The text is searched backwards, because the last place to cut is the one wanted. So these are
# spelt in reverse, and each match ends at the last character of the unit that it closes.
_CLOSERS = "\"')\\]}»”’」』）"
_PARAGRAPH = re.compile(r"(?:\n[^\S\n]*+\n|\u2029)\s*+")
_SENTENCE = re.compile(
    rf"(?<!\s)\s++(?=[{_CLOSERS}]{{0,3}}[.!?…।؟。！？])"
    # Chinese and Japanese put no space after a sentence.
    rf"|(?<![\s{_CLOSERS}。！？])(?=[{_CLOSERS}]{{0,3}}[。！？])"
)
_LINE = re.compile(r"\n\s*+")
_WORD = re.compile(r"\s++")
_LOOKAHEAD = 4  # characters past a cut that may show a paragraph's end: CRLF twice
_MARGIN = 4  # tokens at a window's edge, which the edge may have changed
_LONGEST_CLUSTER = 32


class Chunk(NamedTuple):
    """A slice of a text: `text == original[start:end]`."""

    text: str
    start: int
    end: int


def truncate(
    codec: TokenCodec, text: str, max_tokens: int, side: str, wrap: bool, parse: ParseSpecial
) -> str:
    """Do what `Tokenizer.truncate` describes."""
    return Chunker(codec, text, max_tokens, wrap, parse).truncate(side)


class Chunker:
    """One text and one budget."""

    def __init__(
        self, codec: TokenCodec, text: str, max_tokens: int, wrap: bool, parse: ParseSpecial
    ) -> None:
        if not isinstance(text, str):
            repaired(text)  # raises the usual error
        self._codec, self._text, self._parse = codec, text, parse
        self._max_tokens = operator.index(max_tokens)
        self._template = len(codec.prefix) + len(codec.suffix) if wrap else 0
        self._budget = max_tokens - self._template
        self._characters_per_token = 4.0
        codec.engine_for(parse)  # a wrong `parse_special` is an error for an empty text too
        if self._budget < 0:
            raise self._too_small("anything")

    def _too_small(self, what: str) -> LengthError:
        return LengthError(
            f"max_tokens={self._max_tokens}, of which the template takes {self._template}, "
            f"leaves no room for {what}. Raise it."
        )

    def _count(self, start: int, end: int) -> int:
        return len(self._codec.encode(self._text[start:end], self._parse))

    def truncate(self, side: str) -> str:
        """Return the start of the text that fits, or with `side="left"` its end."""
        text = self._text
        if side not in ("left", "right"):
            raise OptionError(f"side is 'left' or 'right', not {side!r:.80}.")
        if side == "right":
            kept = text[: self._fitting_end(0, 0, self._reach(0))]
        else:
            kept = text[self._fitting_start(0, len(text), self._budget) :]
        if text and not kept and self._budget:
            raise self._too_small(f"the character {text[0 if side == 'right' else -1]!r}")
        return kept

    def split(self, overlap: int) -> list[Chunk]:
        """Return chunks that cover the text, each sharing up to `overlap` tokens with the last."""
        if operator.index(overlap) < 0 or overlap >= max(self._budget, 1):
            raise LengthError(
                f"overlap={overlap} must be from 0 to less than {self._budget}, which is "
                f"max_tokens={self._max_tokens} less the template. Lower it."
            )
        text = self._text
        chunks: list[Chunk] = []
        start = done = 0
        while done < len(text):
            end = self._chunk_end(start, done)
            if end == done:
                if start == done:
                    raise self._too_small(f"the character {text[done]!r} at position {done}")
                start = done  # the overlap left no room for anything new
                continue
            chunks.append(Chunk(text[start:end], start, end))
            start = self._overlap_start(start, end, overlap) if overlap else end
            done = end
        return chunks

    def _chunk_end(self, start: int, done: int) -> int:
        """Return the end of the chunk at `start`. Earlier chunks cover the text up to `done`."""
        limit = self._reach(start)
        while done < limit < len(self._text) and (end := self._boundary(done, limit)):
            if self._count(start, end) <= self._budget:
                return end
            limit = end - 1
        return self._fitting_end(start, done, limit, whole_clusters=True)

    def _boundary(self, done: int, limit: int) -> int | None:
        """Return the end of the last paragraph, else sentence, line or word, up to `limit`."""
        stop = min(limit + _LOOKAHEAD, len(self._text))
        backwards = self._text[done:stop].lstrip()[::-1]
        for pattern in (_PARAGRAPH, _SENTENCE, _LINE, _WORD):
            for found in pattern.finditer(backwards):
                if stop - found.end() <= limit:
                    # The whitespace after the unit goes with it.
                    left_over = backwards[: found.start()].rstrip()
                    return min(stop - len(left_over), limit)
        return None

    def _token_spans(self, start: int, end: int) -> list[tuple[int, int]]:
        text = self._text[start:end]
        if self._codec.has_offsets:
            return self._codec.spans(text, self._parse).offsets
        # Without offsets, the tokens' bytes say about where they lie.
        pieces = map(self._codec.token_bytes, self._codec.encode(text, self._parse))
        edges = [0, *accumulate(sum(byte & 0xC0 != 0x80 for byte in it) for it in pieces)]
        edges = [edge * len(text) // max(edges[-1], 1) for edge in edges]
        return list(pairwise(edges))

    def _window(self, available: int, budget: int) -> Iterator[int]:
        """Yield ever larger numbers of characters to encode, the first likely to be enough."""
        size = int((budget + _MARGIN) * self._characters_per_token * 1.2) + 16
        while size < available:
            yield size
            size *= 2
        yield available

    def _reach(self, start: int) -> int:
        """Return about where the budget runs out: the end of the text only if all of it fits."""
        available, budget = len(self._text) - start, self._budget
        for size in self._window(available, budget):
            spans = self._token_spans(start, start + size)
            if len(spans) > budget + _MARGIN:
                break
        if len(spans) <= budget:
            return len(self._text)
        self._characters_per_token = min(size / len(spans), 8.0)
        reach = min(spans[budget - 1][1], spans[budget][0]) if budget else 0
        return start + min(reach, available - 1)

    def _fitting_end(self, start: int, done: int, end: int, whole_clusters: bool = False) -> int:
        """Return an end after `done`, at or before `end`, that fits; or `done` if none does."""
        step = 1.0
        while end > done:
            cut = self._character_start(done, end, whole_clusters)
            if cut > done and self._count(start, cut) <= self._budget:
                return cut
            end, step = cut - int(step), step * 1.25
        # The growing steps may have passed over a single character, which could still fit.
        first = done + 1 + _is_pair(self._text, done + 1)
        fits = first <= len(self._text) and self._count(start, first) <= self._budget
        return first if fits else done

    def _fitting_start(self, floor: int, end: int, budget: int) -> int:
        """Return a start from `floor` on that leaves at most `budget` tokens before `end`."""
        for size in self._window(end - floor, budget):
            spans = self._token_spans(end - size, end)
            if len(spans) > budget + _MARGIN:
                break
        if len(spans) <= budget:
            return floor
        start = end
        if budget:
            start = end - size + max(spans[-budget][0], spans[-budget - 1][1])
        step = 1.0
        while start < end and (_is_pair(self._text, start) or self._count(start, end) > budget):
            start, step = start + int(step), step * 1.25
        if start < end:
            return start
        last = end - 1 - _is_pair(self._text, end - 1)
        return last if self._count(last, end) <= budget else end

    def _overlap_start(self, start: int, end: int, overlap: int) -> int:
        """Return where the next chunk starts: at a word, if the overlap holds the start of one."""
        earliest = self._fitting_start(start + 1, end, overlap)
        words = re.compile(r"(?<=\s)\S").finditer(self._text, earliest, end)
        starts = (found.start() for found in words if self._count(found.start(), end) <= overlap)
        return next(starts, earliest + _is_pair(self._text, earliest))

    def _character_start(self, done: int, end: int, whole_clusters: bool) -> int:
        """Move a cut back, so that it parts no surrogates and, if it can, no marks or emoji."""
        text = self._text
        if whole_clusters and end < len(text):
            for cut in range(end, max(done, end - _LONGEST_CLUSTER), -1):
                if not _continues(text, cut):
                    return cut
        return end - _is_pair(text, end)


def _is_pair(text: str, at: int) -> bool:
    """Say whether a cut would part two surrogates, which are encoded as one character."""
    return 0 < at < len(text) and "\ud800" <= text[at - 1] < "\udc00" <= text[at] <= "\udfff"


def _continues(text: str, at: int) -> bool:
    """Say whether a character belongs to the one before: a mark, a joiner or a skin tone."""
    return (
        unicodedata.category(text[at])[0] == "M"
        or "\u200d" in text[at - 1 : at + 1]
        or "\U0001f3fb" <= text[at] <= "\U0001f3ff"
        or text[at - 1 : at + 1] == "\r\n"
        or _is_pair(text, at)
    )
