"""Reading a reply by a learnt `Layout`, as its text arrives."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tokenry_chat._replies.builder import ReplyBuilder
from tokenry_chat._replies.calls import Call
from tokenry_chat._replies.grammar import FIELDS, Exit, Grammar
from tokenry_chat._replies.layout import Part
from tokenry_chat._replies.literals import (
    MAX_SPACING,
    Padding,
    is_distinct,
    leading_space,
    trailing_space,
)
from tokenry_chat._replies.markers import END, symbols_in
from tokenry_chat._replies.turns import Turns

_REASONING = FIELDS[Part.REASONING]
# Each failed attempt may scan the rest of the reply. A looping model must not make that quadratic.
_MOST_MALFORMED_CALLS = 100


class LayoutReader:
    """A `ReplyReader`. Each state is a method, which says whether it has handed on to another.

    Attributes:
        part: The part that is being read, or that was read last.
        numbers: The running number of each call, where the format writes one.
    """

    def __init__(self, grammar: Grammar, reply: ReplyBuilder) -> None:
        self._grammar, self._reply = grammar, reply
        self.markers = grammar.marker_ids
        self.part = Part.START
        self.numbers: list[int | None] = []
        self._state: Callable[[], bool] = self._between_parts
        self._unread = ""
        self._padding = Padding()  # to come off the start of the part
        self._space_before_calls = ""  # which is content after all if no call follows
        self._is_marked = False  # whether those calls have a distinct opening
        self._prompt_opened_reasoning = False
        self._size_when_tried = 0
        self._malformed = 0

    def start_after(self, prompt_ids: Sequence[int], turns: Turns) -> None:
        """Take up where a prompt leaves off."""
        layout = self._grammar.layout
        if not prompt_ids:
            if layout.prompt_opens_reasoning or layout.reasoning_may_be_unmarked:
                self._state = self._maybe_reasoning
            return
        if rest_of_header := turns.rest_of_header(prompt_ids):
            self._padding, self._state = Padding(rest_of_header), self._in_header
            return
        begun, follows_header = turns.last_turn(prompt_ids, len(prompt_ids))
        if not follows_header:
            # The text has a tool's result in it, so only what the template put last counts.
            tags = (layout.reasoning_opening.strip(), layout.reasoning_closing.strip())
            last = [tag for tag in tags if tag and begun.rstrip().endswith(tag)]
            begun = last[0] + trailing_space(begun) if last else ""
        self.start_within(begun)
        may_have_header = not follows_header and symbols_in(turns.header[:1])
        if may_have_header and self._state == self._between_parts:
            # Some templates leave the header out of this prompt, and write it with the reply.
            self._padding, self._state = Padding(turns.header), self._in_header

    def start_within(self, begun: str) -> None:
        """Take up in a reply of which the prompt has this much."""
        layout = self._grammar.layout
        if layout.opening_may_start_answer and begun.strip() == layout.reasoning_opening.strip():
            self._state, self._prompt_opened_reasoning = self._maybe_reasoning, True
            return
        is_undecided = not begun.strip() or layout.reasoning_closing.strip() in begun
        if layout.reasoning_may_be_unmarked and is_undecided:
            self._state = self._maybe_reasoning
        self.text(begun)
        self._reply.forget()

    @property
    def is_in_content(self) -> bool:
        """Whether the text so far ends within the content, or before any part."""
        return self.part in (Part.START, Part.CONTENT)

    def text(self, text: str) -> None:
        reply = self._reply
        self._unread += reply.space + text
        reply.space, reply.shortcut = "", None
        while self._state():
            pass

    def marker(self, token_id: int) -> None:
        self.text(self._grammar.symbols[token_id])

    def end(self) -> None:
        self.text(END)

    def _in_header(self) -> bool:
        """Pass over what the reply has of the header."""
        if self._padding.written.startswith(self._unread):
            return False
        self._unread, self._state = self._padding.off_start(self._unread), self._between_parts
        return True

    def _maybe_reasoning(self) -> bool:
        """Keep text of which only a closing, or the lack of one, tells whether it is reasoning."""
        layout, kept = self._grammar.layout, self._reply.kept
        kept.append(self._unread)
        self._unread = ""
        opening, closing = layout.reasoning_opening.strip(), layout.reasoning_closing.strip()
        recent = "".join(kept[-len(closing) - MAX_SPACING :])
        opens = bool(opening) and opening in recent and not self._prompt_opened_reasoning
        if closing not in recent and not opens and END not in recent:
            self._reply.shortcut = self._grammar.keeping
            return False
        self._unread, self._state = self._reply.take_kept(), self._between_parts
        if closing in recent or (self._prompt_opened_reasoning and not self._reply.finished):
            self._enter_after(layout.reasoning_opening, Part.REASONING)
        return True

    def _between_parts(self) -> bool:
        """Tell from the start of the text which part comes next."""
        grammar, text = self._grammar, self._unread
        start = len(leading_space(text))
        if start == len(text) and start <= MAX_SPACING:
            return False
        # A model may start to reason although its prompt has an empty block of reasoning.
        is_start = self.part in (Part.START, Part.REASONING) and not self._reply.texts[_REASONING]
        literals = grammar.at_start if is_start else grammar.between
        found = literals.match(text, start)
        if found is None and grammar.has_bare_names and self.part in (Part.START, Part.REASONING):
            return self._enter_calls("")
        if found is None:
            return self._enter(Part.CONTENT, self._padding_of_content())
        if found.meaning is None:
            return False
        if found.meaning.to is Part.CALLS:
            self._unread = text[start:]
            return self._enter_calls(text[:start] if self.part is Part.CONTENT else "")
        if found.meaning.to is Part.END and self.part is Part.START:
            return self._enter(Part.CONTENT, self._padding_of_content())
        if self.part is Part.START and found.meaning.to is None:
            self.part = Part.REASONING
        return self._leave_by(found.meaning, found.end)

    def _padding_of_content(self) -> Padding:
        """Return the padding of content that has no opening but spacing."""
        written = self._grammar.layout.before_content.get(self.part)
        if self.part is Part.START and written is not None:
            return Padding(written if written.isspace() else "")
        if self._reply.texts["content"]:
            return Padding()
        trimmed = self._grammar.trimmed(Part.CONTENT)[0]
        if written is None and self.part is not Part.START:
            trimmed += "\n"
        return Padding(trailing_space(written or ""), trimmed)

    def _leave_by(self, way: Exit, end: int) -> bool:
        """Go past a literal that ends at `end`, to where it leads."""
        last_character, self._unread = self._unread[end - 1], self._unread[end:]
        if way.to is Part.END:
            self._reply.finished |= last_character != END
            self._state = self._after_calls_and_stop if self.part is Part.CALLS else self._ended
        elif way.to is None:
            self._state = self._between_parts
        else:
            self._enter_after(way.literal, way.to)
        return True

    def _enter_after(self, opening: str, part: Part) -> None:
        self._enter(part, Padding(trailing_space(opening), self._grammar.trimmed(part)[0]))

    def _enter(self, part: Part, padding: Padding) -> bool:
        self.part, self._padding, self._state = part, padding, self._at_start_of_text
        return True

    def _at_start_of_text(self) -> bool:
        """Take the padding off the reasoning or the content."""
        text = self._unread
        start = len(leading_space(text))
        if start == len(text) and start <= MAX_SPACING:
            return False
        # A model may open the reasoning that its prompt has already opened.
        if self.part is Part.REASONING and (again := self._grammar.reopening.match(text, start)):
            self._unread = text[again.end :] if again.meaning else text
            return again.meaning is not None
        self._unread, self._state = self._padding.off_start(text), self._in_text
        return True

    def _in_text(self) -> bool:
        """Write the reasoning or the content, up to a literal that ends it."""
        grammar, reply, text = self._grammar, self._reply, self._unread
        field, literals = FIELDS[self.part], grammar.within[self.part]
        if self._malformed >= _MOST_MALFORMED_CALLS:
            literals = grammar.within_content_only
        found = literals.search(text)
        start = found.start if found else len(text)
        settled = max(len(text[:start].rstrip()), start - MAX_SPACING)
        reply.add_text(field, grammar.spell(text[:settled]))
        if found is None:
            reply.space, reply.shortcut = text[settled:], grammar.shortcuts[self.part]
            self._unread = ""
            return False
        if found.meaning is None:
            self._unread = text[settled:]
            return False
        way, space = found.meaning, text[settled:start]
        written = leading_space(way.literal)
        trimmed = "" if way.to is Part.END else grammar.trimmed(self.part)[1]
        own_space = Padding(written, trimmed).off_end(space)
        reply.add_text(field, own_space)
        if way.to is Part.CALLS:
            self._unread = text[start:]
            return self._enter_calls(space[len(own_space) :])
        return self._leave_by(way, found.end)

    def _enter_calls(self, space_before: str) -> bool:
        self.part, self._state, self._space_before_calls = Part.CALLS, self._in_calls, space_before
        start = self._end_of_opening(self._unread)
        self._reply.kept.append(self._unread[:start])
        self._unread = self._unread[start:]
        self._is_marked, self._size_when_tried = is_distinct(self._reply.kept[0]), 0
        return True

    def _end_of_opening(self, text: str) -> int:
        found = (opening.match(text) for opening in self._grammar.openings)
        return max((opening.end() for opening in found if opening), default=0)

    def _in_calls(self) -> bool:
        """Keep the text until the calls are closed or the reply ends, and then read them."""
        grammar, kept = self._grammar, self._reply.kept
        new, self._unread = self._unread, ""
        kept.append(new)
        has_ended = grammar.stops.search(new) is not None
        if has_ended or (self._is_marked and self._may_be_closed(new)):
            text = "".join(kept)
            assert grammar.layout.calls is not None
            start = self._end_of_opening(text)
            calls, end, is_closed = grammar.layout.calls.read(text, start)
            if has_ended or is_closed:
                kept.clear()
                return self._leave_calls(text, calls, end)
            self._size_when_tried = len(kept)
        self._reply.shortcut = grammar.keeping
        return False

    def _may_be_closed(self, new: str) -> bool:
        tag, kept = self._grammar.calls_end, self._reply.kept
        if not tag or tag[-1] not in new or tag not in "".join(kept[-len(tag) :]):
            return False
        # Strings may hold the tag any number of times, so attempts must get ever rarer.
        return len(kept) >= 2 * self._size_when_tried

    def _leave_calls(self, text: str, calls: list[Call], end: int) -> bool:
        """Write the calls. If there are none, their text is content."""
        grammar, reply = self._grammar, self._reply
        if calls and not self._is_marked:
            # An answer may merely look like a call.
            has_more = grammar.stops.match(text[end:].lstrip()) is None
            if has_more or not all(reply.schemas.may_offer(call.name) for call in calls):
                calls = []
        for call in calls:
            reply.add_call(call.name, call.arguments, call.id)
            self.numbers.append(call.number)
        if calls:
            self._unread, self._state = text[end:], self._between_parts
            return True
        self._malformed += 1
        # A real opening may start at the very next character, as in ">>>>".
        start = 1 if self._end_of_opening(text) else 0
        reply.add_content(self._space_before_calls + grammar.spell(text[:start]))
        self.part, self._unread, self._state = Part.CONTENT, text[start:], self._in_text
        return True

    def _after_calls_and_stop(self) -> bool:
        """Read on if the template would write a further call here."""
        start = len(leading_space(self._unread))
        found = self._grammar.after_stop.match(self._unread, start)
        if found and found.meaning:
            self._unread, self._reply.finished = self._unread[start:], False
            return self._enter_calls("")
        if found or (start == len(self._unread) and start <= MAX_SPACING):
            return False
        self._state = self._ended
        return True

    def _ended(self) -> bool:
        self._unread = ""
        return False
