"""`encode_with_unstable`: how the end of a text may be encoded once more text follows."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import pairwise

from tokenry import Encoding, Tokenizer


class RankedTokens:
    """The ordinary tokens of a rank file, where the lower id is merged first."""

    def __init__(self, tok: Tokenizer, ids: Mapping[bytes, int]) -> None:
        self._tok = tok
        self._ids = ids
        self._sorted = sorted(ids)

    def split_unstable(self, encoding: Encoding) -> tuple[list[int], list[list[int]]]:
        """Return the stable ids, and each run of ids that may cover the rest of the text."""
        start = self._unstable_start(encoding)
        tail = b"".join(map(self._tok.token_bytes, encoding.ids[start:]))
        runs = {tuple(run) for run in self._completions(tail)} if tail else set()
        return encoding.ids[:start], [list(run) for run in sorted(runs)]

    def _unstable_start(self, encoding: Encoding) -> int:
        """The last word may grow, and whitespace may join the whitespace before it."""
        ids = encoding.ids
        if not ids or self._tok.token_bytes(ids[-1]) not in self._ids:
            return len(ids)  # a special token ends the text
        start = encoding.word_ids.index(encoding.word_ids[-1])
        if self._is_blank(ids[start]):
            while start and self._is_blank(ids[start - 1]):
                start -= 1
        return start

    def _is_blank(self, token_id: int) -> bool:
        return not self._tok.token_bytes(token_id).strip(b" \n\t")

    def _completions(self, tail: bytes) -> Iterator[list[int]]:
        for token in self._starting_with(tail):
            yield [self._ids[token]]
        # A token may start anywhere inside the tail, and reach past its end.
        for cut in range(1, len(tail)):
            for token in self._starting_with(tail[cut:]):
                yield self._covering(self._encode(tail[:cut] + token), len(tail))
        # Once a word follows, the last space leaves the whitespace before it.
        last = tail.decode(errors="replace")[-1]
        rest = tail.removesuffix(last.encode())
        if rest and last.isspace() and last not in "\x1c\x1d\x1e\x1f":  # only Python counts these
            yield self._merge(rest) + self._merge(last.encode())

    def _starting_with(self, prefix: bytes) -> Iterator[bytes]:
        for index in range(bisect_left(self._sorted, prefix), len(self._sorted)):
            if not self._sorted[index].startswith(prefix):
                return
            yield self._sorted[index]

    def _covering(self, ids: list[int], length: int) -> list[int]:
        """Return the first ids, as many as it takes to cover `length` bytes."""
        count = 0
        while length > 0:
            length -= len(self._tok.token_bytes(ids[count]))
            count += 1
        return ids[:count]

    def _encode(self, data: bytes) -> list[int]:
        try:
            return self._tok.encode(data.decode(), add_special_tokens=False, parse_special=False)
        except UnicodeDecodeError:
            return self._merge(data)  # it ends inside a character, so it cannot be split

    def _merge(self, data: bytes) -> list[int]:
        """Merge bytes as one piece: first the pair with the lowest id, and of those the first."""
        parts = [bytes([byte]) for byte in data]
        while True:
            pairs = enumerate(left + right for left, right in pairwise(parts))
            known = [(self._ids[pair], index, pair) for index, pair in pairs if pair in self._ids]
            if not known:
                return [self._ids[part] for part in parts]
            _, index, pair = min(known)
            parts[index : index + 2] = [pair]
