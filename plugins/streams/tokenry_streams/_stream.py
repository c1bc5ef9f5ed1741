"""Decoding ids as they arrive."""

from __future__ import annotations

import codecs
import copy
from collections.abc import Iterable
from itertools import islice
from typing import Any, SupportsIndex

from tokenry import UnsupportedFeatureError
from tokenry.plugin import TokenCodec, as_list, one_or_many
from tokenry_streams._stops import Stops

# Only a prompt's last character can be unfinished, and it spans four ids at most.
_PROMPT_TAIL = 8


class _TokenTexts(dict[int, str | None]):
    """The text of each ordinary token that is whole characters, and None for any other id."""

    def __init__(self, codec: TokenCodec) -> None:
        self._codec = codec

    def __missing__(self, token_id: int) -> str | None:
        codec = self._codec
        if token_id in codec.added_names or codec.backend.id_to_token(token_id) is None:
            return None
        text = codec.decoder.token_bytes(token_id).decode(errors="replace")
        is_plain = "\ufffd" not in text and codec.without_special([token_id])
        return self.setdefault(token_id, text if is_plain else None)


class Stream:
    """Implements `DecodeStream`, whose docstrings describe the public members."""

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
        self._stop_starts = self._stops.first_characters
        self.ids_used = 0
        # A token's bytes may depend on whether the text has begun, and on the token before it. So
        # each is decoded after just the ids that began the text and those since the last output.
        # These four are replaced and never changed in place, so that copies can share them.
        self._opening: list[int] | None = None
        self._context: list[int] = []
        self._context_bytes = b""
        self._unfinished = b""  # the first bytes of a character
        # Most decoders need no context in the middle of a text, where a step is then a look-up.
        self._texts: _TokenTexts | None = None
        self._in_middle = self._can_look_up = False
        if codec.backend.decodes_by_token and codec.decoder is codec.plain_engine:
            self._texts = codec.memo.setdefault("token_texts", _TokenTexts(codec))
        self._take_prompt(prompt)

    def step(self, id: SupportsIndex | Iterable[int]) -> str:
        if type(id) is not int:
            ids = one_or_many(id)
            self._codec.checked(ids, *self._skip)  # so that an unknown id leaves all untaken
            return "".join([self.step(int(token_id)) for token_id in ids])
        text = self._texts[id] if self._can_look_up else None  # type: ignore[index]
        if text is None or self._stop_starts:
            return self._step_with_care(id, text)
        self.ids_used += 1
        return text

    def flush(self) -> str:
        rest, self._unfinished = self._unfinished.decode(errors="replace"), b""
        return self._up_to_stop(rest, final=True)

    @property
    def stopped(self) -> bool:
        return self._stops.found is not None

    @property
    def stop_string(self) -> str | None:
        return self._stops.found

    def copy(self) -> Stream:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _stops=copy.copy(self._stops))
        return twin

    def __copy__(self) -> Stream:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Stream:
        return self.copy()

    def _take_prompt(self, prompt: Any) -> None:
        """Decode the prompt's first and last few ids, since no others bear on what follows."""
        can_slice = isinstance(prompt, list | tuple) or getattr(prompt, "ndim", None) == 1
        ids = prompt if can_slice else as_list(prompt)
        taken = 0
        while taken < len(ids) and self._opening is None:
            self._advance_all(ids[taken : taken + 1])
            taken += 1
        backwards = (ids[index : index + 1] for index in reversed(range(taken, len(ids))))
        unskipped = (one for one in backwards if self._codec.checked(one, *self._skip))
        for one in reversed(list(islice(unskipped, _PROMPT_TAIL))):
            self._advance_all(one)

    def _step_with_care(self, token_id: int, text: str | None) -> str:
        if self._stops.found is not None:
            return ""
        if text is None:
            text = self._advance_all([token_id])
        self.ids_used += 1
        if self._stops.held or not self._stop_starts.isdisjoint(text):
            return self._up_to_stop(text)
        return text

    def _up_to_stop(self, text: str, final: bool = False) -> str:
        text = self._stops.take(text, self.ids_used, final)
        self.ids_used = self._stops.found_at or self.ids_used
        return text

    def _advance_all(self, ids: Iterable[int]) -> str:
        return "".join(map(self._advance, self._codec.checked(ids, *self._skip)))

    def _advance(self, token_id: int) -> str:
        """Return the whole characters that an id completes."""
        if self._in_middle and token_id not in self._codec.added_names:
            new = self._codec.decoder.token_bytes(token_id)
        else:
            new = self._decode_in_context(token_id)
        pending = self._unfinished + new
        text, used = codecs.utf_8_decode(pending, "replace", False)
        self._unfinished = pending[used:]
        self._can_look_up = not self._unfinished and self._in_middle
        return text

    def _decode_in_context(self, token_id: int) -> bytes:
        ids = [*self._context, token_id]
        data = self._decode(ids)
        if not data.startswith(self._context_bytes):
            raise UnsupportedFeatureError(
                f"The backend {self._codec.backend.name!r} cannot stream this tokenizer, "
                "whose decoder rewrites earlier text. Use decode on all the ids."
            )
        new = data[len(self._context_bytes) :]
        self._remember(ids, gave_bytes=bool(new))
        # Some decoders start afresh after an added token, and drop the spaces that follow it.
        is_ordinary = token_id not in self._codec.added_names
        self._in_middle = self._texts is not None and is_ordinary and bool(new.strip())
        return new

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
