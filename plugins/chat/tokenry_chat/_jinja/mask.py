"""Which characters of a prompt the assistant says.

Origins show where a turn's own words are, whatever the template did to them. Around those words
the template writes a header, perhaps a tool call's syntax, and an ending. To tell these apart,
the text on each side is compared with what the template writes when the conversation stops
there. Only these edges are compared, so a template may rewrite earlier turns as it likes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from os.path import commonprefix
from typing import Any, NamedTuple

from tokenry.errors import ChatError
from tokenry_chat._jinja.guard import Guard
from tokenry_chat._jinja.messages import Message, unique_tag, with_ending
from tokenry_chat._jinja.renderer import Renderer
from tokenry_chat._jinja.traced import (
    GENERATED_RUN,
    MESSAGE_RUN,
    TANGLED,
    message_index,
    origins_of,
)

# "model" is the assistant's role in Gemma's templates.
_ASSISTANT = ("assistant", "model")
_REPLY = {"role": "assistant", "content": "x"}
_QUESTION = {"role": "user", "content": "x"}


class _Words(NamedTuple):
    """A stretch of one message's words, with the text on each side up to any message's next."""

    message: int
    place: int  # among all the stretches of the output
    start: int
    end: int
    text: str
    before: str
    after: str


def said_characters(
    renderer: Renderer, guard: Guard, messages: list[Message], prompts: Any, output: str
) -> bytes:
    """Return a 1 for each character that the assistant says, and a 0 for each other."""
    origins = origins_of(output)
    if TANGLED in origins:
        raise _undetermined("passes the turns' text and its own through one filter")
    if renderer.marks_generation:
        return _ones(len(output), (run.span() for run in GENERATED_RUN.finditer(origins)))
    # A message without words has no place in the output, so it is given some for the while.
    tag = unique_tag()
    filled = _with_words(messages, output, tag)
    probe = output if filled == messages else renderer.render(filled, prompts)
    pieces = str.split(probe, tag)
    if "".join(pieces) != output:
        raise _undetermined("shows no text of some turn, and changes when that turn has more")
    said = _ones(len(probe), _Turns(renderer, guard, filled, tag).spans(probe))
    kept, start = [], 0
    for piece in pieces:
        kept.append(said[start : start + len(piece)])
        start += len(piece) + len(tag)
    return b"".join(kept)


def _ones(length: int, spans: Iterator[tuple[int, int]]) -> bytes:
    said = bytearray(length)
    for start, end in spans:
        said[start:end] = b"\1" * (end - start)
    return bytes(said)


def _is_assistant(message: Message) -> bool:
    return message.get("role") in _ASSISTANT


def _calls_tools(message: Message) -> bool:
    return bool(message.get("tool_calls") or message.get("function_call"))


def _with_words(messages: list[Message], output: str, tag: str) -> list[Message]:
    """Add the tag to each assistant's turn, and each turn before one, that shows no words."""
    shown = {message_index(run[1]) for run in MESSAGE_RUN.finditer(origins_of(output))}
    filled = list(messages)
    for index, message in enumerate(messages):
        is_needed = any(map(_is_assistant, messages[index : index + 2]))
        if is_needed and index not in shown and message.get("role") != "system":
            with suppress(ChatError):  # the content is no text
                filled[index], _ = with_ending({"content": ""} | message, "content", tag)
    return filled


