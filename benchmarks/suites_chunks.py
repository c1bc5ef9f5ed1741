"""`split` beside semchunk, chonkie and semantic-text-splitter: speed, fullness and bad cuts."""

import ast
import re
import sysconfig
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from itertools import accumulate
from pathlib import Path
from typing import Any

from harness import Bench, Figure
from libraries import LIBRARIES, Files
from report import Table
from texts import head

Span = tuple[int, int]
Splitter = Callable[[str], list[Span]]
Count = Callable[[str], int]

PEERS = ("semchunk", "chonkie", "semantic-text-splitter")
BUDGETS = (64, 256, 512)
USUAL_BUDGET = 256


def chunks(bench: Bench) -> Iterator[Table]:
    from tokenry import get_tokenizer

    size = bench.megabytes(0.25)
    about = f"{size:g} MB that the engines have seen before, as one string or as short documents."
    same_engine = Table(
        "`split`, ms",
        f"{about} The peers count with Tokenry's engine, so only the ways of splitting differ.",
        "tokenry",
        PEERS,
        higher_is_better=False,
    )
    own_engines = Table(
        "`split` beside the peers as they are usually run, ms",
        f"{about} The peers count with tiktoken for o200k_base, and otherwise with tokenizers.",
        "tokenry",
        PEERS,
        higher_is_better=False,
    )
    fullness = Table("Chunks' fullness, %", "The mean share of the budget that a chunk has.")
    bad_cuts = Table(
        "Bad cuts",
        f"At {USUAL_BUDGET} tokens, judged by Python's and markdown-it's parsers. The source is "
        "from packages of the standard library, and the Markdown is the installed packages' "
        "READMEs, for which semantic-text-splitter uses its `MarkdownSplitter`.",
    )
    names = bench.libraries("tokenry", *PEERS)
    for files in bench.models("o200k_base", others=["gpt2", "qwen3", "bert", "t5"]):
        tokenizer = get_tokenizer(files["source"])
        count = _counter(tokenizer)
        with_our_engine = partial(_splitter, tokenizer=tokenizer)
        as_usual = partial(_usual_splitter, tokenizer=tokenizer, engine=_usual_engine(files))
        for sample, texts in _samples(bench.corpora, size):
            for budget in BUDGETS:
                label = f"{files['name']}, {sample}, {budget}"
                times, parts = _race(bench, names, with_our_engine, texts, count, budget)
                same_engine.add(label, times, 2)
                shares = {name: _fullness(parts[name], count, budget) for name in names}
                fullness.add(label, {name: Figure([share]) for name, share in shares.items()})
                if budget == USUAL_BUDGET:
                    own_engines.add(
                        label, _race(bench, names, as_usual, texts, count, budget)[0], 2
                    )
        for label, faults in _faults(names, tokenizer, count, 4 * size).items():
            figures = {name: Figure([faults[name]]) for name in names}
            bad_cuts.add(f"{files['name']}, {label}", figures)
    yield from (own_engines, same_engine, fullness, bad_cuts)


def _counter(tokenizer: Any) -> Count:
    # The peers know nothing of the tokens that a model adds, so nobody counts those.
    return lambda text: tokenizer.count(text, add_special_tokens=False, parse_special=False)


def _samples(corpora: dict[str, list[str]], megabytes: float) -> Iterator[tuple[str, list[str]]]:
    for corpus, texts in corpora.items():
        documents = head(texts, megabytes)
        yield f"{corpus}, one string", ["\n\n".join(documents)]
        yield f"{corpus}, documents", documents


