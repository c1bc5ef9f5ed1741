"""Shrinking a vocabulary to the tokens that save the most ids on some texts."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping

from tokenry.plugin import DeclinedError, TrainingJob
from tokenry_bpe._train.parts import Parts, likeliest_parts, longest_parts, merged_parts
from tokenry_pretrained import TokenizerJson

_PARTS = {"BPE": merged_parts, "WordPiece": longest_parts, "Unigram": likeliest_parts}


def prune(job: TrainingJob) -> dict[str, bytes]:
    """Keep what must stay, and fill the room that is left. Tokens stay in their order."""
    document = TokenizerJson.read(job.files)
    kind = document.model["type"]
    if kind not in _PARTS:
        raise DeclinedError(f"its model is {kind}, not BPE, WordPiece or Unigram")
    ids = _ids(document)
    required = _required(document, ids)
    job.check_size(len(required))
    room = job.size - len(required)

    parts = _PARTS[kind](document)
    savings = _Savings(document, _uses(job, ids), parts, required)
    # A merged token needs its parts, so each of its uses is theirs too, whether it stays or not.
    saved = savings.at(math.inf) if kind == "BPE" else savings.at(savings.price_for(room))
    ranked = sorted(ids, key=lambda name: (-saved.get(name, 0), ids[name]))
    kept = set(required)
    for name in _after_their_parts(ranked, parts) if kind == "BPE" else ranked:
        if len(kept) == job.size:
            break
        kept.add(name)
    return _files(document, sorted(kept.intersection(ids), key=ids.__getitem__))


def _ids(document: TokenizerJson) -> dict[str, int]:
    vocab = document.model["vocab"]
    if isinstance(vocab, dict):
        return vocab
    return {name: token_id for token_id, (name, _) in enumerate(vocab)}


def _required(document: TokenizerJson, ids: Mapping[str, int]) -> set[str]:
    """Return the fixed tokens, and those without which some text could not be spelt."""
    required = {*document.added(), *(name for name in document.fixed() if name in ids)}
    for name in ids:
        bare = document.bare(name)
        if len(bare) <= 1:
            required.add(name)
        elif document.model["type"] != "BPE":
            # These two need not have a token for each character of their tokens.
            first = name[: len(name) - len(bare) + 1]
            if first not in ids or any(document.prefix + letter not in ids for letter in bare[1:]):
                required.add(name)
    return required


def _uses(job: TrainingJob, ids: Mapping[str, int]) -> dict[str, int]:
    uses: Counter[int] = Counter()
    for batch in job.batches:
        assert job.encode is not None and isinstance(batch, list)
        uses.update(job.encode(batch))
    return {name: uses[token_id] for name, token_id in ids.items() if token_id in uses}


class _Savings:
    """How many ids each token saves on the texts.

    A token that goes hands its uses on to its parts. So "##ness" may be worth keeping although
    the texts never needed it while the longer words were there.
    """

    def __init__(
        self, document: TokenizerJson, uses: Mapping[str, int], parts: Parts, required: set[str]
    ) -> None:
        self._uses, self._parts = uses, parts
        reached = set(_after_their_parts(sorted(uses.keys() - required), parts)) - required
        self._longest_first = sorted(reached, key=lambda name: (-len(document.bare(name)), name))

    def at(self, price: float) -> dict[str, int]:
        """Return the savings if every token that saves less than `price` goes."""
        uses, saved = Counter(self._uses), {}
        for name in self._longest_first:
            parts = self._parts(name)
            saved[name] = uses[name] * max(len(parts) - 1, 1)
            if saved[name] < price:
                for part in parts:
                    uses[part] += uses[name]
        return saved

    def price_for(self, room: int) -> int:
        """Return the lowest price at which the tokens that stay fit into `room`."""

        def fits(price: int) -> bool:
            return sum(saving >= price for saving in self.at(price).values()) <= room

        highest = 1
        while not fits(highest):
            highest *= 2
        return bisect_left(range(highest), True, lo=max(highest // 2, 1), key=fits)


def _after_their_parts(names: list[str], parts: Parts) -> Iterator[str]:
    """Yield each token once, after its parts and theirs, so that the list can be cut anywhere."""
    done: set[str] = set()
    waiting = names[::-1]
    while waiting:
        if missing := [part for part in parts(waiting[-1]) if part not in done]:
            waiting += missing
        elif (name := waiting.pop()) not in done:
            done.add(name)
            yield name


def _files(document: TokenizerJson, kept: list[str]) -> dict[str, bytes]:
    if document.model["type"] == "Unigram":
        scores = dict(document.model["vocab"])
        return document.finish({name: scores[name] for name in kept})
    vocab = {name: token_id for token_id, name in enumerate(kept)}
    merges = [
        (left, right)
        for left, right in document.model.get("merges", ())
        if left in vocab and right in vocab and left + right[len(document.prefix) :] in vocab
    ]
    return document.finish(vocab, merges)
