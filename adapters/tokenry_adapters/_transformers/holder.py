"""The adapter's `Tokenizer`, and the `tokenizers.Tokenizer` that is made of it when asked for."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from typing import Any

import tokenizers

from tokenry import ConversionError, Tokenizer, from_files
from tokenry_adapters._transformers.config import CONFIG_FILE


class NoBackendError(ConversionError, AttributeError):
    """Libraries probe for `backend_tokenizer` with `getattr`, and do without where it is absent."""


class Holder:
    """Keeps the two the same: other libraries edit `backend_tokenizer`, and expect an effect."""

    def __init__(self, tok: Tokenizer) -> None:
        self.made_at = time.time()  # kept here, where it stays out of pickles
        self.replace(tok)

    def __reduce__(self) -> tuple[Any, ...]:
        # `datasets` hashes the pickle, which must not change once the backend has been built.
        return Holder, (self.current(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Holder:
        return Holder(self.current())  # a `Tokenizer` is immutable, so copies can share it

    def replace(self, tok: Tokenizer) -> None:
        """Hold another tokenizer."""
        self.tok = tok  # for look-ups of single tokens, which cannot afford `current`
        self._backend: tokenizers.Tokenizer | None = None
        self._backend_state: list[Any] = []
        self._is_bpe: bool | None = None
        self._for_chats: tuple[Tokenizer, list[str], Tokenizer] | None = None

    def current(self) -> Tokenizer:
        """Return the tokenizer, with any edit that was made to the backend."""
        backend = self._backend
        if backend is not None and (state := _state(backend)) != self._backend_state:
            self.tok = _edited(self.tok, backend)
            self._backend_state = state
        return self.tok

    def for_chats(self, control_tokens: Sequence[str] | None) -> Tokenizer:
        """Return the tokenizer with the adapter's `chat_control_tokens`, which may be assigned."""
        tok, wanted = self.current(), list(control_tokens or ())
        if wanted == list(tok.settings.metadata.get("chat_control_tokens") or ()):
            return tok
        if self._for_chats is None or self._for_chats[:2] != (tok, wanted):
            files = tok.to_files()
            config = json.loads(files[CONFIG_FILE]) | {"chat_control_tokens": wanted}
            guarding = from_files(files | {CONFIG_FILE: json.dumps(config).encode()})
            self._for_chats = (tok, wanted, guarding)
        return self._for_chats[2]

    def backend(self) -> tokenizers.Tokenizer:
        """Return the same tokenizer in the library `tokenizers`."""
        if self._backend is None:
            document = self._document()
            backend = tokenizers.Tokenizer.from_buffer(document)
            self._backend_state = _state(backend)
            self._backend = backend
        return self._backend

    def is_bpe(self) -> bool:
        """Say whether the model merges pairs."""
        if self._is_bpe is None:
            try:
                self._is_bpe = "merges" in json.loads(self._document())["model"]
            except NoBackendError:
                self._is_bpe = self.tok.backend == "bpe"
        return self._is_bpe

    def _document(self) -> bytes:
        files = self.tok.to_files()
        if "tokenizer.json" in files:  # asking for the format would check it, for seconds
            return files["tokenizer.json"]
        try:
            return self.tok.to_files(format="tokenizer.json")["tokenizer.json"]
        except ConversionError as error:
            raise NoBackendError(f"There is no backend_tokenizer. {error}") from error


def _edited(tok: Tokenizer, backend: tokenizers.Tokenizer) -> Tokenizer:
    """Return the backend as a `Tokenizer`, with the lists of tokens that only `tok` keeps."""
    saved = json.loads(tok.to_files()[CONFIG_FILE])["tokenry"]
    added = {token.content for token in backend.get_added_tokens_decoder().values()}
    created = added - {token.content for token in tok.added_tokens}
    own = {
        "version": saved["version"],
        "typed": [*saved["typed"], *sorted(created)],
        "stops": saved.get("stops"),
    }
    config = json.dumps({"tokenry": own})
    return from_files({"tokenizer.json": backend.to_str().encode(), CONFIG_FILE: config.encode()})


def _state(backend: Any) -> list[Any]:
    """Return what an edit would change. The vocabulary is too long to compare at every call."""
    steps = (backend.normalizer, backend.pre_tokenizer, backend.post_processor, backend.decoder)
    return [
        *(step.__getstate__() for step in steps if step is not None),
        backend.get_vocab_size(with_added_tokens=False),
        len(backend.get_added_tokens_decoder()),
        getattr(backend.model, "dropout", None),
    ]