def _race(
    bench: Bench,
    names: list[str],
    make_splitter: Callable[[str, int], Splitter],
    texts: list[str],
    count: Count,
    budget: int,
) -> tuple[dict[str, Figure], dict[str, list[str]]]:
    """Return each library's times, and its chunks."""
    for text in texts:
        count(text)
    times = {name: Figure() for name in names}
    parts = {}
    for _ in range(bench.runs):
        for name in names:
            # A new splitter for each run, because the peers remember what they have counted.
            split = make_splitter(name, budget)
            began = time.perf_counter()
            spans = [split(text) for text in texts]
            times[name].runs.append((time.perf_counter() - began) * 1e3)
            parts[name] = [
                text[start:end]
                for text, of_text in zip(texts, spans, strict=True)
                for start, end in of_text
            ]
    ours = parts.get("tokenry")
    if ours and ("".join(ours) != "".join(texts) or max(map(count, ours)) > budget):
        times["tokenry"].error = "the chunks do not fit, or do not join to the text"
    return times, parts


def _usual_engine(files: Files) -> Any:
    library: Any = LIBRARIES["tiktoken" if files["name"] == "o200k_base" else "tokenizers-0.23"]
    return library(files).tok


def _usual_splitter(name: str, budget: int, tokenizer: Any, engine: Any) -> Splitter:
    """Return a peer that is given a tokenizer of tiktoken or tokenizers, as its docs show."""
    if name == "tokenry":
        return _splitter(name, budget, tokenizer)
    if name == "semchunk":
        from semchunk import chunkerify

        return _spans_of(name, chunkerify(engine, budget))
    if name == "chonkie":
        from chonkie import RecursiveChunker

        return _spans_of(name, RecursiveChunker(tokenizer=engine, chunk_size=budget))
    from semantic_text_splitter import TextSplitter

    if hasattr(engine, "to_str"):
        return _spans_of(name, TextSplitter.from_huggingface_tokenizer(engine, budget))
    return _spans_of(name, TextSplitter.from_tiktoken_model("gpt-4o", budget))


def _splitter(name: str, budget: int, tokenizer: Any, markdown: bool = False) -> Splitter:
    """Return a library's splitter that counts with Tokenry's engine."""
    count = _counter(tokenizer)
    if name == "tokenry":
        return lambda text: [
            chunk[1:]
            for chunk in tokenizer.split(
                text, budget, add_special_tokens=False, parse_special=False
            )
        ]
    if name == "semchunk":
        from semchunk import chunkerify

        return _spans_of(name, chunkerify(count, budget))
    if name == "chonkie":
        return _spans_of(name, _chonkie(tokenizer, count, budget))
    from semantic_text_splitter import MarkdownSplitter, TextSplitter

    kind = MarkdownSplitter if markdown else TextSplitter
    return _spans_of(name, kind.from_callback(count, budget))


def _spans_of(name: str, peer: Any) -> Splitter:
    if name == "semchunk":
        return lambda text: peer(text, offsets=True)[1]
    if name == "chonkie":
        return lambda text: [(chunk.start_index, chunk.end_index) for chunk in peer(text)]
    return lambda text: [(at, at + len(chunk)) for at, chunk in peer.chunk_indices(text)]


def _chonkie(tokenizer: Any, count: Count, budget: int) -> Any:
    import chonkie

    class Engine(chonkie.tokenizer.Tokenizer):
        count_tokens = staticmethod(count)
        decode = staticmethod(tokenizer.decode)

        def __repr__(self) -> str:
            return "Engine()"

        def encode(self, text: str) -> Any:
            return tokenizer.encode(text, add_special_tokens=False, parse_special=False)

        tokenize = encode

    return chonkie.RecursiveChunker(tokenizer=Engine(), chunk_size=budget)


def _fullness(parts: list[str], count: Count, budget: int) -> float:
    return 100 * sum(map(count, parts)) / (len(parts) * budget)


