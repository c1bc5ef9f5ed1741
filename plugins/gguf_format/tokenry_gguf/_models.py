"""The model of a `tokenizer.json`, written as chunks of JSON.

A vocabulary and its merges can be 800,000 items. They are written a batch at a time, which keeps
the peak of memory low, and with few steps for each, which is most of a first load.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from json.encoder import encode_basestring as _quoted
from typing import Any, TypeVar

from tokenry_gguf._metadata import as_text

_Item = TypeVar("_Item")
_BATCH = 2**10
# JSON leaves this character as it is, and hardly any token has it.
_BETWEEN = b"\x7f"
_SCALES = [(10.0**places, f"e-{places}") for places in range(15, 23)]


def bpe(options: dict[str, Any], ids: Mapping[str, int], merges: Iterable[bytes]) -> list[bytes]:
    """Return a BPE model, given its merges from `from_lines` or `from_pairs`."""
    opening = dump({"type": "BPE", **options})[:-1]
    # This is twice as fast as dumping the dictionary.
    vocab = _members(f"{_quoted(name)}:{token_id}" for name, token_id in ids.items())
    return [opening, b',"vocab":{', *vocab, b'},"merges":[', *_with_commas(merges), b"]}"]


def unigram(unknown_id: int | None, scored: Iterable[tuple[str, float]]) -> list[bytes]:
    """Return a Unigram model, given each id's name and score."""
    opening = dump({"type": "Unigram", "unk_id": unknown_id})[:-1]
    vocab = _members(f"[{_quoted(name)},{_exact(score)}]" for name, score in scored)
    return [opening, b',"vocab":[', *vocab, b"]}"]


def from_lines(merges: Iterable[bytes]) -> Iterator[bytes]:
    """Write merges such as `b"he llo"` as pairs. `tokenizers` drops the line "#version s"."""
    for batch in _batches(merges):
        lines = _BETWEEN.join(batch)
        if lines.count(b" ") == lines.count(_BETWEEN) + 1 == len(batch):
            quoted = _quoted(as_text(lines)).encode()
            yield b"[%s]" % quoted.replace(b" ", b'","').replace(_BETWEEN, b'"],["')
        else:
            yield from from_pairs(_parts(as_text(line)) for line in batch)


def _parts(line: str) -> list[str]:
    """Cut a merge in two. A token may itself start with a space."""
    left, *right = line[1:].split(" ", 1)
    return [line[:1] + left, *right]


def from_pairs(merges: Iterable[Iterable[str]]) -> Iterator[bytes]:
    """Write merges such as `("he", "llo")`."""
    return (dump(batch)[1:-1] for batch in _batches(merges))


def _exact(score: float) -> str:
    """Spell a score so that `tokenizers` reads that very number, on which ties depend.

    It rounds the digits to a float and then scales them, which is off by a bit for one in seven
    of the usual spellings. Digits that are a float already, scaled back exactly, are safe.
    """
    for scale, exponent in _SCALES:
        digits = round(score * scale)
        if abs(digits) >= 2**64:
            break
        if digits / scale == score:
            return f"{digits}{exponent}"
    return repr(score)


def _members(members: Iterable[str]) -> Iterator[bytes]:
    """Yield the inside of an array or an object, given its members as JSON."""
    return _with_commas(",".join(batch).encode() for batch in _batches(members))


def _batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, _BATCH)):
        yield batch


def _with_commas(chunks: Iterable[bytes]) -> Iterator[bytes]:
    for number, chunk in enumerate(chunks):
        if number:
            yield b","
        yield chunk


def dump(value: Any) -> bytes:
    """Return a value as compact JSON."""
    text = json.dumps(value, ensure_ascii=False, check_circular=False, separators=(",", ":"))
    return text.encode()
