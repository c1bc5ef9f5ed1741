"""BPE over the characters of words, with `@@` on a token that the word goes on after.

Unlike in `tokenizer.json`, a merge may make a token that the vocabulary lacks, which is then
unknown. So these vocabularies cannot be run as a pipeline.
"""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from tokenry.plugin import Source, SourceFile, Spans
from tokenry_small._vocabulary import Found, TokenTable, spans

Ranks = dict[tuple[str, ...], int]
_WORD_END = "</w>"
_LONGEST_CACHED = 64
# Unicode's White_Space, which two of the classes go by. Python's also has U+001C to U+001F.
_SPACE = "\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"


class Subwords(TokenTable):
    """A word is whatever whitespace parts, with the newline after it if there is one."""

    _WORDS = re.compile(r"\S+\n?")

    def __init__(self, vocab: Any, ranks: Ranks, source: Source) -> None:
        super().__init__(vocab, source.options["unk_token"], source.file)
        self._ranks = ranks
        self._cached = lru_cache(maxsize=2**16)(self._pieces)

    def _spelling(self, word: str) -> str:
        return word

    def _pieces(self, word: str) -> list[tuple[int, int]]:
        """Return the id and the length of each of a word's tokens."""
        spelling = self._spelling(word)
        *inner, last = merge([*spelling[:-1], spelling[-1] + _WORD_END], self._ranks)
        last = last.removesuffix(_WORD_END)
        continued = [(self._id(f"{part}@@"), len(part)) for part in inner]
        return [*continued, (self._id(last), len(last))]

    def _tokens(self, text: str) -> Iterator[Found]:
        for word in self._WORDS.finditer(text):
            split = self._cached if len(word[0]) <= _LONGEST_CACHED else self._pieces
            start, end = word.span()
            for token_id, length in split(word[0]):
                # A spelling may be longer than its word.
                yield token_id, min(start, end - 1), min(start + length, end)
                start += length

    def encode(self, text: str) -> list[int]:
        return [token_id for token_id, _, _ in self._tokens(text)]

    def encode_spans(self, text: str) -> Spans:
        return spans(text, self._tokens(text))

    def decode(self, ids: Sequence[int]) -> bytes:
        names = map(self._names.__getitem__, ids)
        return "".join(f"{name} ".removesuffix("@@ ") for name in names).encode()


class _Ctrl(Subwords):
    _WORDS = re.compile(rf"[^{_SPACE}]+\n?")


class _Blenderbot(Subwords):
    """Lower case. Punctuation opens a word, and an apostrophe or a newline is one."""

    _WORDS = re.compile(rf"'|[.,!?()]?[^{_SPACE}.,!?()']+|[.,!?()]|(?<=[^{_SPACE}'])\n")

    def _spelling(self, word: str) -> str:
        return "__newln__" if word == "\n" else word.lower()


def merge(symbols: list[str], ranks: Ranks) -> list[str]:
    """Join every occurrence of the best pair, from the left, until no pair has a rank.

    A joined symbol stays at its first position, and leaves an empty string at the other.
    """
    following = list(range(1, len(symbols) + 1))
    preceding = list(range(-1, len(symbols) - 1))

    def rank_at(left: int) -> int | None:
        if left < 0 or following[left] == len(symbols):
            return None
        return ranks.get((symbols[left], symbols[following[left]]))

    queue: list[tuple[int, int]] = []
    changed = list(range(len(symbols)))
    while changed or queue:
        for left in changed:
            if (rank := rank_at(left)) is not None:
                heapq.heappush(queue, (rank, left))
        changed = []
        best = queue[0][0] if queue else None
        while queue and queue[0][0] == best:
            _, left = heapq.heappop(queue)
            if rank_at(left) != best:  # an earlier merge has taken one of the two
                continue
            right = following[left]
            symbols[left], symbols[right] = symbols[left] + symbols[right], ""
            following[left] = following[right]
            if following[left] < len(symbols):
                preceding[following[left]] = left
            changed += [preceding[left], left]
    return [symbol for symbol in symbols if symbol]


def _ranks(file: SourceFile) -> Ranks:
    ranks = {}
    for number, line in enumerate(file.lines(), 1):
        if number == 1 and line.startswith("#version"):
            continue
        if len(parts := line.split()) not in (2, 3):  # fastBPE adds a count
            raise file.invalid(f"line {number} is not a merge, so it may be truncated")
        ranks[tuple(parts[:2])] = number
    return ranks


def ctrl(source: Source) -> Subwords:
    """A `vocab.json` and its `merges.txt`."""
    return _Ctrl(source.file.json(), _ranks(source.files["merges.txt"]), source)


def blenderbot(source: Source) -> Subwords:
    """The same files, with Blenderbot's words."""
    return _Blenderbot(source.file.json(), _ranks(source.files["merges.txt"]), source)


def fastbpe(source: Source) -> Subwords:
    """fairseq's four special tokens, then a `vocab.txt` and its `bpe.codes`, both with counts."""
    names = [source.options[f"{role}_token"] for role in ("bos", "pad", "eos", "unk")]
    for number, line in enumerate(source.file.lines(), 1):
        name, space, _ = line.strip().rpartition(" ")
        if not space:
            raise source.file.invalid(f"line {number} is not a token and its count")
        names.append(name)
    vocab = {name: token_id for token_id, name in enumerate(names)}
    if len(vocab) < len(names):
        raise source.file.invalid("it lists a token twice")
    return Subwords(vocab, _ranks(source.files["bpe.codes"]), source)
