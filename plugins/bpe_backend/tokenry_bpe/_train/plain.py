"""Training's hot loops, in plain Python. This is the kernel's oracle."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import pairwise
from typing import Any

from tokenry.plugin import TrainingJob, bytes_to_name, name_to_bytes
from tokenry_bpe._python.piece import Piece
from tokenry_bpe._python.preparation import Preparation

Pair = tuple[int, int]


class PlainWords:
    """The words of a job's texts. Those of a byte-level pipeline are bytes, and not their names."""

    def __init__(self, job: TrainingJob, backend: Any) -> None:
        self._byte_level = backend.components.byte_level
        self._preparation: Preparation = backend.preparation
        self._counts = job.count_words(job.split or self._split)

    def counts(self) -> dict[bytes, int]:
        """Return how often each word occurs."""
        return self._counts

    def cut(self, most: int) -> None:
        """Replace each word of more than `most` bytes by parts of at most so many."""
        parts: Counter[bytes] = Counter()
        for word, count in self._counts.items():
            start = 0
            while start < len(word):
                end = start + most
                while end < len(word) and word[end] & 0xC0 == 0x80:  # inside a character
                    end -= 1
                parts[word[start:end]] += count
                start = end
        self._counts = parts

    def letters(self) -> dict[tuple[str, bool, bool], int]:
        """Count each character, by whether it starts its word and whether it ends it."""
        letters: Counter[tuple[str, bool, bool]] = Counter()
        for word, count in self._texts():
            for at, character in enumerate(word):
                letters[character, at == 0, at == len(word) - 1] += count
        return letters

    def lengths(self) -> dict[int, int]:
        """Count the words of each number of characters."""
        lengths: Counter[int] = Counter()
        for word, count in self._texts():
            lengths[len(word)] += count
        return lengths

    def segmenter(self) -> PlainSegmenter:
        """Return a copy of the words, for Unigram's training."""
        return PlainSegmenter(list(self._texts()))

    def pairs(self, backend: Any, size: int, min_count: int, merges: int) -> PlainPairs:
        """Spell the words in a backend's ids."""
        pieces = map(bytes_to_name if self._byte_level else bytes.decode, self._counts)
        words = [[token[0] for token in backend.model.tokenize(piece)] for piece in pieces]
        return PlainPairs(words, list(self._counts.values()), size, max(min_count, 1))

    def _texts(self) -> Iterator[tuple[str, int]]:
        return ((word.decode(errors="replace"), count) for word, count in self._counts.items())

    def _split(self, text: str) -> Iterator[bytes]:
        for piece in self._preparation.split(self._preparation.normalize(Piece.of(text))):
            yield (name_to_bytes(piece.text) or b"") if self._byte_level else piece.text.encode()


class PlainPairs:
    """Words as lists of ids, and how often each pair of neighbours occurs in them."""

    def __init__(self, words: list[list[int]], counts: list[int], size: int, least: int) -> None:
        self._words, self._word_counts = words, counts
        self._next_id, self._least = size, least
        self._counts: Counter[Pair] = Counter()
        self._holders: defaultdict[Pair, set[int]] = defaultdict(set)
        self._queue: list[tuple[int, Pair]] = []
        self._offered = (-1, -1)
        for number in range(len(words)):
            self._tally(number, +1)
        for pair, count in self._counts.items():
            heappush(self._queue, (-count, pair))

    def offer(self) -> tuple[int, int, int] | None:
        """Offer the most frequent pair with its count. Of equals, the lowest ids go first."""
        while self._queue:
            negated, pair = heappop(self._queue)
            count = self._counts[pair]
            if count < self._least:
                continue
            if count == -negated:
                self._offered = pair
                return *pair, count
            # Counts only fall, so a pair that was queued too early can wait its turn again.
            heappush(self._queue, (-count, pair))
        return None

    def merge(self) -> None:
        """Merge the pair on offer into the next id."""
        new_id, new_pairs = self._next_id, set()
        self._next_id += 1
        for number in self._holders.pop(self._offered):
            self._tally(number, -1)
            word = self._words[number] = merged(self._words[number], self._offered, new_id)
            self._tally(number, +1)
            new_pairs |= {pair for pair in pairwise(word) if new_id in pair}
        for pair in new_pairs:
            heappush(self._queue, (-self._counts[pair], pair))

    def _tally(self, number: int, sign: int) -> None:
        for pair in pairwise(self._words[number]):
            self._counts[pair] += sign * self._word_counts[number]
            self._holders[pair].add(number)


def merged(word: list[int], pair: Pair, new_id: int) -> list[int]:
    """Replace a pair throughout a word, from the left.

    >>> merged([1, 1, 1, 2], (1, 1), 3)
    [3, 1, 2]
    """
    result: list[int] = []
    for token_id in word:
        if result and (result[-1], token_id) == pair:
            result[-1] = new_id
        else:
            result.append(token_id)
    return result


class PlainSegmenter:
    """Words and their counts, to segment with the candidates for a Unigram vocabulary."""

    def __init__(self, words: list[tuple[str, int]]) -> None:
        self._words = words

    def measure(
        self, tokens: list[str], costs: list[int], threads: int
    ) -> tuple[list[int], list[int]]:
        """Return how often the words use each token, and how many others would replace it."""
        cost_of = dict(zip(tokens, costs, strict=True))
        longest = max(map(len, tokens))
        uses: Counter[str] = Counter()
        for word, count in self._words:
            for token in cheapest(word, cost_of, longest):
                uses[token] += count
        parts = [len(cheapest(token, cost_of, len(token) - 1)) for token in tokens]
        return [uses[token] for token in tokens], parts


def cheapest(word: str, costs: dict[str, int], longest: int) -> list[str]:
    """Return the tokens of a word's cheapest segmentation, from the last, by Viterbi's search.

    A character that is no token is passed over.

    >>> cheapest("abc?", {"a": 1, "b": 1, "c": 1, "bc": 1, "abc": 3}, longest=3)
    ['bc', 'a']
    """
    # For each place, the lowest cost up to there and the start of the last token. Of two that tie,
    # the longer token wins.
    best = [(0, 0)]
    for end in range(1, len(word) + 1):
        ways = [
            (best[start][0] + costs[word[start:end]], start)
            for start in range(max(end - longest, 0), end)
            if word[start:end] in costs
        ]
        best.append(min(ways, default=(best[-1][0], end - 1)))

    tokens, end = [], len(word)
    while end > 0:
        start = best[end][1]
        if end - start <= longest and word[start:end] in costs:
            tokens.append(word[start:end])
        end = start
    return tokens
