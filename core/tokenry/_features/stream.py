"""What `decode_stream` returns."""

from collections.abc import Iterable
from typing import Protocol, Self, SupportsIndex, runtime_checkable


@runtime_checkable
class DecodeStream(Protocol):
    """Gives out text as ids arrive. It belongs to one reader."""

    ids_used: int
    """The ids taken so far, or up to and with the one that completed a stop string."""

    def step(self, id: SupportsIndex | Iterable[int]) -> str:
        """Take the next id or ids, and return the text that they settle. Raises as `decode`."""

    def flush(self) -> str:
        """Return what is left at the end: text held back, and U+FFFD for half a character."""

    @property
    def stopped(self) -> bool:
        """Whether the text has met a stop string. Further steps then give nothing."""

    @property
    def stop_string(self) -> str | None:
        """The stop string that ended the text, or None."""

    def copy(self) -> Self:
        """Return a stream that goes on from here on its own, as a beam does."""
