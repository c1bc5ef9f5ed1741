"""Looking for a text on which two tokenizers differ, and making it as short as it can be."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice

from tokenry import Tokenizer

_BATCH = 4096
_MOST_SHORTENED = 16
_MOST_SHOWN = 24
_FLOAT32_STEP = 2**-23


class Comparison:
    """A tokenizer, and what was converted from it."""

    def __init__(self, source: Tokenizer, result: Tokenizer) -> None:
        self._source, self._result = source, result

    def shortest_difference(self, texts: Iterable[str]) -> str | None:
        """Return a short text whose ids differ, made from the first of these that do."""
        remaining = iter(texts)
        while batch := list(islice(remaining, _BATCH)):
            differing = sorted(filter(self._differs, batch), key=len)
            if differing:
                return min(map(self._shortened, differing[:_MOST_SHORTENED]), key=len)
        return None

    def describe(self, text: str) -> str:
        """Show a text with both results."""
        before, after = (
            _shown(_encode(tokenizer, text)) for tokenizer in (self._source, self._result)
        )
        # Texts that differ often look alike, or like nothing.
        shown = f"{text!r:.200}" if text.isascii() else f"{text!r:.200} ({text!a:.400})"
        return f"the text {shown} has the ids {before}, and would get {after}"

    def _differs(self, text: str) -> bool:
        before, after = _encode(self._source, text), _encode(self._result, text)
        return before != after and not self._is_tie(before, after)

    def _shortened(self, text: str) -> str:
        """Take out halves, then quarters and so on, for as long as the difference stays."""
        size = len(text) // 2
        while size:
            start, length = 0, len(text)
            while start < len(text):
                shorter = text[:start] + text[start + size :]
                if self._differs(shorter):
                    text = shorter
                else:
                    start += size
            if size > 1 or len(text) == length:
                size //= 2
        return text

    @cached_property
    def _scores(self) -> Mapping[int, float]:
        """The scores of a Unigram model, if only one side sums them as `tokenizers` does."""
        before, after = self._source.source.pipeline, self._result.source.pipeline
        if bool(before) == bool(after):
            return {}
        vocab = (before or after).model()["vocab"]
        return dict(enumerate(score for _, score in vocab)) if isinstance(vocab, list) else {}

    def _is_tie(self, before: list[int], after: list[int]) -> bool:
        """Say whether both cut the same text into pieces whose scores float32 cannot tell apart.

        SentencePiece rounds its running sum at each piece, so it may take either.
        """
        if not self._scores:
            return False
        rows = [before[::-1], after[::-1]]
        running = 0.0
        while rows[0] and rows[1]:
            # Take pieces from each side until both have come to the same place in the text.
            texts, sums, count = ["", ""], [0.0, 0.0], 0
            while not count or len(texts[0]) != len(texts[1]):
                side = len(texts[1]) < len(texts[0])
                if not rows[side]:
                    return False
                token_id = rows[side].pop()
                texts[side] += self._source.id_to_token(token_id) or ""
                sums[side] += self._scores.get(token_id, 0.0)
                count += 1
            running += abs(sums[0])
            if texts[0] != texts[1] or abs(sums[0] - sums[1]) > count * running * _FLOAT32_STEP:
                return False
        return not (rows[0] or rows[1])


def _encode(tokenizer: Tokenizer, text: str) -> list[int]:
    return tokenizer.encode(text, parse_special=True)


def _shown(ids: list[int]) -> str:
    more = ", ..." if len(ids) > _MOST_SHOWN else ""
    return f"[{', '.join(map(str, ids[:_MOST_SHOWN]))}{more}]"
