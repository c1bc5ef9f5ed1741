"""The usual spelling of bytes as printable characters, by which byte-level tokens are named."""

import codecs

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_STAND_INS = iter(range(0x100, 0x200))
ALPHABET = "".join(chr(byte if byte in _PRINTABLE else next(_STAND_INS)) for byte in range(256))
_BYTES = {ord(character): byte for byte, character in enumerate(ALPHABET)}


def bytes_to_name(data: bytes) -> str:
    """Spell a token's bytes as byte-level BPE does: `b" am"` is `"Ġam"`."""
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def name_to_bytes(name: str) -> bytes | None:
    """Undo `bytes_to_name`, or return None if the name has a character that spells no byte."""
    try:
        return codecs.charmap_encode(name, "strict", _BYTES)[0]
    except UnicodeEncodeError:
        return None
