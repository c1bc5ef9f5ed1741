"""Learning what a chat format writes around a reply's reasoning, content and calls."""

from __future__ import annotations

import re
import string
from dataclasses import dataclass, field
from enum import Enum

from tokenry_chat._replies import probes
from tokenry_chat._replies.call_syntax import CallLearner, UnlearnableError
from tokenry_chat._replies.calls import CallSyntax
from tokenry_chat._replies.literals import common_start, leading_space, without_start, words
from tokenry_chat._replies.markers import END, TAG
from tokenry_chat._replies.probes import CONTENT, REASONING, Message, Prober, assistant
from tokenry_chat._replies.turns import REASONING_TAG, Turns

_CALL_TOKEN = re.compile(r"<\|(?:python_tag|tool_call|function_call)\|>")
_CLOSING_TAG = re.compile(r"</[\w:]+>|<\|/\w+\|>|\[/\w+\]|◁/\w+▷|<\|(?:END|end)_\w+\|>")


class Part(Enum):
    """A part of a reply."""

    START = "start"
    REASONING = "reasoning"
    CONTENT = "content"
    CALLS = "calls"
    END = "end"


@dataclass
class Layout:
    """The literals of a reply, as marked text with the template's spacing.

    Attributes:
        reasoning_opening, reasoning_closing: Both are empty if the format has no reasoning.
        prompt_opens_reasoning: Whether the generation prompt ends within the reasoning.
        reasoning_may_be_unmarked: Whether reasoning may start a reply with no opening.
        opening_may_start_answer: Whether an answer may follow the opening with no closing.
        before_content: What precedes the content, by the part that it follows.
        other_content_openings: What precedes it between reasoning and calls, if that is its own.
        content_closing: What follows the content at the end of a turn.
        calls: None if the format writes no calls.
        first_number: The number of a conversation's first call, where calls are numbered.
        calls_may_follow_stop: Whether the template writes a stop token between two calls.
        content_to_calls: What stands between the content and the first call's body.
        trimmed: The characters that the template trims off a part's start and off its end.
    """

    reasoning_opening: str = ""
    reasoning_closing: str = ""
    prompt_opens_reasoning: bool = False
    reasoning_may_be_unmarked: bool = False
    opening_may_start_answer: bool = False
    before_content: dict[Part, str] = field(default_factory=dict)
    other_content_openings: list[str] = field(default_factory=list)
    content_closing: str = ""
    calls: CallSyntax | None = None
    first_number: int | None = None
    calls_may_follow_stop: bool = False
    content_to_calls: str = ""
    trimmed: dict[Part, tuple[str, str]] = field(default_factory=dict)

    @property
    def content_openings(self) -> list[str]:
        """Everything that may precede the content."""
        return [*self.before_content.values(), *self.other_content_openings]

    def after_empty_reasoning(self, text: str) -> str:
        """Return a reply without the empty reasoning block, or the half of one, that starts it."""
        rest = without_start(text, self.reasoning_opening)
        closed = without_start(rest, self.reasoning_closing)
        return text if closed == rest else closed


