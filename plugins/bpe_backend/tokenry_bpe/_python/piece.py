"""Text that knows where each of its characters came from."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

Counted = tuple[str, int]
"""A character of a step's output, and how many characters of the input it uses up."""

Token = tuple[int, int, int]
"""An id, with its start and end in the UTF-8 of its piece."""

FIRST = 1 << 62
"""A bit of an origin, which says that `Metaspace` takes the character for the first of the text.

`tokenizers` loses count of some characters that the character map removes, and its ids depend on
that. So this bit goes where `tokenizers` would put the origin 0, and the rest stays true.
"""


class Piece(NamedTuple):
    """Some text, with the place in the caller's text of each character."""

    text: str
    origins: Sequence[int]

    @classmethod
    def of(cls, text: str, offset: int = 0) -> Piece:
        """Return a part of the caller's text, which starts at `offset` there."""
        origins = array("q", range(offset, offset + len(text)))
        if text and offset == 0:
            origins[0] = FIRST
        return cls(text, origins)

    @property
    def is_first(self) -> bool:
        """Whether the piece, which is not empty, counts as the start of the caller's text."""
        return bool(self.origins[0] & FIRST)

    def part(self, start: int, end: int) -> Piece:
        """Return a slice."""
        return Piece(self.text[start:end], self.origins[start:end])

    def prepended(self, prefix: str) -> Piece:
        """Put text in front, which counts as coming from the first character."""
        if not self.text:
            return self
        origins = array("q", [self.origins[0]] * len(prefix))
        origins.extend(self.origins)
        return Piece(prefix + self.text, origins)

    def substituted(self, spans: Iterable[tuple[int, int]], new: Callable[[str], str]) -> Piece:
        """Replace each span. What takes its place counts as coming from its last character."""
        parts: list[str] = []
        origins, done = array("q"), 0
        for start, end in spans:
            replacement = new(self.text[start:end])
            parts += (self.text[done:start], replacement)
            origins.extend(self.origins[done:start])
            origins.extend([self.origins[end - 1]] * len(replacement))
            done = end
        if not parts:
            return self
        origins.extend(self.origins[done:])
        return Piece("".join(parts) + self.text[done:], origins)

    def rewritten(self, characters: Sequence[Counted]) -> Piece:
        """Replace all of the text.

        A character comes from the first of those that it uses up. If it uses up none, it comes
        from the last that was used.
        """
        origins, used = array("q"), 0
        for _, count in characters:
            origins.append(self.origins[used if count else used - 1])
            used += count
        return Piece("".join([character for character, _ in characters]), origins)

    def byte_origins(self) -> Sequence[int]:
        """Return the origin of each byte of the text's UTF-8."""
        if self.text.isascii():
            return self.origins
        located = zip(self.text, self.origins, strict=True)
        return [origin for character, origin in located for _ in character.encode()]

    def locator(self) -> Callable[[int, int], tuple[int, int]]:
        """Return what turns a span of the text's UTF-8 into a span of the caller's text."""
        origins = [origin & ~FIRST for origin in self.byte_origins()]

        def locate(start: int, end: int) -> tuple[int, int]:
            stop = origins[end - 1] + 1 if end else origins[0]
            return (origins[start] if start < end else stop), stop

        return locate
