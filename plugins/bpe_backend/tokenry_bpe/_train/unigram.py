"""Training a Unigram vocabulary.

BPE's merges propose more candidates than are wanted. Each round then segments all words with them,
estimates their probabilities from how often they were used, and drops those that save the fewest
ids. That is expectation maximisation over the best segmentations ("Viterbi training").
"""

from __future__ import annotations

import math
from collections.abc import Callable

from tokenry.plugin import TrainingJob
from tokenry_bpe._train.alphabet import kept_tokens
from tokenry_bpe._train.learn import Words, learn_merges, numbered
from tokenry_pretrained import TokenizerJson

_DEFAULT_MAX_LENGTH = 16
# More candidates than this fit the training text better, and unseen text worse.
_CANDIDATES_PER_TOKEN = 1.5
_SHARE_KEPT_PER_ROUND = 0.8
# A cost is a negated log probability, in whole steps of 1/256. Sums of such scores are exact even
# in 32 bits, so libraries that add them up differently still break ties alike.
_COST_STEPS = 256
# A token that no word used is taken to be this frequent.
_UNUSED_COUNT = 0.5


def learn_scores(
    job: TrainingJob,
    document: TokenizerJson,
    words: Words,
    first_tokens: list[str],
    is_allowed: Callable[[str], bool] | None,
) -> dict[str, float]:
    """Return the vocabulary: the tokens that no text teaches, then the rest, likeliest first."""
    wanted = job.size - len(first_tokens)
    segmenter = words.segmenter()  # before merging uses the words up
    candidates = _propose(job, document, words, first_tokens, wanted, is_allowed)
    letters = [token for token in first_tokens if len(token) == 1]

    tokens = letters + candidates
    costs = [1] * len(tokens)  # the first round takes the fewest tokens
    while tokens:
        uses, parts = segmenter.measure(tokens, costs, job.threads)
        held = len(tokens) - len(letters)
        job.report("pruning", len(candidates) - held, max(len(candidates) - wanted, 0))
        if held <= wanted:
            costs = _costs(uses)
            break
        room = max(wanted, int(held * _SHARE_KEPT_PER_ROUND))
        survivors = _most_useful(uses, parts, len(letters), room)
        tokens = [tokens[number] for number in survivors]
        costs = _costs([uses[number] for number in survivors])

    ranked = sorted(zip(costs, tokens, strict=True))
    learnt = {token: -cost / _COST_STEPS for cost, token in ranked}
    fixed = _fixed_scores(job, document, min(learnt.values(), default=0.0))
    return fixed | {token: score for token, score in learnt.items() if token not in fixed}


def _propose(
    job: TrainingJob,
    document: TokenizerJson,
    words: Words,
    first_tokens: list[str],
    wanted: int,
    is_allowed: Callable[[str], bool] | None,
) -> list[str]:
    longest = job.max_token_length or (job.rules.max_length if job.rules else _DEFAULT_MAX_LENGTH)
    # A Unigram token may reach the limit, which a merged token stays below.
    job = job._replace(max_token_length=longest + 1)
    count = int(wanted * _CANDIDATES_PER_TOKEN)
    merged = learn_merges(job, document, words, numbered(first_tokens), [], count, is_allowed)
    return [token.name for token in merged]


def _most_useful(uses: list[int], parts: list[int], letters: int, room: int) -> list[int]:
    """Return the numbers of the letters, and of the `room` other tokens that save the most ids."""

    def saving(number: int) -> int:
        # One use is discounted: a token that was seen once says little about unseen text.
        return max(uses[number] - 1, 0) * (parts[number] - 1)

    # The sort is stable, so of equals the earlier merge stays.
    best = sorted(range(letters, len(uses)), key=saving, reverse=True)[:room]
    return [*range(letters), *sorted(best)]


def _costs(uses: list[int]) -> list[int]:
    counts = [count or _UNUSED_COUNT for count in uses]
    total = sum(counts)
    return [round(_COST_STEPS * math.log(total / count)) for count in counts]


def _fixed_scores(job: TrainingJob, document: TokenizerJson, lowest: float) -> dict[str, float]:
    scores = dict.fromkeys(document.fixed(), 0.0)
    old_scores = dict(document.model["vocab"])
    scores |= {token: old_scores.get(token, 0.0) for token in kept_tokens(job)}
    # Text that spells "<unk>" or "<0x41>" stays text, since any other spelling beats this score.
    fallbacks = document.fallbacks()
    never = lowest * max(map(len, fallbacks), default=0) - 1
    return scores | dict.fromkeys(fallbacks, never)
