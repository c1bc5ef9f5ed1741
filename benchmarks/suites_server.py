"""What a server sees: latency among threads, a growing prompt, its workers' memory, and scaling."""

from collections.abc import Iterator

from harness import Bench
from report import Table
from suites_speed import PEERS, entered, entrants
from texts import lines, mixed
from worker_server import MANY_THREADS, THREADS, TURNS, WORKERS


def server(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(4)
    note = (
        f"Latency: {THREADS} threads share one tokenizer, and encode {size:g} MB of requests of up "
        "to 4,000 characters; a call's time includes its wait for Python's lock. Prompt: "
        f"100,000 characters grow by {TURNS} turns, and are encoded whole after each. Memory: "
        f"{WORKERS} processes each load the model and encode a quarter of the text; shared pages "
        "count once."
    )
    table = Table("A server", note, "tokenry", PEERS, higher_is_better=False)
    texts = mixed(bench.corpora, size)
    for files in bench.models("o200k_base", others=["gpt2", "qwen3"]):
        names = entrants(bench, files, "tokenry", *PEERS)
        for task in ("latency", "growing_prompt", "workers"):
            job = bench.job(task, files, texts, worker="worker_server.py", once=task == "workers")
            results = bench.compare({name: entered(job, name, "min") for name in names})
            for measure in next(iter(results.figures.values()), [task]):
                table.add(f"{files['name']}, {measure}", results.of(measure))
    yield table


def scaling(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(64)
    note = (
        f"CPU time of one `encode_batch` on {size:g} MB with `threads={MANY_THREADS}`. The calling "
        "thread does all the serial work, starts the others and takes its share of the rest. So "
        f"the ratio bounds the speed-up on {MANY_THREADS} cores, however few this machine has."
    )
    title = "The calling thread's share of a batch, CPU ms"
    table = Table(title, note, "all threads", ["the caller"], ratio_title="Bound")
    documents = mixed(bench.corpora, size)
    shapes = {"documents": documents, "lines": list(lines(documents))}
    for files in bench.models("o200k_base", others=["gpt2", "qwen3", "bert", "t5"]):
        for shape, in_arrow in (("documents", False), ("lines", False), ("lines", True)):
            job = bench.job("serial_share", files, shapes[shape], library="tokenry")
            job |= {"worker": "worker_server.py", "in_arrow": in_arrow}
            results = bench.compare({"tokenry": job})
            figures = {name: results.of(name)["tokenry"] for name in ("all threads", "the caller")}
            table.add(f"{files['name']}, {shape}{', in Arrow' * in_arrow}", figures)
    yield table
