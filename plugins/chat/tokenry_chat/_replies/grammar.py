"""A learnt `Layout`, compiled for reading."""

from __future__ import annotations

import re
from typing import NamedTuple

from tokenry_chat._replies.builder import Shortcut
from tokenry_chat._replies.calls import CallSyntax
from tokenry_chat._replies.layout import Layout, Part
from tokenry_chat._replies.literals import Literals, is_distinct, spaced, without_start, words
from tokenry_chat._replies.markers import END, TAG, Markers, symbols_in
from tokenry_chat._replies.turns import Turns

#: The key that each part's text has in a delta.
FIELDS = {Part.REASONING: "reasoning_content", Part.CONTENT: "content"}


class Exit(NamedTuple):
    """A literal that leads to the part `to`, or between two parts if that is None."""

    to: Part | None
    literal: str


def _literals(*exits: Exit) -> Literals[Exit]:
    return Literals((way.literal, way) for way in exits)


class Grammar:
    """A layout, compiled once for all of its readers.

    Attributes:
        at_start, between, within: The literals that count before any text, between two parts, and
            within the reasoning or the content.
        after_stop: The literals that open a further call after a stop token.
        marker_ids: The ids that a reader takes as symbols.
        stop_ids: The ids that end a reply wherever they stand.
        stops: A regex for the symbols that may end one.
        openings: A regex for each way to open calls.
    """

    def __init__(self, layout: Layout, turns: Turns, markers: Markers) -> None:
        self.layout, self.spell = layout, markers.spell
        self.symbols = dict(markers.symbols)
        calls = layout.calls or CallSyntax([], [], None, [""], "")
        openings = self._call_openings(calls)
        literals = [layout.reasoning_closing, *layout.content_openings, *openings]
        #: Stop tokens that also stand within a reply, so that only what follows tells which it is.
        self.inner_stops = {stop for stop in turns.stops if stop in "".join(literals)}
        if layout.calls_may_follow_stop:
            self.inner_stops.add(turns.call_stop)
        self.stop_ids = {markers.ids[stop] for stop in {*turns.stops} - self.inner_stops}
        self.marker_ids = self.symbols.keys() - self.stop_ids
        self.stops = re.compile(f"[{''.join([END, *self.inner_stops])}]")
        self.openings = [re.compile(spaced(text)) for text in openings]
        last_words = words((calls.tail + calls.closings[0]).rstrip())[-1:]
        #: The tag that ends the calls, if one does.
        self.calls_end = next(filter(TAG.fullmatch, last_words), "")

        ends = [Exit(Part.END, stop) for stop in (END, *self.inner_stops)]
        closed = [Exit(Part.END, layout.content_closing + end.literal) for end in ends]
        if symbols_in(layout.content_closing):
            closed.append(Exit(None, layout.content_closing))
        marked = [Exit(Part.CALLS, text) for text in openings if is_distinct(text)]
        to_calls = [Exit(Part.CALLS, text) for text in (*openings, *self._bare_starts(calls))]
        to_content = [Exit(Part.CONTENT, text) for text in layout.content_openings]
        to_reasoning = Exit(Part.REASONING, layout.reasoning_opening)
        past_reasoning = Exit(None, layout.reasoning_closing)
        self.at_start = _literals(
            to_reasoning, past_reasoning, *to_calls, *to_content, *closed, *ends
        )
        self.between = _literals(*to_calls, *to_content, *closed, *ends)
        self.after_stop = _literals(*(marked if layout.calls_may_follow_stop else ()))
        self.reopening = _literals(to_reasoning)
        self.within = {
            Part.REASONING: _literals(past_reasoning, *ends),
            Part.CONTENT: _literals(*marked, *closed, *ends),
        }
        self.within_content_only = _literals(*closed, *ends)
        #: Whether a reply that starts with no literal may be a call that starts with its name.
        self.has_bare_names = not calls.first_keys and any(
            not text.strip() for text in calls.openings
        )

        self.shortcuts = {
            part: Shortcut(FIELDS[part], literals.first_characters, holds_space=True)
            for part, literals in self.within.items()
        }
        tags = (self.calls_end, layout.reasoning_opening, layout.reasoning_closing)
        #: For text that is kept until one of these tags ends.
        self.keeping = Shortcut(
            None, {tag.strip()[-1] for tag in tags if tag.strip()}, holds_space=False
        )

    def _call_openings(self, calls: CallSyntax) -> list[str]:
        layout = self.layout
        # After content, the spacing before an opening is the one to know. The first listed wins.
        openings = [layout.content_to_calls] if layout.content_to_calls.strip() else []
        openings += [without_start(text, layout.content_closing) for text in openings]
        openings += calls.openings
        # The separator opens a call after one that was read by itself, or was malformed.
        separator = calls.separator or ""
        if symbols_in(separator) or (calls.closings == [""] and TAG.search(separator)):
            openings.append(separator)
        return list(dict.fromkeys(openings))

    def _bare_starts(self, calls: CallSyntax) -> list[str]:
        """Return the ways to start a call that is an object with nothing before it."""
        if all(text.strip() for text in calls.openings):
            return []
        return [f'{{"{key}"' for key in (*calls.first_keys, "type") if calls.first_keys]

    def trimmed(self, part: Part) -> tuple[str, str]:
        """Return the characters that the template trims off a part's start and off its end."""
        return self.layout.trimmed.get(part, ("", ""))
