"""Where each message stands in a prompt, and which characters the model must generate.

The conversation is rendered once more with tags around each text, which gives every message a
*passage* of the prompt. The gaps between passages are the template's. In the gap before an
assistant's passage, the generation prompt ends. In the gap after it stands the token at which a
server stops. Only a few short conversations are rendered besides, so the time is linear.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, dropwhile, takewhile
from os.path import commonprefix
from typing import Any

from tokenry import ChatError
from tokenry_chat._jinja.guard import Site, pattern_of
from tokenry_chat._jinja.layout import ATOM, Turns
from tokenry_chat._jinja.regions import Regions, Span
from tokenry_chat._jinja.tags import SECRET, TAG, Tagged, tag, text_after
from tokenry_chat._messages import Message

#: Renders clean messages, with or without the generation prompt.
Render = Callable[[list[Message], Any], str]
#: The tag at either end of a `{% generation %}` block. Those of messages count up from 0.
GENERATION = 10**8 - 1


@dataclass
class Passage:
    """From a message's first tag to its last, with no other message between."""

    message: int
    start: int
    end: int
    last_tag: int
    ends_in_call: bool


class Finder:
    """Finds the messages of one conversation in its prompt, whose control tokens are `sites`."""

    def __init__(
        self, text: str, sites: list[Site], tagged: Tagged, turns: Turns, render: Render
    ) -> None:
        self._text, self._all_sites, self._tagged = text, sites, tagged
        self._turns, self._render = turns, render
        self._prompts: dict[Any, str] = {}

    def regions(self, tagged_text: str, has_marks: bool) -> Regions:
        """Return what is where. With `has_marks`, `{% generation %}` says what is generated."""
        tags = _tag_positions(tagged_text, self._text)
        passages = self._passages(tags)
        if has_marks:
            edges = [position for number, position in tags if number == GENERATION]
            generated = list(zip(edges[::2], edges[1::2], strict=False))
            said = _marked_spans(passages, generated)
        else:
            said = dict(self._said_spans(passages))
            generated = list(said.values())
        ends = [
            (passage.message, self._message_end(passages, place, said))
            for place, passage in enumerate(passages)
        ]
        return Regions(generated, self._preamble_end(passages, said), ends)

    def _passages(self, tags: list[tuple[int, int]]) -> list[Passage]:
        passages: list[Passage] = []
        seen = set()
        for number, position in tags:
            if number == GENERATION:
                continue
            message, is_call = self._tagged.owners[number]
            if number in seen and is_call:
                continue  # Some templates repeat a call's name above its result.
            seen.add(number)
            goes_on = bool(passages) and passages[-1].message == message
            if goes_on and not is_call and self._stops_between(passages[-1], position):
                goes_on = False
            start = passages.pop().start if goes_on else position
            tail = self._tagged.tails.get(number, "")
            end = position + len(tail) if self._text.startswith(tail, position) else position
            passages.append(Passage(message, start, end, number, is_call))
        return passages

    def _stops_between(self, passage: Passage, position: int) -> bool:
        """Say whether the model waits after a call. A message may hold the call's result too."""
        sites = self._sites(passage.end, position) if passage.ends_in_call else []
        return any(site.token in self._turns.call.stops for site in sites)

    def _role(self, passage: Passage) -> str:
        return self._tagged.messages[passage.message]["role"]  # type: ignore[no-any-return]

    def _sites(self, start: int, end: int) -> list[Site]:
        sites = self._all_sites
        return sites[bisect_left(sites, (start,)) : bisect_left(sites, (end,))]

    def _gap(self, start: int, end: int) -> str:
        """Return a gap. A result's keys have no tags, so blank out the tokens that they spell."""
        own = {site.start - start for site in self._sites(start, end)}
        return pattern_of(self._turns.control).sub(
            lambda token: token[0] if token.start() in own else " " * len(token[0]),
            self._text[start:end],
        )

    def _gap_end(self, passages: list[Passage], place: int) -> int:
        return passages[place + 1].start if place + 1 < len(passages) else len(self._text)

    # What the assistant says.

    def _said_spans(self, passages: list[Passage]) -> Iterator[tuple[int, Span]]:
        """Yield the place of each of the assistant's passages, and what the model writes of it."""
        messages = self._tagged.messages
        answers = [
            index for index, message in enumerate(messages) if message["role"] == "assistant"
        ]
        if not set(answers) <= {passage.message for passage in passages}:
            raise _undetermined("does not show the text of every answer")
        turns = [passage for passage in passages if self._role(passage) in ("user", "assistant")]
        order = [passage.message for passage in turns]
        if order != sorted(order):
            raise _undetermined("changes the order of the turns")
        end = 0
        for place, passage in enumerate(passages):
            if self._role(passage) != "assistant":
                continue
            previous = passages[place - 1] if place else None
            gap_start = previous.end if previous else 0
            prompt = self._generation_prompt(previous, passage, is_first=not end)
            start = gap_start + self._turns.supplied(self._gap(gap_start, passage.start), prompt)
            start, end = max(start, end), self._turn_end(passages, place)
            yield place, (start, end)

    def _generation_prompt(self, previous: Passage | None, passage: Passage, is_first: bool) -> str:
        """Return what the model is given after `previous`. Turns that follow alike share it."""
        role = previous and self._role(previous)
        kind = (role, is_first, self._tagged.switches[passage.message])
        if kind not in self._prompts:
            count = max(passage.message, previous.message + 1 if previous else 0)
            earlier = self._tagged.messages[:count]
            is_answer_due = role in ("user", "tool") and self._turns.has_generation_prompt
            if is_answer_due and (prompt := self._tried(earlier, True)):
                self._prompts[kind] = self._after(previous, prompt)
            else:
                self._prompts[kind] = self._turns.as_prompt(self._header(previous, earlier))
        return self._prompts[kind]

    def _header(self, previous: Passage | None, earlier: list[Message]) -> str:
        """Return what comes before a plain answer, where there is no generation prompt to go by."""
        answered = [*earlier, {"role": "assistant", "content": tag(GENERATION)}]
        question = {"role": "user", "content": "?"}
        prompt = self._tried([*answered, question], False) or self._tried(answered, False)
        if not prompt:
            raise _undetermined("refuses the conversation up to an answer")
        return self._after(previous, prompt)

    def _after(self, previous: Passage | None, prompt: str) -> str:
        """Return what a tagged prompt has between a passage and the next tag."""
        if not previous:
            return prompt.partition(SECRET)[0]
        rest = text_after(prompt, tag(previous.last_tag))
        return rest.removeprefix(self._tagged.tails.get(previous.last_tag, ""))

    def _tried(self, messages: list[Message], prompts: bool) -> str:
        try:
            return self._render(messages, prompts)
        except ChatError:
            return ""

    def _turn_end(self, passages: list[Passage], place: int) -> int:
        """Return the end of the token at which a server stops, or else of the turn's text."""
        passage, answer, call = passages[place], self._turns.answer, self._turns.call
        gap_end = self._gap_end(passages, place)
        sites = self._sites(passage.end, gap_end)
        # The template may add a turn of its own, whose stop is not this one's.
        headers = [number for number, site in enumerate(sites) if site.token in self._turns.openers]
        sites = sites[: headers[0] + 1] if headers else sites
        is_interrupted = place + 1 < len(passages) and self._role(passages[place + 1]) == "user"
        # A call that is closed like an answer runs to there, whatever token ends a single call.
        choices = [call, answer] if passage.ends_in_call and is_interrupted else [answer, call]
        for ending in choices:
            for site in sites:
                if site.token in ending.stops:
                    return site.end
        gap = self._text[passage.end : gap_end]
        if not passage.ends_in_call:
            return passage.end + self._turns.supplied(gap, answer.text)
        atoms = ATOM.findall(call.text)
        for closing in ("".join(atoms[skipped:]) for skipped in range(len(atoms))):
            if closing in gap:
                return passage.end + gap.rindex(closing) + len(closing)
        return passage.end + len(gap.rstrip())

    # Where the messages are.

    def _message_end(self, passages: list[Passage], place: int, said: dict[int, Span]) -> int:
        """A message keeps its closing tokens, and the whitespace up to the next one's header."""
        gap_end = self._gap_end(passages, place)
        closed = said[place][1] if place in said else self._closed(passages[place], gap_end)
        rest = self._text[closed:gap_end].lstrip()
        end = max(closed, gap_end - len(rest)) if rest or place + 1 == len(passages) else closed
        return min(end, said[place + 1][0]) if place + 1 in said else end

    def _closed(self, passage: Passage, end: int) -> int:
        """Return where a passage is closed: after a row of closing tokens, or before a header."""
        sites = self._sites(passage.end, end)
        closers = self._turns.closers
        from_first_closer = dropwhile(lambda site: site.token not in closers, sites)
        if row := list(takewhile(lambda site: site.token in closers, from_first_closer)):
            return row[-1].end
        closing = self._turns.closings.get(self._role(passage), "")
        closed = passage.end + self._turns.supplied(self._text[passage.end : end], closing)
        return max(closed, sites[0].start) if sites else closed

    def _preamble_end(self, passages: list[Passage], said: dict[int, Span]) -> int:
        """Return the end of the turns that the template writes by itself before any message."""
        limit = said[0][0] if 0 in said else self._gap_end(passages, -1)
        closers = [site for site in self._sites(0, limit) if site.token in self._turns.closers]
        return limit - len(self._text[closers[-1].end : limit].lstrip()) if closers else 0


