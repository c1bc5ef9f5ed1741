"""Texts that exercise a tokenizer's vocabulary, its splitting and its added tokens."""

from __future__ import annotations

import random
from collections.abc import Iterator

from tokenry_pretrained._saving.parts import TokenizerParts

# One or more of each kind of text that some normaliser or split pattern treats in its own way.
_ATOMS = (
    *("a", "the", "The", "THE", "camelCase", "HTMLParser", "Zürich", "ÉCOLE", "ß", "İ", "ǅ", "ʰ"),
    *("'s", "'S", "'t", "'re", "'LL", "'ſ", "'", "''", "``", "’"),
    *(" ", " ", " ", "  ", "   ", " " * 17, " " * 41, "\t", "\n", "\n\n", "\r\n", "\r", "\v", "\f"),
    *("\x85", "\xa0", "\u2003", "\u2028", "\u3000", "\u200b", "\u200d", "\ufeff", "\xad", "▁"),
    *("0", "12", "123", "1234", "1234567890", "1,", "3.14", "٣٤", "²", "½", "Ⅷ", "１２"),
    *'!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~…。，—“¿€™～¨',
    *("...", "//", "<0x41>", "\x00", "\x01", "\x1c", "\x7f", "\ufffd", "\ue000", "\u0378"),
    *("Привет", "ΟΔΟΣ", "العَرَبية", "हिन्दी", "ทำไม่", "中文", "𠀀", "あ", "カー", "한국어"),
    *("ﬁ", "Ａ", "𝐀", "ｶﾞ", "ㅎㅏ", "\u1112\u1161\u11ab", "\u212b"),
    *("\u0301", "e\u0301", "e\u0323\u0302", "ê\u0323", "😀", "👍🏽", "❤\ufe0f", "🇩🇪"),
)
_BESIDE_ADDED = ("", "a", "The", " ", " the", "the ", "  ", "\n", "1", ".", "é")
_MIXTURES = 10_000
_MOST_ADDED = 100
_TOKENS_IN_A_ROW = 6


def generated_texts(parts: TokenizerParts) -> Iterator[str]:
    """Yield the same texts for the same tokenizer, the short ones first."""
    draw = random.Random(0)
    yield from _ATOMS
    for _ in range(_MIXTURES):
        yield "".join(draw.choices(_ATOMS, k=draw.randint(2, 8)))

    added = list(parts.added_ids)
    yield from added
    for token in draw.sample(added, min(len(added), _MOST_ADDED)):
        for beside in _BESIDE_ADDED:
            yield from (token + beside, beside + token, token + beside + draw.choice(added))

    # Each token has to form alone, and then against the claims of its neighbours.
    ordinary = sorted(set(parts.backend.vocab.values()) - set(parts.added_names))
    tokens = [_completed(parts.backend.token_bytes(token_id)) for token_id in ordinary]
    yield from tokens
    # Some models take a piece that is a token as it is. One character more makes them merge it.
    yield from (token + token[-1:] for token in tokens)
    draw.shuffle(tokens)
    for start in range(0, len(tokens), _TOKENS_IN_A_ROW):
        yield "".join(tokens[start : start + _TOKENS_IN_A_ROW])


def _completed(data: bytes) -> str:
    """Return a text that holds a token's bytes, which may start or end inside a character."""
    for before in (b"", b"\xc3", b"\xe4", b"\xe4\xb8", b"\xf0"):
        for after in (b"", b"\xa0", b"\xa0\xa0", b"\x9f\x98\x80", b"\x80\x80"):
            try:
                return (before + data + after).decode()
            except UnicodeDecodeError:
                continue
    return data.decode(errors="ignore")
