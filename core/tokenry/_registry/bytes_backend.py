"""The built-in backend: one token for each byte of UTF-8."""

from collections.abc import Sequence

from tokenry._contract.byte_names import ALPHABET
from tokenry._contract.loader import Loader
from tokenry._contract.protocols import Spans


class BytesBackend:
    """A byte's value is its id. A word starts with the whitespace before it."""

    def get_vocab(self) -> dict[str, int]:
        return {name: byte for byte, name in enumerate(ALPHABET)}

    def encode(self, text: str) -> list[int]:
        return list(text.encode())

    def decode(self, ids: Sequence[int]) -> bytes:
        return bytes(ids)

    def encode_spans(self, text: str) -> Spans:
        offsets: list[tuple[int, int]] = []
        word_ids: list[int] = []
        word = 0
        for index, character in enumerate(text):
            word += index > 0 and character.isspace() and not text[index - 1].isspace()
            size = len(character.encode())
            offsets += [(index, index + 1)] * size
            word_ids += [word] * size
        return Spans(self.encode(text), offsets, word_ids)


LOADER = Loader("bytes", (), lambda source: source.file.format == "bytes", lambda _: BytesBackend())
