"""Encoding, decoding, start-up and memory, beside the peers."""

import compileall
import contextlib
from collections.abc import Iterator
from importlib.util import find_spec

from harness import Bench, Results, WorkerError
from libraries import Files, cores
from models import BPE_MODELS
from report import Table
from texts import head, lines, mixed
from worker import Job

PEERS = ("gigatoken", "fastokens", "tokie", "tokenizers-1.0")
OUR_PACKAGES = ("tokenry", "tokenry_bpe", "tokenry_hf", "tokenry_sentencepiece")
SLOW = ("tiktoken", "tokenizers-0.23")
SLOW_SHARE = 1 / 16
SLOW_NOTE = "tiktoken and tokenizers 0.23 get the first sixteenth of the text and are not the bar."


def reference(files: Files) -> str:
    return "tiktoken" if files["source"] == files.get("ranks") else "tokenizers-0.23"


def race(bench: Bench, job: Job, names: tuple[str, ...], short: Job | None = None) -> Results:
    """One cell: every library on `job`, but the slow ones on `short`."""
    jobs = {
        name: (short if short and name in SLOW else job) | {"library": name}
        for name in bench.libraries(*names)
    }
    return bench.compare(jobs, job | {"library": reference(job["files"])})


def batch(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(32)
    note = f"One call on up to {size:g} MB of documents. {SLOW_NOTE}"
    encode = Table("`encode_batch`, MB/s", note, "tokenry", PEERS)
    note = "One call for each document's list of ids, on up to two million tokens."
    decode = Table("`decode`, MB/s", note, "tokenry", PEERS)
    for files in bench.models(*BPE_MODELS):
        for corpus, texts in bench.corpora.items():
            whole, short = (
                bench.job("batch", files, head(texts, megabytes), decode=True)
                for megabytes in (size, size * SLOW_SHARE)
            )
            results = race(bench, whole, ("tokenry", *PEERS, *SLOW), short)
            encode.add(f"{files['name']}, {corpus}", results.of("encode"))
            decode.add(f"{files['name']}, {corpus}", results.of("decode"))
    yield from (encode, decode)


def line(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(2)
    note = f"One call for each line of up to {size:g} MB, to a list of ids. {SLOW_NOTE}"
    table = Table("`encode` of one line, µs", note, "tokenry", PEERS, higher_is_better=False)
    for files in bench.models(*BPE_MODELS):
        for corpus, texts in bench.corpora.items():
            whole, short = (
                bench.job("line", files, head(lines(texts), megabytes))
                for megabytes in (size, size * SLOW_SHARE)
            )
            results = race(bench, whole, ("tokenry", *PEERS, *SLOW), short)
            table.add(f"{files['name']}, {corpus}", results.of("line"))
    yield table


def start(bench: Bench) -> Iterator[Table]:
    note = (
        "In a new process, from a local file. A very first load has an empty `TOKENRY_CACHE`. "
        "The peers keep nothing from a local file, so one measurement stands in both rows; "
        "tokie-tkz is tokie on its own compiled format, saved beforehand."
    )
    # pip compiled the peers' modules, and does not do that for an editable install.
    for spec in filter(None, map(find_spec, OUR_PACKAGES)):
        for folder in spec.submodule_search_locations or ():
            compileall.compile_dir(folder, quiet=1)
    title = "Import, load and first ids, ms"
    table = Table(title, note, "tokenry", (*PEERS, "tokie-tkz"), higher_is_better=False)
    for files in bench.models(*BPE_MODELS):
        job: Job = {"task": "start", "files": files}
        jobs = {n: job | {"library": n} for n in bench.libraries("tokenry", *PEERS, *SLOW)}
        with contextlib.suppress(WorkerError):  # It shows in the table, from the timed runs.
            if "tokenry" in jobs:
                jobs["cold"] = jobs["tokenry"] | {"cold": True}
                bench.run(jobs["tokenry"])
        with contextlib.suppress(WorkerError):
            if "tokie" in jobs:
                compiled = str(bench.work / f"{files['name']}.tkz")
                bench.run(jobs["tokie"] | {"task": "compile_tokie", "to": compiled})
                jobs["tokie-tkz"] = jobs["tokie"] | {"files": files | {"tkz": compiled}}
        warm = bench.compare(jobs, job | {"library": reference(files)}).of("start")
        cold = {"tokenry": warm.pop("cold")} if "cold" in warm else {}
        kept = warm.pop("tokie-tkz", None)
        table.add(f"{files['name']}, very first", warm | cold)
        table.add(f"{files['name']}, used before", warm)
        if kept:
            ours = {name: figure for name, figure in warm.items() if name == "tokenry"}
            table.add(f"{files['name']}, used before, compiled", ours | {"tokie-tkz": kept})
    yield table


def annotate(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(0.5)
    note = f"One call for each document of {size:g} MB; ids and offsets are read and checked."
    table = Table("`annotate`, MB/s", note, "tokenry", ["tokenizers-0.23"])
    for files in bench.models(*BPE_MODELS):
        # A rank file has no offsets of its own to be checked against, so both read the JSON.
        files = files | {"source": files["json"]}
        for corpus, texts in bench.corpora.items():
            job = bench.job("annotate", files, head(texts, size))
            results = race(bench, job, ("tokenry", "tokenizers-0.23"))
            table.add(f"{files['name']}, {corpus}", results.of("annotate"))
    yield table


def wrapped(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(3)
    texts = mixed(bench.corpora, size)
    note = f"`encode_batch` on {size:g} MB of all corpora."
    title = "The `hf` backend and the library that it wraps, MB/s"
    hf = Table(title, note, "tokenry-hf", ["tokenizers-0.23"])
    title = "WordPiece (bert) and Unigram (t5) beside their fastest peers, MB/s"
    others = Table(title, note, "tokenry-hf", ("tokie", "tokenizers-1.0"))
    for files in bench.models("gpt2", "bert", "t5", others=["qwen3"]):
        peers = () if files["name"] in BPE_MODELS else others.bar
        names = ("tokenry-hf", "tokenizers-0.23", *peers)
        figures = race(bench, bench.job("batch", files, texts), names).of("encode")
        hf.add(files["name"], {name: f for name, f in figures.items() if name not in peers})
        if peers:
            others.add(files["name"], figures)
    title = "The `sentencepiece` backend and the library that it wraps, MB/s"
    proto = Table(title, note, "tokenry-sentencepiece", ["sentencepiece"])
    for files in bench.models("t5"):
        # The library never matches special tokens, so text that spells one is left out.
        plain = [text for text in texts if not any(s in text for s in ("</s>", "<pad>", "<unk>"))]
        job = bench.job("batch", files, plain)
        names = ("tokenry-sentencepiece", "sentencepiece")
        jobs = {name: job | {"library": name} for name in bench.libraries(*names)}
        results = bench.compare(jobs, job | {"library": "sentencepiece"})
        proto.add(files["name"], results.of("encode"))
    yield from (hf, proto, others)


def threads(bench: Bench) -> Iterator[Table]:
    if cores() < 2:
        bench.skipped["threads"] = "this machine has one core"
        return
    size = bench.megabytes(32)
    note = f"Tokenry's `encode_batch` on up to {size:g} MB, in a process held to that many cores."
    table = Table("Two threads and one, MB/s", note, "2 threads", ["1 thread"])
    for files in bench.models("o200k_base", others=["gpt2", "qwen3"]):
        for corpus, texts in bench.corpora.items():
            job = bench.job("batch", files, head(texts, size), decode=True)
            jobs = {
                label: job | {"library": name, "cores": count, "decode": False}
                for name in bench.libraries("tokenry")
                for label, count in (("1 thread", 1), ("2 threads", 2))
            }
            results = bench.compare(jobs, job | {"library": reference(files)})
            table.add(f"{files['name']}, {corpus}", results.of("encode"))
    yield table


def long_string(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(100)
    note = "All corpora joined, as a batch of one text."
    speed = Table(f"One string of {size:g} MB, MB/s", note, "tokenry", PEERS)
    busy = Table(f"One string of {size:g} MB, cores kept busy", "CPU time over elapsed time.")
    for files in bench.models("o200k_base", others=["gpt2", "qwen3"]):
        job = bench.job("long_string", files, ["\n\n".join(mixed(bench.corpora, size))])
        jobs = {name: job | {"library": name} for name in bench.libraries("tokenry", *PEERS)}
        # tokenizers 0.23 needs over a hundred times the string's size in memory.
        checker = "tiktoken" if reference(files) == "tiktoken" else "tokenizers-1.0"
        results = bench.compare(jobs, job | {"library": checker})
        speed.add(files["name"], results.of("encode"))
        busy.add(files["name"], results.of("cores"))
    yield from (speed, busy)


def memory(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(10)
    note = (
        "Peak resident memory in one `encode_batch`, less the text and four bytes a token: what "
        "the call adds, and all that the library holds, its imports and tables included."
    )
    title = "Memory beyond the output, MB"
    table = Table(title, note, "tokenry", ["gigatoken"], higher_is_better=False)
    for files in bench.models("o200k_base", others=["gpt2", "qwen3"]):
        for megabytes in (size, 10 * size):
            job = bench.job("memory", files, mixed(bench.corpora, megabytes))
            jobs = {
                name: job | {"library": name} for name in bench.libraries("tokenry", "gigatoken")
            }
            results = bench.compare(jobs, job | {"library": reference(files)})
            for measure, label in (("call", "the call"), ("total", "in all")):
                table.add(f"{files['name']}, {megabytes:g} MB, {label}", results.of(measure))
    yield table
