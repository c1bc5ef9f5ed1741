"""Proteins and genes, as ESM reads them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from tokenry.plugin import Source, Spans
from tokenry_small._vocabulary import Found, TokenTable, spans


class Residues(TokenTable):
    """Finds the tokens of a `vocab.txt`, leftmost and longest. A run of anything else is unknown.

    Each token decodes with a space after it.
    """

    def __init__(self, source: Source) -> None:
        vocab = {line.strip(): token_id for token_id, line in enumerate(source.file.lines())}
        super().__init__(vocab, source.options["unk_token"], source.file)
        # A special token is the core's to find, which may be told to leave it as text.
        special = {name for role, name in source.options.items() if role.endswith("_token")}
        self._residues = vocab.keys() - special - {""}
        self._lengths = sorted(set(map(len, self._residues)), reverse=True)

    def _tokens(self, text: str) -> Iterator[Found]:
        for word in re.finditer(r"\S+", text):
            done, end = word.span()
            position = done
            while position < end:
                name = self._longest(text, position)
                if name is None:
                    position += 1
                    continue
                if done < position:
                    yield self._unknown, done, position
                yield self._ids[name], position, position + len(name)
                done = position = position + len(name)
            if done < end:
                yield self._unknown, done, end

    def _longest(self, text: str, start: int) -> str | None:
        for length in self._lengths:
            if (name := text[start : start + length]) in self._residues:
                return name
        return None

    def encode(self, text: str) -> list[int]:
        return [token_id for token_id, _, _ in self._tokens(text)]

    def encode_spans(self, text: str) -> Spans:
        return spans(text, self._tokens(text))

    def decode(self, ids: Sequence[int]) -> bytes:
        return "".join(f"{self._names[token_id]} " for token_id in ids).encode()
