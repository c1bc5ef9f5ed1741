"""`.model` files. The plugin `sentencepiece` parses them, and we decline what we cannot match."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

from tokenry.plugin import DeclinedError, Source, SourceFile, Spans, SupportsNormalization
from tokenry_bpe._components import (
    Components,
    DecodeRules,
    Edit,
    SentencePiece,
    Vocabulary,
    special_tokens,
)
from tokenry_bpe._pipeline.normalizers import checked_character_map

if TYPE_CHECKING:
    from tokenry_pretrained import SentencePieceModel

# Compiled tables keep the result of `read`. Raise this when that would come out differently.
_VERSION = 1
# The library has limits of its own on longer pieces, and on more user-defined ones at one place.
_MAX_PIECE_CHARACTERS = 1000
_MAX_NESTED_PIECES = 64
_BYTE_NAME = re.compile("<0x[0-9A-Fa-f]{2}>")


class SentencePieceReader:
    """Implements `Reader`. With `is_continued`, no segment counts as the start of a text."""

    layout = ("text_model", 0)

    def __init__(self, source: Source, model: SentencePieceModel, is_continued: bool) -> None:
        self._model, self._is_continued = model, is_continued
        key = json.dumps([_VERSION, *model.edits]).encode()
        self.file = SourceFile(source.file.name, source.file.data + key, None, source.file.location)

    def read(self) -> Vocabulary:
        names, scores, types = self._model.read_pieces()
        ids = {name: token_id for token_id, name in enumerate(names)}
        unusual: dict[str, dict[str, int]] = {
            kind: {} for kind in ("unknown", "control", "user_defined", "unused", "byte")
        }
        for token_id, kind in enumerate(types):
            if kind != "normal":
                unusual[kind][names[token_id]] = token_id
        _check_pieces(names, scores, ids, unusual)
        _check_bytes(names, unusual["byte"], self._model.byte_fallback)
        if self._model.algorithm == "bpe":
            _check_bpe(ids, unusual)
        # Both algorithms run on the kernel's tables for Unigram: a trie, and the scores.
        notes = json.dumps({"type": "Unigram", "unusual": unusual})
        return Vocabulary(ids, None, notes, list(zip(names, scores, strict=True)))

    def components(self, notes: str) -> Components:
        model, unusual = self._model, json.loads(notes)["unusual"]
        special = unusual["control"] | unusual["unknown"]
        algorithm = SentencePiece(
            is_unigram=model.algorithm == "unigram",
            unknown_id=min(unusual["unknown"].values()),
            byte_fallback=model.byte_fallback,
            user_defined_ids=tuple(unusual["user_defined"].values()),
            hidden_ids=tuple((special | unusual["unused"] | unusual["byte"]).values()),
            character_map=model.character_map and checked_character_map(model.character_map),
            dummy_prefix=self._dummy_prefix(),
            trims_spaces=model.trims_spaces,
            space_ends_words=model.space_ends_words,
        )
        drops_space = model.dummy_prefix or model.trims_spaces
        edits = [Edit("join", "▁", "", "first")] if drops_space else []
        decoding = DecodeRules(
            byte_fallback=model.byte_fallback,
            edits=(*edits, Edit("replace", "▁", " ")),
            spares_added=True,
            first_has_text=model.trims_spaces,
        )
        roles = {
            role: name
            for role, name in model.roles.items()
            if name in unusual["unknown" if role == "unk_token" else "control"]
        }
        return Components(
            (),
            byte_level=False,
            algorithm=algorithm,
            decoding=decoding,
            added_tokens=special_tokens(dict(sorted(special.items(), key=lambda entry: entry[1]))),
            roles=roles,
        )

    def _dummy_prefix(self) -> Literal["always", "first", "continued", "never"]:
        if not self._model.dummy_prefix:
            return "never"
        if self._model.prefix_after_tokens:
            return "always"
        return "continued" if self._is_continued else "first"


def _check_pieces(
    names: Sequence[str],
    scores: Sequence[float],
    ids: Mapping[str, int],
    unusual: Mapping[str, Mapping[str, int]],
) -> None:
    """Decline a model that the library may refuse. It then gives the reason itself."""
    if len(ids) < len(names) or "" in ids or "\0" in "".join(names):
        raise DeclinedError("a piece is there twice, is empty, or holds a NUL")
    if len(unusual["unknown"]) != 1 or sum(map(len, unusual.values())) == len(names):
        raise DeclinedError("it has no ordinary piece, or not exactly one unknown piece")
    if not math.isfinite(sum(scores)) or max(max(scores), -min(scores)) > 1e30:
        raise DeclinedError("a score is so large that sums could overflow")
    if max(map(len, names)) > _MAX_PIECE_CHARACTERS:
        raise DeclinedError(f"a piece has more than {_MAX_PIECE_CHARACTERS} characters")
    own = unusual["user_defined"]
    for name in own:
        starts = (name[:end] for end in range(1, len(name)))
        if len(name) > _MAX_NESTED_PIECES <= sum(start in own for start in starts):
            raise DeclinedError(f"over {_MAX_NESTED_PIECES} user-defined pieces start one another")


def _check_bytes(names: Sequence[str], byte_ids: Mapping[str, int], byte_fallback: bool) -> None:
    expected = {f"<0x{byte:02X}>" for byte in range(256)} if byte_fallback else set()
    look_alike = set(filter(_BYTE_NAME.fullmatch, names)) if byte_fallback else set()
    if not byte_ids.keys() == look_alike == expected:
        raise DeclinedError("its byte pieces do not fit its setting byte_fallback")


def _check_bpe(ids: Mapping[str, int], unusual: Mapping[str, Mapping[str, int]]) -> None:
    hidden = [*unusual["control"], *unusual["unknown"], *unusual["unused"]]
    if any(len(name) == 1 for name in hidden):
        raise DeclinedError("a single character is a control, unknown or unused piece")
    # The library merges such a piece, and afterwards takes it apart again.
    for name in unusual["unused"]:
        halves = ((name[:cut], name[cut:]) for cut in range(1, len(name)))
        if any(all(len(half) == 1 or half in ids for half in pair) for pair in halves):
            raise DeclinedError(f"merging can make the unused piece {name!r:.80}")


class NormalizingBackend:
    """A model whose family first rewrites text in Python. The core then matches added tokens."""

    decodes_by_token = True

    def __init__(
        self,
        load: Callable[[bool], Any],
        normalizer: SupportsNormalization,
        is_continued: bool = False,
    ) -> None:
        """`load(is_continued)` returns the backend for the start of a text, or for later."""
        self._load, self._normalizer, self._is_continued = load, normalizer, is_continued
        self.normalize, self.align = normalizer.normalize, normalizer.align
        first = load(False)
        self.added_tokens, self.roles = first.added_tokens, first.roles
        self.vocab_size, self.get_vocab = first.vocab_size, first.get_vocab
        self.token_to_id, self.id_to_token = first.token_to_id, first.id_to_token
        self.can_emit = first.can_emit
        if not is_continued:
            self.continuation = NormalizingBackend(load, normalizer, is_continued=True)

    @cached_property
    def _engine(self) -> Any:
        return self._load(self._is_continued).with_added_tokens({})

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._engine.encode(text)
        return ids

    def encode_spans(self, text: str) -> Spans:
        spans: Spans = self._engine.encode_spans(text)
        return spans

    def encode_batch(self, texts: Sequence[str], threads: int) -> list[memoryview]:
        flat, bounds = self._engine.encode_batch(list(texts), (), (), threads)
        ids = memoryview(flat)
        return [ids[start:end] for start, end in pairwise(bounds)]

    def decode(self, ids: Sequence[int]) -> bytes:
        if self._is_continued:
            return bytes(self._load(False).decode(ids))
        return bytes(self._engine.decode_bytes(list(ids)))

    def with_sampling(self, *, seed: int | None, **strength: float | None) -> NormalizingBackend:
        return NormalizingBackend(
            cache(partial(self._sampling, seed, strength)), self._normalizer, self._is_continued
        )

    def _sampling(self, seed: int | None, strength: Mapping[str, Any], is_continued: bool) -> Any:
        # The two backends number their segments apart, so each needs a seed of its own.
        own_seed = ~seed if is_continued and seed is not None else seed
        return self._load(is_continued).with_sampling(seed=own_seed, **strength)
