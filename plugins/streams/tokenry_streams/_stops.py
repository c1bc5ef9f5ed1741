"""Ending a text at the first stop string, as the text arrives in pieces."""

from __future__ import annotations

from collections.abc import Iterable

from tokenry import OptionError


class Stops:
    """Passes text on up to the stop string that starts first, however the text was cut."""

    def __init__(self, stop: str | Iterable[str] | None) -> None:
        strings = (stop,) if isinstance(stop, str) else tuple(() if stop is None else stop)
        for string in strings:
            if not isinstance(string, str):
                raise TypeError(f"stop takes a str or a list of them, not {type(string).__name__}")
            if not string:
                raise OptionError("An empty stop string would end every text at once. Remove it.")
        # Of two that start together, the shorter is complete first.
        self._strings = sorted(strings, key=len)
        self.first_characters = frozenset(string[0] for string in strings)
        self.held = ""
        self._steps: tuple[int, ...] = ()  # for each character held, the step that brought it
        self.found: str | None = None
        self.found_at = 0  # the step that completed the stop string

    def take(self, text: str, step: int, final: bool = False) -> str:
        """Return the text that is sure to come before any stop string, and hold back the rest."""
        if self.found is not None:
            return ""
        steps = self._steps + (step,) * len(text)
        text = self.held + text
        end, found = len(text), None
        for string in self._strings:
            if 0 <= (start := text.find(string)) < end:
                end, found = start, string
        if not final:
            # One that has begun but is not complete may yet turn out to be the first.
            for string in self._strings:
                if (start := _unfinished(string, text)) < end:
                    end, found = start, None
        self.held, self._steps, self.found = text[end:], steps[end:], found
        if found is not None:
            self.found_at = steps[end + len(found) - 1]
        return text[:end]


def _unfinished(string: str, text: str) -> int:
    """Return where the text's longest ending that begins the string starts, or else its length."""
    start = max(len(text) - len(string) + 1, 0)
    while (start := text.find(string[0], start)) >= 0:
        if string.startswith(text[start:]):
            return start
        start += 1
    return len(text)
