"""Reading tool calls from marked text, by a syntax that `call_syntax.py` has learnt."""

from __future__ import annotations

import html
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from tokenry_chat._replies import probes
from tokenry_chat._replies.elements import Elements
from tokenry_chat._replies.literals import (
    SPACING,
    Padding,
    leading_space,
    pattern,
    spaced,
    trailing_space,
)
from tokenry_chat._replies.markers import END, SYMBOLS, TAG, symbols_in
from tokenry_chat._replies.schemas import Untyped
from tokenry_chat._replies.values import MalformedError, Notation

#: The keys that lead from a call's object to one of its members.
Path = tuple[str, ...]

_NAME = rf"[^\s<>\"'`(){{}}\[\],={SYMBOLS}]{{1,256}}"
_KEY = rf"[^\s/<>\"'=(){{}},{SYMBOLS}][^\n<>\"=(){{}},{SYMBOLS}]{{0,255}}?"
_NUMBER = "0"  # what stands for a call's running number in a literal
_SLOT = re.compile(rf"({probes.NAME}|{probes.CALL_ID}|(?<!\w){_NUMBER}(?!\w))")
# Some formats write only a call's id, and have the model name the tool in it: `functions.add:0`.
_NAME_IN_ID = re.compile(r"(?:functions\.)?(.+):\d+")
_ARGUMENTS_KEYS = ("arguments", "parameters")


class Call(NamedTuple):
    """A call as it was written. Some formats write a running `number` in place of an id."""

    name: str
    arguments: dict[str, Any]
    id: str | None = None
    number: int | None = None


class Phrase:
    """A literal that may have a call's name, id and number in it, where the probe's stood."""

    def __init__(self, literal: str) -> None:
        parts = _SLOT.split(literal)
        self._slots = parts[1::2]
        # A name must not stop short, as it could where only spacing follows it.
        self.pattern = spaced(parts[0])
        for slot, literal_after in zip(self._slots, parts[2::2], strict=True):
            word = "[0-9]{1,5}" if slot == _NUMBER else _NAME
            self.pattern += rf"{SPACING}({word})(?![\w.-]){spaced(literal_after)}"
        self._regex = re.compile(self.pattern)

    def read(self, text: str, start: int, slots: dict[str, str]) -> int:
        """Return where the phrase at `start` ends, and put what its slots hold into `slots`."""
        found = self._regex.match(text, start)
        if found is None:
            raise MalformedError
        self.fill(slots, found.groups())
        return found.end()

    def fill(self, slots: dict[str, str], groups: Sequence[str]) -> None:
        """Put the groups of `pattern` into `slots`. A name that stands twice must be the same."""
        for slot, word in zip(self._slots, groups, strict=True):
            if slots.setdefault(slot, word) != word:
                raise MalformedError


class CallBody(Protocol):
    """The part of the syntax that stands once for each call."""

    def read(self, text: str, start: int) -> tuple[Call, int]:
        """Return the call at `start` and where it ends, or raise `MalformedError`."""


@dataclass
class ObjectCall:
    """A call that is one object, such as `{"name": "add", "arguments": {…}}`, in any key order."""

    notation: Notation
    name: Path
    arguments: Path
    id: Path
    number: Path | None
    #: What stands before and after the object. Either may repeat the name, or hold the id.
    head: Phrase
    tail: Phrase
    #: Whether the arguments may be left out. Without an opening, `{"name": "Ada"}` is an answer.
    may_lack_arguments: bool

    def read(self, text: str, start: int) -> tuple[Call, int]:
        slots: dict[str, str] = {}
        whole, end = self.notation.read(text, self.head.read(text, start, slots))
        end = self.tail.read(text, end, slots)
        name, call_id, number = (_at(path, whole) for path in (self.name, self.id, self.number))
        if not isinstance(name, str) or not name or slots.get(probes.NAME, name) != name:
            raise MalformedError
        call = Call(
            name,
            _arguments(self._written_arguments(whole), self.notation),
            call_id if isinstance(call_id, str) else slots.get(probes.CALL_ID),
            int(number) if re.fullmatch("[0-9]{1,5}", str(number)) else None,
        )
        return call, end

    def _written_arguments(self, whole: dict[str, Any]) -> Any:
        *parents, key = self.arguments
        parent = _at(tuple(parents), whole)
        if not isinstance(parent, dict):
            raise MalformedError
        for name in (key, *_ARGUMENTS_KEYS):
            if name in parent:
                return parent[name]
        # With any other member, the arguments may be there under a key that we do not know.
        expected = {path[-1] for path in (self.name, self.id, self.number) if path}
        return {} if self.may_lack_arguments and parent.keys() <= expected else None


@dataclass
class NameThenObject:
    """A call whose arguments are one object after the name, such as `add[ARGS]{…}`."""

    notation: Notation
    head: Phrase
    tail: Phrase

    def read(self, text: str, start: int) -> tuple[Call, int]:
        slots: dict[str, str] = {}
        arguments, end = self.notation.read(text, self.head.read(text, start, slots))
        end = self.tail.read(text, end, slots)
        return _call(slots, _arguments(arguments, self.notation)), end


class ValueForm(NamedTuple):
    """What stands between a key and its value, and after the value, for some types of value."""

    before: str
    to_next_key: str
    to_end: str
    #: "string" and "untyped" are text up to what follows. "literal" is read by a `Notation`.
    kind: str


