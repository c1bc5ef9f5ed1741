"""Decoding ids as they arrive."""

from __future__ import annotations

import codecs
import copy
from collections.abc import Iterable
from typing import Any, SupportsIndex

from tokenry._backend.arguments import one_or_many
from tokenry._backend.codec import TokenCodec
from tokenry._features.stops import Stops
from tokenry.errors import UnsupportedFeatureError

# Only a prompt's last character can be unfinished, and it spans four ids at most.
_PROMPT_TAIL = 8


class DecodeStream:
    """Gives out text as ids arrive. It belongs to one reader, and comes from `decode_stream`.

    A token's bytes may depend on whether the text has begun, and on the token before it. So
    each one is decoded after just the ids that began the text and those since the last output.
    """

    def __init__(
        self,
        codec: TokenCodec,
        prompt: Iterable[int],
        skip_special: bool,
        skip_unknown: bool,
        stop: str | Iterable[str] | None = (),
    ) -> None:
        if not codec.can_stream:
            raise UnsupportedFeatureError(
                "This tokenizer cannot stream: the text of an id depends on more than its "
                "neighbours. Use decode on all the ids."
            )
        self._codec = codec
        self._skip = (skip_special, skip_unknown)
        self._stops = Stops(stop)
        # These four are replaced and never changed in place, so that copies can share them.
        self._opening: list[int] | None = None
        self._context: list[int] = []
        self._context_bytes = b""
        self._unfinished = b""  # the first bytes of a character
        ids = codec.checked(prompt, *self._skip)
        taken = 0
        while taken < len(ids) and self._opening is None:
            self._advance(ids[taken])
            taken += 1
        for token_id in ids[max(taken, len(ids) - _PROMPT_TAIL) :]:
            self._advance(token_id)

    def step(self, id: SupportsIndex | Iterable[int]) -> str:
        """Take the next id or ids, and return the text that is settled by them."""
        ids = self._codec.checked(one_or_many(id), *self._skip)
        return self._stops.take("".join(map(self._advance, ids)))

    def flush(self) -> str:
        """Return what is left at the end: text held back, and U+FFFD for half a character."""
        rest, self._unfinished = self._unfinished.decode(errors="replace"), b""
        return self._stops.take(rest, final=True)

    @property
    def stopped(self) -> bool:
        """Whether the text has met a stop string. Further steps then give nothing."""
        return self._stops.found is not None

    @property
    def stop_string(self) -> str | None:
        """The stop string that ended the text, or None."""
        return self._stops.found

    def copy(self) -> DecodeStream:
        """Return a stream that goes on from here on its own, as a beam does."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _stops=copy.copy(self._stops))
        return twin

    def __copy__(self) -> DecodeStream:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> DecodeStream:
        return self.copy()

    def _advance(self, token_id: int) -> str:
        """Return the whole characters that an id completes."""
        ids = [*self._context, token_id]
        data = self._decode(ids)
        if not data.startswith(self._context_bytes):
            raise UnsupportedFeatureError(
                f"The backend {self._codec.backend.name!r} cannot stream this tokenizer, "
                "whose decoder rewrites earlier text. Use decode on all the ids."
            )
        new = data[len(self._context_bytes) :]
        self._remember(ids, gave_bytes=bool(new))
        pending = self._unfinished + new
        text, used = codecs.utf_8_decode(pending, "replace", False)
        self._unfinished = pending[used:]
        return text

    def _remember(self, ids: list[int], gave_bytes: bool) -> None:
        """Keep those of the ids just decoded that bear on the next one."""
        if self._opening is not None:
            # A decoder may hold a token back until it has seen the next, as it does a last space.
            self._context = [*self._opening, ids[-1]] if gave_bytes else ids
        elif gave_bytes:
            self._context = self._opening = ids
        else:
            self._context = ids[-2:]
        self._context_bytes = self._decode(self._context)

    def _decode(self, ids: list[int]) -> bytes:
        return self._codec.decode_checked(self._codec.decoder.decode_bytes, ids)
