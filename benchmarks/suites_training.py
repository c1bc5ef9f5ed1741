"""Training vocabularies: byte-level BPE, and then Unigram, WordPiece and character BPE."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from harness import Bench
from report import Table
from texts import MB, head, lines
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


def train_unigram(bench: Bench) -> Iterator[Table]:
    # Less text than for the others, since the peers take minutes.
    yield from _algorithm(bench, "unigram", 10, ("sentencepiece", REFERENCE))


def train_char_bpe(bench: Bench) -> Iterator[Table]:
    yield from _algorithm(bench, "char_bpe", 20, ("sentencepiece", REFERENCE))


def train_wordpiece(bench: Bench) -> Iterator[Table]:
    yield from _algorithm(bench, "wordpiece", 20, (REFERENCE,))


def _algorithm(
    bench: Bench, algorithm: str, usual: float, peers: tuple[str, ...]
) -> Iterator[Table]:
    size = bench.megabytes(usual)
    note = (
        f"{VOCAB_SIZE:,} ids from the lines of a file of {size:g} MB, on one thread. No library "
        "normalises or drops a character, and all split at the same places."
    )
    notes = {
        "cpu": (f"Training {algorithm}, CPU seconds", note, 2.0),
        "memory": (f"Training {algorithm}, peak resident MB", "The same runs.", 1.0),
        "tokens": (f"Training {algorithm}, thousands of ids", "For held-out text.", 0.99),
    }
    tables = {
        measure: Table(title, about, "tokenry", peers, higher_is_better=False)
        for measure, (title, about, _) in notes.items()
    }
    for corpus, texts in bench.corpora.items():
        held_out = head(reversed(texts), min(size / 2, 1))
        learnt = head(texts[: -len(held_out)], size)
        job = _job(bench, list(lines(learnt)))
        job |= {"held_out": _job(bench, list(lines(held_out)))["input"]}
        job |= {"task": "train_algorithm", "algorithm": algorithm}
        names = bench.libraries("tokenry", *peers)
        results = bench.compare({name: job | {"library": name} for name in names})
        for measure, table in tables.items():
            table.add(corpus, results.of(measure), notes[measure][2])
    yield from tables.values()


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
