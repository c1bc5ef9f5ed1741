"""`compare`: several tokenizers on the same files or data sets."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import click

from tokenry import Tokenizer
from tokenry_tools._cli import options
from tokenry_tools._cli.output import print_json, print_table, visible, write_file
from tokenry_tools._cli.show import check_page_path
from tokenry_tools._cli.sources import Texts
from tokenry_tools._html.page import measurements_page
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._measuring.documents import Documents, Portion
from tokenry_tools._measuring.measurement import Meter
from tokenry_tools._measuring.report import FIGURES, Row, as_row

_CONTEXT = 20


@click.command()
@options.tokenizer(several=True)
@options.paths
@options.reading
@click.option("--by", metavar="FIELD", help="Give rows for each value of this field, such as lang.")
@click.option("--html", metavar="FILE", help="Also write a page with a chart to this file.")
@options.encoding_by_input
@click.option("--progress/--no-progress", default=None, help="By default, on a terminal.")
@options.as_json
def compare(
    choice: options.Choice,
    paths: tuple[str, ...],
    text: str | None,
    gitignore: bool,
    reading: Reading,
    by: str | None,
    html: str | None,
    progress: bool | None,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Compare tokenizers, or backends of one, on the same files or data sets.

    Name further tokenizers with --with. With --backend given twice or more, it also finds the
    first place where each backend differs from the first.
    """
    check_page_path(html, paths)
    texts = Texts(paths, text, gitignore)
    entrants = [_Entrant(name, tokenizer) for name, tokenizer in choice.load_all()]
    checks = _backend_checks(entrants, len(choice.backends))
    tally = partial(_measure, entrants, checks, **keywords)
    with closing(Documents(texts, replace(reading, group_by=by), True, progress)) as documents:
        for meters in documents.each_path(tally):
            for (entrant, group), meter in meters.items():
                entrant.absorb(group, meter)

    totals = [entrant.row(None) for entrant in entrants]
    groups = sorted(group for group in entrants[0].meters if group is not None)
    rows = [entrant.row(group) for group in groups for entrant in entrants]
    results = [check.as_data() for check in checks]
    has_result = totals[0]["texts"] or not texts.unread
    if html is not None and has_result:
        write_file(html, measurements_page(totals, rows, by).encode())
    if as_json:
        data = {"bytes": totals[0]["bytes"], "tokenizers": totals, "backends": results}
        print_json(data | ({"groups": rows} if by else {}) | {"unread": texts.unread})
    elif has_result:
        _print_rows([*rows, *totals], by)
        for result in results:
            _print_check(result)
    texts.exit_if_unread()


class _Entrant:
    """A tokenizer, with a meter for each group. That of None has all documents."""

    def __init__(self, name: str, tokenizer: Tokenizer) -> None:
        self.name, self.tokenizer = name, tokenizer
        self.meters: defaultdict[str | None, Meter] = defaultdict(lambda: Meter(tokenizer))

    def absorb(self, group: str | None, meter: Meter) -> None:
        for key in {group, None}:
            self.meters[key].absorb(meter)

    def row(self, group: str | None) -> Row:
        row = as_row(self.name, self.tokenizer, self.meters[group].result())
        return row if group is None else {"group": group, **row}


@dataclass
class _Check:
    """Two backends of one tokenizer, and where they first differ."""

    first: _Entrant
    other: _Entrant
    difference: dict[str, Any] | None = None

    def look(self, portion: Portion, keywords: dict[str, Any]) -> None:
        if self.difference is not None:
            return
        texts, tokenizers = portion.documents, (self.first.tokenizer, self.other.tokenizer)
        first, other = (tokenizer.encode_batch(texts, **keywords) for tokenizer in tokenizers)
        if first != other:
            number = next(at for at in range(len(texts)) if first[at] != other[at])
            sides = list(zip(tokenizers, (first[number], other[number]), strict=True))
            self.difference = {"path": portion.path, **_locate(texts[number], sides, keywords)}
            if portion.is_data_set:
                self.difference["record"] = portion.records[number]

    def as_data(self) -> dict[str, Any]:
        return {
            "name": self.first.name,
            "backends": [self.first.tokenizer.backend, self.other.tokenizer.backend],
            "first_difference": self.difference,
        }


def _backend_checks(entrants: list[_Entrant], backends: int) -> list[_Check]:
    """Each name's first backend against each of its others."""
    checks = []
    for start in range(0, len(entrants), backends):
        first, *others = entrants[start : start + backends]
        checks += [_Check(first, other) for other in others]
    return checks


def _measure(
    entrants: list[_Entrant],
    checks: list[_Check],
    portions: Iterator[Portion],
    add_special_tokens: bool | None,
    parse_special: bool | None,
) -> dict[tuple[_Entrant, str | None], Meter]:
    """Measure one path, in meters of its own, since it counts only if all of it can be read."""
    meters: dict[tuple[_Entrant, str | None], Meter] = {}
    for portion in portions:
        adds = portion.adds_special_tokens(add_special_tokens)
        groups: defaultdict[str | None, list[str]] = defaultdict(list)
        for text, group in zip_longest(portion.documents, portion.groups):
            groups[group].append(text)
        for group, texts in groups.items():
            for entrant in entrants:
                meter = meters.setdefault((entrant, group), Meter(entrant.tokenizer))
                meter.add(texts, adds, parse_special)
        for check in checks:
            check.look(portion, {"add_special_tokens": adds, "parse_special": parse_special})
    return meters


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
    with_offsets = [tokenizer for tokenizer, _ in sides if tokenizer.supports("offsets")]
    if starts := [_start(tokenizer, text, index, keywords) for tokenizer in with_offsets]:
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


def _print_rows(rows: list[Row], by: str | None) -> None:
    table: list[list[object]] = [[by, "tokenizer", "backend", "tokens"]]
    table[0] += [figure.heading for figure in FIGURES]
    for row in rows:
        labels = [row.get("group", "(all)"), row["name"], row["backend"], row["tokens"]]
        table.append([*labels, *(figure.of(row) for figure in FIGURES)])
    align = "<<<>" + ">" * len(FIGURES)
    first = 0 if by else 1
    print_table([row[first:] for row in table], align[first:])


def _print_check(check: dict[str, Any]) -> None:
    who, at = f"{check['name']}: {' and '.join(check['backends'])}", check["first_difference"]
    print()
    if at is None:
        print(visible(f"{who} give the same ids"))
        return
    where = f"token {at['index']} of {at['path']}"
    if "record" in at:
        where += f", record {at['record']}"
    if at["line"]:
        where += f", line {at['line']}, column {at['column']}: {at['text']!r}"
    print(visible(f"{who} first differ at {where}"))
    table = []
    for backend, id, token in zip(check["backends"], at["ids"], at["tokens"], strict=True):
        if id is None:
            table.append(["", backend, "-", "(no more tokens)"])
        else:
            table.append(["", backend, id, repr(token)])
    print_table(table, "<<><")
