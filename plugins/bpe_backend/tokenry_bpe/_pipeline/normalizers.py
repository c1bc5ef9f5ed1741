"""Reads a pipeline's normalizer."""

from __future__ import annotations

from binascii import a2b_base64
from collections.abc import Iterator

from tokenry.plugin import DeclinedError
from tokenry_bpe._components import (
    Blank,
    CharacterMap,
    Drop,
    Lowercase,
    NormalForm,
    Normalizer,
    Prepend,
    Replace,
    SpaceOutChinese,
    Strip,
)
from tokenry_bpe._pipeline import fields
from tokenry_bpe._pipeline.fields import Component

# The trie is made of blocks of 256 units, so that no step of a search leaves it.
_TRIE_BLOCK_BYTES = 1024


def read_normalizers(steps: list[Component]) -> tuple[Normalizer, ...]:
    """Return the steps, with the compound ones taken apart."""
    fields.check_length(steps, "normalizer")
    return tuple(part for step in steps for part in _read_step(step))


def _read_step(step: Component) -> Iterator[Normalizer]:
    match step["type"]:
        case "NFC" | "NFD" | "NFKC" | "NFKD":
            yield NormalForm(step["type"])
        case "Lowercase":
            yield Lowercase()
        case "StripAccents":
            yield Drop("marks")
        case "BertNormalizer":
            yield from _read_bert(step)
        case "Nmt":
            yield Drop("nmt_controls")
            yield Blank("nmt_spaces")
        case "Precompiled":
            yield _read_character_map(step)
        case "Replace":
            yield Replace(fields.literal_or_regex(step), fields.text(step, "content"))
        case "Strip":
            yield Strip(fields.flag(step, "strip_left"), fields.flag(step, "strip_right"))
        case "Prepend" if step.get("prepend"):
            yield Prepend(fields.text(step, "prepend"))
        case _:
            raise fields.unknown_step(step, "normalizer")


def _read_bert(step: Component) -> Iterator[Normalizer]:
    lowercase = fields.flag(step, "lowercase")
    if fields.flag(step, "clean_text"):
        yield Drop("bert_controls")
        yield Blank("space")
    if fields.flag(step, "handle_chinese_chars"):
        yield SpaceOutChinese()
    if fields.flag(step, "strip_accents", default=lowercase):
        yield NormalForm("NFD")
        yield Drop("bert_marks")
    if lowercase:
        yield Lowercase()


def _read_character_map(step: Component) -> CharacterMap:
    try:
        data = a2b_base64(step["precompiled_charsmap"], strict_mode=True)
    except (KeyError, TypeError, ValueError):
        raise DeclinedError("its precompiled character map is damaged") from None
    return CharacterMap(checked_character_map(data))


def checked_character_map(data: bytes) -> bytes:
    """Return a precompiled character map if its outline is sound, and else decline it."""
    trie_size = int.from_bytes(data[:4], "little")
    try:
        data[4 + trie_size :].decode()
    except ValueError:
        raise DeclinedError("its precompiled character map is damaged") from None
    if not 0 < trie_size <= len(data) - 4 or trie_size % _TRIE_BLOCK_BYTES:
        raise DeclinedError("its precompiled character map is empty or cut short")
    return data