class LayoutLearner:
    """Learns a `Layout` from replies that end a conversation, or else stand `in_the_middle`."""

    def __init__(self, prober: Prober, turns: Turns, in_the_middle: bool) -> None:
        self._prober, self._turns, self._in_the_middle = prober, turns, in_the_middle
        self.layout = Layout()

    def write(self, message: Message, reasoning: str = "") -> str:
        """Return the reply that the format writes for a message, or "" if it refuses."""
        then = []
        if self._in_the_middle:
            results = probes.results_of(message.get("tool_calls", ()))
            then = results or [probes.user(probes.FOLLOW_UP)]
        if not reasoning:
            return self._turns.reply_in(self._prober.write([message, *then]))
        text = self._prober.write_reasoning(message, reasoning, then)
        if text is None and then:
            # Many templates write only the last reply's reasoning.
            text = self._prober.write_reasoning(message, reasoning)
        reply = self._turns.reply_in(text)
        return reply if REASONING in reply else ""

    def learn(self) -> Layout:
        """Return the layout, or raise `UnlearnableError`."""
        self._learn_text()
        self._learn_calls()
        return self.layout

    def _learn_text(self) -> None:
        """Learn the literals around the reasoning and the content."""
        layout = self.layout
        layout.trimmed[Part.CONTENT] = _trimmed(self.write(assistant(_padded(CONTENT))), CONTENT)
        if not self._learn_written_reasoning():
            self._learn_mentioned_reasoning()
        before, _, layout.content_closing = self.write(assistant(CONTENT)).partition(CONTENT)
        rest = layout.after_empty_reasoning(before)
        layout.before_content.setdefault(Part.START if rest == before else Part.REASONING, rest)
        if layout.reasoning_closing:
            self._learn_start_of_reasoning()

    def _learn_start_of_reasoning(self) -> None:
        """Learn what a prompt tells, and does not tell, about whether reasoning follows."""
        layout = self.layout
        prompt = self._turns.reply_in(self._prober.write([], prompt=True))
        if not layout.reasoning_opening.strip():
            layout.reasoning_may_be_unmarked = True
            layout.reasoning_opening = prompt if layout.reasoning_closing not in prompt else ""
        if opening := layout.reasoning_opening.strip():
            last_answer = self._turns.reply_in(self._prober.write([assistant(CONTENT)]))
            layout.prompt_opens_reasoning = prompt.strip() == opening
            layout.opening_may_start_answer = last_answer.partition(CONTENT)[0].strip() == opening

    def _write_calls(self, calls: list[Message], content: str = "") -> str:
        return self.layout.after_empty_reasoning(self.write(assistant(content, calls)))

    def _learn_calls(self) -> None:
        """Learn the calls' syntax, if the format writes any."""
        text = self._write_calls(probes.ONE_CALL)
        if text in ("", self._write_calls([])):
            return
        learner = CallLearner(self._write_calls, self._prober.markers.spell)
        syntax = self.layout.calls = learner.learn()
        calls, _, _ = syntax.read(text + END, learner.start_of_calls(text))
        if calls:
            self.layout.first_number = calls[0].number
        syntax.openings += self._other_call_openings(syntax, learner)
        self._learn_content_beside_calls(syntax, learner)
        gaps = self._write_calls(probes.THREE_CALLS).split(probes.VALUE)[1:-1]
        self.layout.calls_may_follow_stop = any(
            stop in gaps[-1] and stop not in gaps[0] for stop in self._turns.stops if gaps
        )

    def _other_call_openings(self, syntax: CallSyntax, learner: CallLearner) -> list[str]:
        """Return what else may precede calls than the template writes for calls alone."""
        openings, header = [], self._turns.header
        if header and header in syntax.openings[0]:
            # The template writes an empty answer as a turn before the calls. A model need not.
            own_opening = syntax.openings[0].rpartition(header)[2]
            openings += [own_opening, header + own_opening]
        if not "".join(syntax.openings).strip():
            # A model may announce a call with a token that its template leaves out.
            openings += self._prober.markers.matching(_CALL_TOKEN)
        rest = self._after_reasoning(assistant(calls=probes.ONE_CALL))
        after_reasoning = rest[: learner.start_of_calls(rest)]
        return [*openings, after_reasoning] if after_reasoning.strip() else openings

    def _learn_content_beside_calls(self, syntax: CallSyntax, learner: CallLearner) -> None:
        layout = self.layout
        text = self._write_calls(probes.ONE_CALL, CONTENT)
        start = learner.start_of_calls(text)
        before, found, after = text.partition(CONTENT)
        if found and len(before) < start:
            layout.content_to_calls = after[: start - len(before + found)]
            layout.before_content[Part.CONTENT] = before
            rest = self._after_reasoning(assistant(CONTENT, probes.ONE_CALL))
            if CONTENT in rest:
                layout.other_content_openings.append(rest.partition(CONTENT)[0])
        elif found:
            calls, end, _ = syntax.read(text, start)
            layout.before_content[Part.CALLS] = before[end:] if calls else ""

    def _after_reasoning(self, message: Message) -> str:
        """Return what a message with reasoning has after the reasoning's closing."""
        rest = self.write(message, REASONING).partition(REASONING)[2]
        return without_start(rest, self.layout.reasoning_closing)

    def _learn_written_reasoning(self) -> bool:
        layout = self.layout
        messages = [assistant(CONTENT), assistant(calls=probes.ONE_CALL)]
        texts = [self.write(message, REASONING) for message in messages]
        message, text = next(
            (pair for pair in zip(messages, texts, strict=True) if REASONING in pair[1]), ({}, "")
        )
        if not text:
            return False
        layout.reasoning_opening, _, rest = text.partition(REASONING)
        gap = probes.PROBE_WORD.split(rest)[0]
        if probes.PROBE_WORD.search(layout.reasoning_opening) or not gap.strip():
            raise UnlearnableError("nothing in it marks where the reasoning ends")
        # The gap may go on with the opening of what comes next.
        first_word = words(gap.lstrip())[0]
        if TAG.fullmatch(first_word):
            layout.reasoning_closing = leading_space(gap) + first_word
        else:
            others = [other.partition(REASONING)[2] for other in texts if REASONING in other]
            shared = common_start(gap, *others)
            layout.reasoning_closing = (shared if shared.strip() else gap).rstrip()
        if rest.startswith(gap + CONTENT):
            layout.before_content[Part.REASONING] = gap[len(layout.reasoning_closing) :]
        layout.trimmed[Part.REASONING] = _trimmed(
            self.write(message, _padded(REASONING)), REASONING
        )
        return True

    def _learn_mentioned_reasoning(self) -> None:
        """Find the tags of reasoning that a template only prompts for, or cuts out of a history."""
        source, markers, layout = self._prober.source, self._prober.markers, self.layout
        prompt = markers.spell(self._turns.reply_in(self._prober.write([], prompt=True))).strip()
        closings = _CLOSING_TAG.findall(source)
        if TAG.fullmatch(prompt) and REASONING_TAG.search(prompt):
            closings.append(re.sub(r"(?=\w)", "/", prompt, count=1))
        for closing in filter(REASONING_TAG.search, closings):
            opening = closing.replace("/", "").replace("END_", "START_").replace("end_", "start_")
            layout.reasoning_opening = markers.named(opening)
            layout.reasoning_closing = markers.named(closing)
            # No probe shows the spacing, and models set these tags on lines of their own.
            layout.trimmed[Part.REASONING] = ("\n", "\n")
            layout.before_content[Part.REASONING] = "\n\n"
            return


def _padded(word: str) -> str:
    return f"\n\t{word}\t\n"


def _trimmed(text: str, word: str) -> tuple[str, str]:
    """Tell from the reply with a padded word which characters the template trims at each end."""
    before, found, after = text.partition(word)
    if not found:
        return "", ""
    start, end = (
        "" if kept.startswith("\t\n") else "\n" if kept.startswith("\t") else string.whitespace
        for kept in (before[::-1], after)
    )
    return start, end
