"""The measurements of `suites_corpus.py`, each in a fresh process."""

import json
import resource
import tempfile
import threading
import time
import zlib
from pathlib import Path
from typing import Any

from worker import WARM_UP, Figures, Job, read_texts, resident, serve, timed

CHAT_TEMPLATE = (
    "{% for message in messages %}{{ message.role + '\\n' + message.content }}<|endoftext|>"
    "{% endfor %}{% if add_generation_prompt %}{{ 'assistant\\n' }}{% endif %}"
)


def _warm_tokenizer(job: Job) -> Any:
    """As for `encode_batch`, the clock starts after the imports."""
    import pyarrow.compute
    import pyarrow.csv
    import pyarrow.json
    import pyarrow.parquet  # noqa: F401

    from tokenry import get_tokenizer
    from tokenry_tools import encode_corpus

    tokenizer = get_tokenizer(job["files"]["source"])
    with tempfile.TemporaryDirectory() as folder:
        encode_corpus(tokenizer, iter(WARM_UP), folder)
    return tokenizer


def corpus_job(job: Job) -> Figures:
    from tokenry_tools import encode_corpus

    tokenizer, append_eos = _warm_tokenizer(job), job.get("append_eos", False)
    if append_eos:
        tokenizer = tokenizer.with_roles(eos_token="<|endoftext|>")
    with tempfile.TemporaryDirectory() as folder:
        seconds, corpus = timed(
            lambda: encode_corpus(tokenizer, job["input"], folder, append_eos=append_eos)
        )
        documents = [ids[: len(ids) - append_eos] for ids in corpus[: job["checked"]]]
        sums = [zlib.crc32(ids.astype("u4").data) for ids in documents]
    return {"encode": (job["megabytes"] / seconds, sums)}


def lock_share(job: Job) -> Figures:
    """A thread wakes every half millisecond. If the lock is taken, it must sleep a second time."""
    from tokenry_tools import encode_corpus

    tokenizer, done, was_taken = _warm_tokenizer(job), threading.Event(), []

    def sleeps() -> int:
        return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw

    def probe() -> None:
        while not done.is_set():
            before = sleeps()
            time.sleep(0.0005)
            was_taken.append(sleeps() - before > 1)
            waits.append(time.perf_counter())

    waits = [time.perf_counter()]
    thread = threading.Thread(target=probe)
    with tempfile.TemporaryDirectory() as folder:
        thread.start()
        try:
            encode_corpus(tokenizer, job["input"], folder, workers=1)
        finally:
            done.set()
            thread.join()
    # A long hold keeps the probe from its next turns, so each sample counts for its duration.
    held = sum(waits[n + 1] - waits[n] for n, taken in enumerate(was_taken) if taken)
    return {"lock": (100 * held / (waits[-1] - waits[0]), None)}


def job_memory(job: Job) -> Figures:
    from tokenry_tools import encode_corpus

    encode_corpus(job["files"]["source"], job["input"], Path(job["out"], "c"), parse_special=False)
    return {"memory": (resident("VmHWM"), None)}


def export_memory(job: Job) -> Figures:
    from tokenry_tools import open_corpus

    with tempfile.TemporaryDirectory() as folder:
        corpus = open_corpus(Path(job["out"], "c"))
        corpus.shuffled(0).export(Path(folder, "export"), format=job["format"])
    return {"memory": (resident("VmHWM"), None)}


def datatrove_job(job: Job) -> Figures:
    import numpy as np
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens.tokenizer import DocumentTokenizer

    with tempfile.TemporaryDirectory() as folder:
        reader = JsonlReader(str(Path(job["input"]).parent))
        step = DocumentTokenizer(
            folder, job["files"]["json"], eos_token="<|endoftext|>", shuffle_documents=False
        )
        step.tokenizer.encode_batch(WARM_UP)
        seconds, _ = timed(lambda: step.run(reader.run()))
        (path,) = Path(folder).glob("*.ds")
        ids, ends = np.fromfile(path, "<u2"), np.fromfile(f"{path}.index", "<i8")
    sums = [zlib.crc32(part[:-1].astype("u4").data) for part in np.split(ids, ends[:-1])]
    return {"encode": (job["megabytes"] / seconds, sums)}


def chat_job(job: Job) -> Figures:
    from tokenry_tools import encode_corpus

    tokenizer, turns = _warm_tokenizer(job).with_chat_template(CHAT_TEMPLATE), read_texts(job)
    messages = [
        {"role": ("user", "assistant")[number % 2], "content": turn}
        for number, turn in enumerate(turns)
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chats.jsonl")
        starts = range(0, len(messages) - 3, 4)
        path.write_text(
            "".join(json.dumps({"messages": messages[n : n + 4]}) + "\n" for n in starts)
        )
        options = {"chat": True, "workers": job["workers"]}
        seconds, _ = timed(lambda: encode_corpus(tokenizer, path, Path(folder, "out"), **options))
    return {"encode": (job["megabytes"] / seconds, None)}


if __name__ == "__main__":
    serve(corpus_job, lock_share, job_memory, export_memory, datatrove_job, chat_job)
