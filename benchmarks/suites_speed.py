"""Encoding, decoding, start-up and memory, beside the peers."""

import contextlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from harness import Bench, Results, WorkerError
from libraries import Files, cores
from models import BPE_MODELS, TEXT_MODELS, input_shape
from report import Table
from texts import MB, head, lines, mixed, passages
from worker import Job

PEERS = ("gigatoken", "nanotoken", "fastokens", "snaptokens", "splintr", "tokie", "tokenizers-1.0")
PADDING_PEERS = tuple(name for name in PEERS if name != "splintr")
SLOW = ("tiktoken", "tokenizers-0.23")
SLOW_SHARE = 1 / 16
SLOW_NOTE = "tiktoken and tokenizers 0.23 are not the bar, and run once on a sixteenth of the text."
# The libraries that do not load every kind of model, with the models that they do load.
LOADS_ONLY = {
    "gigatoken": (*BPE_MODELS, "roberta", "mistral"),
    "fastokens": BPE_MODELS,
    "nanotoken": ("bert", "mbert"),
    "snaptokens": BPE_MODELS,
    "tiktoken": BPE_MODELS,
    "toktok": ("o200k_base",),
}
# These take seconds to load the largest vocabularies and seldom lead, so `--brief` skips that.
SLOW_TO_LOAD = ("snaptokens", "tokie", "tokenizers-1.0")
LARGEST_MODELS = ("qwen3", "o200k_base")
PADDED_ROWS, PADDED_CHARACTERS, PADDED_LENGTH = 64, 400, 128
ROW_CHARACTERS = 80


def reference(files: Files) -> str:
    return "tiktoken" if files["source"] == files.get("ranks") else "tokenizers-0.23"


def entrants(bench: Bench, files: Files, *names: str) -> list[str]:
    """Those of the libraries that were asked for, and load this model."""
    model = files["name"]
    if bench.brief and model in LARGEST_MODELS:
        names = tuple(name for name in names if name not in SLOW_TO_LOAD)
    return [name for name in bench.libraries(*names) if model in LOADS_ONLY.get(name, [model])]


def entered(job: Job, name: str, best: str) -> Job:
    """A library's job. `best` says whether the "max" or the "min" of its figure is the best."""
    return job | {"library": name} | ({"best": best} if name in PEERS else {})


def race(bench: Bench, job: Job, names: tuple[str, ...], best: str = "max") -> Results:
    """One cell: each of the libraries on the same job."""
    jobs = {name: entered(job, name, best) for name in entrants(bench, job["files"], *names)}
    return bench.compare(jobs, job | {"library": reference(job["files"])})


def jobs_for_all(
    bench: Bench, task: str, files: Files, texts: Iterable[str], megabytes: float, **more: Any
) -> tuple[dict[str, Job], Job]:
    """The jobs of Tokenry and all the others on the first of the texts, and the reference's."""
    sample = head(texts, megabytes)
    whole = bench.job(task, files, sample, **more)
    short = bench.job(task, files, head(sample, megabytes * SLOW_SHARE), **more, once=True)
    jobs = {
        name: entered(short if name in SLOW else whole, name, "min" if task == "line" else "max")
        for name in entrants(bench, files, "tokenry", *PEERS, *(() if bench.brief else SLOW))
    }
    # The reference is slow too, so a brief run checks only the start of the text.
    return jobs, (short if bench.brief else whole) | {"library": reference(files)}


