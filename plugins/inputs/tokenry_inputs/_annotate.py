"""From texts or lists of words to an `Encoding`, whole or in windows."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from tokenry import Encoding, LengthError, OptionError, UnsupportedFeatureError
from tokenry.plugin import (
    WHITESPACE,
    ParseSpecial,
    Slot,
    Spans,
    TokenCodec,
    refuse_mapping,
    token_ids,
)
from tokenry_inputs._encoding import LazyEncoding, Part

Text = str | Sequence[str]
# What trimming takes off a token's name: whitespace, and the byte-level spelling of a space.
_SPACES = "".join(WHITESPACE) + "Ġ"


def annotate(
    codec: TokenCodec, text: Text, pair: Text | None, wrap: bool, parse: ParseSpecial
) -> Encoding:
    """Encode a text or a pair. `wrap` says whether the post-processor's tokens go around it."""
    texts = _encode_sample(codec, text, pair, parse)
    return LazyEncoding(
        fill(slots(codec, len(texts), wrap), texts), codec.id_to_token, codec.token_bytes
    )


def windows(
    codec: TokenCodec,
    text: Text,
    pair: Text | None,
    max_length: int,
    overlap: int,
    wrap: bool,
    parse: ParseSpecial,
) -> list[Encoding]:
    """Encode a text or a pair in windows over the last text."""
    if operator.index(overlap) < 0:
        raise OptionError(f"overlap must not be negative, and is {overlap}.")
    *repeated, last = _encode_sample(codec, text, pair, parse)
    row_slots = slots(codec, len(repeated) + 1, wrap)
    added_around = len(token_ids(row_slots))
    in_first = sum(len(spans.ids) for spans in repeated)
    room = operator.index(max_length) - added_around - in_first
    if len(last.ids) > room and room <= overlap:
        raise LengthError(
            f"There is no room for a window: max_length={max_length}, less {in_first} tokens of "
            f"the first text and {added_around} special tokens, leaves {room}, which must be more "
            f"than overlap={overlap}. Raise max_length, lower overlap or shorten the first text."
        )
    return [
        LazyEncoding(fill(row_slots, [*repeated, window]), codec.id_to_token, codec.token_bytes)
        for window in slide(last, room, overlap)
    ]


def _encode_sample(
    codec: TokenCodec, text: Text, pair: Text | None, parse: ParseSpecial
) -> list[Spans]:
    texts = [text] if pair is None else [text, pair]
    return [encode_row(codec, each, parse) for each in texts]


def slots(codec: TokenCodec, texts: int, wrap: bool) -> tuple[Slot, ...]:
    """Return the post-processor for one text or two, with or without its tokens."""
    single, pair, _ = codec.settings.post_processor
    return _checked_slots(single if texts == 1 else pair, texts, bool(wrap))


@lru_cache(maxsize=64)
def _checked_slots(found: tuple[Slot, ...], texts: int, wrap: bool) -> tuple[Slot, ...]:
    for_texts = tuple(slot for slot in found if isinstance(slot[0], str))
    if sorted(what for what, _ in for_texts) != ["A", "B"][:texts]:
        raise UnsupportedFeatureError(
            "This model's post-processor has no place for a pair. Give one text."
        )
    return found if wrap else for_texts


# On a line of text, making these anew would take longer than encoding does.
_special_token = lru_cache(maxsize=64)(Part.outside_text)


def fill(row_slots: Sequence[Slot], texts: Sequence[Spans]) -> list[Part]:
    """Put one or two encoded texts into a post-processor."""
    parts = []
    for what, type_id in row_slots:
        if isinstance(what, str):
            sequence = "AB".index(what)
            parts.append(Part(texts[sequence], sequence, type_id))
        else:
            parts.append(_special_token(what, type_id))
    return parts


def cut(spans: Spans, part: slice) -> Spans:
    """Return some of a text's tokens."""
    return Spans(spans.ids[part], spans.offsets[part], spans.word_ids[part])


def slide(spans: Spans, size: int, overlap: int, *, backwards: bool = False) -> list[Spans]:
    """Cut a text into windows of `size` tokens, which must be more than `overlap` if it is cut."""
    length = len(spans.ids)
    if length <= size:
        return [spans]
    starts = range(0, length - overlap, size - overlap)
    if backwards:
        return [cut(spans, slice(max(length - at - size, 0), length - at)) for at in starts]
    return [cut(spans, slice(at, at + size)) for at in starts]


