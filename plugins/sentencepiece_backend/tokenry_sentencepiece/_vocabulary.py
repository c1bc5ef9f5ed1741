"""Models that only split the text, while a file beside them gives the pieces their ids.

Marian, M2M-100 and Speech2Text have a `vocab.json`, and BARTpho has fairseq's `dict.txt`.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from tokenry.plugin import Source, SourceFile, Spans
from tokenry_sentencepiece._spans import piece_spans

if TYPE_CHECKING:
    from tokenry_sentencepiece._backend import SentencePieceBackend

    Read = Callable[[Source], SentencePieceBackend]

_LANGUAGE_CODE = re.compile(">>.*?<<", re.DOTALL)
_BYTE = re.compile("<0x([0-9A-F]{2})>")


def with_vocabulary(source: Source, read: Read) -> Renumbered:
    """Return the backend of a source text. Marian's has another for the target."""
    files = source.files
    listed = files.get("vocab.json") or files["dict.txt"]
    backend = Renumbered(source, read(source), listed)
    if "target.spm" in files:
        model = read(source._replace(file=files["target.spm"]))
        backend.target = Renumbered(source, model, files.get("target_vocab.json", listed))
    return backend


def _read_vocabulary(file: SourceFile) -> dict[str, int]:
    if file.name == "dict.txt":
        names = ["<s>", "<pad>", "</s>", "<unk>"]
        names += [line.split()[0] for line in file.lines() if line.strip()]
        if len(set(names)) < len(names):
            raise file.invalid("it lists a token twice")
        return {name: token_id for token_id, name in enumerate(names)}
    vocab = file.json()
    if not isinstance(vocab, dict) or any(type(value) is not int for value in vocab.values()):
        raise file.invalid("it does not map each token to an id")
    return vocab


class Renumbered:
    """Looks a model's pieces up by name. The text after an added token is split as any other."""

    target: Renumbered | None = None

    def __init__(self, source: Source, model: SentencePieceBackend, listed: SourceFile) -> None:
        self._model = model
        self._ids = _read_vocabulary(listed)
        self._names = {token_id: name for name, token_id in self._ids.items()}
        unknown = model.roles["unk_token"]
        if unknown not in self._ids:
            raise listed.invalid(f"it lacks the unknown token {unknown!r:.80}")
        self._unknown = self._ids[unknown]
        self._reads_code = "language_code" in source.rules
        self._capitals = "capitals" in source.rules
        self._opens_text = True
        self.roles = {"unk_token": unknown}
        self.normalize, self.align = model.normalize, model.align

    @cached_property
    def continuation(self) -> Renumbered:
        """The same, but for the space that decoding drops at the start of a text."""
        later = copy.copy(self)
        later._opens_text = False
        return later

    def get_vocab(self) -> Mapping[str, int]:
        return self._ids

    def _code(self, text: str) -> str:
        """Return Marian's `>>fr<<`, with which a text may name its target language."""
        found = _LANGUAGE_CODE.match(text) if self._reads_code else None
        return found[0] if found else ""

    def _numbered(self, pieces: list[str]) -> list[int]:
        return [self._ids.get(piece, self._unknown) for piece in pieces]

    def encode(self, text: str) -> list[int]:
        code = self._code(text)
        pieces = self._model.processor.encode_as_pieces(text[len(code) :])
        return self._numbered([code, *pieces] if code else pieces)

    def encode_spans(self, text: str) -> Spans:
        code, model = self._code(text), self._model
        spans, pieces = piece_spans(model.processor, text[len(code) :], model.space_ends_words)
        if not code:
            return spans._replace(ids=self._numbered(pieces))
        shift = len(code)
        return Spans(
            self._numbered([code, *pieces]),
            [(0, shift), *((start + shift, end + shift) for start, end in spans.offsets)],
            [0, *(word + 1 for word in spans.word_ids)],
        )

    def _bytes(self, token_id: int) -> bytes:
        name = self._names[token_id]
        if byte := _BYTE.fullmatch(name):
            return bytes.fromhex(byte[1])
        return (name.upper() if self._capitals else name).replace("▁", " ").encode()

    def decode(self, ids: Sequence[int]) -> bytes:
        data = b"".join(map(self._bytes, ids))
        return data.lstrip(b" ") if self._opens_text else data
