"""Reading lists and objects that a template writes as nested tags, such as `<item>1</item>`."""

from __future__ import annotations

import re
from collections.abc import Callable

from tokenry_chat._replies import probes
from tokenry_chat._replies.literals import spaced
from tokenry_chat._replies.markers import SYMBOLS
from tokenry_chat._replies.schemas import Nested, Untyped
from tokenry_chat._replies.values import MAX_DEPTH

_KEY = rf"[^\s/<>{SYMBOLS}][^\n<>{SYMBOLS}]{{0,255}}?"


class Elements:
    """The tags around one member. `closing` has the probe's key, and `item` is a list's key."""

    def __init__(
        self, before_key: str, after_key: str, closing: str, item: str, spell: Callable[[str], str]
    ) -> None:
        self._opening = re.compile(f"{spaced(before_key)}({_KEY}){spaced(after_key)}")
        self._closing, self._item, self._spell = spaced(closing), item, spell

    def read(self, text: str, start: int, depth: int = 0) -> tuple[Nested, int] | None:
        """Return the members at `start` and where they end, or None if there are no whole ones."""
        members: list[tuple[str, Untyped]] = []
        end = start
        while depth < MAX_DEPTH and (opened := self._opening.match(text, end)):
            closing = re.compile(self._closing.replace(probes.OTHER_KEY, re.escape(opened[1])))
            nested = self.read(text, opened.end(), depth + 1)
            if nested and (closed := closing.match(text, nested[1])):
                members.append((opened[1], nested[0]))
            elif closed := closing.search(text, opened.end()):
                # The spacing before the closing tag is the string's own.
                value_end = closed.end() - len(closed[0].lstrip())
                members.append((opened[1], Untyped(self._spell(text[opened.end() : value_end]))))
            else:
                return None
            end = closed.end()
        if not members:
            return None
        is_list = all(key == self._item for key, _ in members)
        return Nested(self._spell(text[start:end]), members, is_list), end
