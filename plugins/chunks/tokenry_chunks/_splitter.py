"""Cuts a text into chunks, one after another.

The density of the text so far, in characters for each token, says about where the budget runs
out. The cut goes before the largest unit there that fits into the next chunk. The slice is then
counted, and if the guess was off by a unit or more, the count gives a better one.
"""

from tokenry import Chunk
from tokenry_chunks._budget import Budget
from tokenry_chunks._headings import last_section, section_ends_before, start_with_headings
from tokenry_chunks._units import Units
from tokenry_chunks._words import character_end, overlap_starts, parts_surrogates, word_end

# A chunk ends before a heading if it is then this full, or half full and the section fits the next.
_FULL_ENOUGH = 0.8
_HALF = 0.5
# A unit is taken to fit, uncounted, if it seems to need less than this share of the room.
_SURELY_FITS = 0.7
# No unit is followed for more characters than this for each token of the budget.
_HIGHEST_DENSITY = 24
# A further unit is tried if it seems to fit in this many times the room that is left.
_OPTIMISM = 1.1
_ATTEMPTS = 8


class Splitter:
    """One text and one budget. `room` is a chunk's tokens for new text: all but the overlap's."""

    def __init__(self, budget: Budget, overlap: int) -> None:
        self._budget, self._overlap = budget, overlap
        self._text, self._count = budget.text, budget.count
        self._density = 4.0

    def chunks(self) -> list[Chunk]:
        """Return chunks that cover the text."""
        text, room = self._text, self._budget.tokens
        sample = min(len(text), 5 * room + 1)
        tokens = self._count(0, sample)
        if sample == len(text) and tokens <= room:
            return [Chunk(text, 0, sample)]
        self._density = sample / max(tokens, 1)
        self._units = Units(text)
        chunks: list[Chunk] = []
        done = 0
        while done < len(text):
            end = self._chunk_end(done, room)
            if end == done:
                raise self._budget.too_small(f"the character {text[done]!r} at position {done}")
            start = done
            if self._overlap and chunks:
                start = self._overlap_start(chunks[-1].start, done, end)
            chunks.append(Chunk(text[start:end], start, end))
            done, room = end, self._budget.tokens - self._overlap
        return chunks

    def _chunk_end(self, start: int, room: int) -> int:
        """Return the end of the chunk at `start`, or `start` if not even a character fits."""
        text = self._text
        limit = start + int(room * self._density)
        best, next_end = start, start  # what is known to fit, and the next cut after that
        too_far = len(text) + 1
        for _ in range(_ATTEMPTS):
            end, following = self._cut(start, limit, room)
            if following is None:
                return end
            if not best < end < too_far:
                break
            tokens = self._count(start, end)
            density = (end - start) / (tokens or 1)
            self._density = (self._density + min(density, _HIGHEST_DENSITY)) / 2
            if tokens <= room:
                best, next_end = end, following
                limit = end + int((room - tokens + 1) * self._density * _OPTIMISM)
            else:
                too_far = end
                last_word = start + len(text[start:end].rstrip()) - 1
                limit = max(min(start + int(room * density), last_word), start)
            if best > start and (limit < next_end or next_end >= too_far):
                break
        return best if best > start else self._cut_after_search(start, room)

    def _cut(self, start: int, limit: int, room: int) -> tuple[int, int | None]:
        """Return the best cut up to about `limit`, and the limit that would give a later one.

        The cut is `start` if there is none. The limit is None if the cut is counted and final.
        """
        text, units = self._text, self._units
        if limit >= len(text):
            return len(text), len(text) + 1
        half = start + int((limit - start) * _HALF)
        section = last_section(units.folded, half, limit + 8)
        if section is not None and half < section <= limit:
            size = limit - start
            is_full = section - start >= size * _FULL_ENOUGH
            if is_full or section_ends_before(units.folded, limit, section + size):
                return section, start + int((section - start) / _HALF)
        ceiling = min(limit + _HIGHEST_DENSITY * self._budget.tokens + 1, len(text))
        lead = end = start
        for first, end in units.around(limit, start, ceiling):
            lead = start_with_headings(units.folded, first)
            if end == ceiling < len(text):
                continue
            if lead > start and not text[start:lead].isspace():
                if end - lead < _SURELY_FITS * room * self._density or self._fit(lead, end, room):
                    return lead, end
            elif fitting := self._fit(start, end, room):
                # The chunk starts with this unit, which fits though it seemed too long.
                if fitting == end > limit:
                    later, following = self._cut(start, end, room)
                    if later > start:
                        return later, following
                return fitting, None
            may_give_way = lead < first or room < self._budget.tokens
            if may_give_way and units.is_solid(first) and (cut := self._cut_at_solid(start, lead, first, end)):
                return cut
        return (lead if lead > start and not text[start:lead].isspace() else start), end

    def _cut_at_solid(
        self, start: int, lead: int, first: int, end: int
    ) -> tuple[int, int | None] | None:
        """Rather than be cut, a solid unit takes the overlap's room, and then leaves its heading."""
        for position in sorted({max(lead, start), first}):
            if fitting := self._fit(position, end, self._budget.tokens):
                return (position, end) if position > start else (fitting, None)
        return None

    def _fit(self, start: int, end: int, room: int) -> int | None:
        """Return `end` if a unit fits, or the end of its last word if only that much does."""
        sample = start + int(room * self._density * 1.4) + 8
        if sample < end and self._count(start, sample) > room + 2:
            return None
        tokens = self._count(start, end)
        if tokens <= room:
            return end
        trimmed = start + len(self._text[start:end].rstrip())
        may_fit = start < trimmed and tokens - room <= 2 * (end - trimmed)
        return trimmed if may_fit and self._count(start, trimmed) <= room else None

    def _cut_after_search(self, start: int, room: int) -> int:
        """Return an end where guessing found none: by searching for where the room runs out."""
        text, budget = self._text, self._budget
        reach = budget.reach(start, len(text), room, self._density)
        if reach == len(text):
            return reach
        self._density = min(max(reach - start, 1) / max(room, 1), _HIGHEST_DENSITY)
        end, following = self._cut(start, reach, room)
        if following is None or (end > start and self._count(start, end) <= room):
            return end
        if word := self._cut_after_word(start, reach, room):
            return word
        if room < budget.tokens:  # rather than be cut, a word takes the room of the overlap
            further = budget.reach(start, len(text), budget.tokens, self._density)
            if word := self._cut_after_word(start, further, budget.tokens):
                return word
        step = 1
        while reach > start:
            end = character_end(text, start, reach)
            if end > start and self._count(start, end) <= room:
                return end
            reach, step = end - step, step * 2
        end = start + 1 + parts_surrogates(text, start + 1)
        return end if self._count(start, end) <= budget.tokens else start

    def _cut_after_word(self, start: int, reach: int, room: int) -> int | None:
        units, step = self._units, 1
        while reach > start and (end := word_end(units.plain, start, reach)):
            if start_with_headings(units.folded, end) < end:
                # Some of the text must stay with a heading, even if that is part of a word.
                end = word_end(units.plain, end, reach) or character_end(self._text, end, reach)
            if self._count(start, end) <= room:
                return end
            reach, step = end - step, step * 2
        return None

    def _overlap_start(self, previous_start: int, done: int, end: int) -> int:
        """Return where a chunk starts that repeats the end of the one before, up to `done`."""
        budget = self._budget
        shared = min(self._overlap, budget.tokens - self._count(done, end))
        earliest = budget.reach(done, previous_start + 1, shared, self._density)
        for start in overlap_starts(self._text, self._units.plain, earliest, done):
            if self._count(start, done) <= shared and self._count(start, end) <= budget.tokens:
                return start
        return done
