"""Packs a text's units into chunks.

The outline's counts only suggest where to cut. A slice can have more tokens than its parts had,
so every chunk is counted again before it is returned.

`start` and `end` are positions in the text, while `first`, `last` and `boundary` are indexes into
the outline. `room` is the tokens that a chunk has for new text: all but those of its overlap.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from tokenry import Chunk
from tokenry_chunks._blocks import PARAGRAPH, is_class, is_solid
from tokenry_chunks._budget import Budget
from tokenry_chunks._outline import outline_of, with_line_feeds
from tokenry_chunks._words import cut_inside_span, overlap_starts

# A chunk ends before a heading if it is then this full, or half full and the section fits the next.
_FULL_ENOUGH = 0.8
# Tokens by which an estimate may be off, besides one for each boundary within it.
_ESTIMATE_ERROR = 4


def split_text(budget: Budget, overlap: int) -> list[Chunk]:
    """Return chunks that cover a text, which is not empty."""
    text = budget.text
    sample = min(len(text), 5 * budget.tokens + 1)
    tokens = budget.count(0, sample)
    if sample == len(text) and tokens <= budget.tokens:
        return [Chunk(text, 0, sample)]
    return _Splitter(budget, overlap, density=min(sample / max(tokens, 1), 5)).chunks()


class _Splitter:
    """One text and one budget. `density` is about how many characters a token has."""

    def __init__(self, budget: Budget, overlap: int, density: float) -> None:
        self._budget, self._overlap, self._density = budget, overlap, density
        self._text, self._count = budget.text, budget.count
        self._layout = with_line_feeds(budget.text)
        outline = outline_of(budget, self._layout, budget.tokens - overlap, density)
        self._positions, self._depths, self._totals, blocks = outline
        self._lead_ins, self._ends, self._sections = blocks.lead_ins, blocks.ends, blocks.sections
        # What the outline said of the chunks so far, and what they had.
        self._estimated = self._counted = budget.tokens + 1

    def chunks(self) -> list[Chunk]:
        text, tokens = self._text, self._budget.tokens
        chunks: list[Chunk] = []
        done = 0
        while done < len(text):
            if self._overlap and chunks:
                start, end = self._overlapping_chunk(chunks[-1].start, done)
            else:
                start, end = done, self._chunk_end(done, tokens)
            if end == done:
                raise self._budget.too_small(f"the character {text[done]!r} at position {done}")
            chunks.append(Chunk(text[start:end], start, end))
            done = end
        return chunks

    def _chunk_end(self, start: int, room: int) -> int:
        """Return the end of the chunk at `start`, or `start` if not even a character fits."""
        positions, totals = self._positions, self._totals
        first = bisect_left(positions, start)
        origin = totals[first]  # the total at `start`
        if positions[first] > start:
            reach = self._budget.reach(start, positions[first], room, self._density)
            if reach < positions[first]:
                return self._cut_inside_span(start, start, reach, room)
            origin -= self._count(start, reach)
        limit = origin + room * self._estimated / self._counted
        while True:
            last = bisect_right(totals, limit, first + 1) - 1
            end, cut = self._best_end(start, first, last, origin, room)
            if cut is None:
                break
            tokens = self._count(start, end)
            self._estimated += totals[cut] - origin
            self._counted += tokens
            if tokens <= room or cut == first:
                return end
            limit = totals[cut] - (tokens - room)
        if end > start:
            return end
        reach = self._budget.reach(start, len(self._text), room, self._density)
        return self._cut_inside_span(start, positions[last], reach, room)

    def _best_end(
        self, start: int, first: int, last: int, origin: int, room: int
    ) -> tuple[int, int | None]:
        """Return where to cut up to the boundary `last`: as a position, and as a boundary.

        It goes through the units that a cut at `last` would part, from the innermost outwards,
        and cuts before the largest one that fits into the next chunk. The boundary is None if
        the position needs no further count, or if it is `start` because no boundary will do.
        """
        positions, depths = self._positions, self._depths
        if last == len(positions) - 1:
            return positions[last], last
        end, cut = start, None
        depth = depths[last] + 1
        for boundary in range(last, first - 1, -1):
            if depths[boundary] >= depth:
                continue
            inner_depth, depth = depth, depths[boundary]
            candidate, unit_end, size_limit = self._unit_at(boundary, depth, last, room)
            if not size_limit and depth < inner_depth - 1:
                # A paragraph's first line has no boundary of its own, and may fit without the rest.
                candidate, unit_end, size_limit = self._unit_at(
                    boundary, inner_depth - 1, last, room
                )
            position = positions[candidate]
            if candidate > first or (position > start and not self._text[start:position].isspace()):
                if size_limit or end == start:
                    end, cut = position, candidate
            elif size_limit and (whole := self._end_within(start, positions[unit_end], size_limit)):
                # The chunk starts with this unit, which fits though its estimate did not.
                end, cut = whole, None
            elif size_limit and position > start and is_solid(self._layout, positions[boundary]):
                # Only the empty lines that the last chunk had no room for are in its way.
                end, cut = position, candidate
            if depth == PARAGRAPH:
                break
        if cut is not None and self._sections:
            cut = self._section_before(cut, origin, room)
            end = positions[cut]
        return end, cut

    def _unit_at(self, boundary: int, depth: int, last: int, room: int) -> tuple[int, int, int]:
        """Return where a chunk that holds a unit starts and ends, and the tokens that it may take.

        Those are 0 if the unit has to be cut. Rather than be cut, a solid unit or a class takes the
        room of the overlap, and then parts with its lead-in, from the top down.
        """
        depths, totals, tokens = self._depths, self._totals, self._budget.tokens
        too_far = totals[boundary] + 2 * tokens + _ESTIMATE_ERROR
        end = last + 1
        while depths[end] > depth and totals[end] <= too_far:
            end += 1
        lead, position = boundary, self._positions[boundary]
        if position in self._lead_ins:
            lead = bisect_left(self._positions, self._lead_ins[position], 0, boundary)
        if self._fits(lead, end, room):
            return lead, end, room
        if position in self._ends:  # the definition may fit without the code that follows it
            end = min(end, bisect_left(self._positions, self._ends[position]))
            if end <= last:
                return lead, end, 0
            if self._fits(lead, end, room):
                return lead, end, room
        can_gain_room, layout = lead < boundary or room < tokens, self._layout
        if can_gain_room and (is_solid(layout, position) or is_class(layout, position)):
            for candidate in range(lead, boundary + 1):
                if depths[candidate] <= depth and self._fits(candidate, end, tokens):
                    return candidate, end, tokens
        return lead, end, 0

    def _section_before(self, cut: int, origin: int, room: int) -> int:
        """Return the start of the section that a cut is in, if the chunk is full enough there."""
        positions, totals, sections = self._positions, self._totals, self._sections
        following = bisect_right(sections, positions[cut])
        if not following:
            return cut
        section = bisect_left(positions, sections[following - 1], 0, cut)
        filled = totals[section] - origin
        if filled <= room / 2:
            return cut
        if filled >= room * _FULL_ENOUGH:
            return section
        end = bisect_left(positions, sections[following]) if following < len(sections) else -1
        return section if totals[end] - totals[section] <= room else cut

    def _fits(self, first: int, last: int, limit: int) -> bool:
        estimate = self._totals[last] - self._totals[first]
        if abs(estimate - limit) > last - first + _ESTIMATE_ERROR:
            return estimate < limit
        start, end = self._positions[first], self._positions[last]
        return self._end_within(start, end, limit) is not None

    def _end_within(self, start: int, end: int, limit: int) -> int | None:
        """Return `end` if the slice fits, or else the end of its last word if that much does."""
        if self._count(start, end) <= limit:
            return end
        if end == len(self._text) and not is_solid(self._layout, start):
            return None  # since the text's last spaces would be a chunk of their own
        trimmed = start + len(self._text[start:end].rstrip())
        return trimmed if start < trimmed < end and self._count(start, trimmed) <= limit else None

    def _cut_inside_span(self, start: int, floor: int, reach: int, room: int) -> int:
        self._density = min(max(reach - start, 1) / max(room, 1), 16)
        return cut_inside_span(self._budget, self._layout, start, floor, reach, room)

    def _overlapping_chunk(self, previous_start: int, done: int) -> tuple[int, int]:
        """Return the span of a chunk that repeats the end of the one before, up to `done`."""
        tokens = self._budget.tokens
        start, shared = next(self._overlaps(previous_start, done, self._overlap))
        end = self._chunk_end(done, tokens - shared)
        if start == done or self._count(start, end) <= tokens:
            return start, end
        # The new text took some of the overlap's room.
        overlaps = self._overlaps(start, done, min(shared, tokens - self._count(done, end)))
        return next(at for at, _ in overlaps if at == done or self._count(at, end) <= tokens), end

    def _overlaps(self, after: int, done: int, room: int) -> Iterator[tuple[int, int]]:
        """Yield the starts of overlaps with their tokens, from the best to the empty one."""
        earliest = self._budget.reach(done, after + 1, room, self._density)
        for start in overlap_starts(self._text, self._layout, earliest, done):
            if (tokens := self._count(start, done)) <= room:
                yield start, tokens
        yield done, 0
