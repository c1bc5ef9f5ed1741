"""SentencePiece's character map, as the normalizers that apply it exactly.

SentencePiece replaces the longest match at each place. The step `Precompiled` goes by grapheme
clusters instead: it loses marks after a mapped character, and never joins "ｶ" and "ﾞ". So we part
every mark from its neighbour, which leaves `Precompiled` only single characters to map, and let
NFC do the joining, with a barrier wherever the map has no rule that joins.
"""

from __future__ import annotations

import struct
from binascii import b2a_base64
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

# Noncharacters, which Unicode sets aside for such use. A text's own become the stand-in.
_BARRIER, _GAP, _STAND_IN = "\ufdef", "\ufdee", "\ufded"
_CODES = [chr(code) for code in range(0xFDD0, 0xFDE0)]
# Besides the marks, these continue a grapheme cluster and are short enough to be lost in one.
_EXTENDERS = r"\x{e33}\x{eb3}\x{200c}\x{200d}\x{ff9e}\x{ff9f}\x{1f3fb}-\x{1f3ff}\x{e0020}-\x{e007f}"
_LONGEST_RULE = 4
_MOST_PATHS = 200_000

Rule = tuple[frozenset[str], ...]
"""Characters that join: one from each set, in this order."""

Branch = tuple[str, int, str | None]
"""A next character, the node after it, and the result if a rule ends there."""


def character_map_steps(charsmap: bytes, spared: Collection[str] = ()) -> list[dict[str, Any]]:
    """Return the normalizers of `tokenizer.json` for a `precompiled_charsmap`.

    The map leaves the pieces in `spared` as they are. Raises `ValueError` with the cause
    if there are no such normalizers.
    """
    try:
        trie = _Trie(charsmap)
        firsts = trie.branches(trie.root)
        rules, unlike_nfc = _joining_rules(trie, firsts)
    except (struct.error, LookupError, UnicodeDecodeError):
        raise ValueError("its character map is damaged") from None

    # A spared piece that the map would change goes through it as a noncharacter.
    mapped = {character for character, _, result in firsts if result is not None}
    changed = sorted(
        (piece for piece in spared if not mapped.isdisjoint(piece)), key=len, reverse=True
    )
    if len(changed) > len(_CODES):
        raise ValueError(f"its character map has to spare more than {len(_CODES)} pieces")
    codes = dict(zip(changed, _CODES, strict=False))

    encoded = b2a_base64(charsmap, newline=False).decode()
    return [
        *(_replace("String", marker, _STAND_IN) for marker in (_BARRIER, _GAP, *codes.values())),
        *(_replace("String", piece, code) for piece, code in codes.items()),
        *_parting_steps(_condensed(rules), spared),
        {"type": "Precompiled", "precompiled_charsmap": encoded},
        _replace("String", _GAP, ""),
        *([{"type": "NFC"}] if rules else []),
        *(_replace("String", old, new) for old, new in unlike_nfc.items()),
        *(_replace("String", code, piece) for piece, code in codes.items()),
        _replace("String", _BARRIER, ""),
    ]


def _parting_steps(rules: list[Rule], spared: Collection[str]) -> list[dict[str, Any]]:
    """Put a gap before each character that a rule joins to the last, and a barrier before others.

    `tokenizers` fails on an insertion at the very start, so each asks for a character before.
    """
    followers = {character for rule in rules for part in rule[1:] for character in part}
    follower = rf"(?=[\p{{M}}{_EXTENDERS}{_members(followers)}])"
    bases = {character for rule in rules for character in rule[0]}
    not_spared = "".join(
        f"(?<!{''.join(map(_set, piece))})" for piece in spared if piece[-1] in bases
    )
    joining = "|".join(f"(?<={''.join(map(_set, rule[:-1]))}){_set(rule[-1])}" for rule in rules)
    unless_joining = f"(?!(?={_set(followers)}){not_spared}(?:{joining}))" if rules else ""
    return [
        _replace("Regex", rf"{follower}(?<=[\s\S]){unless_joining}", _BARRIER),
        _replace("Regex", f"{follower}(?<=[^{_BARRIER}])", _GAP),
        _replace("Regex", r"(?=\n)(?<=\r)", _GAP),
    ]


