"""The long lists in the model of a `tokenizer.json`, written straight as JSON.

They have up to 500,000 items, so each step that an item takes shows in a first load.
"""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Raw
from msgspec.json import encode

from tokenry_gguf._metadata import as_text

_BATCH = 2**10
# JSON leaves this character as it is, and hardly any token has it.
_BETWEEN = b"\x7f"
_SCALES = [(10.0**places, b"%%de-%d" % places) for places in range(15, 23)]


def pairs(merges: list[bytes]) -> Raw:
    """Write merges such as `b"he llo"` as pairs. `tokenizers` drops the line "#version s"."""
    # Of a merge that is listed twice, llama.cpp takes the first and `tokenizers` the last.
    if len(set(merges)) < len(merges):
        merges = list(dict.fromkeys(merges))
    batches = (merges[start : start + _BATCH] for start in range(0, len(merges), _BATCH))
    return Raw(b"[%s]" % b",".join(map(_some_pairs, batches)))


def _some_pairs(merges: list[bytes]) -> bytes:
    lines = _BETWEEN.join(merges)
    if lines.count(b" ") == lines.count(_BETWEEN) + 1 == len(merges):
        quoted = encode(as_text(lines))
        return b"[%s]" % quoted.replace(b" ", b'","').replace(_BETWEEN, b'"],["')
    return encode([_parts(as_text(line)) for line in merges])[1:-1]


def _parts(line: str) -> list[str]:
    """Cut a merge in two. A token may itself start with a space."""
    left, *right = line[1:].split(" ", 1)
    return [line[:1] + left, *right]


def scored(names: Iterable[str], scores: Iterable[float]) -> Raw:
    """Write Unigram's vocabulary, given each id's name and score."""
    entries = bytearray()
    for name, score in zip(names, scores, strict=True):
        entries += b",[%s,%s]" % (encode(name), _exact(score))
    return Raw(b"[%s]" % entries[1:])


def _exact(score: float) -> bytes:
    """Spell a score so that `tokenizers` reads that very number, on which ties depend.

    It rounds the digits to a float and then scales them, which is off by a bit for one in seven
    of the usual spellings. Digits that are a float already, scaled back exactly, are safe.
    """
    for scale, spelling in _SCALES:
        digits = round(score * scale)
        if abs(digits) >= 2**64:
            break
        if digits / scale == score:
            return spelling % digits
    return repr(score).encode()
