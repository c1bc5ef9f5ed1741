"""Builds a backend, on the Rust kernel or on the plain Python engine."""

from __future__ import annotations

import os
import warnings
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from tokenry.plugin import (
    Backend,
    DeclinedError,
    OptionError,
    PluginError,
    Source,
    TokenryWarning,
    registry,
)
from tokenry_bpe._components import Bpe, WordPiece
from tokenry_bpe._readers import Reader, reader_for

if TYPE_CHECKING:
    from tokenry_bpe._sampling import Samplers
    from tokenry_pretrained import SentencePieceModel

_VARIABLE = "TOKENRY_BPE_ENGINE"
_KERNEL = "tokenry_bpe._kernel"
_REMEDY = "Install Rust (https://rustup.rs) and reinstall Tokenry's bpe extra"


def describe() -> str:
    """Name the engine that a load would use, without importing it."""
    forced = _forced()
    if forced != "python" and find_spec(_KERNEL):
        return "Rust kernel"
    if forced == "native":
        raise _missing("it was not built")
    return "plain Python"


def is_slow(source: Source) -> bool:
    """Say whether another backend should go first, because only the plain engine is here.

    Byte-level BPE keeps its place, and so does an engine that the user forced.
    """
    if _forced() or _kernel_failure() is None:
        return False
    if source.pipeline is None:
        return source.file.format == "sentencepiece"
    from tokenry_bpe._pipeline import PipelineReader

    try:
        return not PipelineReader(source.pipeline).looks_plain()
    except DeclinedError:
        return False  # `load` gives the reason.


def parsers() -> Any:
    """Return the kernel's parsers of records, or None without the kernel."""
    if _forced() == "python" or _kernel_failure():
        return None
    return import_module(_KERNEL).Parsers


def load(source: Source) -> Backend:
    """Build the backend for a source."""
    if source.file.format == "sentencepiece":
        return _load_sentencepiece(source)
    _refuse_options(source, "lowercase", "strip_accents")
    if source.rules:
        raise DeclinedError("it knows a family's rules only for a SentencePiece model")
    return _backend_for(reader_for(source))


def _load_sentencepiece(source: Source) -> Backend:
    from tokenry_bpe._sentencepiece import NormalizingBackend, SentencePieceReader

    _refuse_options(source, "pattern")
    format = registry().format(source.file.format)
    assert format is not None and format.parse is not None  # or we would not have claimed it
    model: SentencePieceModel = format.parse(source)

    @cache
    def backend_for(is_continued: bool) -> Backend:
        if is_continued and (model.prefix_after_tokens or not model.dummy_prefix):
            return backend_for(False)
        return _backend_for(SentencePieceReader(source, model, is_continued))

    if model.normalizer is None:
        return backend_for(False)
    return NormalizingBackend(backend_for, model.normalizer)


def _refuse_options(source: Source, *options: str) -> None:
    for option in source.options.keys() & set(options):
        raise OptionError(
            f"The option {option}= cannot be honoured for {source.file.location}. Leave it out."
        )


def _backend_for(reader: Reader) -> Backend:
    forced = _forced()
    if forced == "python":
        return _load_python(reader)
    failure = _kernel_failure()
    if failure is None:
        from tokenry_bpe._native import NativeBackend

        return _CanSample(NativeBackend(reader), reader, is_native=True)
    if forced:
        raise _missing(str(failure)) from failure
    backend = _load_python(reader)
    _warn_once()
    return backend


class _CanSample:
    """Either engine's backend, with `with_sampling`."""

    def __init__(self, backend: Any, reader: Reader, is_native: bool) -> None:
        self._backend, self._reader, self._is_native = backend, reader, is_native
        self.get_vocab, self.encode, self.decode = backend.get_vocab, backend.encode, backend.decode
        algorithm = backend.components.algorithm
        self.dropout = algorithm.dropout if isinstance(algorithm, Bpe) else None
        self.decodes_by_token = backend.components.decoding.by_token
        if not isinstance(algorithm, WordPiece):
            self.with_sampling = self._with_sampling

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def _with_sampling(
        self, *, dropout: float | None, alpha: float | None, seed: int | None
    ) -> Any:
        return self._samplers.backend(dropout, alpha, seed) or self

    @cached_property
    def _samplers(self) -> Samplers:
        from tokenry_bpe._sampling import Samplers

        return Samplers(self._backend, self._reader, self._is_native)


def _kernel_failure() -> ImportError | None:
    try:
        import_module(_KERNEL)
    except ImportError as error:
        return error
    return None


def _load_python(reader: Reader) -> Backend:
    from tokenry_bpe._python.engine import PythonBackend

    vocabulary = reader.read()
    backend = PythonBackend(vocabulary, reader.components(vocabulary.notes))
    return _CanSample(backend, reader, is_native=False)


def _forced() -> str:
    forced = os.environ.get(_VARIABLE, "")
    if forced not in ("", "python", "native"):
        raise OptionError(f"{_VARIABLE} is {forced!r}. Set it to python or native, or unset it.")
    return forced


def _missing(cause: str) -> PluginError:
    return PluginError(
        f"{_VARIABLE} is native, but the Rust kernel is not available: {cause}. "
        f"{_REMEDY}, or unset the variable."
    )


@cache
def _warn_once() -> None:
    warnings.warn(
        "The Rust kernel is not available, so the slow plain Python engine is in use. Its ids "
        f"are the same. {_REMEDY}, or set {_VARIABLE}=python to silence this warning.",
        TokenryWarning,
        stacklevel=2,
    )
