"""What the algorithms share: a table of names and ids, and the way to offsets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from tokenry.plugin import SourceFile, Spans

# A token's id, and its start and end in the text.
Found = tuple[int, int, int]


class TokenTable:
    """Names and ids, with a token for whatever has no id."""

    def __init__(self, vocab: Any, unknown_token: str, file: SourceFile) -> None:
        if not isinstance(vocab, dict) or not set(map(type, vocab.values())) <= {int}:
            raise file.invalid("it does not map each token to an id")
        if unknown_token not in vocab:
            raise file.invalid(f"it lacks the unknown token {unknown_token!r:.80}")
        self._ids: dict[str, int] = vocab
        self._names = {token_id: name for name, token_id in vocab.items()}
        self._unknown: int = vocab[unknown_token]
        self.roles = {"unk_token": unknown_token}

    def get_vocab(self) -> Mapping[str, int]:
        return self._ids

    def _id(self, name: str) -> int:
        return self._ids.get(name, self._unknown)


def spans(text: str, tokens: Iterable[Found]) -> Spans:
    """Number the words of a text's tokens. A word starts with the whitespace before it."""
    word_ends = (word.end() for word in re.finditer(r"\s*\S+|\s+", text))
    ids, offsets, word_ids = [], [], []
    word, word_end = -1, 0
    for token_id, start, end in tokens:
        while start >= word_end:
            word, word_end = word + 1, next(word_ends)
        ids.append(token_id)
        offsets.append((start, end))
        word_ids.append(word)
    return Spans(ids, offsets, word_ids)
