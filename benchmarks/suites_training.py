"""Training a byte-level BPE vocabulary."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from harness import Bench
from report import Table
from texts import MB, head
from worker import Job

VOCAB_SIZE = 32_000
REFERENCE = "tokenizers-0.23"
PEERS = ("gigabpe", "ffbpe", "rustbpe", "gigatoken", REFERENCE)


def _job(bench: Bench, texts: list[str], repeats: int = 1) -> Job:
    # Named by its content, since the reference's answer is kept under the job.
    data = "".join(f"{text}\n" for text in texts).encode()
    path = Path(bench.work, "samples", f"{hashlib.sha256(data).hexdigest()[:16]}-{repeats}.txt")
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.writelines([data] * repeats)
    job = {"worker": "worker_training.py", "task": "train", "library": "tokenry"}
    return job | {"input": str(path), "vocab_size": VOCAB_SIZE}


def train(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(20)
    note = (
        f"{VOCAB_SIZE:,} ids from the lines of a file of {size:g} MB, with GPT-2's splitting; "
        "`tokenry-o200k` has the default. Imports are left out. The "
        "merges of Tokenry and gigabpe are checked."
    )
    notes = {
        "seconds": ("Training, seconds", note),
        "cpu": ("Training, CPU seconds", "The same runs."),
        "memory": ("Training, peak resident MB", "The same runs, and the whole process."),
    }
    tables = {
        measure: Table(title, about, "tokenry", PEERS, higher_is_better=False)
        for measure, (title, about) in notes.items()
    }
    for corpus, texts in bench.corpora.items():
        job = _job(bench, head(texts, size))
        jobs = {name: job | {"library": name} for name in bench.libraries("tokenry", *PEERS)}
        if "tokenry" in jobs:
            jobs["tokenry-o200k"] = job | {"library": "tokenry-o200k"}
        results = bench.compare(jobs, job | {"library": REFERENCE})
        for measure, table in tables.items():
            table.add(corpus, results.of(measure))
    yield from tables.values()
    if bench.libraries("tokenry"):
        yield from _growth(bench, size)


def _growth(bench: Bench, size: float) -> Iterator[Table]:
    note = "A tenth of a corpus and all of it, then one file once and ten times over."
    tables = {
        "seconds": Table("Training on ten times the text, seconds", note, "10 n", ["n"]),
        "memory": Table("Training on ten times the text, peak resident MB", "", "10 n", ["n"]),
    }
    for corpus, texts in bench.corpora.items():
        tenth = min(sum(len(text.encode()) for text in texts) / MB / 10, size)
        sample = head(texts, size)
        cells = {
            f"{corpus}, n = {tenth:.1f} MB": [(head(texts, n * tenth), 1) for n in (1, 10)],
            f"{corpus}, n = {size:g} MB, repeated": [(sample, 1), (sample, 10)],
        }
        for label, (small, large) in cells.items():
            jobs = {"n": _job(bench, *small), "10 n": _job(bench, *large)}
            results = bench.compare(jobs)
            for job in jobs.values():
                Path(job["input"]).unlink(missing_ok=True)
            for measure, table in tables.items():
                table.ratio_title = "Growth"
                table.add(label, results.of(measure))
    yield from tables.values()
