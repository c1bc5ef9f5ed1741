"""The pages that `show` and `compare` write. They have no script, and may load nothing."""

from dataclasses import dataclass

from tokenry_tools._html.chart import chart
from tokenry_tools._html.spans import Span, describe
from tokenry_tools._html.tokens import draw, safe, style
from tokenry_tools._measuring.report import Row

OPENING = """<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tokens: """
"""How each of our pages starts, and so how an earlier one is known."""
_REST = """{title}</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ margin: 1.25rem; }}
{style}</style>
</head>
<body class="tokenry">
{body}
</body>
</html>
"""
_ABOUT_TEXT = """Point at a token for its id and bytes. A small number counts the tokens that share
a character. Text without colour has no token; a dashed box is a token without text."""
_ABOUT_CHAT = """A model learns to write the coloured tokens, and only reads the grey ones. Point at
a token for its id and bytes."""
# A chart of more groups than this cannot be read. The table and the JSON have them all.
_MOST_GROUPS = 60


@dataclass(frozen=True)
class Column:
    name: str
    backend: str
    spans: list[Span]


def text_page(columns: list[Column], rows: list[Row]) -> str:
    """Return a chart of each tokenizer's measurement, above its tokens."""
    return _page([column.name for column in columns], chart(rows) + _columns(columns, _ABOUT_TEXT))


def chat_page(columns: list[Column]) -> str:
    """Return a conversation with its mask, for each tokenizer."""
    return _page([column.name for column in columns], _columns(columns, _ABOUT_CHAT))


def measurements_page(totals: list[Row], group_rows: list[Row], by: str | None) -> str:
    """Return a chart for all documents, and one for the groups."""
    texts, size = totals[0]["texts"], totals[0]["bytes"]
    body = f"<h2>All documents</h2><p>Documents: {texts:,}. Bytes: {size:,}.</p>{chart(totals)}"
    if group_rows:
        sizes = {row["group"]: row["bytes"] for row in group_rows}
        largest = set(sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_GROUPS])
        body += f"<h2>By {safe(by)}</h2>"
        if len(largest) < len(sizes):
            body += f"<p>The {len(largest)} largest of {len(sizes):,} groups.</p>"
        body += chart([row for row in group_rows if row["group"] in largest])
    return _page([row["name"] for row in totals], body)


def _page(names: list[str], body: str) -> str:
    return OPENING + _REST.format(title=safe(", ".join(names)), style=style(), body=body)


def _columns(columns: list[Column], about: str) -> str:
    sections = "\n".join(
        f"<section><h2>{safe(column.name)}</h2>"
        f"<p>{describe(column.spans)} · {safe(column.backend)}</p>{draw(column.spans)}</section>"
        for column in columns
    )
    return f"<header>{about}</header>\n<main>\n{sections}\n</main>"