def batch(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(32)
    note = f"One call on up to {size:g} MB of documents. {SLOW_NOTE}"
    encode = Table("`encode_batch`, MB/s", note, "tokenry", PEERS)
    note = "One call for each document's list of ids, on up to two million tokens."
    decode = Table("`decode`, MB/s", note, "tokenry", PEERS)
    note = "The same runs of `encode_batch`, beside a process that is held to one core."
    threads = Table("Every core and one, MB/s", note, "every core", ["one core"])
    for label, files, texts in bench.cells(*BPE_MODELS, *TEXT_MODELS, others=["roberta"]):
        jobs, checker = jobs_for_all(bench, "batch", files, texts, size, decode=True)
        if files["name"] == "o200k_base" and "tokenry" in jobs and cores() > 1:
            jobs["one core"] = jobs["tokenry"] | {"cores": 1, "decode": False}
        results = bench.compare(jobs, checker)
        speeds = results.of("encode")
        if one_core := speeds.pop("one core", None):
            threads.add(label, {"every core": speeds["tokenry"], "one core": one_core})
        encode.add(label, speeds, 1.5)
        decode.add(label, results.of("decode"), 1.3)
    yield from (encode, threads, decode)


def line(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(2)
    note = f"One call for each line of up to {size:g} MB, to a list of ids. {SLOW_NOTE}"
    table = Table("`encode` of one line, µs", note, "tokenry", PEERS, higher_is_better=False)
    for label, files, texts in bench.cells(*BPE_MODELS, *TEXT_MODELS):
        results = bench.compare(*jobs_for_all(bench, "line", files, lines(texts), size))
        table.add(label, results.of("line"), 1.3)
    for label, files, texts in bench.cells("roberta"):
        shape = input_shape(files, PADDED_LENGTH)
        results = bench.compare(
            *jobs_for_all(bench, "line", files, lines(texts), size, shape=shape)
        )
        table.add(f"{label}, post-processed", results.of("line"), 1.3)
    yield table


def padded(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(4)
    note = (
        f"One call for each {PADDED_ROWS} passages of {PADDED_CHARACTERS} characters in {size:g} "
        f"MB, with special tokens and `max_length={PADDED_LENGTH}`, to arrays of ids and mask."
    )
    table = Table("A padded batch, µs", note, "tokenry", PEERS, higher_is_better=False)
    for label, files, texts in bench.cells(*TEXT_MODELS, others=["roberta", "gpt2", "qwen3"]):
        sample = head(passages(texts, PADDED_CHARACTERS), size)
        shape = input_shape(files, PADDED_LENGTH)
        job = bench.job("padded", files, sample, shape=shape, rows=PADDED_ROWS)
        table.add(label, race(bench, job, ("tokenry", *PADDING_PEERS), "min").of("padded"), 1.5)
    yield table


def start(bench: Bench) -> Iterator[Table]:
    note = (
        "In a new process, from a local file. A very first load has an empty `TOKENRY_CACHE`. "
        "The peers keep nothing from a local file, so one measurement stands in both rows; "
        "tokie-tkz is tokie on its own compiled format, saved beforehand."
    )
    title = "Import, load and first ids, ms"
    table = Table(title, note, "tokenry", (*PEERS, *SLOW, "tokie-tkz"), higher_is_better=False)
    for files in bench.models(*BPE_MODELS, *TEXT_MODELS):
        name, checker = (
            files["name"],
            {"task": "start", "files": files, "library": reference(files)},
        )
        warm = bench.compare(_start_jobs(bench, files), checker).of("start")
        cold, compiled = warm.pop("cold", None), warm.pop("tokie-tkz", None)
        if cold:
            table.add(f"{name}, very first", warm | {"tokenry": cold})
        table.add(f"{name}, used before", warm, 1)
        if compiled and "tokenry" in warm:
            figures = {"tokenry": warm["tokenry"], "tokie-tkz": compiled}
            table.add(f"{name}, used before, compiled", figures)
    yield table


def _start_jobs(bench: Bench, files: Files) -> dict[str, Job]:
    """A job for each library, after the runs that leave something for a second start."""
    jobs: dict[str, Job] = {
        name: entered({"task": "start", "files": files}, name, "min")
        | ({"best": "min"} if name in SLOW else {})
        for name in entrants(bench, files, "tokenry", *PEERS, *SLOW)
    }
    with contextlib.suppress(WorkerError):  # It shows in the table, from the timed runs.
        if "tokenry" in jobs:
            jobs["cold"] = jobs["tokenry"] | {"cold": True}
            bench.run(jobs["tokenry"])
    with contextlib.suppress(WorkerError):
        if "tokie" in jobs and not bench.brief:
            compiled = str(bench.work / f"{files['name']}.tkz")
            bench.run(jobs["tokie"] | {"task": "compile_tokie", "to": compiled})
            jobs["tokie-tkz"] = jobs["tokie"] | {"files": files | {"tkz": compiled}}
    return jobs


def annotate(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(0.5)
    note = (
        f"One call for each document of {size:g} MB; ids and offsets are read and checked. "
        "tokenry-call is `tok(text, return_offsets_mapping=True)`."
    )
    table = Table("`annotate`, MB/s", note, "tokenry", ["tokenizers-0.23"])
    own = Table(
        "`annotate` beside `encode`, MB/s", "On the same documents.", "annotate", ["encode"]
    )
    for label, files, texts in bench.cells(*BPE_MODELS, *TEXT_MODELS, others=["roberta"]):
        # A rank file has no offsets of its own to be checked against, so both read the JSON.
        job = bench.job("annotate", files | {"source": files["json"]}, head(texts, size))
        peer = job | {"library": "tokenizers-0.23", "once": True}
        ours = job | {"library": "tokenry"}
        jobs = {
            "tokenry": ours,
            "tokenry-call": ours | {"call": "call_with_offsets", "once": bench.brief},
            "encode": ours | {"call": "line"},
        }
        jobs |= dict.fromkeys(bench.libraries("tokenizers-0.23"), peer)
        # Where the character map removes text, the offsets of `tokenizers` are the wrong ones.
        checker = None if files["name"] in ("t5", "xlmr") else peer
        figures = bench.compare(jobs, checker).of("annotate")
        own.add(label, {"annotate": figures["tokenry"], "encode": figures.pop("encode")}, 0.33)
        table.add(label, figures, 5)
    yield from (table, own)


def document(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(1)
    note = f"`encode` of one text of {size:g} MB, made of all corpora, to a list of ids."
    table = Table("One long document, MB/s", note, "tokenry", PEERS)
    for files in bench.models(*BPE_MODELS, others=list(TEXT_MODELS)):
        job = bench.job("document", files, ["\n\n".join(mixed(bench.corpora, size))])
        for label, pinned in (("one core", {"cores": 1}), ("every core", {})):
            jobs = {
                name: entered(job | pinned, name, "max")
                for name in entrants(bench, files, "tokenry", *PEERS)
            }
            results = bench.compare(jobs, job | {"library": reference(files)})
            table.add(f"{files['name']}, {label}", results.of("encode"), 1.5)
    yield table


def counts(bench: Bench) -> Iterator[Table]:
    size, peers = bench.megabytes(32), ("toktok", "gigatoken", "fastokens")
    table = Table(
        "`count_batch`, MB/s", f"One call on {size:g} MB of all corpora.", "tokenry", peers
    )
    for files in bench.models("o200k_base", others=["gpt2", "qwen3"]):
        texts = mixed(bench.corpora, size)
        job = bench.job("count", files, texts)
        jobs = {
            name: entered(job, name, "max") for name in entrants(bench, files, "tokenry", *peers)
        }
        checker = bench.job(
            "count", files, head(texts, size * SLOW_SHARE), library=reference(files)
        )
        table.add(files["name"], bench.compare(jobs, checker).of("count"))
    yield table


def column(bench: Bench) -> Iterator[Table]:
    rows = int(bench.size * 20_000) if bench.size else 1_000_000
    note = (
        f"{rows:,} lines of all corpora, cut to {ROW_CHARACTERS} characters, to an Arrow array of "
        "lists. Tokenry is given an Arrow column, and each peer a list that is already made."
    )
    table = Table("A column of short rows, ms", note, "tokenry", PEERS, higher_is_better=False)
    documents = mixed(bench.corpora, rows * 100 / MB)
    texts = [line[:ROW_CHARACTERS] for line in islice(lines(documents), rows)]
    checked = rows // 50
    for files in bench.models("o200k_base", others=["gpt2", "qwen3", *TEXT_MODELS]):
        job = bench.job("column", files, texts, checked=checked)
        # tokenizers 1.0 has no flat output to hand to Arrow.
        names = entrants(bench, files, "tokenry", *(p for p in PEERS if p != "tokenizers-1.0"))
        checker = bench.job("column", files, texts[:checked], checked=checked)
        results = bench.compare(
            {name: entered(job, name, "min") for name in names},
            checker | {"library": "tokenizers-0.23"},
        )
        table.add(files["name"], results.of("column"), 2)
    yield table


def wrapped(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(3)
    texts = mixed(bench.corpora, size)
    note = f"`encode_batch` on {size:g} MB of all corpora."
    title = "The `hf` backend and the library that it wraps, MB/s"
    hf = Table(title, note, "tokenry-hf", ["tokenizers-0.23"])
    for files in bench.models("gpt2", "bert", "t5", others=["qwen3"]):
        results = race(bench, bench.job("batch", files, texts), ("tokenry-hf", "tokenizers-0.23"))
        hf.add(files["name"], results.of("encode"))
    title = "The `sentencepiece` backend and the library that it wraps, MB/s"
    proto = Table(title, note, "tokenry-sentencepiece", ["sentencepiece"])
    for files in bench.models("t5"):
        job = bench.job("batch", files, texts)
        names = ("tokenry-sentencepiece", "sentencepiece")
        jobs = {name: job | {"library": name} for name in bench.libraries(*names)}
        results = bench.compare(jobs, job | {"library": "sentencepiece"})
        proto.add(files["name"], results.of("encode"))
    yield from (hf, proto)


def long(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(100)
    note = "All corpora joined, as a batch of one text."
    speed = Table(f"One string of {size:g} MB, MB/s", note, "tokenry", PEERS)
    busy = Table(f"One string of {size:g} MB, cores kept busy", "CPU time over elapsed time.")
    for files in bench.models("o200k_base", others=["gpt2", "qwen3", *TEXT_MODELS]):
        job = bench.job("long_string", files, ["\n\n".join(mixed(bench.corpora, size))])
        jobs = {name: job | {"library": name} for name in entrants(bench, files, "tokenry", *PEERS)}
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
    table = Table(title, note, "tokenry", PEERS, higher_is_better=False)
    usual = ("o200k_base", "bert", "t5", "mistral")
    for files in bench.models(*usual, others=["gpt2", "qwen3", "mbert", "xlmr"]):
        # Beside the first peer that loads the model, which is also about the fastest on it.
        names = bench.libraries("tokenry") + entrants(bench, files, *PEERS)[:1]
        small, large = (
            bench.job("memory", files, mixed(bench.corpora, megabytes))
            for megabytes in (size, 10 * size)
        )
        for job in (small, large):
            jobs = {name: job | {"library": name} for name in names}
            # The reference needs gigabytes for the larger text, which starts with the smaller.
            results = bench.compare(jobs, small | {"library": reference(files)})
            label = f"{files['name']}, {job['megabytes']:.0f} MB"
            table.add(f"{label}, the call", results.of("call"))
            table.add(f"{label}, in all", results.of("total"))
    yield table
