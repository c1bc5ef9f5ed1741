"""Benchmarks Tokenry beside its peers, and prints Markdown tables.

Each library runs in a fresh process, in turns, on text that the process has not seen. A figure is
the median of the runs, and a ratio above 1 is in Tokenry's favour.
"""

import argparse
import compileall
import json
import platform
import sys
import time
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

import suites_adapter
import suites_features
import suites_gguf
import suites_speed
import suites_training
from harness import HERE, Bench, WorkerError
from libraries import LIBRARIES, cores
from models import MODELS
from report import Table
from texts import read_corpora

SUITES: dict[str, Callable[[Bench], Iterator[Table]]] = {
    "batch": suites_speed.batch,
    "line": suites_speed.line,
    "padded": suites_speed.padded,
    "adapter": suites_adapter.adapter,
    "start": suites_speed.start,
    "annotate": suites_speed.annotate,
    "wrapped": suites_speed.wrapped,
    "long": suites_speed.long_string,
    "memory": suites_speed.memory,
    "added": suites_features.added,
    "split": suites_features.split,
    "odd": suites_features.odd,
    "corpus": suites_features.corpus,
    "gguf": suites_gguf.gguf,
    "train": suites_training.train,
}
OTHERS = (
    *suites_speed.PEERS,
    *suites_speed.SLOW,
    *suites_training.PEERS,
    "tokie-tkz",
    "sentencepiece",
    "semchunk",
    "transformers",
)
DISTRIBUTIONS = (
    "tokenry",
    "gigatoken",
    "nanotoken",
    "fastokens",
    "tokie",
    "tokenizers",
    "tiktoken",
    "gigabpe",
    "ffbpe",
    "rustbpe",
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument

    def add_filter(flag: str, choices: list[str] | None, about: str = "") -> None:
        def split(value: str) -> list[str]:
            for name in value.split(","):
                if choices and name not in choices:
                    raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(choices)}")
            return value.split(",")

        about = about or ", ".join(choices or [])
        add(flag, type=split, action="extend", metavar="A,B", help=f"only these: {about}")

    add(
        "paths",
        nargs="*",
        type=Path,
        help='JSON Lines files with a "text" field, or folders of them (default: the source of '
        "Python's standard library)",
    )
    add_filter("--suite", list(SUITES))
    add_filter("--model", list(MODELS))
    add_filter("--library", [*LIBRARIES, "semchunk", "transformers", *suites_training.PEERS[:3]])
    add_filter("--corpus", None, "file names without .jsonl")
    add("--runs", type=int, default=3, help="runs of each library in each cell (default: 3)")
    add("--size", type=float, metavar="MB", help="text in a cell (default: each suite's own)")
    add("--qwen3", type=Path, metavar="PATH", help="Qwen3's tokenizer.json, or its folder")
    add("--work", type=Path, default=HERE.parent / ".bench", help="for results and scratch files")
    add("--into", type=Path, metavar="PAGE", help="also replace the marked tables of this page")
    arguments = parser.parse_args()
    if arguments.runs < 1 or (arguments.size is not None and arguments.size <= 0):
        parser.error("--runs and --size must be above 0")
    return arguments


def describe_setup(runs: int) -> str:
    processor, info = platform.machine(), Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            processor = line.partition(":")[2].strip()
    installed = {found.name: found.version for found in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in DISTRIBUTIONS if name in installed)
    machine = f"{processor}, {cores()} cores, {platform.system()}"
    return f"{machine}, Python {platform.python_version()}; {versions}. Median of {runs} runs."


def compile_our_modules() -> None:
    """pip compiled the peers' modules, and does not do that for an editable install."""
    for pattern in ("core/tokenry", "plugins/*/tokenry_*", "tools/tokenry_*", "adapters/tokenry_*"):
        for folder in HERE.parent.glob(pattern):
            compileall.compile_dir(folder, quiet=1)


def main() -> int:
    arguments = parse_arguments()
    corpora = read_corpora(arguments.paths)
    if unknown := set(arguments.corpus or ()) - set(corpora):
        raise SystemExit(f"no corpus named {', '.join(unknown)}; there are {', '.join(corpora)}")
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        work=work,
        corpora={name: corpora[name] for name in arguments.corpus or corpora},
        runs=arguments.runs,
        size=arguments.size,
        only_models=arguments.model,
        only_libraries=arguments.library,
        qwen3=arguments.qwen3 and arguments.qwen3.resolve(),
    )
    compile_our_modules()
    setup = describe_setup(bench.runs)
    print(setup, end="\n\n", flush=True)
    tables = []
    for name in arguments.suite or SUITES:
        started = time.monotonic()
        try:
            for table in SUITES[name](bench):
                if table.rows:
                    tables.append(table)
                    print(table.markdown(), flush=True)
                    if arguments.into and not table.paste_into(arguments.into):
                        print(f"[{arguments.into} has no place for this table]", file=sys.stderr)
        except WorkerError as error:
            bench.skipped[name] = f"the reference failed: {error}"
        print(f"[{name}: {time.monotonic() - started:.0f} s]", file=sys.stderr)
    for name, reason in bench.skipped.items():
        print(f"Skipped {name}: {reason}")
    result = {"setup": setup, "tables": [t.data() for t in tables], "skipped": bench.skipped}
    path = work / time.strftime("results-%Y%m%d-%H%M%S.json")
    path.write_text(json.dumps(result, indent=1))
    print(f"[results in {path}]", file=sys.stderr)
    # A peer may fail or be wrong; Tokenry may not.
    return any(
        figure.wrong or figure.error
        for table in tables
        for row in table.rows
        for name, figure in row.figures.items()
        if name not in OTHERS
    )


if __name__ == "__main__":
    sys.exit(main())
