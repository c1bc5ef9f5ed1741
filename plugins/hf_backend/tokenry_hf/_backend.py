"""A pipeline as a `tokenizers.Tokenizer`, and the variants of it that calls need."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import tokenizers

from tokenry.plugin import AddedToken, spell_added
from tokenry_hf._decoding import TokenBytes
from tokenry_hf._engine import HfEngine
from tokenry_hf._long_texts import TextCutter
from tokenry_hf._offsets import OffsetFinder
from tokenry_pretrained import Pipeline

_MODELS = ("BPE", "Unigram", "WordPiece", "WordLevel")
_LIBRARIES = {
    "normalizer": tokenizers.normalizers,
    "pre_tokenizer": tokenizers.pre_tokenizers,
    "decoder": tokenizers.decoders,
}


class HfBackend:
    """The pipeline without added tokens, post-processor, padding or truncation."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        model = pipeline.model()
        if model["type"] not in _MODELS:
            raise pipeline.file.invalid(f"its model has the unknown type {model['type']!r:.80}")
        self._hiding: tuple[frozenset[int], Any] = (frozenset(), None)
        self._dropout = bool(model.get("dropout"))
        self.plain = self._build(None)
        vocab = model["vocab"]
        self._is_unigram = isinstance(vocab, list)
        if self._is_unigram:
            self._names = {token_id: entry[0] for token_id, entry in enumerate(vocab)}
            unknown = self._names.get(model.get("unk_id", -1))
        else:
            self._names = {token_id: token for token, token_id in vocab.items()}
            unknown = model.get("unk_token")
        if model["type"] in ("WordPiece", "WordLevel") and unknown not in vocab:
            raise pipeline.file.invalid(
                f"its unknown token {unknown!r:.80} is not in the vocabulary"
            )
        self.roles = {"unk_token": unknown} if unknown else {}
        self.added_tokens: dict[AddedToken, int] = {}
        self.vocab_size = max(self._names) + 1
        self.token_to_id = self.plain.token_to_id
        self.id_to_token = self._names.get

    def _build(self, model: dict[str, Any] | None) -> Any:
        try:
            tokenizer = tokenizers.Tokenizer.from_buffer(self.pipeline.to_json(model))
        except (KeyboardInterrupt, MemoryError):
            raise
        except BaseException as error:  # it panics on some damaged files
            raise self.pipeline.file.invalid(self._unknown_step() or str(error)) from None
        if self._dropout:
            # Dropout is for training, and would give other ids at each call.
            tokenizer.model.dropout = None
        return tokenizer

    def _unknown_step(self) -> str | None:
        """Name an unknown step, of which `tokenizers` says only that no variant matched."""
        for component, library in _LIBRARIES.items():
            for step in self.pipeline.steps(component):
                if not hasattr(library, step["type"]):
                    return f"its {component} has the unknown type {step['type']!r:.80}"
        return None

    def get_vocab(self) -> dict[str, int]:
        return {token: token_id for token_id, token in self._names.items()}

    def normalize(self, text: str) -> str:
        normalizer = self.plain.normalizer
        return text if normalizer is None else str(normalizer.normalize_str(text))

    def encode(self, text: str) -> list[int]:
        return list(self.plain.encode(text).ids)

    @cached_property
    def _token_bytes(self) -> TokenBytes:
        return TokenBytes(self.pipeline, self._names.get, {})

    @property
    def decodes_by_token(self) -> bool:
        return self._token_bytes.by_token

    def decode(self, ids: Sequence[int]) -> bytes:
        return b"".join(map(self._token_bytes.__getitem__, ids))

    def with_added_tokens(self, added: Mapping[AddedToken, int]) -> HfEngine:
        spellings, spelt = spell_added(added, self.normalize, self.id_to_token)
        listed: list[tuple[AddedToken, int]] = []
        for token, token_id in added.items():
            if token in spellings:
                listed.append((token, token_id))
            elif token_id not in self._names:
                # Of two that normalise alike `tokenizers` takes either, by chance. This one must
                # never match, but has to be counted to number the next.
                listed.append((AddedToken(_unmatchable(), normalized=False), token_id))
        token_bytes = TokenBytes(self.pipeline, self.id_to_token, spelt)
        sought = [*spellings.values(), *(token.content for token in added)]
        cutter = TextCutter(self.pipeline, self.plain.model, self._names.values(), sought)
        find_offsets = partial(OffsetFinder, self.pipeline, self._names.values())
        return HfEngine(partial(self._variant, listed), find_offsets, token_bytes, cutter)

    def _variant(self, added: list[tuple[AddedToken, int]], ignored: frozenset[int]) -> Any:
        """Build a tokenizer for one way of parsing: its switches are state, which threads share."""
        model = self.plain.model
        new = {token.content: token_id for token, token_id in added if token_id not in self._names}
        hidden = ignored & self._names.keys() if self._is_unigram else frozenset()
        if list(new.values()) != list(range(len(self._names), len(self._names) + len(new))):
            model = self._build(self.pipeline.model_with(new)).model
        elif hidden:
            model = self._without(hidden)
        tokenizer = tokenizers.Tokenizer(model)
        tokenizer.normalizer = self.plain.normalizer
        tokenizer.pre_tokenizer = self.plain.pre_tokenizer
        # A hidden piece is numbered anew, so it goes last. Being ignored, its id is never seen.
        ordered = sorted(added, key=lambda entry: entry[1] in hidden)
        tokenizer.add_tokens(
            [
                tokenizers.AddedToken(**token._replace(special=token_id in ignored)._asdict())
                for token, token_id in ordered
            ]
        )
        tokenizer.encode_special_tokens = True
        return tokenizer

    def _without(self, hidden: frozenset[int]) -> Any:
        """Unigram's search finds a special piece in any text that normalises to its name."""
        cached = self._hiding
        if cached[0] != hidden:
            model = self.pipeline.model()
            for token_id in hidden:
                model["vocab"][token_id][0] = _unmatchable()
            cached = self._hiding = (hidden, self._build(model).model)
        return cached[1]


def _unmatchable() -> str:
    return "\0" + os.urandom(16).hex()
