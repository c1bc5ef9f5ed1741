"""What goes around an engine so that text stays text, and the caller hears of it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from tokenry._backend.batch import TokenBatch, flattened
from tokenry._backend.loaded import LoadedBackend
from tokenry._backend.matcher import Matcher
from tokenry._contract.protocols import AddedToken, Engine, Spans
from tokenry.errors import OptionError


class WatchingEngine:
    """Encodes with an engine, and reports the first text that spells a token which it ignores.

    An engine with `reports_ignored` does that itself, at no cost, and needs none of this.
    """

    def __init__(
        self, engine: Engine, ignored: Mapping[AddedToken, int], report: Callable[[int], None]
    ) -> None:
        self._engine, self._report = engine, report
        entries = {token.content: (token, token_id) for token, token_id in ignored.items()}
        self._matcher: Matcher | None = Matcher(entries)

    def _watched(self, text: str) -> str:
        matcher = self._matcher
        if matcher and isinstance(text, str) and matcher.search(text):
            for *_, token_id in matcher.occurrences(text):
                self._matcher = None
                self._report(token_id)
                break
        return text

    def encode(self, text: str) -> list[int]:
        return self._engine.encode(self._watched(text))

    def count(self, text: str) -> int:
        return self._engine.count(self._watched(text))

    def encode_spans(self, text: str) -> Spans:
        return self._engine.encode_spans(self._watched(text))

    def encode_batch(
        self, texts: list[str], prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[Any, Any]:
        return self._engine.encode_batch(list(map(self._watched, texts)), prefix, suffix, threads)


class GuardedEngine:
    """Encodes with an engine, and spells each forbidden id with smaller tokens instead.

    This is needed where a role was given to an ordinary token, as with `mask_token="the"`.
    """

    def __init__(
        self,
        engine: Engine,
        backend: LoadedBackend,
        forbidden: frozenset[int],
        special: frozenset[int],
    ) -> None:
        self._engine = engine
        self._backend = backend
        self._forbidden = forbidden
        self._special = special

    def encode(self, text: str) -> list[int]:
        return self._cleaned(self._engine.encode(text))

    def count(self, text: str) -> int:
        return len(self.encode(text))

    def encode_batch(
        self, texts: list[str], prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[Any, Any]:
        rows = TokenBatch(*self._engine.encode_batch(texts, (), (), threads))
        return flattened(map(self._cleaned, rows), prefix, suffix)

    def encode_spans(self, text: str) -> Spans:
        spans = self._engine.encode_spans(text)
        if self._forbidden.isdisjoint(spans.ids):
            return spans
        origins = [place for place, old in enumerate(spans.ids) for _ in self._cleaned([old])]
        return Spans(
            self._cleaned(spans.ids),
            [spans.offsets[index] for index in origins],
            [spans.word_ids[index] for index in origins],
        )

    def _cleaned(self, ids: list[int]) -> list[int]:
        if self._forbidden.isdisjoint(ids):
            return ids
        return [
            new for old in ids for new in (self._respelt(old) if old in self._forbidden else [old])
        ]

    @cached_property
    def _by_bytes(self) -> dict[bytes, int]:
        # Of two tokens with the same bytes the later wins: a piece, not its byte fallback.
        ordinary = sorted(set(self._backend.vocab.values()) - self._special)
        return {self._backend.token_bytes(token_id): token_id for token_id in ordinary}

    def _respelt(self, token_id: int) -> list[int]:
        data = self._backend.token_bytes(token_id)
        shortest: dict[int, list[int]] = {0: []}
        for end in range(1, len(data) + 1):
            ways = [
                [*ids, self._by_bytes[data[start:end]]]
                for start, ids in shortest.items()
                if data[start:end] in self._by_bytes
            ]
            if ways:
                shortest[end] = min(ways, key=len)
        if len(data) not in shortest:
            name = self._backend.id_to_token(token_id)
            raise OptionError(
                f"The text has {name!r}, which is a special token and cannot be spelt with "
                "ordinary ones. Allow it in parse_special, or give its role to another token."
            )
        return shortest[len(data)]
