"""Lays tokens over the text that they came from, for the terminal, the page and notebooks."""

import codecs
import functools
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from tokenry import AnnotatedChat, Encoding, Tokenizer
from tokenry_tools._cli.output import counted, escape


@dataclass(frozen=True)
class Token:
    id: int
    name: str
    data: bytes
    is_unknown: bool = False
    mask: int | None = None
    """In a conversation, 1 if a model learns to write the token, and 0 if it only reads it."""


@dataclass
class Span:
    """Whole characters and the tokens that cover them: several where a character is split, none
    where the tokenizer dropped the text. A token that stands for no text has an empty span."""

    text: str
    tokens: list[Token] = field(default_factory=list)

    @property
    def is_coloured(self) -> bool:
        """Whether it has tokens, and in a conversation, whether they are learnt."""
        return any(token.mask != 0 for token in self.tokens)


def find_spans(tokenizer: Tokenizer, text: str, **keywords: Any) -> list[Span]:
    token = _token_maker(tokenizer)
    if not tokenizer.supports("offsets"):
        return spans_of_bytes(map(token, tokenizer.encode(text, **keywords)))
    return _from_offsets(text, tokenizer.annotate(text, **keywords), token)


def chat_spans(tokenizer: Tokenizer, chat: AnnotatedChat) -> list[Span]:
    """Spell a conversation as the model sees it, with each token's mask."""
    masked = zip(map(_token_maker(tokenizer), chat.ids), chat.assistant_mask, strict=True)
    return spans_of_bytes(replace(token, mask=mask) for token, mask in masked)


def _token_maker(tokenizer: Tokenizer) -> Callable[[int], Token]:
    unknown = tokenizer.unk_id

    @functools.cache
    def token(id: int) -> Token:
        return Token(id, tokenizer.id_to_token(id) or "", tokenizer.token_bytes(id), id == unknown)

    return token


def _from_offsets(text: str, encoding: Encoding, token_of: Callable[[int], Token]) -> list[Span]:
    spans: list[Span] = []
    done = 0  # How much of the text the spans hold.
    for id, (start, end), sequence in zip(
        encoding.ids, encoding.offsets, encoding.sequence_ids, strict=True
    ):
        token = token_of(id)
        if sequence is None:  # From the post-processor.
            spans.append(Span("", [token]))
            continue
        start = _with_leading_spaces(text, token, start, done)
        shares_a_character = start < done and start < end
        if shares_a_character:
            spans[-1].text += text[done:end]
            spans[-1].tokens.append(token)
        else:
            if start > done:
                spans.append(Span(text[done:start]))
            spans.append(Span(text[start:end], [token]))
        done = max(done, end)
    if done < len(text):
        # Dropped text at the end comes before the post-processor's closing tokens.
        closing = next((n for n, s in enumerate(reversed(encoding.sequence_ids)) if s == 0), 0)
        spans.insert(len(spans) - closing, Span(text[done:]))
    return spans


def _with_leading_spaces(text: str, token: Token, start: int, done: int) -> int:
    """Where the token really starts: offsets may leave out the spaces at its front."""
    spaces = len(token.data) - len(token.data.lstrip(b" "))
    earliest = max(start - spaces, done)
    while start > earliest and text[start - 1] == " ":
        start -= 1
    return start


def spans_of_bytes(tokens: Iterable[Token]) -> list[Span]:
    """Without offsets, the tokens' own bytes stand in for the text."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    spans: list[Span] = []
    for token in tokens:
        if not decoder.getstate()[0]:
            spans.append(Span(""))
        spans[-1].text += decoder.decode(token.data)
        spans[-1].tokens.append(token)
    if spans:
        spans[-1].text += decoder.decode(b"", final=True)
    return spans


def pieces(span: Span) -> Iterator[tuple[str, bool]]:
    """What to print for a span, and whether each piece is our mark rather than the user's text."""
    if not span.text:
        yield _name(span.tokens[0]), True
    # A combining mark cut from its letter needs something to sit on.
    base = "◌" if span.text and unicodedata.category(span.text[0]).startswith("M") else ""
    for hidden, characters in groupby(base + span.text, _is_hidden):
        if not hidden:
            yield "".join(characters), False
            continue
        for character in characters:
            yield escape(character), True
            if character == "\n":
                yield "\n", False
    # The text alone would hide that the model never sees it.
    lost = next((token for token in span.tokens if token.is_unknown), None)
    if lost and span.text and lost.name not in span.text:
        yield f"→{_name(lost)}", True


def _name(token: Token) -> str:
    return "".join(escape(c) if _is_hidden(c) else c for c in token.name)


def _is_hidden(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp")


def count_tokens(spans: list[Span]) -> int:
    return sum(len(span.tokens) for span in spans)


def describe(spans: list[Span]) -> str:
    """Return "12 tokens", and for a conversation also how many of them are learnt."""
    masks = [token.mask for span in spans for token in span.tokens]
    tokens = counted(len(masks), "token")
    return f"{tokens}, {masks.count(1):,} to learn" if masks and None not in masks else tokens
