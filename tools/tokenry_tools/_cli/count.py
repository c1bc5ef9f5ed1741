"""`count`: the tokens of whole files, or of the documents or conversations in data sets."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import click

from tokenry import Tokenizer
from tokenry_tools._cli import options
from tokenry_tools._cli.output import counted, print_json, print_table
from tokenry_tools._cli.sources import Texts
from tokenry_tools._inputs.reading import Reading
from tokenry_tools._measuring.documents import Documents, Portion
from tokenry_tools._measuring.lengths import PERCENTILES, summarize

if TYPE_CHECKING:
    from tokenry_tools._inputs.records import Chat


@click.command()
@options.tokenizer()
@options.paths
@options.reading
@click.option("--chat", is_flag=True, help="Count conversations, and the tokens that are learnt.")
@click.option(
    "--train-on",
    type=click.Choice(["all", "last", "none"]),
    help="The answers that are learnt (default: all). With none, each chat is a prompt.",
)
@click.option("--percentiles", is_flag=True, help="Also print how long the documents are.")
@click.option(
    "--max-length",
    type=click.IntRange(min=0),
    metavar="N",
    help="Also print how many documents have more than N tokens.",
)
@click.option("--by", metavar="FIELD", help="Print the lengths for each value of this field.")
@options.encoding_by_input
@click.option("--progress/--no-progress", default=None, help="By default, on a terminal.")
@options.as_json
def count(
    choice: options.Choice,
    paths: tuple[str, ...],
    text: str | None,
    gitignore: bool,
    reading: Reading,
    chat: bool,
    train_on: str | None,
    percentiles: bool,
    max_length: int | None,
    by: str | None,
    add_special_tokens: bool | None,
    parse_special: bool | None,
    progress: bool | None,
    as_json: bool,
) -> None:
    """Count the tokens of files and folders, like wc.

    With --field, --format or --chat, it counts the documents in them, as `corpus` does.
    """
    if train_on and not chat:
        raise click.UsageError("--train-on needs --chat.")
    if chat and (add_special_tokens or parse_special):
        raise click.UsageError("With --chat, the chat template puts in the special tokens.")
    texts = Texts(paths, text, gitignore)
    tokenizer = choice.load()
    if chat and not tokenizer.supports("chat"):
        tokenizer.render_chat([])  # It raises the reason, for which no record is to blame.
    train_on = (train_on or "all") if chat else None
    counter = _Counter(tokenizer, train_on, add_special_tokens, parse_special)
    wants_lengths = percentiles or max_length is not None or by is not None
    reading = replace(reading, chat=chat, group_by=by)
    total = _Tally()
    with closing(Documents(texts, reading, wants_lengths, progress)) as documents:
        for tally in documents.each_path(counter.tally, counter.count_chat if chat else None):
            total.absorb(tally)

    has_documents = any("documents" in row for row in total.files)
    if as_json:
        print_json(_as_data(total, texts, max_length, wants_lengths or has_documents))
    elif total.files or not texts.unread:
        _print_totals(total, texts)
        # A script that asked only for the count gets only that.
        if wants_lengths or (has_documents and sys.stdout.isatty()):
            _print_lengths(total, by, max_length)
    texts.exit_if_unread()


@dataclass
class _Tally:
    """A row for each file, and how many documents have each length, in all and in each group."""

    files: list[dict[str, Any]] = field(default_factory=list)
    lengths: Counter[int] = field(default_factory=Counter)
    groups: defaultdict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))

    def absorb(self, other: "_Tally") -> None:
        self.files += other.files
        self.lengths.update(other.lengths)
        for group, lengths in other.groups.items():
            self.groups[group].update(lengths)

    def sum_of(self, key: str) -> int:
        return sum(row.get(key, 0) for row in self.files)

    @property
    def has_masks(self) -> bool:
        return any("assistant_tokens" in row for row in self.files)


@dataclass(frozen=True)
class _Counter:
    tokenizer: Tokenizer
    train_on: Any
    """None for texts."""
    add_special_tokens: bool | None
    parse_special: bool | None

    def count_chat(self, chat: "Chat") -> tuple[int, int]:
        """Return the number of a conversation's tokens, and of those that are learnt."""
        messages, tools = chat
        if self.train_on == "none":
            ids = self.tokenizer.encode_chat(messages, tools=tools, add_generation_prompt=True)
            return len(ids), 0
        annotated = self.tokenizer.annotate_chat(messages, tools=tools, train_on=self.train_on)
        return len(annotated.ids), sum(annotated.assistant_mask)

    def tally(self, portions: Iterator[Portion]) -> _Tally:
        tally = _Tally()
        rows: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for portion in portions:
            row, lengths = rows[portion.path], self._lengths(portion)
            row["tokens"] += sum(lengths)
            if portion.is_data_set:
                row["documents"] += len(lengths)
            if self.train_on in ("all", "last"):
                row["assistant_tokens"] += sum(learnt for _, learnt in portion.documents)
            tally.lengths.update(lengths)
            for group, length in zip(portion.groups, lengths, strict=False):
                tally.groups[group][length] += 1
        tally.files = [{"path": path, **row} for path, row in rows.items()]
        return tally

    def _lengths(self, portion: Portion) -> list[int]:
        if self.train_on is not None:
            return [length for length, _ in portion.documents]
        return self.tokenizer.count_batch(
            portion.column,
            add_special_tokens=portion.adds_special_tokens(self.add_special_tokens),
            parse_special=self.parse_special,
        ).tolist()


def _as_data(total: _Tally, texts: Texts, max_length: int | None, has_lengths: bool) -> object:
    data: dict[str, Any] = {"files": total.files, "unread": texts.unread}
    if texts.binary:
        data["binary"] = texts.binary
    data["total"] = total.sum_of("tokens")
    if total.has_masks:
        data["assistant_tokens"] = total.sum_of("assistant_tokens")
    if has_lengths:
        data["lengths"] = summarize(total.lengths, max_length)
    if total.groups:
        groups = sorted(total.groups.items())
        data["groups"] = [{"group": name, **summarize(found, max_length)} for name, found in groups]
    return data


def _print_totals(total: _Tally, texts: Texts) -> None:
    tokens = total.sum_of("tokens")
    table = [(row["tokens"], row["path"]) for row in total.files]
    if not texts.paths:
        print(tokens)
    elif len(texts.paths) == len(table) == 1:
        print_table(table, "><")
    else:
        print_table([*table, (tokens, "total")], "><")
    if total.has_masks and tokens:
        learnt = total.sum_of("assistant_tokens")
        conversations = counted(total.lengths.total(), "conversation")
        print(f"{conversations}, with {counted(learnt, 'token')} to learn ({learnt / tokens:.1%})")


def _print_lengths(total: _Tally, by: str | None, max_length: int | None) -> None:
    keys = ["documents", "tokens", "min", *(f"p{percent}" for percent in PERCENTILES), "max"]
    table: list[list[object]] = [[by or "", *keys]]
    if max_length is not None:
        table[0].append(f"over {max_length}")
        keys.append("over_max_length")
    for name, lengths in [*sorted(total.groups.items()), ("(all)", total.lengths)]:
        summary = summarize(lengths, max_length)
        table.append([name, *("-" if summary[key] is None else summary[key] for key in keys)])
    print()
    if by is None:
        print_table([row[1:] for row in table], ">" * len(keys))
    else:
        print_table(table, "<" + ">" * len(keys))
