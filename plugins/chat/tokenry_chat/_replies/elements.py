"""Reading lists and objects that a template writes as nested tags, such as `<item>1</item>`."""

from __future__ import annotations

import re
from collections.abc import Callable

from tokenry_chat._replies import probes
from tokenry_chat._replies.literals import SPACING, pattern
from tokenry_chat._replies.markers import SYMBOLS
from tokenry_chat._replies.schemas import Nested, Untyped
from tokenry_chat._replies.values import MAX_DEPTH

_KEY = rf"([^\s/<>{SYMBOLS}][^\n<>{SYMBOLS}]{{0,255}}?)"


class Elements:
    """The tags around one member. `closing` has the probe's key, and `item` is a list's key."""

    def __init__(
        self, before_key: str, after_key: str, closing: str, item: str, spell: Callable[[str], str]
    ) -> None:
        self._opening = f"{pattern(before_key)}{probes.OTHER_KEY}{pattern(after_key)}"
        self._any_opening = re.compile(SPACING + self._opening.replace(probes.OTHER_KEY, _KEY))
        self._closing, self._item, self._spell = pattern(closing), item, spell

    def read(self, text: str, start: int, depth: int = 0) -> tuple[Nested, int] | None:
        """Return the whole members at `start` and where they end, or None if there are none."""
        members: list[tuple[str, Untyped]] = []
        end = start
        while opened := self._any_opening.match(text, end):
            if not (closed := self._closing_of(opened)):
                break
            members.append((opened[1], self._value(text[opened.end() : closed.start()], depth)))
            end = closed.end()
        if not members:
            return None
        is_list = all(key == self._item for key, _ in members)
        return Nested(self._spell(text[start:end]), members, is_list), end

    def _closing_of(self, opened: re.Match[str]) -> re.Match[str] | None:
        """Return the tag that closes a member, past any within it that have the same key."""
        tags = f"({self._opening})|{self._closing}".replace(probes.OTHER_KEY, re.escape(opened[1]))
        still_open = 1
        for tag in re.compile(tags).finditer(opened.string, opened.end()):
            still_open += 1 if tag[1] else -1
            if not still_open:
                return tag
        return None

    def _value(self, text: str, depth: int) -> Untyped:
        if depth < MAX_DEPTH and (found := self.read(text, 0, depth + 1)):
            nested, end = found
            if not text[end:].strip():
                return nested
        return Untyped(self._spell(text))
