"""Encoding a prompt, in which only the template may spell a special token.

Encoding the messages apart from the template's text would change ids at the seams. So the
prompt is encoded whole, with every special token left as text, after the template's own have
been swapped for stand-ins that no message can spell.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from tokenry._backend.codec import ParseSpecial, TokenCodec
from tokenry._backend.matcher import Matcher, is_word_character
from tokenry._contract.protocols import AddedToken
from tokenry.errors import ChatError
from tokenry_chat._jinja.traced import OWN, OWN_RUN, from_origin, is_own, origins_of


class Marker(NamedTuple):
    """A special token that the template wrote, and its place."""

    start: int
    end: int
    token: AddedToken
    id: int


class Guard:
    """A tokenizer with a secret token for each way in which a special one takes whitespace."""

    def __init__(self, codec: TokenCodec) -> None:
        added = codec.settings.added
        self._finder = Matcher(
            {t.content: (t, i) for t, i in added.items() if t.special or not t.normalized}
        )
        self._first_id = max(codec.backend.size, max(added.values(), default=0) + 1)
        kinds = dict.fromkeys(_kind(token) for token in added if token.special)
        self._stand_ins = {kind: f"<{os.urandom(16).hex()}>" for kind in kinds}
        secret = {
            kind._replace(content=spelling): token_id
            for token_id, (kind, spelling) in enumerate(self._stand_ins.items(), self._first_id)
        }
        self._codec = TokenCodec(codec.backend, codec.settings._replace(added={**added, **secret}))

    def markers(self, text: str) -> Iterator[Marker]:
        """Yield the special tokens of which the template wrote every character."""
        for run in OWN_RUN.finditer(origins_of(text)):
            plain = str.__getitem__(text, slice(*run.span()))
            for start, end, token, token_id in self._finder.occurrences(plain):
                marker = Marker(run.start() + start, run.start() + end, token, token_id)
                if token.special and not (token.single_word and _touches_word(text, marker)):
                    yield marker

    def spans(self, text: str, besides: frozenset[str] = frozenset()) -> list[tuple[int, int]]:
        """Return the places of `markers`."""
        return [(it.start, it.end) for it in self.markers(text) if it.token.content not in besides]

    def encode(self, prompt: str, parse_special: ParseSpecial) -> list[int]:
        """Return a prompt's ids, without the tokenizer's template: the chat's has its own BOS."""
        markers = self._checked_markers(prompt, parse_special)
        ids = self._codec.encode(self._swapped(prompt, markers), parse_special)
        return self._restored(ids, markers)

    def encode_masked(
        self, prompt: str, said: bytes, parse_special: ParseSpecial
    ) -> tuple[list[int], list[int]]:
        """Also return, for each token, whether any of its characters has a 1 in `said`."""
        markers = self._checked_markers(prompt, parse_special)
        spans = self._codec.spans(self._swapped(prompt, markers), parse_special)
        ids = self._restored(spans.ids, markers)
        mask, upcoming = [], iter(markers)
        shift = 0  # how much longer the stand-ins so far are than their markers
        for token_id, (start, end) in zip(spans.ids, spans.offsets, strict=True):
            if token_id < self._first_id:
                # A space that the tokenizer puts in has no width, and goes with what follows.
                start, end = start - shift, max(end, start + 1) - shift
            else:
                start, end, token, _ = next(upcoming)
                shift += len(self._stand_ins[_kind(token)]) - (end - start)
            mask.append(int(1 in said[start:end]))
        return ids, mask

    def _checked_markers(self, prompt: str, parse_special: ParseSpecial) -> list[Marker]:
        """Return the markers, refusing one that the template opens and closes around input.

        In `<|{{ role }}|>` the template means a token. Text would be wrong, and so may the token.
        """
        if parse_special is True:
            return list(self.markers(from_origin(prompt, OWN)))
        allowed = self._codec.allowed(parse_special)
        for start, end, token, _ in self._finder.occurrences(str.__str__(prompt)):
            if not token.special or token.content in allowed:
                continue
            spelt = prompt[start:end]
            if not is_own(spelt) and is_own(spelt[0]) and is_own(spelt[-1]):
                raise ChatError(
                    f"The chat template makes the special token {token.content!r} out of a role, "
                    "a message or a variable. Change that, or allow the token with parse_special=."
                )
        return list(self.markers(prompt))

    def _swapped(self, prompt: str, markers: list[Marker]) -> str:
        text, pieces, done = str.__str__(prompt), [], 0
        for start, end, token, _ in markers:
            pieces += [text[done:start], self._stand_ins[_kind(token)]]
            done = end
        return "".join([*pieces, text[done:]])

    def _restored(self, ids: list[int], markers: list[Marker]) -> list[int]:
        places = [place for place, token_id in enumerate(ids) if token_id >= self._first_id]
        if len(places) != len(markers):
            raise ChatError(
                "The tokenizer's normaliser hides a special token of the chat template."
            )
        restored = list(ids)
        for place, marker in zip(places, markers, strict=True):
            restored[place] = marker.id
        return restored


def _kind(token: AddedToken) -> AddedToken:
    return AddedToken("", token.lstrip, token.rstrip, False, token.normalized, False)


def _touches_word(text: str, marker: Marker) -> bool:
    neighbours = text[max(marker.start - 1, 0) : marker.start] + text[marker.end : marker.end + 1]
    return any(map(is_word_character, neighbours))
