"""Takes one measurement in a fresh process: a job as JSON in, figures as JSON out.

Each figure comes with a checksum for each text, which the harness compares with the reference's.
"""

import gc
import json
import pickle
import sys
import time
import zlib
from array import array
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from libraries import LIBRARIES, Library

T = TypeVar("T")
Job = dict[str, Any]
Figures = dict[str, tuple[float, list[int] | None]]

# Starts thread pools and lazy imports before the clock does, and teaches no cache anything.
WARM_UP = ["warm up " * 512] * 64
DECODE_TOKENS = 2_000_000


def timed(call: Callable[[], T]) -> tuple[float, T]:
    # The collector would charge whoever returns lists for the results that the check keeps.
    gc.disable()
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def checksums(rows: Iterable[Any]) -> list[int]:
    return [zlib.crc32(array("I", row) if isinstance(row, list) else bytes(row)) for row in rows]


def read_texts(job: Job) -> list[str]:
    texts: list[str] = pickle.loads(Path(job["sample"]).read_bytes())
    return texts


def load(job: Job) -> Library:
    library = LIBRARIES[job["library"]](job["files"])
    library.batch(WARM_UP)
    library.decode(library.line("warm up"))
    return library


def batch(job: Job) -> Figures:
    texts, library = read_texts(job), load(job)
    seconds, result = timed(lambda: library.batch(texts))
    figures: Figures = {"encode": (job["megabytes"] / seconds, checksums(library.rows(result)))}
    if job.get("decode"):
        lists, tokens = [], 0
        for row in library.rows(result):
            lists.append(row if isinstance(row, list) else row.tolist())
            tokens += len(row)
            if tokens > DECODE_TOKENS:
                break
        seconds, decoded = timed(lambda: list(map(library.decode, lists)))
        data = [(text or "").encode() for text in decoded]
        figures["decode"] = sum(map(len, data)) / 1e6 / seconds, list(map(zlib.crc32, data))
    return figures


def _one_by_one(call: Callable[[str], T], texts: list[str], ids: Callable[[T], Any]) -> Any:
    """Seconds and checksums, in slices so that no library pays for a heap of kept results."""
    total, sums = 0.0, []
    for start in range(0, len(texts), 64):
        seconds, results = timed(lambda: list(map(call, texts[start : start + 64])))  # noqa: B023
        total += seconds
        sums += checksums(map(ids, results))
        del results
    return total, sums


def line(job: Job) -> Figures:
    texts, library = read_texts(job), load(job)
    encode = library.post_processed(job["shape"]) if "shape" in job else library.line
    seconds, sums = _one_by_one(encode, texts, lambda ids: ids)
    return {"line": (seconds / len(texts) * 1e6, sums)}


def padded(job: Job) -> Figures:
    texts, pad, rows = read_texts(job), load(job).padded(job["shape"]), job["rows"]
    pad(WARM_UP)
    total, sums, starts = 0.0, [], range(0, len(texts), rows)
    for start in starts:
        seconds, (ids, mask) = timed(partial(pad, texts[start : start + rows]))
        total += seconds
        sums += checksums(a + b for a, b in zip(ids.tolist(), mask.tolist(), strict=True))
    return {"padded": (total / len(starts) * 1e6, sums)}


def annotate(job: Job) -> Figures:
    texts, library = read_texts(job), load(job)
    call = getattr(library, job.get("call", "annotate"))
    call("warm up")
    if job.get("call") == "line":
        return {"annotate": (job["megabytes"] / _one_by_one(call, texts, list)[0], None)}
    seconds, sums = _one_by_one(
        call, texts, lambda pair: [*pair[0], *(i for span in pair[1] for i in span)]
    )
    return {"annotate": (job["megabytes"] / seconds, sums)}


def document(job: Job) -> Figures:
    (text,), library = read_texts(job), load(job)
    seconds, ids = timed(lambda: library.document(text))
    return {"encode": (job["megabytes"] / seconds, checksums([ids]))}


def count(job: Job) -> Figures:
    import numpy  # noqa: F401  Most peers' counts need it, and its import is not their work.

    texts, library = read_texts(job), LIBRARIES[job["library"]](job["files"])
    library.count(WARM_UP)
    seconds, counts = timed(lambda: library.count(texts))
    return {"count": (job["megabytes"] / seconds, list(map(int, counts)))}


def column(job: Job) -> Figures:
    import pyarrow

    texts, library = read_texts(job), load(job)
    library.arrow(WARM_UP)
    given = pyarrow.array(texts) if job["library"] == "tokenry" else texts
    seconds, lists = timed(lambda: library.arrow(given))
    return {"column": (seconds * 1e3, checksums(lists[: job["checked"]].to_pylist()))}


def long_string(job: Job) -> Figures:
    texts, library = read_texts(job), load(job)
    cpu = time.process_time()
    seconds, result = timed(lambda: library.batch(texts))
    busy = (time.process_time() - cpu) / seconds
    sums = checksums(library.rows(result))
    return {"encode": (job["megabytes"] / seconds, sums), "cores": (busy, None)}


def resident(field: str) -> float:
    """Megabytes of `VmRSS` or of its peak, `VmHWM`. Linux only."""
    fields = dict(row.split(":", 1) for row in Path("/proc/self/status").read_text().splitlines())
    return int(fields[field].split()[0]) * 1024 / 1e6


def memory(job: Job) -> Figures:
    texts = read_texts(job)
    bare = resident("VmRSS")
    library = load(job)
    loaded = resident("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    result = library.batch(texts)
    peak = resident("VmHWM") - sum(4 * len(row) + 8 for row in library.rows(result)) / 1e6
    return {"call": (peak - loaded, checksums(library.rows(result))), "total": (peak - bare, None)}


def compile_tokie(job: Job) -> Figures:
    library: Any = load(job)
    library.tok.save(job["to"])
    return {}


def serve(*tasks: Callable[[Job], Figures]) -> None:
    job = json.loads(sys.argv[1])
    figures = {task.__name__: task for task in tasks}[job["task"]](job)
    print(json.dumps(figures))


if __name__ == "__main__":
    serve(
        batch, line, padded, annotate, document, count, column, long_string, memory, compile_tokie
    )
