"""Chats, beside transformers' `apply_chat_template` with the same template and vocabulary."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, cycle
from pathlib import Path
from typing import Any

from harness import Bench, Figure
from report import Table
from texts import passages

Conversation = list[dict[str, Any]]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION_CHARACTERS, ANSWER_CHARACTERS = 150, 600
_CITY = {"type": "object", "properties": {"city": {"type": "string", "description": "A city"}}}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Look up", "parameters": _CITY}}
    for name in ("weather", "time", "news")
]


def _conversation(turns: int, texts: Iterator[str], calls: bool) -> Conversation:
    """Questions and answers in turn. With `calls`, every other exchange is a call and a result."""
    messages: Conversation = []
    for turn in range(turns):
        text = next(texts)
        if calls and turn % 4 == 1 and turn + 2 < turns:
            call = {"type": "function", "function": {"name": "news", "arguments": {"city": "Bern"}}}
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        elif messages and "tool_calls" in messages[-1]:
            messages.append({"role": "tool", "content": text})
        elif turn % 2:
            messages.append({"role": "assistant", "content": text})
        else:
            messages.append({"role": "user", "content": text[:QUESTION_CHARACTERS]})
    return messages


def _microseconds(call: Callable[[Conversation], Any], chats: list[Conversation]) -> float:
    started = time.perf_counter()
    for messages in chats:
        call(messages)
    return (time.perf_counter() - started) / len(chats) * 1e6


def _folders(bench: Bench) -> Iterator[tuple[str, str]]:
    for files in bench.models("qwen3"):
        source = Path(files["source"])
        yield "Qwen3", str(source.parent if source.is_file() else source)
    yield "SmolLM2", SMOL


def chat(bench: Bench) -> Iterator[Table]:
    from transformers import AutoTokenizer

    from tokenry import get_tokenizer

    count = max(4, int(bench.megabytes(1) * 40))
    note = (
        f"One call for each of {count} different conversations, from the corpora. A question has "
        f"{QUESTION_CHARACTERS} characters, and an answer or a tool's result {ANSWER_CHARACTERS}. "
        "transformers gives ids alone in both tables, and guards nothing."
    )
    tables = {
        method: Table(f"{method}, µs", note, "tokenry", ["transformers"], higher_is_better=False)
        for method in ("encode_chat", "annotate_chat")
    }
    growth = Table(
        "annotate_chat by length, µs a turn",
        "Time that grows linearly gives the same figure in each column.",
        "1,000 turns",
        ["20 turns"],
        higher_is_better=False,
    )
    samples = [passages(texts, ANSWER_CHARACTERS) for texts in bench.corpora.values()]
    texts = cycle(chain.from_iterable(zip(*samples, strict=False)))
    for model, folder in _folders(bench):
        tok, reference = get_tokenizer(folder), AutoTokenizer.from_pretrained(folder)
        cases = [(2, False), (6, False), (20, False), *[(12, True)] * (model == "Qwen3")]
        for turns, calls in cases:
            chats = [_conversation(turns, texts, calls) for _ in range(count)]
            tools = TOOLS if calls else None
            theirs = partial(reference.apply_chat_template, tools=tools, return_dict=False)
            # transformers may rebuild a pipeline from its class, so the prompts are compared.
            if tok.render_chat(chats[0], tools=tools) != theirs(chats[0], tokenize=False):
                raise AssertionError(f"{model}: the prompts differ")
            for (method, table), target in zip(tables.items(), (3, 1.5), strict=True):
                entrants = {
                    "tokenry": partial(getattr(tok, method), tools=tools),
                    "transformers": theirs,
                }
                table.add(
                    f"{model}, {turns} turns{' with tools' * calls}",
                    _race(bench, entrants, chats),
                    target,
                )
        annotate = tok.annotate_chat
        figures = {}
        for turns in (20, 1000):
            runs = _race(bench, {"ours": annotate}, [_conversation(turns, texts, False)])[
                "ours"
            ].runs
            figures[f"{turns:,} turns"] = Figure([run / turns for run in runs])
        growth.add(model, figures)
    yield from (*tables.values(), growth)


def _race(bench: Bench, entrants: dict[str, Any], chats: list[Conversation]) -> dict[str, Figure]:
    """Time the entrants in turns, after a call that lets each compile the template."""
    runs: dict[str, list[float]] = {name: [] for name in entrants}
    for call in entrants.values():
        call(chats[0])
    for _ in range(bench.runs):
        for name, call in entrants.items():
            runs[name].append(_microseconds(call, chats))
    return {name: Figure(figures) for name, figures in runs.items()}