def _all_words(output: str) -> list[_Words]:
    runs = list(MESSAGE_RUN.finditer(origins_of(output)))
    edges = [0, *(edge for run in runs for edge in run.span()), len(output)]
    gaps = [output[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return [
        _Words(
            message_index(run[1]),
            place,
            *run.span(),
            output[run.start() : run.end()],
            *gaps[place : place + 2],
        )
        for place, run in enumerate(runs)
    ]


def _shared(first: str, second: str) -> int:
    """Return the length of the beginning that two texts share."""
    return len(commonprefix([str.__str__(first), str.__str__(second)]))  # noqa: RUF071


class _Turns:
    """Finds the assistant's turns. Turns that are framed alike share one comparison."""

    def __init__(self, renderer: Renderer, guard: Guard, messages: list[Message], tag: str) -> None:
        self._renderer, self._guard, self._messages, self._tag = renderer, guard, messages, tag

    def spans(self, output: str) -> Iterator[tuple[int, int]]:
        """Yield the span of each turn, from after its header to the token that ends it."""
        turns = self._words_by_turn(output)
        headers: dict[Any, int] = {}
        endings: dict[Any, tuple[int, int]] = {}
        for index, turn in turns.items():
            calls, first = _calls_tools(self._messages[index]), turn[0]
            opening, closing = (calls, first.before), (calls, *(it.after for it in turn))
            if opening not in headers:
                headers[opening] = self._header_length(index, first.before)
            if closing not in endings:
                endings[closing] = self._ending(index, turn)
            number, length = endings[closing]
            if turn[number].place - first.place != number:
                raise _undetermined("puts other messages inside an assistant's turn")
            yield first.start - len(first.before) + headers[opening], turn[number].end + length

    def _words_by_turn(self, output: str) -> dict[int, list[_Words]]:
        """Return the words of each of the assistant's messages that the template shows."""
        stretches = _all_words(output)
        if sum(words.text.count(self._tag) for words in stretches) != output.count(self._tag):
            raise _undetermined("changes a turn's text past recognition")
        turns = defaultdict(list)
        for words in stretches:
            if _is_assistant(self._messages[words.message]):
                turns[words.message].append(words)
        if not turns and any(map(_is_assistant, self._messages)):
            raise _undetermined("shows none of the assistant's text")
        return turns

    def _last_words(self, messages: list[Message], prompts: bool = False) -> _Words | None:
        """Return the last words of another conversation, if the template takes it."""
        try:
            output = self._renderer.render(messages, prompts)
        except ChatError:
            return None
        nothing = _Words(-1, 0, 0, 0, "", "", output)
        return (_all_words(output) or [nothing])[-1]

    def _header_length(self, index: int, before: str) -> int:
        """Return how much of the text before a turn's words the model is given, not taught."""
        earlier = self._messages[:index]
        if prompted := self._last_words(earlier, prompts=True):
            given = _shared(before, prompted.after)
            if given == len(before):
                return given
            unprompted = self._last_words(earlier)
            if unprompted and given > _shared(prompted.after, unprompted.after):
                return given
        # There is no generation prompt to go by, so the header is what comes before plain text.
        if not _calls_tools(self._messages[index]):
            return len(before)
        reply = self._last_words([*earlier, _REPLY])
        if reply is None or reply.message != index:
            raise _undetermined("does not show where a tool call begins")
        return _shared(before, reply.before)

    def _ending(self, index: int, turn: list[_Words]) -> tuple[int, int]:
        """Return which of a message's stretches ends its turn, and how much text after it does."""
        so_far = self._messages[: index + 1]
        final = self._last_words(so_far)
        if final is None or final.message != index:
            raise _undetermined("does not show where an assistant's turn ends")

        # Words may come up again in a later turn, as a tool's name does above its result.
        def likeness(number: int) -> tuple[bool, int, int]:
            return turn[number].text == final.text, _shared(turn[number].after, final.after), number

        number = max(range(len(turn)), key=likeness)
        after = going_on = turn[number].after
        if after == final.after and [start for start, _ in self._guard.spans(after)] != [0]:
            # What ends the turn is what stays when the conversation goes on.
            question = self._last_words([*so_far, _QUESTION])
            going_on = question.before if question and question.message > index else after
        closing = _shared(going_on, final.after)
        return number, self._ending_length(after, final.after, closing, so_far[-1])

    def _ending_length(self, after: str, if_final: str, closing: int, message: Message) -> int:
        """Find the token that ends a turn in `after[:closing]`, which follows it in any case."""
        markers = self._guard.spans(after)
        ends = [end for _, end in markers if end <= closing]
        # If the template has more to say at the very end, `closing` may reach into a header.
        is_whole = not if_final[closing:].strip()
        if ends:
            return ends[-1] if is_whole or _calls_tools(message) else ends[0]
        if self._opens_with_marker(after) and self._opens_with_marker(if_final):
            return markers[0][1]  # the last turn ends in a token of its own
        text = after[:closing]
        if not is_whole and text.strip() and not text[-1].isspace():
            text = text[: -len(text.split()[-1])]  # two words that merely begin alike
        return len(text.rstrip())

    def _opens_with_marker(self, text: str) -> bool:
        markers = self._guard.spans(text)
        return bool(markers) and not text[: markers[0][0]].strip()


def _undetermined(reason: str) -> ChatError:
    return ChatError(
        f"The assistant's mask cannot be determined: the chat template {reason}. Use a template "
        "that has {% generation %} and {% endgeneration %} around the assistant's text."
    )