def _faults(
    names: list[str], tokenizer: Any, count: Count, megabytes: float
) -> dict[str, Counter[str]]:
    """For each kind of fault, with the number of places at stake, how often each library has it."""
    faults: dict[str, Counter[str]] = {}
    places: Counter[str] = Counter()
    for documents, judge in ((_python_sources(), _judge_python), (_readmes(), _judge_markdown)):
        for text in head(documents, megabytes):
            for name in names:
                split = _splitter(name, USUAL_BUDGET, tokenizer, judge is _judge_markdown)
                for kind, verdicts in judge(text, split(text), count).items():
                    faults.setdefault(kind, Counter())[name] += sum(verdicts)
                    places[kind] += len(verdicts) * (name == names[0])
    return {f"{kind} (of {places[kind]:,})": counts for kind, counts in faults.items()}


def _python_sources() -> Iterator[str]:
    root = Path(sysconfig.get_path("stdlib"))
    for package in ("asyncio", "logging", "http", "email", "unittest"):
        yield from (path.read_text("utf-8") for path in sorted((root / package).glob("*.py")))


def _readmes() -> Iterator[str]:
    packages = {found.name: found.metadata for found in metadata.distributions()}
    for name, fields in sorted(packages.items()):
        is_markdown = "markdown" in fields.get("Description-Content-Type", "")
        if is_markdown and not name.startswith("tokenry") and fields.get("Description"):
            yield fields["Description"]


def _span_of_lines(text: str) -> Callable[[int, int], Span]:
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    return lambda first, after: (starts[first], min(starts[after], len(text)))


def _are_cut(text: str, units: list[Span], spans: list[Span], count: Count) -> list[bool]:
    """Say of each unit that fits in a chunk whether one starts between two of its words."""
    starts = [len(text) - len(text[start:].lstrip()) for start, _ in spans] + [len(text)]
    verdicts = []
    for start, end in units:
        unit = text[start:end]
        if count(unit) <= USUAL_BUDGET:
            following = starts[bisect_right(starts, end - len(unit.lstrip()), hi=len(spans))]
            verdicts.append(following < start + len(unit.rstrip()))
    return verdicts


def _judge_python(text: str, spans: list[Span], count: Count) -> dict[str, list[bool]]:
    lines = _span_of_lines(text)
    functions = [
        lines(node.lineno - 1, node.end_lineno or node.lineno)
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    line_starts = [text[text.rfind("\n", 0, start) + 1 : start] for start, _ in spans]
    return {
        "functions that fit and are cut": _are_cut(text, functions, spans, count),
        "chunks of source without their indentation": [part.isspace() for part in line_starts],
        "chunks of source over the budget": _are_over(text, spans, count),
    }


def _judge_markdown(text: str, spans: list[Span], count: Count) -> dict[str, list[bool]]:
    from markdown_it import MarkdownIt

    lines = _span_of_lines(text)
    tokens = MarkdownIt().enable("table").parse(text)

    def spans_of(*kinds: str) -> list[Span]:
        return [lines(*token.map) for token in tokens if token.type in kinds and token.map]

    blocks, paragraphs = spans_of("fence", "table_open"), spans_of("paragraph_open")
    heading_ends = {len(text[:end].rstrip()) for _, end in spans_of("heading_open")}
    ends = [len(text[:end].rstrip()) for _, end in spans[:-1]]
    false_stop = re.compile(r"(?:^\s*\d+|\b(?:Dr|Mrs?|e\.g|i\.e|vs))\.\Z", re.MULTILINE)
    return {
        "fenced blocks and tables that fit and are cut": _are_cut(text, blocks, spans, count),
        "paragraphs that fit and are cut": _are_cut(text, paragraphs, spans, count),
        "chunks that end on a heading": [end in heading_ends for end in ends],
        "chunks that end in `2.` or `e.g.`": [
            bool(false_stop.search(text, max(end - 20, 0), end)) for end in ends
        ],
        "chunks of Markdown over the budget": _are_over(text, spans, count),
    }


def _are_over(text: str, spans: list[Span], count: Count) -> list[bool]:
    return [count(text[start:end]) > USUAL_BUDGET for start, end in spans]
