"""Turns ids into bytes, by a tokenizer's `DecodeRules`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import groupby

from tokenry.plugin import name_to_bytes
from tokenry_bpe._components import DecodeRules, Edit

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")


class TokenDecoder:
    """Knows the bytes of the vocabulary's tokens, and of the `added` ones."""

    def __init__(
        self, rules: DecodeRules, names: Mapping[int, str], added: Mapping[int, str]
    ) -> None:
        self._rules = rules
        self._names = names
        self._added = added
        self._middles: dict[int, bytes] = {}

    def decode(self, ids: Sequence[int]) -> bytes:
        """Return the bytes of a whole text."""
        if self._rules.collapse_repeats:
            ids = [next(run) for _, run in groupby(ids, self._name)]
        parts = [self.middle(token_id) for token_id in ids]
        if parts:
            parts[-1] = self._bytes(ids[-1], first=False, last=True)
            parts[0] = self._bytes(ids[0], first=True, last=len(ids) == 1)
        index = 0
        while self._rules.first_has_text and index + 1 < len(ids) and not parts[index]:
            index += 1
            parts[index] = self._bytes(ids[index], first=True, last=index + 1 == len(ids))
        return b"".join(parts).removeprefix(self._rules.strip.encode())

    def middle(self, token_id: int) -> bytes:
        """Return the bytes of a token that is neither the first nor the last."""
        if token_id not in self._middles:
            self._middles[token_id] = self._bytes(token_id, first=False, last=False)
        return self._middles[token_id]

    def _name(self, token_id: int) -> str:
        return self._added[token_id] if token_id in self._added else self._names[token_id]

    def _bytes(self, token_id: int, first: bool, last: bool) -> bytes:
        name = self._name(token_id)
        if self._rules.byte_names and token_id not in self._added:
            return name_to_bytes(name) or name.encode()
        if self._rules.spares_added and token_id in self._added:
            return name.encode()
        places = ("any", "first" if first else "not first", "last" if last else "not last")
        for edit in self._rules.edits:
            if edit.place in places:
                name = _edited(name, edit)
        if self._rules.byte_fallback and (byte := _BYTE_TOKEN.fullmatch(name)):
            return bytes.fromhex(byte[1])
        return name.encode()


def _edited(name: str, edit: Edit) -> str:
    if edit.action == "replace":
        return name.replace(edit.old, edit.new)
    if edit.action == "join" and name.startswith(edit.old):
        return name.removeprefix(edit.old)
    return edit.new + name
