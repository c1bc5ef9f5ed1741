"""What one rendering may spend. The caps grow with the input, so that only a runaway meets them.

Python cannot interrupt one operation, so those that can make much of little are priced before
they run, and no value may grow past the cap on the output.
"""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator, Mapping, MappingView, Sequence
from time import monotonic, thread_time
from typing import Any

from tokenry import ChatError

_STEPS = 5_000_000
_CHARACTERS = 2**24
_SECONDS = 5.0
_NUMBER_BITS = 2**14
# Making a text of this length takes less time than looking at the clock.
SHORT = 4096
# An item of a list, or a piece of a text, takes as much memory as some dozens of characters.
ITEM = 32
_CONTAINERS = (list, tuple, dict, set, MappingView)
_SLOW_CODECS = re.compile("punycode|idna", re.IGNORECASE)
_LINE_BREAKS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"


class Budget:
    """Counts steps, characters and processor time, and raises `ChatError` past a cap."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._unmeasured: Mapping[str, Any] | None = variables
        self._sizes: dict[int, tuple[int, Any]] = {}
        self._nested: set[int] = set()
        self._steps = self._made = 0
        self._most_steps, self._seconds = _STEPS, _SECONDS
        self._largest, self._most_made = _CHARACTERS, 4 * _CHARACTERS
        self._started = thread_time()
        self._next_look = monotonic() + _SECONDS

    def _grow_caps(self) -> None:
        """Fit the caps to the input. Measuring it takes time, so this waits until one is met."""
        if self._unmeasured is None:
            return
        variables, self._unmeasured = self._unmeasured, None
        given, turns = self.size(variables), len(variables["messages"])
        work = given + 8 * turns**2  # A template may look at each turn from each other one.
        self._most_steps += 2 * work
        self._seconds += work // 1_000_000
        self._largest += 2 * ITEM * given
        # A template that appends each turn to one text copies that text once for each turn.
        self._most_made = 4 * self._largest + 4 * given * turns

    def step(self, count: int = 1) -> None:
        """Count a turn of a loop, or an operation."""
        self._steps += count
        # The wall clock is cheaper to read, but a busy machine must not fail a good template.
        if self._steps > self._most_steps or monotonic() > self._next_look:
            self._grow_caps()
            seconds_left = self._seconds - (thread_time() - self._started)
            if self._steps > self._most_steps:
                raise runaway(f"takes more than {self._most_steps:,} steps")
            if seconds_left <= 0:
                raise runaway(f"takes more than {self._seconds:g} seconds")
            self._next_look = monotonic() + seconds_left

    def reserve(self, size: int) -> None:
        """Refuse a value of this size, before it is made."""
        if size > self._largest:
            self._grow_caps()
            if size > self._largest:
                raise runaway(f"makes a value of more than {self._largest:,} characters")

    def spend(self, size: int) -> None:
        """Count a text of this size."""
        self._made += size
        if size > self._largest or self._made > self._most_made:
            self._grow_caps()
            self.reserve(size)
            if self._made > self._most_made:
                raise runaway(f"makes more than {self._most_made:,} characters in all")
        if size > SHORT:
            self.step()

    def checked(self, value: Any) -> Any:
        """Count a value that has been made, and return it."""
        if isinstance(value, str):
            self.spend(len(value))
        elif isinstance(value, int):
            reserve_bits(value.bit_length())
        else:
            self.reserve(self.size(value))
            self.spend(len(value) if isinstance(value, bytes) else 0)
        self.step()
        return value

    def lazily_checked(self, items: Iterator[Any]) -> Iterator[Any]:
        """Count what a filter such as `map` yields, as the list that it may become."""
        total = 0
        for item in items:
            total += self.size(item) + ITEM
            self.reserve(total)
            self.step()
            yield item

    def size(self, value: Any) -> int:
        """Return about how many characters a value has in print."""
        if isinstance(value, (str, bytes)):
            return len(value)
        if not isinstance(value, _CONTAINERS):
            if isinstance(value, range):
                return len(value) * (ITEM + self.size(value.start) + self.size(value.stop))
            return value.bit_length() // 3 if isinstance(value, int) else 1
        if id(value) not in self._sizes:
            # A view such as `keys()` refers to its dict, and the others to their items.
            items = (
                [*value, *value.values()] if isinstance(value, dict) else gc.get_referents(value)
            )
            self.remember(value, sum(map(self.size, items)) + ITEM * len(items))
            self._nested |= self._sizes.keys() & map(id, items)
        return self._sizes[id(value)][0]

    def remember(self, container: Any, size: int) -> None:
        """Note a container's size. Holding on to the container keeps its id its own."""
        self._made += 8 * (len(container) + ITEM)
        self._sizes[id(container)] = (size, container)

    def may_add(self, container: Any, addition: Any) -> bool:
        """Count an addition to a container, unless that is inside another one.

        The size that is known of the outer one would then be wrong. The input is inside the
        variables, so no rendering can change what the next one gets.
        """
        self._grow_caps()
        size = self.size(container) + self.size(addition)
        self.reserve(size)
        self.spend(ITEM)
        self._sizes[id(container)] = (size, container)
        return id(container) not in self._nested

    def admit(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """Refuse a filter or a method that would take too much. `args[0]` is its subject."""
        subject, others = args[0], [*args[1:], *kwargs.values()]
        size, longest = self.size(subject), max(map(self.size, others), default=0)
        numbers = [abs(number) for number in others if isinstance(number, int)]
        widest = max([longest, *numbers])
        # A filter may take a text apart, into a list of its characters.
        cost = size * ITEM if isinstance(subject, (str, bytes)) else 0
        match name:
            case "center" | "ljust" | "rjust" | "zfill" | "to_bytes":
                cost = widest
            case "batch" | "slice":
                cost += max(numbers, default=0) * (longest + ITEM)
            case "round":
                cost = widest**2
            case "indent" | "expandtabs":
                cost = (_count(subject, "\t", *_LINE_BREAKS) + 1) * widest
            case "replace":
                cost = _count(subject, kwargs.get("old", others[0] if others else "")) * longest
            case "split" | "rsplit" | "splitlines":
                has_separator = others and isinstance(others[0], str)
                pieces = _count(subject, others[0]) if has_separator else size // 2
                cost = pieces * ITEM + size * longest // 256
            case "strip" | "lstrip" | "rstrip" | "trim" | "rfind" | "rindex" | "rpartition":
                cost = size * longest // 256  # These may compare each character with each.
            case "translate":
                cost = size * longest
            case "join" if hasattr(subject, "__len__"):
                cost += len(subject) * longest
            case "sum" if any(isinstance(start, (list, tuple)) for start in others):
                cost = size * len(subject) // 1024
            case "wordwrap" | "striptags" | "pprint":
                cost = size * longest + size**2 // 2**14
            case "urlize":
                cost = size * longest + size**2
            case "encode" | "decode" if _SLOW_CODECS.search(str(others)):
                cost = size**2
            case "strftime" | "strftime_now":
                cost = (size + longest) * 256
        self.reserve(cost)


def _count(text: Any, *parts: Any) -> int:
    if isinstance(text, bytes):
        return len(text) + 1
    printed = str(text)
    return sum(printed.count(str(part)) for part in parts)


def reserve_bits(bits: int) -> None:
    """Refuse a number so long that arithmetic on it is slow."""
    if bits > _NUMBER_BITS:
        raise runaway(f"makes a number of more than {_NUMBER_BITS:,} bits")


def runaway(deed: str) -> ChatError:
    """Return the error for a template that has met a cap."""
    return ChatError(
        f"The chat template was stopped: it {deed}, far more than a real template needs. "
        "Check the template."
    )
