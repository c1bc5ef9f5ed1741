"""A loaded backend with its source: the part of a tokenizer that no setting changes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

from tokenry._contract.limits import MAX_ID, check_vocab
from tokenry._contract.protocols import AddedToken, Engine, Spans
from tokenry._contract.source import Source
from tokenry.errors import EngineError, TokenryError, UnsupportedFeatureError


class SegmentCalls(NamedTuple):
    """What a backend does with a segment of text that holds no added token."""

    encode: Callable[[str], list[int]]
    encode_batch: Callable[[Sequence[str], int], Sequence[Sequence[int]]]
    encode_spans: Callable[[str], Spans]
    decode: Callable[[Sequence[int]], bytes]


class LoadedBackend:
    """A backend with every optional protocol resolved: to its own member, or to a default.

    Nothing else in the core asks what a backend has. A layout gets this as the vocabulary, with
    `source`, `name`, `size`, `vocab`, `digest`, `roles` and the look-ups.
    """

    def __init__(self, source: Source, backend: Any, name: str, reason: str) -> None:
        self.source = source
        self.name = name
        self.reason = reason
        self._backend = self._unsampled = backend

        def member(attribute: str, default: Any = None) -> Any:
            return getattr(backend, attribute, default)

        self.added_tokens: Mapping[AddedToken, int] = member("added_tokens", {})
        self.roles: Mapping[str, str] = member("roles", {})
        self.decodes_by_token: bool = member("decodes_by_token", False)
        self.dropout: float | None = member("dropout")
        self.normalize: Callable[[str], str] = member("normalize", lambda text: text)
        self.align: Callable[[str], Sequence[tuple[int, int]]] = member("align")
        self.can_emit: Callable[[int], bool] = member("can_emit", lambda _: True)
        self.is_word_character: Callable[[str], bool] | None = member("is_word_character")
        self.own_engine: Callable[[Mapping[AddedToken, int]], Engine] | None = member(
            "with_added_tokens"
        )
        self.first = self.later = _segment_calls(backend)
        if (continuation := member("continuation")) is not None:
            self.later = _segment_calls(continuation)
        self.target: LoadedBackend | None = None
        if (target := member("target")) is not None:
            self.target = LoadedBackend(source, target, name, reason)
        can_align = member("align") or not member("normalize")
        self.has_offsets = bool(self.own_engine or (member("encode_spans") and can_align))

        self.token_to_id: Callable[[str], int | None] = member("token_to_id")
        self._id_to_token: Callable[[int], str | None] = member("id_to_token")
        self.size: int = member("vocab_size")
        if not member("token_to_id"):
            check_vocab(self.vocab, source.file)
            names = {token_id: token for token, token_id in self.vocab.items()}
            self.token_to_id, self._id_to_token = self.vocab.get, names.get
            self.size = max(names) + 1
        if self.size > MAX_ID + 1:
            raise source.file.invalid(f"it has the id {self.size - 1}, above the limit of {MAX_ID}")

    @cached_property
    def vocab(self) -> Mapping[str, int]:
        """Each token's name and id."""
        vocab: Mapping[str, int] = self._backend.get_vocab()
        return vocab

    def id_to_token(self, token_id: int) -> str | None:
        """Return the name of an id of the backend's own vocabulary."""
        return self._id_to_token(token_id) if 0 <= token_id < self.size else None

    def token_bytes(self, token_id: int) -> bytes:
        """Return what an id of the backend's own vocabulary stands for in the middle of a text."""
        return bytes(self.later.decode([token_id]))

    @cached_property
    def digest(self) -> str:
        """A hash of the vocabulary alone."""
        pipeline = self.source.pipeline
        return str(pipeline.digest()) if pipeline else self.source.file.sha256

    def continuation(self) -> LoadedBackend | None:
        """Return the backend for text that is not at the start, if there is another."""
        backend = getattr(self._unsampled, "continuation", None)
        if backend is None or backend is self._unsampled:
            return None
        return LoadedBackend(self.source, backend, self.name, self.reason)

    @property
    def can_sample(self) -> bool:
        """Whether `with_sampling` works."""
        return hasattr(self._unsampled, "with_sampling")

    def with_sampling(self, arguments: Mapping[str, Any]) -> LoadedBackend:
        """Return a backend that samples, given the arguments of `Tokenizer.with_sampling`."""
        if not self.can_sample:
            raise UnsupportedFeatureError(
                f"The backend {self.name!r} cannot sample. Load a BPE or Unigram tokenizer "
                "without backend=, with the extra `bpe` installed."
            )
        backend = self._unsampled.with_sampling(**arguments)
        sampled = LoadedBackend(self.source, backend, self.name, self.reason)
        sampled._unsampled = self._unsampled
        return sampled

    def fail(self, error: BaseException) -> NoReturn:
        """Raise an engine's failure as ours. That includes a Rust panic, a `BaseException`."""
        if isinstance(error, TokenryError | KeyboardInterrupt | SystemExit | Warning):
            raise error
        if isinstance(error, MemoryError):
            raise EngineError(
                f"The backend {self.name!r} ran out of memory on this input. "
                "Give it less text at a time."
            ) from error
        raise EngineError(
            f"The backend {self.name!r} failed on this input ({type(error).__name__}: "
            f"{error}). Check the tokenizer's file, or try another backend."
        ) from error


def _segment_calls(backend: Any) -> SegmentCalls:
    def one_by_one(texts: Sequence[str], threads: int) -> list[list[int]]:
        return list(map(backend.encode, texts))

    encode_spans: Any = getattr(backend, "encode_spans", None)
    encode_batch = getattr(backend, "encode_batch", one_by_one)
    return SegmentCalls(backend.encode, encode_batch, encode_spans, backend.decode)
