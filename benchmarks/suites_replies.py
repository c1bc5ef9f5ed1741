"""What a server pays for each step of a stream, and for each new prompt of a long chat."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from harness import Bench, Figure
from report import Table

STEPS_PER_MEGABYTE = 250_000
WINDOW = 8192
Step = Callable[[int], object]


def replies(bench: Bench) -> Iterator[Table]:
    from tokenry import get_tokenizer

    for files in bench.models("qwen3"):
        load = functools.partial(get_tokenizer, Path(files["source"]).parent)
        steps = int(bench.megabytes(0.4) * STEPS_PER_MEGABYTE)
        tok, samples = load(), {}
        for name, documents in bench.corpora.items():
            text = "\n".join(documents)[: steps * 6]
            samples[name] = tok.encode(text, parse_special=False)[:steps]
        yield from _steps(bench.runs, load, files["json"], samples)
        yield _prompts(bench.runs, tok, next(iter(samples.values())))


def _steps(
    runs: int, load: Callable[[], Any], path: str, samples: dict[str, list[int]]
) -> Iterator[Table]:
    from tokenizers import Tokenizer
    from tokenizers.decoders import DecodeStream

    peer = Tokenizer.from_file(path)
    note = "Qwen3, one id a step. A tokenizer that is new has met none of the ids before."
    decoding = Table(
        "A step of `decode_stream`, ns", note, "tokenry", ["tokenizers"], higher_is_better=False
    )
    reading = Table(
        "A step of `reply_stream`, ns",
        f"{note} The target is 3 times a step of `decode_stream` at most.",
        "reply_stream",
        ["decode_stream"],
        higher_is_better=False,
    )

    def peers_step() -> Step:
        return functools.partial(DecodeStream(skip_special_tokens=False).step, peer)

    for name, ids in samples.items():
        tok = load()
        tok.reply_stream()  # The format is learnt once, and no step pays for that.
        stopping = functools.partial(tok.decode_stream, stop=["\nUser:", "</answer>"])
        theirs = _per_step(runs, ids, peers_step)
        for label, times in ((f"{name}, new tokenizer", 1), (name, runs)):
            decoded = _per_step(times, ids, _stepper(tok.decode_stream))
            read = _per_step(times, ids, _stepper(tok.reply_stream))
            decoding.add(label, {"tokenry": decoded, "tokenizers": theirs}, 1)
            reading.add(label, {"reply_stream": read, "decode_stream": decoded}, 0.33)
        stopped = _per_step(runs, ids, _stepper(stopping))
        decoding.add(f"{name}, stop strings", {"tokenry": stopped, "tokenizers": theirs}, 1)
    yield decoding
    yield reading


def _prompts(runs: int, tok: Any, ids: list[int]) -> Table:
    note = (
        "Qwen3, with messages of 100 tokens. By hand is `encode_chat` of the whole chat; for "
        f"`fit_chat`, once for each round that is dropped to fit {WINDOW} tokens."
    )
    table = Table(
        "A long chat's next prompt, ms", note, "tokenry", ["by hand"], higher_is_better=False
    )

    def encode(messages: Sequence[Any]) -> Any:
        return tok.encode_chat(messages, add_generation_prompt=True)

    def chat(length: int) -> list[dict[str, str]]:
        starts = (index * 100 % max(len(ids) - 100, 1) for index in range(length))
        texts = [tok.decode(ids[start : start + 100]) for start in starts]
        roles = ["system", *["user", "assistant"] * length]
        return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]

    def fit_by_hand(messages: list[Any]) -> None:
        while len(encode(messages)) > WINDOW:
            messages = [messages[0], *messages[3:]]

    for length in (4, 402):
        messages = chat(length)
        history = tok.encode_chat(messages[:-1])
        figures = {
            "tokenry": _milliseconds(runs, tok.continue_chat, history, messages[-1:]),
            "by hand": _milliseconds(runs, encode, messages),
        }
        table.add(f"`continue_chat`, {length} messages", figures)
    figures = {
        "tokenry": _milliseconds(runs, tok.fit_chat, messages, WINDOW),
        "by hand": _milliseconds(1, fit_by_hand, messages),
    }
    table.add("`fit_chat`, 402 messages", figures)
    prompt = encode(chat(1220))
    for opening in (tok.decode_stream, tok.reply_stream):
        label = f"opening a `{opening.__name__}`, {len(prompt):,} ids"
        table.add(label, {"tokenry": _milliseconds(runs, opening, prompt)})
    return table


def _stepper(open_stream: Callable[[], Any]) -> Callable[[], Step]:
    return lambda: open_stream().step


def _per_step(runs: int, ids: list[int], new_step: Callable[[], Step]) -> Figure:
    figure = Figure()
    for _ in range(runs):
        step, start = new_step(), time.perf_counter()
        for token_id in ids:
            step(token_id)
        figure.runs.append((time.perf_counter() - start) / len(ids) * 1e9)
    return figure


def _milliseconds(runs: int, call: Callable[..., object], *arguments: Any) -> Figure:
    call(*arguments)
    figure = Figure()
    for _ in range(runs):
        start = time.perf_counter()
        call(*arguments)
        figure.runs.append((time.perf_counter() - start) * 1e3)
    return figure
