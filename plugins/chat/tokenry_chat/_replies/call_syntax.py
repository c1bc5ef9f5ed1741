"""Learning how a chat format writes tool calls, by comparing probes with one call and with two."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tokenry_chat._replies import probes
from tokenry_chat._replies.calls import (
    CallBody,
    CallSyntax,
    NameAlone,
    NameThenObject,
    NameThenParameters,
    ObjectCall,
    Path,
    Phrase,
    ValueForm,
)
from tokenry_chat._replies.elements import Elements
from tokenry_chat._replies.literals import SPACING, common_start, is_distinct, spaced
from tokenry_chat._replies.markers import END, SYMBOLS, TAG, symbols_in
from tokenry_chat._replies.probes import KEY, NAME, OTHER_KEY, VALUE, Message
from tokenry_chat._replies.values import MalformedError, Notation

_ARGUMENTS = {KEY: VALUE}
_FIRST_SLOT = re.compile(f"{NAME}|{probes.CALL_ID}")
_SMALL_NUMBER = re.compile(r"(?<!\d)\d(?!\d)")
_AWKWARD_STRING = f'{VALUE} "a" <b> & c\\d\ne {VALUE}'
# A value of each other type, and a regex for the ways in which templates print it.
_OTHER_VALUES = [
    (7351, "7351"),
    (73.5, r"73\.5"),
    (True, "[Tt]rue"),
    (None, "null|None"),
    ([7351], r"\[\s*7351\s*\]"),
    ({"k": 7351}, r"\{[^{}]*7351\s*\}"),
]


class UnlearnableError(Exception):
    """A format writes replies in a way that cannot be read back. The text says what is amiss."""


class _Frame(NamedTuple):
    """What stands around the calls. See `CallSyntax`."""

    openings: list[str]
    separator: str | None
    closings: list[str]
    tail: str


class CallLearner:
    """Finds the syntax of calls. `write` gives the reply with some calls, or "" if refused."""

    def __init__(self, write: Callable[[list[Message]], str], spell: Callable[[str], str]) -> None:
        self._write, self._spell = write, spell
        self._json, self._python = Notation(spell, strict=True), Notation(spell, strict=False)
        self._one, self._two = self._text(probes.ONE_CALL), self._text(probes.TWO_CALLS)

    def learn(self) -> CallSyntax:
        """Return the syntax, or raise `UnlearnableError`."""
        if self._one.count(VALUE) != 1 or KEY not in self._one or not _FIRST_SLOT.search(self._one):
            raise UnlearnableError("it does not write a call's name and arguments as they are")
        if next(self._objects(self._one, _is_call), None):
            return self._object_call()
        if next(self._objects(self._one, _is_arguments), None):
            return self._name_then_object()
        return self._name_then_parameters()

    def start_of_calls(self, text: str) -> int:
        """Return where the first call's body starts in a probe's reply."""
        objects = [*self._objects(text, _is_call), *self._objects(text, _is_arguments)]
        slots = [slot.span() for slot in _FIRST_SLOT.finditer(text)]
        return min((start for start, _ in (*objects, *slots)), default=len(text))

    def _text(self, calls: list[Message]) -> str:
        """Return a reply in which equal calls are equal text, whatever their ids and numbers."""
        text = self._write(calls).replace(probes.OTHER_CALL_ID, probes.CALL_ID)
        return _SMALL_NUMBER.sub("0", text)

    def _objects(self, text: str, is_wanted: Callable[[Any], bool]) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each outermost value that is wanted."""
        end = 0
        for bracket in re.finditer(r'\{|"\{', text):
            if bracket.start() >= end:
                try:
                    value, value_end = self._python.read(text, bracket.start())
                except MalformedError:
                    continue
                if is_wanted(value):
                    end = value_end
                    yield bracket.start(), end

    def _notation(self, written: str) -> Notation:
        try:
            self._json.read_all(written)
        except MalformedError:
            return self._python
        return self._json

    def _frame(self, ends_in: Callable[[str], list[int]]) -> _Frame:
        """`ends_in` tells where each call's arguments end in a reply."""
        start, [end] = self.start_of_calls(self._one), ends_in(self._one)
        opening, ending = self._one[:start], self._one[end:]
        ends = ends_in(self._two)
        if len(ends) != 2:
            return _Frame([opening], None, [""], ending)
        between = self._two[ends[0] : ends[1] - (end - start)]
        endings = [self._two[ends[1] :], ending]
        tail = common_start(between, *endings)
        closings = sorted({ending[len(tail) :] for ending in endings}, key=len, reverse=True)
        openings = list(dict.fromkeys([opening, self._two[: self.start_of_calls(self._two)]]))
        return _Frame(openings, between[len(tail) :], closings, tail)

    def _object_call(self) -> CallSyntax:
        frame = self._frame(lambda text: [end for _, end in self._objects(text, _is_call)])
        start, end = next(self._objects(self._one, _is_call))
        whole = self._python.read_all(self._one[start:end])
        head = self._head(start)
        body = ObjectCall(
            self._notation(self._one[start:end]),
            name=_path(whole, lambda value: value == NAME) or (),
            arguments=_path(whole, _is_arguments) or (),
            id=_path(whole, lambda value: value == probes.CALL_ID) or ("id",),
            number=_path(whole, lambda value: value in ("0", 0)),
            head=Phrase(head),
            tail=Phrase(frame.tail),
            may_lack_arguments=all(map(is_distinct, frame.openings)),
        )
        return CallSyntax(
            frame.openings, [body], *frame[1:], first_keys=[] if head else list(whole)
        )

    def _name_then_object(self) -> CallSyntax:
        frame = self._frame(lambda text: [end for _, end in self._objects(text, _is_arguments)])
        start, end = next(self._objects(self._one, _is_arguments))
        head = self._head(start)
        body = NameThenObject(
            self._notation(self._one[start:end]), Phrase(head), Phrase(frame.tail)
        )
        alone = self._name_alone(frame) if head else []
        return CallSyntax(frame.openings, [body, *alone], *frame[1:])

    def _name_then_parameters(self) -> CallSyntax:
        frame = self._frame(lambda text: [found.end() for found in re.finditer(VALUE, text)])
        string = self._form(frame, VALUE, VALUE)
        awkward = self._form(frame, _AWKWARD_STRING, f"(?s:{VALUE}.*?{VALUE})")
        others = {form for value in _OTHER_VALUES if (form := self._form(frame, *value))}
        number = self._form(frame, *_OTHER_VALUES[0])
        if string is None or awkward is None or number is None:
            raise UnlearnableError("it does not write each argument as a key and a value")
        written = self._write([probes.call({KEY: _AWKWARD_STRING})])
        written = self._spell(written[written.find(VALUE) : written.rfind(VALUE) + len(VALUE)])
        escapes_html = written != _AWKWARD_STRING and html.unescape(written) == _AWKWARD_STRING

        forms = {form._replace(kind="literal") for form in others - {string}}
        if written == _AWKWARD_STRING or escapes_html:
            for form in (string, awkward):
                forms.add(form._replace(kind="untyped" if form in others else "string"))
        else:
            # The string is escaped, so its quotes are part of a literal.
            forms.add(ValueForm(string[0][:-1], string[1][1:], string[2][1:], "literal"))
        quotes = (
            string.before.removeprefix(number.before),
            string.to_end.removesuffix(number.to_end),
        )
        has_own_quotes = all(TAG.fullmatch(quote) for quote in quotes)
        body = NameThenParameters(
            Notation(self._spell, strict=False, quotes=quotes if has_own_quotes else None),
            Phrase(self._head(self._one.index(KEY))),
            sorted(forms),
            after_call=_after_call(frame),
            opening=_from_last_marker(frame.openings[0]),
            escapes_html=escapes_html,
            elements=self._elements(frame, number),
        )
        return CallSyntax(frame.openings, [body, *self._name_alone(frame)], *frame[1:])

    def _head(self, start_of_arguments: int) -> str:
        start = self.start_of_calls(self._one)
        if start > start_of_arguments:
            raise UnlearnableError("it writes a call's arguments before its name")
        return self._one[start:start_of_arguments]

    def _form(self, frame: _Frame, value: Any, printed: str) -> ValueForm | None:
        """Return what is written around a value, which the regex `printed` finds."""
        text = self._without_closing(frame, {KEY: value, OTHER_KEY: value})
        found = re.search(
            f"{KEY}(.*?)(?:{printed})(.*?){OTHER_KEY}.*?(?:{printed})(.*)", text, re.DOTALL
        )
        return (
            ValueForm(found[1], found[2], found[3].replace(OTHER_KEY, KEY), "") if found else None
        )

    def _elements(self, frame: _Frame, number: ValueForm) -> Elements | None:
        """Return the tags of an object's members and a list's items, if those are nested tags."""

        def written(value: Any) -> str:
            text = self._without_closing(frame, {KEY: value}).partition(KEY + number.before)[2]
            return text.removesuffix(number.to_end)

        opening, _, closing = written({OTHER_KEY: 7351}).partition("7351")
        if OTHER_KEY not in opening or OTHER_KEY not in closing:
            return None
        before_key, _, after_key = opening.partition(OTHER_KEY)
        item = written([7351]).partition("7351")[0].removeprefix(before_key).removesuffix(after_key)
        return Elements(before_key, after_key, closing, item, self._spell)

    def _name_alone(self, frame: _Frame) -> list[CallBody]:
        text = self._without_closing(frame, {})
        whole = text[self.start_of_calls(text) :]
        return [NameAlone(Phrase(whole))] if whole else []

    def _without_closing(self, frame: _Frame, arguments: dict[str, Any]) -> str:
        text = self._text([probes.call(arguments)])
        return text.removesuffix(next(filter(text.endswith, frame.closings), ""))


