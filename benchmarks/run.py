"""Benchmarks Tokenry beside its peers, and prints Markdown tables.

Each library runs in a fresh process, in turns, on text that the process has not seen. A figure is
the median of the runs, and a ratio above 1 is in Tokenry's favour.
"""

import argparse
import compileall
import importlib
import inspect
import json
import platform
import sys
import time
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

from harness import HERE, Bench, WorkerError
from libraries import LIBRARIES, cores
from models import MODELS
from report import Table
from texts import read_corpora

Suite = Callable[[Bench], Iterator[Table]]

QUICK_MEGABYTES = 0.2
DISTRIBUTIONS = (
    "tokenry",
    "gigatoken",
    "nanotoken",
    "fastokens",
    "snaptokens",
    "splintr-rs",
    "toktok-rs",
    "tokie",
    "tokenizers",
    "tiktoken",
    "gigabpe",
    "ffbpe",
    "rustbpe",
)


def find_suites() -> dict[str, Suite]:
    """Every public generator in a `suites_*.py` whose only parameter is `bench`, by its name."""
    suites: dict[str, Suite] = {}
    for path in sorted(HERE.glob("suites_*.py")):
        module = importlib.import_module(path.stem)
        for name, function in vars(module).items():
            is_own = inspect.isgeneratorfunction(function) and function.__module__ == path.stem
            if not is_own or name.startswith("_"):
                continue
            if list(inspect.signature(function).parameters) != ["bench"]:
                continue
            if name in suites:
                raise SystemExit(f"Two suites are named {name}. Rename the one in {path.name}.")
            suites[name] = function
    return suites


def parse_arguments(suites: list[str]) -> argparse.Namespace:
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
    add_filter("--suite", suites)
    add_filter("--model", list(MODELS))
    add_filter("--library", None, f"{', '.join(LIBRARIES)}, or a suite's own peer")
    add_filter("--corpus", None, "file names without .jsonl")
    add("--runs", type=int, default=3, help="runs of each library in each cell (default: 3)")
    add("--size", type=float, metavar="MB", help="text in a cell (default: each suite's own)")
    add("--quick", action="store_true", help=f"short for --runs 1 --size {QUICK_MEGABYTES}")
    add("--brief", action="store_true", help="less text, and repeat only the close races")
    add("--qwen3", type=Path, metavar="PATH", help="Qwen3's tokenizer.json, or its folder")
    add("--work", type=Path, default=HERE.parent / ".bench", help="for results and scratch files")
    add("--into", type=Path, metavar="PAGE", help="also replace the marked tables of this page")
    arguments = parser.parse_args()
    if arguments.quick:
        arguments.runs, arguments.size = 1, arguments.size or QUICK_MEGABYTES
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
    suites = find_suites()
    arguments = parse_arguments(list(suites))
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
        brief=arguments.brief,
    )
    compile_our_modules()
    setup = describe_setup(bench.runs)
    print(setup, end="\n\n", flush=True)
    tables = []
    for name in arguments.suite or suites:
        started = time.monotonic()
        try:
            for table in suites[name](bench):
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
    return any(table.has_failure_of_ours() for table in tables)


if __name__ == "__main__":
    sys.exit(main())