def _replace(kind: str, pattern: str, content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


class _Trie:
    """A size, a double array of that size in 32-bit units, then results that each end in NUL."""

    def __init__(self, charsmap: bytes) -> None:
        (size,) = struct.unpack_from("<I", charsmap)
        units: tuple[int, ...] = struct.unpack_from(f"<{size // 4}I", charsmap, 4)
        self._units, self._results = units, charsmap[4 + size :]
        self.root = _offset(units[0])
        self.branches = cache(self._branches)  # equal endings of rules share their nodes
        # A node's edge for a byte is the unit at `node ^ byte`, which repeats that byte.
        self._edges: dict[int, list[int]] = defaultdict(list)
        for at, unit in enumerate(units):
            if unit < 2**31 and unit & 0xFF:
                self._edges[at ^ (unit & 0xFF)].append(at)

    def _branches(self, node: int) -> list[Branch]:
        """Return the ways on from a node, a whole character at a time."""
        found = []
        paths = [(b"", at) for at in self._edges.get(node, ())]
        for prefix, at in paths:
            unit = self._units[at]
            spelling, child = prefix + bytes([unit & 0xFF]), at ^ _offset(unit)
            lead = spelling[0]
            if len(spelling) > (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0):
                found.append(
                    (spelling.decode(), child, self._result(child) if unit & 0x100 else None)
                )
                continue
            paths += [(spelling, further) for further in self._edges.get(child, ())]
            if len(paths) > _MOST_PATHS:
                raise LookupError
        return found

    def _result(self, node: int) -> str:
        start = self._units[node] & 0x7FFFFFFF
        end = self._results.find(b"\0", start)
        if end < 0:
            raise LookupError
        return self._results[start:end].decode()


def _offset(unit: int) -> int:
    return unit >> 10 << (8 if unit & 0x200 else 0)


def _joining_rules(trie: _Trie, firsts: list[Branch]) -> tuple[list[Rule], dict[str, str]]:
    """Return the rules that do more than map each character, and results that are not NFC's."""
    from unicodedata import normalize

    alone = {first: first if result is None else result for first, _, result in firsts}
    # Variants of a character, such as "A" and "Ａ", lead to one node and are followed together.
    variants: dict[tuple[int, str], set[str]] = defaultdict(set)
    for first, node, _ in firsts:
        variants[node, alone[first]].add(first)
    paths: list[tuple[Rule, int, str]] = [
        ((frozenset(found),), node, result) for (node, result), found in variants.items()
    ]

    unlike_nfc = {}
    for rule, node, so_far in paths:
        variants.clear()
        for character, child, result in trie.branches(node):
            apart = so_far + alone.get(character, character)
            if result is None or result == apart:
                continue
            variants[child, result].add(character)
            # Beyond the first plane lie the scripts that are newer than the NFC of `tokenizers`.
            if (joined := normalize("NFC", apart)) != result and max(apart) <= "\uffff":
                unlike_nfc[joined] = result
        paths += [((*rule, frozenset(found)), *state) for state, found in variants.items()]
        if len(rule) > _LONGEST_RULE or len(paths) > _MOST_PATHS:
            raise LookupError
    return [rule for rule, _, _ in paths if len(rule) > 1], unlike_nfc


def _condensed(rules: list[Rule]) -> list[Rule]:
    """Unite rules that differ in only one place. Hangul's eleven thousand become two."""
    for place in (*reversed(range(_LONGEST_RULE)), 1):
        united: dict[tuple[Rule, Rule], set[str]] = defaultdict(set)
        for rule in rules:
            if place < len(rule):
                united[rule[:place], rule[place + 1 :]] |= rule[place]
        rules = [rule for rule in rules if place >= len(rule)]
        rules += [(*before, frozenset(found), *after) for (before, after), found in united.items()]
    return sorted(rules, key=lambda rule: list(map(sorted, rule)))


def _set(characters: Iterable[str]) -> str:
    members = _members(characters)
    return members if len(members) == 1 else f"[{members}]"


def _members(characters: Iterable[str]) -> str:
    """Write the inside of a regex's set."""
    spans: list[list[int]] = []
    for code in sorted(map(ord, characters)):
        if spans and spans[-1][1] == code - 1:
            spans[-1][1] = code
        else:
            spans.append([code, code])
    return "".join(_member(a) if a == b else f"{_member(a)}-{_member(b)}" for a, b in spans)


def _member(code: int) -> str:
    return chr(code) if code > 0x7F or chr(code).isalnum() else f"\\x{code:02x}"