def encode_row(codec: TokenCodec, text: Text, parse: ParseSpecial, offsets: bool = True) -> Spans:
    """Encode a text or a list of words, without the post-processor."""
    if isinstance(text, str):
        return _trimmed(codec, _untrimmed_spans(codec, text, parse), text)
    refuse_mapping(text, "words")
    if isinstance(text, bytes) or not isinstance(text, Iterable):
        raise TypeError(f"A text is a str or a list of words, not {type(text).__name__}")
    ids: list[int] = []
    in_words: list[tuple[int, int]] = []
    word_ids: list[int] = []
    for number, word in enumerate(text):
        if not isinstance(word, str):
            raise TypeError(f"A word must be a str, not {type(word).__name__}")
        spans = _encode_word(codec, word, parse, offsets)
        ids += spans.ids
        in_words += spans.offsets
        word_ids += [number] * len(spans.ids)
    return Spans(ids, in_words, word_ids)


def _untrimmed_spans(codec: TokenCodec, text: str, parse: ParseSpecial) -> Spans:
    if not codec.backend.has_offsets:
        raise UnsupportedFeatureError(
            f"The backend {codec.backend.name!r} does not support 'offsets'. "
            "Ask supports('offsets') beforehand, or use another backend."
        )
    engine = codec.engine_for(parse)
    try:
        return engine.encode_spans(text)
    except BaseException as error:
        spans = codec.retry(engine.encode_spans, text, error)
    # Two surrogates that form a pair were encoded as one character.
    characters = re.finditer("(?s)[\ud800-\udbff][\udc00-\udfff]|.|$", text)
    starts = [character.start() for character in characters]
    return spans._replace(offsets=[(starts[start], starts[end]) for start, end in spans.offsets])


def _encode_word(codec: TokenCodec, word: str, parse: ParseSpecial, offsets: bool) -> Spans:
    """Encode a word as it is in running text, with offsets within the word."""
    gets_space = word != "" and not word.startswith(" ") and _words_need_space(codec)
    text = " " + word if gets_space else word
    spans = (
        _untrimmed_spans(codec, text, parse)
        if offsets
        else Spans(codec.encode(text, parse), [], ())
    )
    if gets_space:
        spans = _hide_space(codec, spans)
    return _trimmed(codec, spans, word) if offsets else spans


def _words_need_space(codec: TokenCodec) -> bool:
    """Say whether a word in running text has a space that the backend does not put in itself."""

    def opens_with_space(text: str) -> bool:
        return b"".join(map(codec.token_bytes, codec.encode(text, False))).startswith(b" ")

    if "words_need_space" not in codec.memo:
        codec.memo["words_need_space"] = opens_with_space(" a") and not opens_with_space("a")
    return bool(codec.memo["words_need_space"])


def _hide_space(codec: TokenCodec, spans: Spans) -> Spans:
    """Take the space that we put before a word out of its offsets."""
    ids = spans.ids
    # A word that opens with an added token takes no space of its own.
    if len(ids) > 1 and ids[1] in codec.added_names and codec.token_bytes(ids[0]) == b" ":
        spans = cut(spans, slice(1, None))
    offsets = [(max(start - 1, 0), max(end - 1, 1)) for start, end in spans.offsets]
    return spans._replace(offsets=offsets)


def _trimmed(codec: TokenCodec, spans: Spans, text: str) -> Spans:
    """Take spaces off offsets, as `tokenizers` does, but never a space that the text lacks."""
    in_engine = getattr(codec.plain_engine, "trim_offsets", None)
    for spares_first in codec.settings.post_processor.trims:
        offsets = in_engine(spans.ids, spans.offsets, text, spares_first) if in_engine else None
        if offsets is None:
            offsets = _trim_once(codec, spans, text, spares_first)
        spans = spans._replace(offsets=offsets)
    return spans


def _trim_once(
    codec: TokenCodec, spans: Spans, text: str, spares_first: bool
) -> list[tuple[int, int]]:
    """Return trimmed offsets. With `spares_first`, the token that opens the text keeps a space."""
    known = codec.memo.setdefault("spaces", {})
    offsets = []
    for index, (token_id, (start, end)) in enumerate(zip(spans.ids, spans.offsets, strict=True)):
        if token_id in known:
            leading, trailing = known[token_id]
        elif token_id in codec.added_names:
            # It may have taken whitespace with it, which its name does not show.
            leading, trailing = _count_spaces(text[start:end])
        else:
            name = codec.id_to_token(token_id) or ""
            leading, trailing = known[token_id] = _count_spaces(name)

        if leading and start < end:
            opens_text = index == 0 or start == 0
            is_spared = spares_first and opens_text and leading == 1
            if is_spared or text[start] not in _SPACES:
                leading -= 1  # that space is the backend's prefix
            start = min(start + leading, end)
        if trailing and end >= trailing:
            end = max(end - trailing, start)
        offsets.append((start, end))
    return offsets


def _count_spaces(token: str) -> tuple[int, int]:
    """Return how many spaces a token opens with, and how many it ends with."""
    return len(token) - len(token.lstrip(_SPACES)), len(token) - len(token.rstrip(_SPACES))
