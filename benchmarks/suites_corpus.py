"""The corpus job and its exports: speed, time under Python's lock, and memory."""

import csv
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Bench
from report import Table
from suites_speed import reference
from texts import head, mixed, passages

FORMATS = ("jsonl", "parquet", "csv")
_CHECKED_MEGABYTES = 1


def _write(texts: list[str], path: Path, times: int = 1) -> str:
    """Write the texts, each with a number beside it, in the format that the path's name tells."""
    if path.suffix == ".parquet":
        import pyarrow
        import pyarrow.parquet

        table = pyarrow.table({"id": range(len(texts)), "text": texts})
        pyarrow.parquet.write_table(table, path, row_group_size=-(-len(texts) // 4))
    elif path.suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    else:
        records = ({"id": number, "text": text} for number, text in enumerate(texts))
        data = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
        with path.open("wb") as binary:
            binary.writelines([data] * times)
    return str(path)


def corpus(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(100)
    note = (
        f"From a file with {size:g} MB of text to shards on disk, beside one `encode_batch` on the "
        "same documents in memory."
    )
    speed = Table("The corpus job, MB/s of text", note, "corpus job", ["encode_batch"])
    note = "The share of a job on one core during which no other Python thread could run."
    lock = Table("The corpus job, % under Python's lock", note)
    for files in bench.models("o200k_base", others=["gpt2", "qwen3"]):
        if not bench.libraries("tokenry"):
            break
        # The job keeps special tokens as text, and `encode_batch` here does not.
        texts = [text for text in mixed(bench.corpora, size) if "<|" not in text and text.strip()]
        batch = bench.job("batch", files, texts, library="tokenry")
        checked = head(texts, _CHECKED_MEGABYTES)
        expected = bench.job("batch", files, checked, library=reference(files))
        job = batch | {"worker": "worker_corpus.py", "task": "corpus_job", "checked": len(checked)}
        with tempfile.TemporaryDirectory(dir=bench.work) as folder:
            inputs = {format: _write(texts, Path(folder, f"a.{format}")) for format in FORMATS}
            jobs = {format: job | {"input": path} for format, path in inputs.items()}
            results = bench.compare(jobs | {"encode_batch": batch}, expected).of("encode")
            probes = {f: job | {"task": "lock_share", "once": True} for f, job in jobs.items()}
            shares = bench.compare(probes).of("lock")
        for format in FORMATS:
            figures = {"corpus job": results[format], "encode_batch": results["encode_batch"]}
            speed.add(f"{files['name']}, {format}", figures, 0.8)
        lock.add(files["name"], shares)
    yield from (speed, lock)


def corpus_memory(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(50)
    note = (
        "The whole process, with documents of about 2,000 characters. The larger input repeats the "
        "smaller one ten times. Each export is of a shuffled view."
    )
    table = Table("The corpus job and its exports, peak resident MB", note)
    for files in bench.models("o200k_base", others=["gpt2", "qwen3"]):
        texts = list(passages(mixed(bench.corpora, size), 2000))
        for times in (1, 10) if bench.libraries("tokenry") else ():
            with tempfile.TemporaryDirectory(dir=bench.work) as folder:
                job = {"worker": "worker_corpus.py", "library": "tokenry", "files": files}
                job |= {"input": _write(texts, Path(folder, "a.jsonl"), times), "out": folder}
                jobs = {"corpus job": job | {"task": "job_memory"}}
                for format in ("megatron", "llm.c", "parquet"):
                    jobs[format] = job | {"task": "export_memory", "format": format}
                once = {name: job | {"once": True} for name, job in jobs.items()}
                figures = bench.compare(once).of("memory")
            table.add(f"{files['name']}, {times * size:g} MB", figures)
    yield table


def corpus_peers(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(8)
    note = (
        f"From {size:g} MB of JSON Lines to ids on disk, with an end-of-text id after each "
        "document. datatrove runs `JsonlReader` and `DocumentTokenizer`, without shuffling."
    )
    table = Table("The corpus job beside datatrove, MB/s of text", note, "tokenry", ["datatrove"])
    for files in bench.models("gpt2"):
        texts = [text for text in mixed(bench.corpora, size) if "<|" not in text and text.strip()]
        job = bench.job("corpus_job", files, texts, worker="worker_corpus.py", checked=len(texts))
        with tempfile.TemporaryDirectory(dir=bench.work) as folder:
            job |= {"input": _write(texts, Path(folder, "a.jsonl")), "append_eos": True}
            jobs = {
                "tokenry": job | {"library": "tokenry"},
                "datatrove": job | {"library": "datatrove", "task": "datatrove_job", "once": True},
            }
            chosen = {name: jobs[name] for name in bench.libraries(*jobs)}
            expected = bench.job("batch", files, head(texts, 0.2), library=reference(files))
            table.add(files["name"], bench.compare(chosen, expected).of("encode"))
    yield table


def corpus_chats(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(12)
    note = f"{size:g} MB of conversations with four turns, the start of the processes included."
    table = Table("A corpus of chats, MB/s of text", note, "every core", ["one core"])
    for files in bench.models("gpt2") if bench.libraries("tokenry") else ():
        turns = list(passages(mixed(bench.corpora, size), 400))
        job = bench.job("chat_job", files, turns, worker="worker_corpus.py", library="tokenry")
        jobs = {"every core": job | {"workers": None}, "one core": job | {"workers": 1}}
        once = {name: job | {"once": True} for name, job in jobs.items()}
        figures = bench.compare(once).of("encode")
        table.add(files["name"], figures)
    yield table
