"""`compare`: several tokenizers on the same files."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import click

from tokenry import Tokenizer
from tokenry_tools._cli import options
from tokenry_tools._cli.output import print_json, print_table, visible
from tokenry_tools._cli.sources import Texts

_CONTEXT = 20


@dataclass
class _Tally:
    name: str
    tokenizer: Tokenizer
    tokens: int = 0
    unknown: int = 0

    def add(self, text: str, **keywords: Any) -> list[int]:
        ids = self.tokenizer.encode(text, **keywords)
        self.tokens += len(ids)
        if (unknown := self.tokenizer.unk_id) is not None and unknown in ids:
            # Where the text spells the unknown token, as GPT-2's end of text, nothing was lost.
            plain = self.tokenizer.encode(text, add_special_tokens=False, parse_special=False)
            self.unknown += plain.count(unknown)
        return ids


@click.command()
@options.tokenizer(several=True)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@options.literal_text
@options.encoding
@options.as_json
def compare(
    choice: options.Choice, paths: tuple[str, ...], text: str | None, as_json: bool, **keywords: Any
) -> None:
    """Compare tokenizers, or backends of one, on the same files.

    Name further tokenizers with --with. With --backend given twice or more, it also finds the
    first place where each backend differs from the first.
    """
    texts = Texts(paths, text)
    tallies = [_Tally(name, tokenizer) for name, tokenizer in choice.load_all()]
    width = len(choice.backends)
    pairs = [(other - other % width, other) for other in range(len(tallies)) if other % width]
    found: dict[tuple[int, int], dict[str, Any]] = {}
    size = 0
    for path, content in texts:
        size += len(content.encode())
        ids = [tally.add(content, **keywords) for tally in tallies]
        for a, b in pairs:
            if (a, b) not in found and ids[a] != ids[b]:
                sides = [(tallies[i].tokenizer, ids[i]) for i in (a, b)]
                found[a, b] = {"path": path, **_locate(content, sides, keywords)}
    rows = [
        {
            "name": tally.name,
            "backend": tally.tokenizer.backend,
            "tokens": tally.tokens,
            "bytes_per_token": size / tally.tokens if tally.tokens else None,
            "unknown": tally.unknown,
        }
        for tally in tallies
    ]
    checks = [
        {
            "name": tallies[a].name,
            "backends": [tallies[i].tokenizer.backend for i in (a, b)],
            "first_difference": found.get((a, b)),
        }
        for a, b in pairs
    ]
    if as_json:
        print_json({"bytes": size, "tokenizers": rows, "backends": checks, "unread": texts.unread})
    elif size or not texts.unread:
        _print(rows, checks)
    texts.exit_if_unread()


def _locate(
    text: str, sides: list[tuple[Tokenizer, list[int]]], keywords: dict[str, Any]
) -> dict[str, Any]:
    both = enumerate(zip_longest(sides[0][1], sides[1][1]))
    index, ids = next((index, pair) for index, pair in both if pair[0] != pair[1])
    tokens = [
        None if id is None else tokenizer.id_to_token(id)
        for (tokenizer, _), id in zip(sides, ids, strict=True)
    ]
    place: dict[str, Any] = dict.fromkeys(("line", "column", "text"))
    if starts := [_start(t, text, index, keywords) for t, _ in sides if t.supports("offsets")]:
        start = min(starts)
        place = {
            "line": text.count("\n", 0, start) + 1,
            "column": start - text.rfind("\n", 0, start),
            "text": text[start : start + _CONTEXT],
        }
    return {"index": index, **place, "ids": list(ids), "tokens": tokens}


def _start(tokenizer: Tokenizer, text: str, index: int, keywords: dict[str, Any]) -> int:
    encoding = tokenizer.annotate(text, **keywords)
    if index < len(encoding.ids) and encoding.sequence_ids[index] is not None:
        return encoding.offsets[index][0]
    return max((end for _, end in encoding.offsets[:index]), default=0)


def _print(rows: list[dict[str, Any]], checks: list[dict[str, Any]]) -> None:
    table: list[list[object]] = [["tokenizer", "backend", "tokens", "bytes/token", "unknown"]]
    for row in rows:
        ratio = "-" if row["bytes_per_token"] is None else f"{row['bytes_per_token']:.2f}"
        table.append([row["name"], row["backend"], row["tokens"], ratio, row["unknown"]])
    print_table(table, "<<>>>")
    for check in checks:
        who, at = f"{check['name']}: {' and '.join(check['backends'])}", check["first_difference"]
        print()
        if at is None:
            print(visible(f"{who} give the same ids"))
            continue
        where = f", line {at['line']}, column {at['column']}: {at['text']!r}" if at["line"] else ""
        print(visible(f"{who} first differ at token {at['index']} of {at['path']}{where}"))
        sides = zip(check["backends"], at["ids"], at["tokens"], strict=True)
        print_table(
            [
                ["", b, *(("-", "(no more tokens)") if i is None else (i, repr(t)))]
                for b, i, t in sides
            ],
            "<<><",
        )