def _is_arguments(value: Any) -> bool:
    if isinstance(value, str):
        return re.fullmatch(rf'\{{\s*"{KEY}":\s*"{VALUE}"\s*\}}', value) is not None
    return bool(value == _ARGUMENTS)


def _is_call(value: Any) -> bool:
    return bool(_path(value, lambda member: member == NAME) and _path(value, _is_arguments))


def _path(value: Any, is_wanted: Callable[[Any], bool]) -> Path | None:
    """Return the keys that lead through nested objects to a wanted value."""
    for key, member in value.items() if isinstance(value, dict) else ():
        if is_wanted(member):
            return (key,)
        if rest := _path(member, is_wanted):
            return (key, *rest)
    return None


def _after_call(frame: _Frame) -> str:
    """Return a regex for what must follow a call, so that a string is not taken to end early."""
    if symbols_in(frame.tail):
        return ""
    following = [spaced(literal) for literal in (frame.separator or "", *frame.closings)]
    if frame.separator is not None and not frame.separator.strip():
        following.append(r"\s*\n" if "\n" in frame.separator else "(?=.)")
    return "|".join([*filter(None, following), rf"{SPACING}[{SYMBOLS}{END}]"])


def _from_last_marker(opening: str) -> str:
    symbols = symbols_in(opening)
    return opening[opening.rindex(symbols[-1]) :] if symbols else opening