def _marked_spans(passages: list[Passage], generated: list[Span]) -> dict[int, Span]:
    """Give each `{% generation %}` block to the passages in it, or else to the one before it."""
    starts = [passage.start for passage in passages]
    said: dict[int, Span] = {}
    for start, end in generated:
        last = bisect_right(starts, max(start, end - 1)) - 1
        # A template may merge several answers into one block, and each has its own weight.
        for place in range(min(bisect_left(starts, start), last), last + 1):
            share_end = end if place == last else passages[place].end
            said[place] = (said[place][0] if place in said else start, share_end)
            start = share_end
    return said


def _tag_positions(tagged_text: str, text: str) -> list[tuple[int, int]]:
    """Return the number of each tag, and its position in the prompt that has no tags."""
    pieces = TAG.split(tagged_text)
    positions = list(accumulate(map(len, pieces[:-1:2])))
    untagged = "".join(pieces[::2])
    if untagged != text:
        positions = _moved(positions, untagged, text)
    return list(zip(map(int, pieces[1::2]), positions, strict=True))


def _moved(positions: list[int], old: str, new: str) -> list[int]:
    """Carry positions over to a text that differs a little, as where an empty turn got a tag."""
    old_atoms, new_atoms = ATOM.findall(old), ATOM.findall(new)
    old_starts = [0, *accumulate(map(len, old_atoms))]
    new_starts = [0, *accumulate(map(len, new_atoms))]
    head = len(commonprefix([old_atoms, new_atoms]))  # noqa: RUF071
    tail = len(commonprefix([old_atoms[head:][::-1], new_atoms[head:][::-1]]))  # noqa: RUF071
    old_rest, new_rest = (atoms[head : len(atoms) - tail] for atoms in (old_atoms, new_atoms))
    matcher = SequenceMatcher(None, old_rest, new_rest, autojunk=len(new_rest) > 2000)
    blocks = [(0, 0, head), *((head + a, head + b, n) for a, b, n in matcher.get_matching_blocks())]
    blocks[-1] = (len(old_atoms) - tail, len(new_atoms) - tail, tail)
    if sum(size for _, _, size in blocks) < len(old_atoms) // 2:
        raise _undetermined("writes something else when a message's text changes")
    moved = []
    for position in positions:
        place = bisect_right(blocks, position, key=lambda block: old_starts[block[0]]) - 1
        old_first, new_first, size = blocks[place]
        shifted = new_starts[new_first] + position - old_starts[old_first]
        moved.append(min(shifted, new_starts[new_first + size]))
    return moved


def _undetermined(reason: str) -> ChatError:
    return ChatError(
        f"The assistant's mask cannot be determined: the chat template {reason}. Use a template "
        "that has {% generation %} and {% endgeneration %} around the assistant's text."
    )
