"""The distribution of documents' lengths in tokens."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate
from typing import Any

PERCENTILES = (50, 90, 95, 99)


def summarize(lengths: Counter[int], max_length: int | None) -> dict[str, Any]:
    """Describe how many documents have each length.

    The counts are exact, and little to hold: a billion tokens have under 45,000 different lengths.
    A percentile is the least length that so many of the documents do not pass.

    >>> summary = summarize(Counter({3: 9, 70: 1}), max_length=64)
    >>> summary["p90"], summary["p95"], summary["over_max_length"]
    (3, 70, 1)
    """
    ordered, documents = sorted(lengths), lengths.total()
    up_to = list(accumulate(lengths[length] for length in ordered))

    def percentile(percent: int) -> int | None:
        rank = -(-documents * percent // 100)  # rounded up
        return ordered[bisect_left(up_to, rank)] if documents else None

    tokens = sum(length * count for length, count in lengths.items())
    summary = {
        "documents": documents,
        "tokens": tokens,
        "mean": tokens / documents if documents else None,
        "min": percentile(0),
        **{f"p{percent}": percentile(percent) for percent in PERCENTILES},
        "max": percentile(100),
    }
    if max_length is not None:
        summary["over_max_length"] = sum(
            lengths[length] for length in ordered if length > max_length
        )
    return summary
