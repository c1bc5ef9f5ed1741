"""What `with_sampling` makes of a backend. The engines draw the samples; this numbers the texts."""

from __future__ import annotations

import hashlib
import operator
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import count
from numbers import Real
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakSet

from tokenry.plugin import AddedToken, Engine, OptionError, Spans, flattened
from tokenry_bpe._components import Algorithm, Bpe, Components, SentencePiece, Unigram
from tokenry_bpe._readers import Reader

if TYPE_CHECKING:
    from typing_extensions import Buffer

    from tokenry_bpe._kernel import NativeMerges

# A larger alpha could make the weights overflow, and this one all but never leaves the best path.
_MAX_ALPHA = 1e6


class Sampler(Protocol):
    """Draws the sample that a series' key and a text's number in the series decide on.

    It may also have `encode_batch(texts, key, first_number, prefix, suffix, threads)`.
    """

    def encode(self, text: str, key: int, number: int) -> list[int]: ...
    def encode_spans(self, text: str, key: int, number: int) -> Spans: ...


class Samplers:
    """Makes the sampling backends of one backend, and keeps what they share."""

    def __init__(self, backend: Any, reader: Reader, is_native: bool) -> None:
        self._backend, self._reader, self._is_native = backend, reader, is_native
        self._components: Components = backend.components

    def backend(
        self, dropout: float | None, alpha: float | None, seed: int | None
    ) -> SamplingBackend | None:
        """Return the backend for `with_sampling`, or None if it would always give the best ids."""
        strength, series = _strength_for(self._components.algorithm, dropout, alpha), Series(seed)
        if strength is None:
            return None
        sampler_for: Callable[[Any], Sampler]
        merges = None
        if self._is_native:
            from tokenry_bpe._kernel import NativeSampler

            merges = self._byte_merges
            sampler_for = partial(NativeSampler, strength=strength, merges=merges)
        else:
            from tokenry_bpe._python.engine import PythonSampler

            sampler_for = partial(PythonSampler, strength=strength)
        if self._may_lose_spaces or self._may_lose_characters:
            sampler_for = partial(DecodingAlike, sampler_for)
        return SamplingBackend(self._backend, sampler_for, series, merges.makes if merges else None)

    @cached_property
    def _byte_merges(self) -> NativeMerges | None:
        """All merges of a byte-level model. The kernel's tables lack some that samples use."""
        from tokenry_bpe._kernel import NativeMerges

        algorithm = self._components.algorithm
        if not (self._components.byte_level and isinstance(algorithm, Bpe)):
            return None
        if algorithm.prefix or algorithm.suffix:
            return None  # the kernel runs it as BPE over characters, with all of its merges
        has_list = self._reader.layout[0] == "model"
        merges = self._reader.read().merges if has_list else None
        return NativeMerges(self._backend.with_added_tokens({}), merges)

    @cached_property
    def _may_lose_spaces(self) -> bool:
        """Whether the decoder drops more spaces from a text if its start is cut otherwise."""
        decoding = self._components.decoding
        marks = [
            edit.old
            for edit in decoding.edits
            if edit.place == "first" and (edit.action == "replace" or decoding.first_has_text)
        ]
        return any(mark in name[1:] for mark in marks for name in self._backend.get_vocab())

    @cached_property
    def _may_lose_characters(self) -> bool:
        """Whether a piece holds a character that is unknown by itself. No trained model's does."""
        algorithm = self._components.algorithm
        if not isinstance(algorithm, SentencePiece) or algorithm.is_unigram:
            return False
        vocab = self._backend.get_vocab()
        unmerged = {*algorithm.hidden_ids, *algorithm.user_defined_ids}
        merged = "".join(name for name, token_id in vocab.items() if token_id not in unmerged)
        return not vocab.keys() >= set(merged)


def _strength_for(algorithm: Algorithm, dropout: float | None, alpha: float | None) -> float | None:
    """Return the one of the two arguments that suits a model, or None if it changes nothing."""
    if isinstance(algorithm, Unigram) or (
        isinstance(algorithm, SentencePiece) and algorithm.is_unigram
    ):
        if dropout is not None or alpha is None:
            raise OptionError(
                "This is a Unigram tokenizer, which samples by alpha and has no dropout. "
                "Call with_sampling(alpha=0.1), for example."
            )
        return _checked("alpha", alpha, _MAX_ALPHA)
    if dropout is None and isinstance(algorithm, Bpe):
        dropout = algorithm.dropout
    if alpha is not None or dropout is None:
        raise OptionError(
            "This is a BPE tokenizer, which samples by dropout and has no alpha. "
            "Call with_sampling(dropout=0.1), for example."
        )
    return _checked("dropout", dropout, 1) or None


