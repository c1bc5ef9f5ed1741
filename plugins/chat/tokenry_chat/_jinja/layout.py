"""How a template frames its turns, learnt from what it writes between the texts of probes."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import takewhile
from os.path import commonprefix
from typing import NamedTuple

from tokenry_chat._jinja import probes
from tokenry_chat._jinja.guard import is_markup, pattern_of
from tokenry_chat._jinja.probes import ANSWER, NAME, NEXT_QUESTION, QUESTION, SYSTEM, VALUE
from tokenry_chat._jinja.shapes import Shapes
from tokenry_chat._jinja.tags import SECRET, text_after
from tokenry_chat._messages import Message

# What templates write is compared by markers, words and single signs, never by half a marker.
_MARKER = r"<[^\s<>]{1,60}>|\[/?[A-Z_]+\]"
ATOM = re.compile(rf"{_MARKER}|\w+|.", re.DOTALL)
# A header may open the model's reasoning, whose tokens say nothing about who is speaking.
_REASONING = re.compile("think|thought|reason", re.IGNORECASE)


class Frame(NamedTuple):
    """What follows a message's text: if the conversation goes on, and if it ends there."""

    going_on: str
    final: str

    @property
    def closing(self) -> str:
        """What follows in either case."""
        pairs = zip(ATOM.findall(self.going_on), ATOM.findall(self.final), strict=False)
        return "".join(atom for atom, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


class Ending(NamedTuple):
    """How an assistant's turn ends: at the first of some tokens, or else after some text."""

    stops: frozenset[str]
    text: str


def _without_digits(atom: str) -> str:
    return "0" if atom.isdigit() else atom


class Layout:
    """The frames of one template's turns, with the variables that `shapes` has."""

    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self.system = self._frame([SYSTEM], [QUESTION], SYSTEM["content"])
        self.question = self._frame([QUESTION], [ANSWER, NEXT_QUESTION], QUESTION["content"])
        self.answer = self._frame([QUESTION, ANSWER], [NEXT_QUESTION], ANSWER["content"])
        calling, result = [QUESTION, probes.call()], probes.result()
        self.call = self._frame(calling, [result], VALUE)
        self.result = self._frame([*calling, result], [ANSWER], result["content"])
        self.opening = self._render([QUESTION]).partition(SECRET)[0]
        #: What follows a question when the model is to answer.
        self.prompt = text_after(self._render([QUESTION], prompts=True), QUESTION["content"])

    def _render(self, messages: list[Message], prompts: bool = False) -> str:
        has_calls = any("tool_calls" in message for message in messages)
        tools = probes.TOOLS if has_calls else None
        prompt = self._shapes.tried(self._shapes.fitted(messages), prompts, tools)
        return prompt.replace(NAME, "f")

    def _frame(self, messages: list[Message], later: list[Message], tag: str) -> Frame:
        going_on, final = self._render(messages + later), self._render(messages)
        return Frame(text_after(going_on, tag), text_after(final, tag))

    def sample(self) -> str:
        """Return a prompt with reasoning, a call and a result, and one that awaits an answer."""
        reasoning = {"reasoning_content": probes.TEXT}
        loop = [QUESTION, probes.call() | reasoning, probes.result(), ANSWER | reasoning]
        return self._render(loop) + self.prompt

    def markers(self, added_tokens: Collection[str]) -> set[str]:
        """Return the tokens with which the template opens and closes a turn or a tool's result."""

        def tokens_in(*texts: str) -> set[str]:
            text = "\0".join(texts)
            candidates = frozenset(token for token in added_tokens if token in text)
            return set(filter(is_markup, pattern_of(candidates).findall(text)))

        two_results = [QUESTION, probes.call(2), probes.result(0), probes.result(1)]
        of_turns = tokens_in(
            *self.question,
            *self.answer,
            self.call.going_on.removeprefix(self.call.closing),
            *self.result,
            text_after(self._render(two_results), probes.result(0)["content"]),
        )
        # A default system prompt may explain the tokens of a call, which are the assistant's own.
        before_system = self._render([SYSTEM, QUESTION]).partition(SECRET)[0]
        call = self._render([QUESTION, probes.call()]).partition(QUESTION["content"])[2]
        of_system = tokens_in(before_system, self.system.going_on) - tokens_in(call)
        return {token for token in of_turns | of_system if not _REASONING.search(token)}

    @property
    def has_generation_prompt(self) -> bool:
        """Whether the template opens a last turn for the assistant, on request or always."""
        question, answer = self.question, self.answer
        if self.prompt != question.final or self.prompt.strip() == question.going_on.strip():
            return True
        after_answer = ATOM.findall(answer.final.removeprefix(answer.closing).strip())
        return bool(after_answer) and after_answer[0] in ATOM.findall(question.going_on)


class Turns:
    """How a layout's turns end, given which tokens are control tokens and known to be stops."""

    def __init__(self, layout: Layout, control: frozenset[str], stops: Collection[str]) -> None:
        self.control, self._known_stops = control, stops
        self._atom = re.compile(f"({pattern_of(control).pattern}|{_MARKER})|\\w+|.", re.DOTALL)
        #: The tokens with which the first turn opens.
        self.openers = self._first_tokens(layout.opening)
        self.has_generation_prompt = layout.has_generation_prompt
        header = layout.question.going_on
        prompt = layout.prompt if self.has_generation_prompt else header
        common = len(commonprefix([header, prompt]))  # noqa: RUF071
        self._header_end, self._prompt_end = header[common:], prompt[common:]
        frames = {"system": layout.system, "user": layout.question, "tool": layout.result}
        #: The text that closes a message which is not the assistant's, and the tokens in those.
        self.closings = {role: frame.closing for role, frame in frames.items()}
        self.closers = {token for frame in frames.values() for token in self._closers(frame)}
        self.answer = self._ending(layout.answer, by_next_turn=False)
        self.call = self._call_ending(layout)

    def as_prompt(self, header: str) -> str:
        """Return the generation prompt that goes with the header of a finished answer."""
        if not header.endswith(self._header_end):
            return header
        return header.removesuffix(self._header_end) + self._prompt_end

    def supplied(self, gap: str, prompt: str) -> int:
        """Return how much of a gap's start a prompt supplies, though the two may differ a little.

        An old turn may lack part of the generation prompt, and either may have a call's id or a
        counter. So after a difference, the comparison goes on at the next marker that both have.
        """
        if gap.startswith(prompt):
            return len(prompt)
        wanted = [_without_digits(atom[0]) for atom in self._atom.finditer(prompt)]
        has_markers = any(self._atom.findall(prompt))
        length = place = 0
        for atom in self._atom.finditer(gap):
            text = _without_digits(atom[0])
            is_landmark = atom[1] if has_markers else text.isalpha()
            if atom.start() == length and wanted[place : place + 1] == [text]:
                length, place = atom.end(), place + 1
            elif is_landmark and text in wanted[place:]:
                length, place = atom.end(), wanted.index(text, place) + 1
        return length

    def _tokens(self, text: str) -> list[str]:
        return pattern_of(self.control).findall(text)

    def _first_tokens(self, text: str) -> list[str]:
        """Return the row of control tokens with which a prompt opens its first turn."""
        row = re.match(rf"\s*(?:{pattern_of(self.control).pattern})*", text)
        return self._tokens(row[0]) if row else []

    def _closers(self, frame: Frame) -> list[str]:
        """A template that always opens a last turn has that header's start in `closing` too."""
        tokens = self._tokens(frame.closing)
        return [*tokens[:1], *takewhile(lambda token: token not in self.openers, tokens[1:])]

    def _call_ending(self, layout: Layout) -> Ending:
        answer = self.answer
        # In some templates no token closes a turn, and the model stops at the next one's header.
        headers = set(self._tokens(layout.opening)) - self.closers
        by_next_turn = not self._closers(layout.answer) and bool(answer.stops & headers)
        stops, text = self._ending(layout.call, by_next_turn)
        if not answer.stops and answer.text and text.endswith(answer.text):
            stops = frozenset()  # Plain text closes every turn.
        if layout.answer.final == layout.answer.closing:
            text = layout.call.final.rstrip()  # Nothing follows a last turn, so all is the call's.
        return Ending(stops, text)

    def _ending(self, frame: Frame, by_next_turn: bool) -> Ending:
        closing, closers = frame.closing, self._closers(frame)
        if closers and not by_next_turn:
            known = [token for token in self._tokens(closing) if token in self._known_stops]
            stops = known[:1] or closers[-1:]
        else:
            stops = self._tokens(frame.going_on.removeprefix(closing))[:1]
            if not closing.strip():  # The last turn may end in a token of its own.
                stops += self._tokens(frame.final)[:1]
        return Ending(frozenset(stops), closing.rstrip())
