"""What one rendering may spend. The caps grow with the input, so that only a runaway meets them.

Python cannot interrupt one operation, so those that can make much of little are priced before
they run, and no value may grow past the cap on the output.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator, MappingView
from itertools import islice
from typing import Any

from tokenry.errors import ChatError
from tokenry_chat._jinja.sandbox.follow import Call

_TEMPLATE_WORDS = 50_000
_STEPS = 5_000_000
_CHARACTERS = 2**24
_SECONDS = 5
_NUMBER_BITS = 2**14
# An item of a list, or a piece of a text, takes as much memory as some dozens of characters.
_ITEM = 32
_SLOW_CODECS = re.compile("punycode|idna", re.IGNORECASE)
_CONTAINERS = (list, tuple, dict, set, MappingView)


def check_length(words: Iterator[Any]) -> None:
    """Refuse a template that would take long to compile, given what Jinja's lexer yields."""
    if next(islice(words, _TEMPLATE_WORDS, None), None):
        raise _runaway(f"has more than {_TEMPLATE_WORDS:,} names, signs and spaces")


class Budget:
    """Counts steps, characters and processor time, and raises `ChatError` past a cap."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self._sizes: dict[int, tuple[int, Any]] = {}
        self._made = 0
        given = self.size(variables)
        self._made = self._steps = self._written = 0
        # A template may look at each turn from each other one.
        turns = len(variables["messages"])
        work = given + 8 * turns**2
        self._most_steps = _STEPS + 2 * work
        self._seconds = _SECONDS + work // 1_000_000
        self._largest = _CHARACTERS + 16 * given
        # A template that appends each turn to one text copies that text once for each turn.
        self._most_made = 4 * self._largest + 4 * given * turns
        self._started = time.thread_time()
        self._next_look = time.monotonic() + self._seconds

    def step(self) -> None:
        """Count a turn of a loop, or an operation."""
        self._steps += 1
        if self._steps > self._most_steps:
            raise _runaway(f"takes more than {self._most_steps:,} steps")
        # The wall clock is cheaper to read, but a busy machine must not fail a good template.
        if time.monotonic() > self._next_look:
            left = self._seconds - (time.thread_time() - self._started)
            if left <= 0:
                raise _runaway(f"takes more than {self._seconds} seconds")
            self._next_look = time.monotonic() + left

    def steps(self, items: Iterable[Any]) -> Iterator[Any]:
        """Count each turn of a loop."""
        for item in items:
            self.step()
            yield item

    def reserve(self, size: int) -> None:
        """Refuse a value of this size, before it is made."""
        if size > self._largest:
            raise _runaway(f"makes a value of more than {self._largest:,} characters")

    def spend(self, size: int) -> None:
        """Count a text of this size, before it is made."""
        self.step()
        self._made += size
        self.reserve(size)
        if self._made > self._most_made:
            raise _runaway(f"makes more than {self._most_made:,} characters in all")

    def write(self, size: int) -> None:
        """Count text that goes to the output, or to that of a macro or a block."""
        self._written += size + 1
        if self._written > self._largest:
            raise _runaway(f"writes more than {self._largest:,} characters")

    def checked(self, value: Any) -> Any:
        """Count a value that has been made, and return it."""
        if isinstance(value, str | bytes):
            self.spend(len(value))
            return value
        if isinstance(value, int):
            self.reserve_number(value.bit_length())
        self.spend(0)
        self.reserve(self.size(value))
        return value

    def lazily_checked(self, items: Iterator[Any]) -> Iterator[Any]:
        """Count what a filter such as `map` yields, as the list that it may become."""
        total = 0
        for item in self.steps(items):
            total += self.size(item) + _ITEM
            self.reserve(total)
            yield item

    def reserve_number(self, bits: int) -> None:
        """Refuse a number so long that arithmetic on it is slow."""
        if bits > _NUMBER_BITS:
            raise _runaway(f"makes a number of more than {_NUMBER_BITS:,} bits")

    def size(self, value: Any) -> int:
        """Return about how many characters a value has in print."""
        if isinstance(value, str | bytes):
            return len(value)
        if isinstance(value, int):
            return value.bit_length() // 3
        if isinstance(value, range):
            return len(value) * (_ITEM + self.size(value.start) + self.size(value.stop))
        if not isinstance(value, _CONTAINERS):
            return 1
        # A template cannot change a container, and holding on to it keeps its id its own.
        if id(value) not in self._sizes:
            items: list[Any] = [*value, *value.values()] if isinstance(value, dict) else [*value]  # type: ignore[misc]
            self._made += 8 * (len(items) + _ITEM)
            self._sizes[id(value)] = (sum(map(self.size, items)) + _ITEM * len(items), value)
        return self._sizes[id(value)][0]

    def admit(self, call: Call) -> None:
        """Refuse a filter or a method that would take too much memory or time."""
        subject, *others = [self.size(it) for it in (*call.args, *call.kwargs.values())] or [0]
        self.reserve(subject + sum(others))
        self.reserve(_price(call, subject, max(others, default=0)))


def _price(call: Call, size: int, longest: int) -> int:
    """Return what a call may cost in characters, given the sizes of its subject and arguments."""
    subject = call.argument(0, "")
    numbers = [abs(it) for it in (*call.args[1:], *call.kwargs.values()) if isinstance(it, int)]
    widest = max([longest, *numbers])
    match call.name:
        case "center" | "ljust" | "rjust" | "zfill" | "to_bytes":
            return widest
        case "batch" | "slice":
            return max(numbers, default=0) * (longest + _ITEM)
        case "round":
            return widest**2
        case "indent":
            return (_count(subject, *"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029") + 1) * widest
        case "expandtabs":
            return _count(subject, "\t") * widest
        case "replace":
            old, new = call.argument(1, "old"), call.argument(2, "new")
            return _count(subject, old) * (len(str(new)) + _ITEM)
        case "split" | "rsplit" | "splitlines":
            separator = call.argument(1, "sep")
            pieces = _count(subject, separator) if isinstance(separator, str) else size // 2
            return pieces * _ITEM + size * longest // 256
        case "strip" | "lstrip" | "rstrip" | "trim" | "rfind" | "rindex" | "rpartition":
            return size * longest // 256  # these may compare each character with each
        case "translate" | "join":
            return size * longest
        case "sum" if isinstance(call.argument(2, "start"), list | tuple):
            return size * len(subject) // 1024
        case "wordwrap" | "striptags" | "pprint":
            return size * longest + size**2 // 2**14
        case "urlize":
            return size * longest + size**2
        case "encode" | "decode" if _SLOW_CODECS.search(str(call.argument(1, "encoding"))):
            return size**2
        case "title" | "wordcount" | "encode" | "urlencode":
            return size * _ITEM // 2
        case "strftime" | "strftime_now":
            return (size + longest) * 256
    return 0


def _count(text: Any, *parts: Any) -> int:
    if isinstance(text, bytes):
        return len(text) + 1
    printed = str(text)
    return sum(printed.count(str(part)) for part in parts)


def _runaway(deed: str) -> ChatError:
    return ChatError(
        f"The chat template was stopped: it {deed}, far more than a real template needs. "
        "Check the template."
    )
