"""What `Tokenizer.split` returns. The cutting itself is in the plugin `chunks`."""

from typing import NamedTuple


class Chunk(NamedTuple):
    """A slice of a text: `text == original[start:end]`."""

    text: str
    start: int
    end: int
