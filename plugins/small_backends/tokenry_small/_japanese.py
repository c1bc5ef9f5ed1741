"""GPT-NeoX-Japanese: a vocabulary in which variant spellings share an id, and classes of emoji."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from tokenry.plugin import Source, SourceFile

# In this order, so that CRLF is one break.
_MARKERS = {
    " ": "<SP>",
    "\u3000": "<SP>",
    "\r\n": "<BR>",
    "\n": "<BR>",
    "\r": "<BR>",
    "\t": "<TAB>",
    "—": "ー",
    "−": "ー",
}
# The tokens that stand for any unlisted character of a class.
_CLASSES = {
    "<KIGOU>": re.compile("[\xa1-\xbf\u01c0-\u01c3\u02b9-\u02ff\u0300-\u0362]"),
    "<U2000U2BFF>": re.compile("[\u2000-\u2bff]"),
}
_DECODED = {
    "<SP>": " ",
    "<BR>": "\n",
    "<TAB>": "\t",
    "<BLOCK>": "▀",
    "<KIGOU>": "ǀ",
    "<U2000U2BFF>": "‖",
}
_LONGEST_WORD = 3


class Japanese:
    """At each place, takes a marker, or else the lowest id among the next three characters."""

    def __init__(self, source: Source) -> None:
        self._lines = source.file.lines()
        self._ids = {
            spelling: token_id
            for token_id, line in enumerate(self._lines)
            for spelling in line.split(",")
        }
        if (unknown := source.options["unk_token"]) not in self._ids:
            raise source.file.invalid(f"it lacks the unknown token {unknown!r:.80}")
        self._unknown = self._ids[unknown]
        self._longest = max(map(len, self._ids))
        self._special = {name for role, name in source.options.items() if role.endswith("_token")}
        classes, examples = _emoji(source.files["emoji.json"])
        self._replacements = [*_MARKERS.items(), *classes.items()]
        self._decoded = {name: text.encode() for name, text in (_DECODED | examples).items()}
        self._decoded |= {f"<|byte{byte}|>": bytes([byte]) for byte in range(256)}
        self.roles = {"unk_token": unknown}

    def get_vocab(self) -> Mapping[str, int]:
        return {line: token_id for token_id, line in enumerate(self._lines)}

    def encode(self, text: str) -> list[int]:
        for old, new in self._replacements:
            text = text.replace(old, new)
        ids = []
        position = 0
        while position < len(text):
            if spelling := self._match(text, position):
                ids.append(self._ids[spelling])
            else:
                ids += [self._ids.get(name, self._unknown) for name in _fallback(text[position])]
            position += len(spelling) or 1
        return ids

    def _match(self, text: str, start: int) -> str:
        is_marker = text[start] == "<"
        longest = self._longest if is_marker else _LONGEST_WORD
        spellings = (text[start : start + length] for length in range(longest, 0, -1))
        # A special token is the core's to find, which may be told to leave it as text.
        found = [name for name in spellings if name in self._ids and name not in self._special]
        if found and is_marker and len(found[0]) > 2:
            return found[0]
        return min(found, key=self._ids.__getitem__, default="")

    def decode(self, ids: Sequence[int]) -> bytes:
        names = (self._lines[token_id].split(",")[0] for token_id in ids)
        return b"".join(self._decoded.get(name) or name.encode() for name in names)


def _emoji(file: SourceFile) -> list[dict[str, str]]:
    """Return each emoji's token, and the emoji that each token decodes as."""
    content = file.json()
    tables = [isinstance(content, dict) and content.get(key) for key in ("emoji", "emoji_inv")]
    checked = [
        table
        for table in tables
        if isinstance(table, dict) and set(map(type, table.values())) <= {str}
    ]
    if len(checked) < len(tables):
        raise file.invalid("it lacks its two tables of emoji")
    return checked


def _fallback(character: str) -> list[str]:
    for name, members in _CLASSES.items():
        if members.match(character):
            return [name]
    return [f"<|byte{byte}|>" for byte in character.encode()]
