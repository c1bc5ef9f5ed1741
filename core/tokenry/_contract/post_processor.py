"""The post-processor: the special tokens that a model expects around a text or a pair."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

# A token's id, or "A" or "B" for a text; then a type id.
Slot = tuple[int | str, int]


class PostProcessor(NamedTuple):
    """The slots for one text and for two, and how offsets are trimmed.

    `trims` has an entry for each step that takes spaces off offsets: whether that step spares
    the space at the very start.
    """

    single: tuple[Slot, ...] = (("A", 0),)
    pair: tuple[Slot, ...] = (("A", 0), ("B", 1))
    trims: tuple[bool, ...] = ()

    def ids(self) -> tuple[int, ...]:
        """Return the ids in all of its slots."""
        return token_ids(self.single + self.pair)

    def around(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the ids before and after a single text."""
        middle = [content for content, _ in self.single].index("A")
        return token_ids(self.single[:middle]), token_ids(self.single[middle:])

    def with_ids(self, new_id: Callable[[int, bool], int]) -> "PostProcessor":
        """Replace each token by `new_id(its id, whether it comes before the first text)`."""

        def replaced(slots: tuple[Slot, ...]) -> Iterator[Slot]:
            leading = True
            for content, type_id in slots:
                leading = leading and isinstance(content, int)
                yield new_id(content, leading) if isinstance(content, int) else content, type_id

        return self._replace(single=tuple(replaced(self.single)), pair=tuple(replaced(self.pair)))


def token_ids(slots: tuple[Slot, ...]) -> tuple[int, ...]:
    """Return the ids in some slots, leaving out the texts."""
    return tuple(content for content, _ in slots if isinstance(content, int))
