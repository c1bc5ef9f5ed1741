"""One token for each character: CANINE, MGP-STR and ESM C."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence

from tokenry.plugin import Source, Spans
from tokenry_small._vocabulary import TokenTable, spans

_SURROGATES = range(0xD800, 0xE000)
_ESMC = ["<cls>", "<pad>", "<eos>", "<unk>", *"LAGVSERTIDPKQNFYMHWCXBUZO.-|", "<mask>"]


def character_spans(text: str, ids: Sequence[int]) -> Spans:
    """Return the spans of ids that stand for one character each."""
    return spans(text, ((token_id, index, index + 1) for index, token_id in enumerate(ids)))


class CodePoints:
    """A character's id is its code point."""

    vocab_size = sys.maxunicode + 1

    def __init__(self, source: Source) -> None:
        pass

    def token_to_id(self, token: str) -> int | None:
        return ord(token) if len(token) == 1 else None

    def id_to_token(self, token_id: int) -> str | None:
        return None if token_id in _SURROGATES else chr(token_id)

    def get_vocab(self) -> Mapping[str, int]:
        return {chr(code): code for code in range(self.vocab_size) if code not in _SURROGATES}

    def encode(self, text: str) -> list[int]:
        return list(map(ord, text))

    def encode_spans(self, text: str) -> Spans:
        return character_spans(text, self.encode(text))

    def decode(self, ids: Sequence[int]) -> bytes:
        return "".join(map(chr, ids)).encode()


class Characters(TokenTable):
    """A character is looked up in a vocabulary. Each token decodes with a space after it."""

    def encode(self, text: str) -> list[int]:
        return list(map(self._id, text))

    def encode_spans(self, text: str) -> Spans:
        return character_spans(text, self.encode(text))

    def decode(self, ids: Sequence[int]) -> bytes:
        return "".join(f"{self._names[token_id]} " for token_id in ids).encode()


def characters(source: Source) -> Characters:
    """The characters of a `vocab.json`."""
    return Characters(source.file.json(), source.options["unk_token"], source.file)


def esmc(source: Source) -> Characters:
    """ESM C's amino acids, which no file lists."""
    vocab = {name: token_id for token_id, name in enumerate(_ESMC)}
    return Characters(vocab, "<unk>", source.file)
