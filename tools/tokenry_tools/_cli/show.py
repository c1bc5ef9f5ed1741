"""`show`: the tokens of a text or a conversation, in the terminal or as a page."""

import os
from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import Any

import click

from tokenry import Tokenizer
from tokenry_tools._cli import options
from tokenry_tools._cli.output import print_json, visible, wants_colour, write_file
from tokenry_tools._cli.sources import read_one
from tokenry_tools._html.page import OPENING, Column, chat_page, text_page
from tokenry_tools._html.spans import (
    Span,
    Token,
    chat_spans,
    count_tokens,
    describe,
    find_spans,
    pieces,
)
from tokenry_tools._measuring.measurement import measure
from tokenry_tools._measuring.report import as_row
from tokenry_tools._storage.paths import locate, shown

# Pale colours of the 256, under dark text: readable on light and dark terminals alike.
_BACKGROUNDS = (153, 223, 157, 219, 229)
_INK, _MARK_INK = 16, 242


@click.command()
@options.tokenizer(several=True)
@click.argument("text", required=False)
@options.one_file
@click.option("--chat", is_flag=True, help="Show a conversation in JSON, with its mask.")
@click.option("--field", metavar="NAME", help="With --chat, the key that has the messages.")
@click.option(
    "--record",
    type=click.IntRange(min=0),
    metavar="N",
    help="With --chat, which conversation of a data set, from 0 (default: 0).",
)
@click.option(
    "--train-on",
    type=click.Choice(["all", "last"]),
    help="With --chat, the answers that the mask covers (default: all).",
)
@click.option("--html", metavar="FILE", help="Write one self-contained page to this file.")
@click.option(
    "--color",
    type=click.Choice(["auto", "always", "never"]),
    default="auto",
    help="By default, on a terminal unless NO_COLOR is set.",
)
@options.encoding
@options.as_json
def show(
    choice: options.Choice,
    text: str | None,
    file: str | None,
    chat: bool,
    field: str | None,
    record: int | None,
    train_on: Any,
    html: str | None,
    color: str,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Show how one or several tokenizers cut a text, or what a model learns from a chat."""
    if not chat and (field, record, train_on) != (None, None, None):
        raise click.UsageError("--field, --record and --train-on need --chat.")
    if chat and keywords["parse_special"]:
        raise click.UsageError("With --chat, the chat template puts in the special tokens.")
    check_page_path(html, [file] if file else [])
    tokenizers = choice.load_all()
    if chat:
        # Every command imports this module, and most have no use for the parsers.
        from tokenry_tools._measuring.conversation import read_conversation

        messages, tools = read_conversation(text, file, field, record or 0)
        columns = _chat_columns(tokenizers, messages, tools=tools, train_on=train_on or "all")
        if html is not None:
            write_file(html, chat_page(columns).encode())
    else:
        content = read_one(text, file)
        columns = [
            Column(name, tokenizer.backend, find_spans(tokenizer, content, **keywords))
            for name, tokenizer in tokenizers
        ]
        if html is not None:
            rows = [
                as_row(name, tokenizer, measure(tokenizer, [content], progress=False, **keywords))
                for name, tokenizer in tokenizers
            ]
            write_file(html, text_page(columns, rows).encode())
    if as_json:
        print_json({"tokenizers": list(map(_as_data, columns))})
    elif html is None:
        _print(columns, wants_colour(color))


def check_page_path(html: str | None, inputs: Iterable[str]) -> None:
    """Refuse an `--html` that would lose more than an earlier page. A pipe holds nothing."""
    if html is None:
        return
    if os.path.realpath(html) in map(os.path.realpath, inputs):
        raise click.UsageError("--html would replace the file that is being shown.")
    page, opening = locate(html), OPENING.encode()
    if page.is_file():
        with page.open("rb") as file:
            if file.read(len(opening)) not in (opening, b""):
                raise click.ClickException(
                    f"{shown(html)} exists, and is not a page that Tokenry wrote: choose another "
                    "name, or remove it"
                )


def _chat_columns(
    tokenizers: list[tuple[str, Tokenizer]], messages: Any, **keywords: Any
) -> list[Column]:
    columns = []
    for name, tokenizer in tokenizers:
        annotated = tokenizer.annotate_chat(messages, **keywords)
        columns.append(Column(name, tokenizer.backend, chat_spans(tokenizer, annotated)))
    return columns


def _print(columns: list[Column], colour: bool) -> None:
    draw = _coloured if colour else _ruled
    for number, column in enumerate(columns):
        if number:
            print()
        print(visible(f"{column.name} ({column.backend}): {describe(column.spans)}"))
        # `echo`, because an older Windows console shows the codes that `print` would send it.
        click.echo("".join(draw(column.spans)).removesuffix("\n"), color=colour)


def _as_data(column: Column) -> dict[str, Any]:
    spans = [
        {"text": span.text, "tokens": list(map(_token_as_data, span.tokens))}
        for span in column.spans
    ]
    count = count_tokens(column.spans)
    return {"name": column.name, "backend": column.backend, "tokens": count, "spans": spans}


def _token_as_data(token: Token) -> dict[str, Any]:
    data = {"id": token.id, "token": token.name, "bytes": token.data.hex()}
    return data if token.mask is None else data | {"mask": token.mask}


def _marked(span: Span) -> Iterator[tuple[str, bool]]:
    yield from pieces(span)
    if len(span.tokens) > 1:
        yield f"×{len(span.tokens)}", True


def _coloured(spans: list[Span]) -> Iterator[str]:
    backgrounds = cycle(_BACKGROUNDS)
    for span in spans:
        background = next(backgrounds) if span.is_coloured else None
        for piece, is_mark in _marked(span):
            if piece == "\n":  # Coloured, it would paint the rest of the line.
                yield piece
            elif is_mark:
                yield click.style(piece, fg=_MARK_INK, bg=background)
            else:
                yield click.style(piece, fg=_INK if span.is_coloured else None, bg=background)


def _ruled(spans: list[Span]) -> Iterator[str]:
    for span in spans:
        text = "".join(piece for piece, _ in _marked(span))
        if span.is_coloured:
            body = text.removesuffix("\n")
            text = f"⟦{body}⟧{text[len(body) :]}"
        yield text