class NameThenParameters:
    """A call that lists its arguments, as tags such as `<arg name="a">1</arg>` or as `add(a=1)`.

    `after_call` is a regex for what may follow a call. `opening` is what starts one.
    """

    def __init__(
        self,
        notation: Notation,
        head: Phrase,
        forms: Sequence[ValueForm],
        *,
        after_call: str,
        opening: str,
        escapes_html: bool,
        elements: Elements | None,
    ) -> None:
        self._elements = elements
        self._notation, self._head, self._escapes_html = notation, head, escapes_html
        # A call that breaks off must not swallow the next one as the rest of a string.
        new_call = pattern(opening) + head.pattern if symbols_in(opening) else END
        self._new_call = re.compile(new_call)
        any_before = "|".join(spaced(form.before) or r"\s" for form in forms)
        self._key = re.compile(rf"{SPACING}({_KEY})(?={any_before})")
        self._forms = []
        for form in sorted(forms, key=lambda form: -len(form.before.strip())):
            to_end = Phrase(form.to_end)
            # Where only a comma precedes a key, prose in a string could pass for a loose one.
            key = _KEY if TAG.search(form.to_next_key) or form.kind == "literal" else r"[\w.-]+"
            next_key = rf"(?P<more>{spaced(form.to_next_key)})(?={SPACING}{key}(?:{any_before}))"
            after = f"{next_key}|{to_end.pattern}(?={after_call})"
            self._forms.append((form, re.compile(spaced(form.before)), after, to_end))

    def read(self, text: str, start: int) -> tuple[Call, int]:
        slots: dict[str, str] = {}
        arguments: dict[str, Any] = {}
        position = self._head.read(text, start, slots)
        while (key := self._key.match(text, position)) and key[1] not in arguments:
            arguments[key[1]], after, to_end = self._value(text, key[1], key.end())
            if after["more"] is None:
                to_end.fill(slots, after.groups()[1:])
                return _call(slots, arguments), after.end()
            position = after.end()
        raise MalformedError

    def _value(self, text: str, key: str, start: int) -> tuple[Any, re.Match[str], Phrase]:
        for form, before, after_any_key, to_end in self._forms:
            if not (opened := before.match(text, start)):
                continue
            # A closing tag may repeat the key.
            after = re.compile(after_any_key.replace(probes.KEY, re.escape(key)))
            if self._elements and (found := self._elements.read(text, opened.end())):
                nested, end = found
                if closed := after.match(text, end):
                    return nested, closed, to_end
            if form.kind == "literal":
                value, end = self._notation.read(text, opened.end())
                if closed := after.match(text, end):
                    return value, closed, to_end
            elif closed := after.search(text, opened.end()):
                if self._new_call.search(text, opened.end(), closed.end()):
                    break
                written = text[opened.end() : closed.start()] + leading_space(closed[0])
                return self._text(written, form), closed, to_end
        raise MalformedError

    def _text(self, written: str, form: ValueForm) -> str | Untyped:
        written = Padding(trailing_space(form.before)).off_start(written)
        text = self._notation.spell(Padding(leading_space(form.to_end)).off_end(written))
        text = html.unescape(text) if self._escapes_html else text
        return Untyped(text) if form.kind == "untyped" else text


@dataclass
class NameAlone:
    """A call with no arguments, where that is written in a way of its own."""

    whole: Phrase

    def read(self, text: str, start: int) -> tuple[Call, int]:
        slots: dict[str, str] = {}
        end = self.whole.read(text, start, slots)
        return _call(slots, {}), end


@dataclass
class CallSyntax:
    """A reply's calls: an opening, the calls with a separator between them, and a closing.

    Attributes:
        openings: What precedes the first call.
        bodies: The ways in which one call is written.
        separator: None where a reply has one call at most.
        closings: What follows the last call, longest first.
        tail: The end of each call's body.
        first_keys: The keys with which a call that is an object may start.
    """

    openings: list[str]
    bodies: list[CallBody]
    separator: str | None
    closings: list[str]
    tail: str
    first_keys: Sequence[str] = ()

    def read(self, text: str, start: int) -> tuple[list[Call], int, bool]:
        """Return the whole calls from `start` on, where they end, and whether they are closed."""
        calls: list[Call] = []
        end = start
        while body := self._body(text, start):
            call, call_end = body
            following = _after(self.separator, text, call_end)
            if following is not None and self._body(text, following):
                calls.append(call)
                start, end = following, call_end
                continue
            for closing in self.closings:
                if (closed := _after(closing, text, call_end)) is not None:
                    return [*calls, call], closed, True
            # Only what follows a call shows that it is whole, unless it ends in a tag.
            if TAG.search(self.tail) or (following or 0) > call_end:
                return [*calls, call], call_end, False
            break
        return calls, end, False

    def _body(self, text: str, start: int) -> tuple[Call, int] | None:
        for body in self.bodies:
            try:
                return body.read(text, start)
            except MalformedError:
                continue
        return None


def _after(literal: str | None, text: str, start: int) -> int | None:
    found = None if literal is None else re.compile(spaced(literal)).match(text, start)
    return found.end() if found else None


def _at(path: Path | None, value: Any) -> Any:
    if path is None:
        return None
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _arguments(written: Any, notation: Notation) -> dict[str, Any]:
    """Return arguments that were written as an object, or as a string that holds one."""
    arguments = notation.read_all(written) if isinstance(written, str) else written
    if not isinstance(arguments, dict):
        raise MalformedError
    return arguments


def _call(slots: dict[str, str], arguments: dict[str, Any]) -> Call:
    call_id = slots.get(probes.CALL_ID)
    if probes.NAME in slots:
        number = int(slots[_NUMBER]) if _NUMBER in slots else None
        return Call(slots[probes.NAME], arguments, call_id, number)
    if named := _NAME_IN_ID.fullmatch(call_id or ""):
        return Call(named[1], arguments, call_id)
    raise MalformedError
