"""SentencePiece's precompiled character map, which `tokenizers` applies in a way of its own.

SentencePiece replaces the longest match at each place. `tokenizers` goes by grapheme clusters
instead, and replaces all of a short cluster by the value of its shortest prefix in the map. So
the marks after a mapped character vanish.
"""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache

from tokenry.plugin import EngineError
from tokenry_bpe._python.piece import FIRST, Piece
from tokenry_bpe._python.search import Finder, matches_of, one_of

# A longer cluster is mapped one character at a time.
_MAX_CLUSTER_BYTES = 5


class CharacterMapper:
    """A double-array trie, whose values are places in a list of NUL-terminated replacements."""

    def __init__(self, data: bytes) -> None:
        (trie_size,) = struct.unpack_from("<I", data)
        self._units = struct.unpack_from(f"<{trie_size // 4}I", data, 4)
        self._replacements = data[4 + trie_size :]
        self._replacement = lru_cache(maxsize=2**14)(self._look_up)

    def apply(self, piece: Piece) -> Piece:
        """Return the piece as `tokenizers` maps it. A removed character is no one's origin."""
        parts: list[str] = []
        origins = array("q")
        used = uncounted = 0  # characters so far, and those of them that `tokenizers` overlooks
        has_expanded = False

        def first_bit(index: int) -> int:
            return piece.origins[index - uncounted] & FIRST

        for old, new in self._changes(piece.text):
            parts.append(new)
            for index in range(len(new)):
                source = used + min(index, len(old) - 1)
                origins.append(piece.origins[source] & ~FIRST | first_bit(source))
            if not origins:
                uncounted += len(old)
            elif has_expanded and not new:
                # `tokenizers` moves the end of an expansion onto the removed character.
                origins[-1] = origins[-1] & ~FIRST | first_bit(used)
            has_expanded = len(new) > len(old)
            used += len(old)
        return Piece("".join(parts), origins)

    def longest_rule(self, text: str, start: int) -> tuple[str, str]:
        """Return the longest key that starts here, which may be empty, and its replacement."""
        data = (byte for index in range(start, len(text)) for byte in text[index].encode())
        with _blaming_the_map():
            key, new = max(self._rules_for(data), default=(b"", ""))
            return key.decode(), new

    def _changes(self, text: str) -> Iterator[tuple[str, str]]:
        """Yield each part of the text with what it becomes."""
        for start, end in _clusters()(text):
            cluster = text[start:end]
            is_short = len(cluster.encode()) <= _MAX_CLUSTER_BYTES
            if is_short and (new := self._replacement(cluster)) is not None:
                yield cluster, new
                continue
            for character in cluster:
                new = self._replacement(character)
                yield character, character if new is None else new

    def _look_up(self, text: str) -> str | None:
        """Return the replacement for the shortest key with which a text starts."""
        with _blaming_the_map():
            return next((new for _, new in self._rules_for(text.encode())), None)

    def _rules_for(self, data: Iterable[int]) -> Iterator[tuple[bytes, str]]:
        """Yield each key with which some bytes start, the shortest first, with its replacement."""
        key, node = bytearray(), _offset(self._units[0])
        for byte in data:
            node ^= byte
            unit = self._units[node]
            if byte == 0 or unit & 0x800000FF != byte:
                return
            key.append(byte)
            node ^= _offset(unit)
            ends_a_key = unit & 0x100
            if ends_a_key:
                start = self._units[node] & 0x7FFFFFFF
                end = self._replacements.index(0, start)
                yield bytes(key), self._replacements[start:end].decode()


@contextmanager
def _blaming_the_map() -> Iterator[None]:
    try:
        yield
    except (IndexError, ValueError):
        raise EngineError(
            "The tokenizer's precompiled character map is damaged. Get a new copy of the file."
        ) from None


def _offset(unit: int) -> int:
    return unit >> 10 << (8 if unit & 0x200 else 0)


@cache
def _clusters() -> Finder:
    """Return the finder of extended grapheme clusters, by Unicode's annex 29."""

    def any_(kind: str) -> str:
        return one_of(f"cluster_{kind}")

    lead, vowel, trail = any_("L"), any_("V"), any_("T")
    nucleus = f"{vowel}+|{any_('LV')}{vowel}*|{any_('LVT')}"
    hangul = f"{lead}++(?:(?:{nucleus}){trail}*)?|(?:{nucleus}){trail}*|{trail}+"
    flag = r"[\U0001f1e6-\U0001f1ff]{2}"
    emoji = rf"{any_('pictographic')}(?:{any_('extend')}*+\u200d{any_('pictographic')})*"
    link = f"[{any_('joining')}--{any_('linker')}]*+{any_('linker')}{any_('joining')}*+"
    conjunct = f"{any_('consonant')}(?:{link}{any_('consonant')})+"
    core = rf"[ -~]|{hangul}|{flag}|{emoji}|{conjunct}|[^{any_('control')}]"
    return matches_of(rf"\r\n|{any_('control')}|{any_('prepend')}*(?:{core}){any_('tail')}*")
