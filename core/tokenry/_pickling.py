"""A tokenizer's pickle: its source and its settings, from which another process rebuilds it."""

from __future__ import annotations

import hashlib
import io
import pickle
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from tokenry._backend.choose import load_backend
from tokenry._backend.codec import TokenCodec
from tokenry._contract.source import SourceFile
from tokenry._registry.claims import loaders_claiming
from tokenry._registry.extras import is_shipped

if TYPE_CHECKING:
    from tokenry._tokenizer.tokenizer import Tokenizer

# A pool unpickles the tokenizer for every task, and drops it in between.
_alive: WeakValueDictionary[str, Tokenizer] = WeakValueDictionary()
_recent: deque[Tokenizer] = deque(maxlen=4)


class _StatePickler(pickle.Pickler):
    """Writes the same bytes in every run, so that a cache can go by them, and each file once."""

    def __init__(self, out: io.BytesIO) -> None:
        super().__init__(out)
        self.fast = True  # or the bytes would depend on which equal objects are identical
        self.contents: dict[str, bytes] = {}

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, SourceFile):
            self.contents[value.sha256] = value.data
            return value.name, value.format, value.sha256
        return sorted(value) if isinstance(value, frozenset) else None


class _StateUnpickler(pickle.Unpickler):
    def __init__(self, state: bytes, contents: dict[str, bytes]) -> None:
        super().__init__(io.BytesIO(state))
        self._contents = contents
        self._files: dict[Any, SourceFile] = {}

    def persistent_load(self, value: Any) -> Any:
        if isinstance(value, list):
            return frozenset(value)
        name, format, sha256 = value
        return self._files.setdefault(value, SourceFile(name, self._contents[sha256], format))


def reduce(tokenizer: Tokenizer) -> tuple[Any, ...]:
    """Return what `pickle` needs: `restore` and its arguments."""
    memo = tokenizer._codec.memo
    if "pickle" not in memo:
        out = io.BytesIO()
        pickler = _StatePickler(out)
        pickler.dump((tokenizer.name, tokenizer.backend, tokenizer.source, tokenizer.settings))
        key = hashlib.sha256(out.getvalue()).hexdigest()
        memo["pickle"] = (key, out.getvalue(), pickler.contents)
        if not tokenizer.settings.sampling:  # a copy that samples starts its series anew
            _alive.setdefault(key, tokenizer)
    return restore, (type(tokenizer), *memo["pickle"])


def restore(kind: type[Tokenizer], key: str, state: bytes, contents: dict[str, bytes]) -> Tokenizer:
    """Rebuild a pickled tokenizer, unless this process still has it."""
    tokenizer = _alive.get(key)
    if tokenizer is None:
        name, backend_name, source, settings = _StateUnpickler(state, contents).load()
        # Where one of our backends is missing, another of ours gives the same ids.
        others = loaders_claiming(source) if is_shipped(backend_name) else []
        names = [backend_name, *(other.name for other in others if is_shipped(other.name))]
        backend = load_backend(source, list(dict.fromkeys(names)), prefers_fast=False)
        if settings.sampling:
            backend = backend.with_sampling(_for_this_process(settings.sampling))
        tokenizer = _alive[key] = kind(name, TokenCodec(backend, settings))
        tokenizer._codec.memo["pickle"] = (key, state, contents)
        _recent.append(tokenizer)
    return tokenizer


def _for_this_process(sampling: Mapping[str, Any]) -> Mapping[str, Any]:
    """Give each worker a seed of its own, or all of them would draw the same samples."""
    from multiprocessing import current_process, parent_process

    if sampling["seed"] is None or parent_process() is None:
        return sampling
    salted = hashlib.sha256(f"{sampling['seed']} {current_process().name}".encode()).digest()
    return {**sampling, "seed": int.from_bytes(salted[:7])}


def forget() -> None:
    """Make the next pickle open as it would in another process. This is for tests."""
    _alive.clear()
    _recent.clear()
