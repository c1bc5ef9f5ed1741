"""Writes `tokenry_bpe/unicode.txt` by asking tiktoken and `tokenizers` about every code point."""

import unicodedata
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import tiktoken
from tokenizers import pre_tokenizers

CATEGORIES = (
    "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co Cn"
)
SCRIPTS = "Arabic Cyrillic Devanagari Greek Han Hangul Hebrew Hiragana Katakana Latin Thai"
HEADER = """\
# Sets of code points, in hexadecimal, for both engines. Written by scripts/write_unicode.py.
# Categories, scripts, space and word: Unicode 16, as in the regexes of tiktoken and tokenizers.
# digits, punctuation: what the Digits and Punctuation pre-tokenizers of tokenizers split on.
# nfc_known: assigned in Unicode 9, the version of NFC in tokenizers.
# nfc_active: those that NFC may replace, reorder, or combine with the character before.
"""
EVERYTHING = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)


def matching(pattern: str) -> str:
    """Return the characters that tiktoken's regex matches: it drops all others."""
    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding("probe", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return encoding.decode(encoding.encode_ordinary(EVERYTHING))


def isolated(splitter: pre_tokenizers.PreTokenizer) -> list[str]:
    """Return the characters that a pre-tokenizer cuts out from between letters."""
    pieces = splitter.pre_tokenize_str("aa".join(["", *EVERYTHING, ""]))
    return [piece for piece, _ in pieces if len(piece) == 1]


def active(known: str) -> list[str]:
    """Return the characters before which NFC cannot start afresh, or that it changes."""
    decomposed = (unicodedata.normalize("NFD", character) for character in known)
    seconds = {
        part for parts in decomposed if len(unicodedata.normalize("NFC", parts)) == 1
        for part in parts[1:]
    }  # fmt: skip
    return [
        character
        for character in known
        if character in seconds
        or unicodedata.combining(character)
        or unicodedata.normalize("NFC", character) != character
    ]


def line(name: str, characters: Iterable[str]) -> str:
    """Spell a set as its name and its ranges."""
    runs = groupby(enumerate(map(ord, characters)), key=lambda item: item[1] - item[0])
    codes = ([code for _, code in run] for _, run in runs)
    spelt = (f"{run[0]:x}-{run[-1]:x}" if run[1:] else f"{run[0]:x}" for run in codes)
    return f"{name} {' '.join(spelt)}\n"


def main() -> None:
    """Write the file."""
    known = matching(r"\p{Age=9.0}")
    names = f"{CATEGORIES} {SCRIPTS}".split()
    sets: dict[str, Iterable[str]] = {name: matching(rf"\p{{{name}}}") for name in names}
    sets["space"] = matching(r"\s")
    sets["word"] = matching(r"\w")
    sets["digits"] = isolated(pre_tokenizers.Digits(individual_digits=True))
    sets["punctuation"] = isolated(pre_tokenizers.Punctuation())
    sets["nfc_known"] = known
    sets["nfc_active"] = active(known)
    path = Path(__file__).parent.parent / "tokenry_bpe" / "unicode.txt"
    path.write_text(HEADER + "".join(line(name, members) for name, members in sets.items()))


if __name__ == "__main__":
    main()
