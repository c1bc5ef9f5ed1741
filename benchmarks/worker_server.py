"""The measurements of `suites_server.py`, each in a fresh process."""

import multiprocessing
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any

from worker import Figures, Job, load, read_texts, serve, timed

THREADS, TURNS, WORKERS, MANY_THREADS = 4, 50, 8, 64
PROMPT_CHARACTERS, TURN_CHARACTERS = 100_000, 500


def latency(job: Job) -> Figures:
    sizes, library = random.Random(0), load(job)
    requests = [text[: sizes.choice([100, 400, 1500, 4000])] for text in read_texts(job) * 2]

    def answer(share: list[str]) -> list[float]:
        ends = [time.perf_counter()]
        for text in share:
            library.line(text)
            ends.append(time.perf_counter())
        return [end - start for start, end in pairwise(ends)]

    began = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as pool:
        shares = pool.map(answer, [requests[first::THREADS] for first in range(THREADS)])
        seconds = [each for share in shares for each in share]
    in_all, permilles = time.perf_counter() - began, statistics.quantiles(seconds, n=1000)
    return {
        "99th percentile, µs": (permilles[989] * 1e6, None),
        "99.9th percentile, µs": (permilles[998] * 1e6, None),
        "all requests, ms": (in_all * 1e3, None),
    }


def growing_prompt(job: Job) -> Figures:
    text, library = "\n\n".join(read_texts(job)), load(job)
    start, seconds = min(PROMPT_CHARACTERS, len(text) // 2), []
    library.document(text[:start])
    for turn in range(1, TURNS + 1):
        prompt = text[: start + turn * TURN_CHARACTERS]
        seconds.append(timed(lambda: len(library.document(prompt)))[0])  # noqa: B023
    return {"a growing prompt, µs a turn": (statistics.median(seconds) * 1e6, None)}


def _work(job: Job, all_loaded: Any, sizes: Any) -> None:
    try:
        library, texts = load(job), read_texts(job)
        for text in texts[: len(texts) // 4]:
            library.line(text)
    except BaseException:
        all_loaded.abort()
        raise
    all_loaded.wait()
    rows = Path("/proc/self/smaps_rollup").read_text().splitlines()
    sizes.put(next(int(row.split()[1]) for row in rows if row.startswith("Pss:")) * 1024 / 1e6)
    all_loaded.wait()


def workers(job: Job) -> Figures:
    """The sum of the processes' proportional set sizes. Linux only."""
    context = multiprocessing.get_context("fork")
    all_loaded, sizes = context.Barrier(WORKERS), context.SimpleQueue()
    processes = [
        context.Process(target=_work, args=(job, all_loaded, sizes)) for _ in range(WORKERS)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    if any(process.exitcode for process in processes):
        raise SystemExit("a worker failed")
    return {"memory of the workers, MB": (sum(sizes.get() for _ in processes), None)}


def serial_share(job: Job) -> Figures:
    texts: Any = read_texts(job)
    library: Any = load(job)
    if job["in_arrow"]:
        import pyarrow

        texts = pyarrow.array(texts)
    own, total = time.thread_time(), time.process_time()
    batch = library.tok.encode_batch(texts, threads=MANY_THREADS)
    own, total = time.thread_time() - own, time.process_time() - total
    del batch
    return {"the caller": (own * 1e3, None), "all threads": (total * 1e3, None)}


if __name__ == "__main__":
    serve(latency, growing_prompt, workers, serial_share)