def _checked(name: str, value: object, most: float) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r:.80}")
    if not 0 <= float(value) <= most:
        raise OptionError(f"{name} is {value}, and must be from 0 to {most:,.0f}.")
    return float(value)


class Series:
    """Numbers the texts that a tokenizer samples. A forked process goes on with another key."""

    def __init__(self, seed: int | None) -> None:
        if seed is not None and not hasattr(seed, "__index__"):
            raise TypeError(f"seed must be an integer or None, not {seed!r:.80}")
        self._key = _key(os.urandom(16) if seed is None else operator.index(seed))
        self._texts = self._forks = 0
        self._lock = threading.Lock()
        _all_series.add(self)

    def take(self, texts: int) -> tuple[int, int]:
        """Return the key, and the first of so many numbers that no other text gets."""
        with self._lock:
            first, self._texts = self._texts, self._texts + texts
        return self._key, first

    def before_fork(self) -> None:
        self._forks += 1

    def after_fork_in_child(self) -> None:
        self._key = _key((self._key, self._forks))
        self._lock = threading.Lock()  # a thread that the fork left behind may hold the old one


def _key(seed: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(seed).encode()).digest()[:8])


def _for_all_series(method: Callable[[Series], None]) -> Callable[[], None]:
    def call() -> None:
        for series in list(_all_series):
            method(series)

    return call


_all_series: WeakSet[Series] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_for_all_series(Series.before_fork),
        after_in_child=_for_all_series(Series.after_fork_in_child),
    )


class SamplingBackend:
    """A backend whose engines sample. In all else it is the backend that it was made from."""

    def __init__(
        self,
        backend: Any,
        sampler_for: Callable[[Any], Sampler],
        series: Series,
        also_emits: Callable[[int], bool] | None = None,
    ) -> None:
        """`also_emits` says whether a sample may hold a token that no best encoding does."""
        self._backend, self._sampler_for, self._series = backend, sampler_for, series
        self._also_emits = also_emits
        self.encode = self.with_added_tokens({}).encode

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def can_emit(self, token_id: int) -> bool:
        is_new = self._also_emits and self._also_emits(token_id)
        return bool(is_new or self._backend.can_emit(token_id))

    def with_added_tokens(self, added: Mapping[AddedToken, int]) -> Engine:
        engine = self._backend.with_added_tokens(added)
        return SamplingEngine(engine, self._sampler_for, self._series)


class SamplingEngine:
    """Implements `tokenry.plugin.Engine`, with a new sample for each text."""

    def __init__(self, engine: Any, sampler_for: Callable[[Any], Sampler], series: Series) -> None:
        self._engine, self._sampler_for, self._series = engine, sampler_for, series
        self._sampler = sampler_for(engine)
        self.reports_ignored = getattr(engine, "reports_ignored", False)
        self.decode = engine.decode
        self.decode_bytes = engine.decode_bytes
        self.token_bytes = engine.token_bytes

    def ignoring(self, ids: frozenset[int], *on_ignored: Callable[[int], object]) -> Engine:
        engine = self._engine.ignoring(ids, *on_ignored)
        return SamplingEngine(engine, self._sampler_for, self._series)

    def encode(self, text: str) -> list[int]:
        return self._sampler.encode(text, *self._series.take(1))

    def count(self, text: str) -> int:
        return len(self.encode(text))

    def encode_spans(self, text: str) -> Spans:
        return self._sampler.encode_spans(text, *self._series.take(1))

    def encode_batch(
        self, texts: list[str], prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[Buffer, Buffer]:
        key, first = self._series.take(len(texts))
        if in_threads := getattr(self._sampler, "encode_batch", None):
            batch: tuple[Buffer, Buffer] = in_threads(texts, key, first, prefix, suffix, threads)
            return batch
        numbered = zip(texts, count(first))
        rows = (self._sampler.encode(text, key, number) for text, number in numbered)
        return flattened(rows, prefix, suffix)


class DecodingAlike:
    """A sampler that gives the best encoding in place of a sample that decodes to other text."""

    def __init__(self, sampler_for: Callable[[Any], Sampler], engine: Engine) -> None:
        self._sampler, self._engine = sampler_for(engine), engine

    def _are_alike(self, sample: list[int], best: list[int]) -> bool:
        return self._engine.decode_bytes(sample) == self._engine.decode_bytes(best)

    def encode(self, text: str, key: int, number: int) -> list[int]:
        sample, best = self._sampler.encode(text, key, number), self._engine.encode(text)
        return sample if self._are_alike(sample, best) else best

    def encode_spans(self, text: str, key: int, number: int) -> Spans:
        sample = self._sampler.encode_spans(text, key, number)
        best = self._engine.encode_spans(text)
        return sample if self._are_alike(sample.ids, best.ids) else best
