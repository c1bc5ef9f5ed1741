"""Many added tokens, odd text and the corpus job."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Bench, Figure
from models import BPE_MODELS
from report import Table
from suites_speed import reference
from texts import MB, mixed
from worker import Job
from worker_features import as_encoded

ADDED_TOKENS = 28_141
ODD_UNITS = {
    "one letter": "a",
    "spaces": " ",
    "newlines": "\n",
    "one digit": "7",
    "one CJK character": "漢",
    "one emoji": "🦊",
    "punctuation": "-",
    "NUL": "\0",
    "lone surrogates": "\ud83d",
}


def _job(task: str, library: str = "tokenry", **more: Any) -> Job:
    return {"worker": "worker_features.py", "task": task, "library": library, **more}


def added(bench: Bench) -> Iterator[Table]:
    note = (
        "RoBERTa; each step runs to its first ids, with imports left out and an empty "
        "`TOKENRY_CACHE`. The ratio is that of load plus add to reload."
    )
    own = Table("Many added tokens, ms", note, "reload", ["load + add"], higher_is_better=False)
    peers = ("tokenizers-0.23", "transformers")
    note = "Each library loads the folder that Tokenry saved."
    title = "Reloading many added tokens, ms"
    reloading = Table(title, note, "tokenry", peers, higher_is_better=False)
    size = bench.megabytes(16)
    note = f"`encode_batch` on {size:g} MB of text without them."
    encoding = Table("Encoding with many added tokens, MB/s", note, "with", ["without"])
    for files in bench.models("roberta") if bench.libraries("tokenry") else ():
        base = str(Path(files["json"]).parent)
        batch = bench.job("batch", files, mixed(bench.corpora, size), library="tokenry")
        for count in (ADDED_TOKENS, 10 * ADDED_TOKENS):
            label = f"{count:,} tokens"
            with tempfile.TemporaryDirectory(dir=bench.work) as folder:
                where: Job = {"base": base, "folder": folder, "count": count, "cold": True}
                made = bench.compare({"tokenry": _job("add_tokens", **where)})
                steps = {step: made.of(step)["tokenry"] for step in ("load", "add")}
                if made.errors:
                    own.add(label, steps)
                    continue
                jobs = {n: _job("reload", n, **where) for n in bench.libraries("tokenry", *peers)}
                figures = bench.compare(jobs, _job("reload", peers[0], **where)).of("reload")
                reloading.add(label, figures)
                both = Figure(list(map(sum, zip(*(f.runs for f in steps.values()), strict=True))))
                own.add(label, steps | {"load + add": both, "reload": figures["tokenry"]})
                sources = {"with": folder, "without": base}
                jobs = {n: batch | {"files": files | {"source": s}} for n, s in sources.items()}
                results = bench.compare(jobs, batch | {"library": reference(files)})
                encoding.add(label, results.of("encode"))
    yield from (own, reloading, encoding)


def odd(bench: Bench) -> Iterator[Table]:
    repeats = int(bench.megabytes(0.5) * MB)
    note = f"`encode` of one character repeated n = {repeats:,} times. Linear growth is 10."
    table = Table("Odd text, ms", note, "10 n", ["n"], ratio_title="Growth")
    usual, others = ("o200k_base", "bert", "t5", "mistral"), ["gpt2", "qwen3", "mbert", "xlmr"]
    for files in bench.models(*usual, others=others) if bench.libraries("tokenry") else ():
        # tiktoken fails on these runs, so byte-level ids are checked by decoding them.
        round_trip = files["name"] in BPE_MODELS
        for label, unit in ODD_UNITS.items():
            job = _job("odd_text", files=files, unit=unit, repeats=repeats, round_trip=round_trip)
            jobs = {"n": job | {"compared": True}, "10 n": job | {"repeats": 10 * repeats}}
            checker = jobs["n"] | {"library": reference(files), "unit": as_encoded(unit)}
            results = bench.compare(jobs, None if round_trip else checker)
            table.add(f"{files['name']}, {label}", results.of("encode"))
    yield table
