"""What some families' code does to their vocabulary as it reads the file.

Each function takes the file's bytes and the config's added tokens by id, and returns the file
that says the same without the code. It passes a damaged file on, for its backend to explain.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

# A SentencePiece model is a protobuf that starts with its pieces. Each is the byte 0x0A, a length,
# and then fields: the name behind 0x0A and its length, the score behind 0x15, the type behind 0x18.
_LENGTH_FOLLOWS = b"\x0a"
_UNUSED_PIECE = re.compile(rb"\x0a.\[UNUSED_TOKEN_\d+\](\x15.{4})?(?:\x18.)?", re.DOTALL)
_CONTROL_TYPE = b"\x18\x03"


def renumber_ranks(data: bytes, added: Mapping[int, str]) -> bytes:
    """Hunyuan numbers its tokens by counting lines, and passes over a token that comes again."""
    lines = [line.split() for line in data.splitlines() if line.strip()]
    if any(len(fields) != 2 for fields in lines):
        return data
    tokens = dict.fromkeys(token for token, _ in lines)
    return b"".join(b"%b %d\n" % (token, rank) for rank, token in enumerate(tokens))


def rename_unused_pieces(data: bytes, added: Mapping[int, str]) -> bytes:
    """InternLM2's config gives names such as `<|im_start|>` to the ids of spare pieces.

    They become control pieces, so that text spells them by neither name.
    """
    parts: list[bytes] = []
    position = 0
    while data.startswith(_LENGTH_FOLLOWS, position):
        length, start = _read_varint(data, position + 1)
        piece, end = data[position : start + length], start + length
        name = added.get(len(parts))
        if name and (unused := _UNUSED_PIECE.fullmatch(data, start, end)):
            score = unused[1] or b""
            piece = _with_length(_with_length(name.encode()) + score + _CONTROL_TYPE)
        parts.append(piece)
        position = end
    return b"".join(parts) + data[position:]


def _read_varint(data: bytes, position: int) -> tuple[int, int]:
    """Return a number that is written seven bits to a byte, lowest first, and where it ends."""
    number = 0
    for count, byte in enumerate(data[position : position + 5]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, position + count + 1
    return 0, len(data)


def _with_length(field: bytes) -> bytes:
    header, length = bytearray(_LENGTH_FOLLOWS), len(field)
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + field
