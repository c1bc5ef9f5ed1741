"""Coloured tokens as HTML, and the style that the pages and notebooks share."""

from collections.abc import Iterator
from html import escape
from importlib.resources import files

from tokenry_tools._cli.output import visible
from tokenry_tools._html.spans import Span, pieces

COLOURS = 5
_LONGEST_UNBROKEN = 24


def style() -> str:
    """Return the CSS. It applies only inside an element of the class `tokenry`."""
    return files(__package__).joinpath("page.css").read_text(encoding="utf-8")


def safe(text: object) -> str:
    """Return HTML that shows a user's text, with its control characters spelt out."""
    return escape(visible(text))


def draw(spans: list[Span]) -> str:
    return f'<div class="text" dir="auto">{"".join(_drawn_spans(spans))}</div>'


def _drawn_spans(spans: list[Span]) -> Iterator[str]:
    number = 0
    for span in spans:
        body = "".join(
            f"<i>{escape(piece)}</i>" if is_mark else escape(piece)
            for piece, is_mark in pieces(span)
        )
        if not span.tokens:
            yield body
            continue
        # The line breaks after the token, so that its tip hangs under the token's own line.
        after = "\n" * body.endswith("\n")
        count = f"<sup>{len(span.tokens)}</sup>" if len(span.tokens) > 1 else ""
        tip = "&#10;".join(
            f"id {token.id}  {safe(token.name)}  [{token.data.hex(' ')}]" for token in span.tokens
        )
        kind = f"c{number % COLOURS}" if span.text else "added"
        kind = kind if span.is_coloured else "read"
        kind += " long" * (len(body) > _LONGEST_UNBROKEN)
        yield f'<span class="{kind}" data-tip="{tip}">{body.removesuffix(after)}{count}</span>'
        yield after or "<wbr>"
        number += 1
