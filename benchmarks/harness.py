"""Runs jobs in fresh processes, in turns, and checks their ids against the reference's."""

import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from libraries import Files
from models import TEXT_MODELS, find_model
from texts import Sample, write_sample
from worker import Figures, Job

HERE = Path(__file__).resolve().parent
TOKENIZERS_1 = "tokenizers==1.0.0"
TIMEOUT_SECONDS = 900
# With `--brief`, a peer runs again only if its first run came this close to the best peer's.
CLOSE_TO_BEST = 1.15
# And nobody does if Tokenry led by so much.
CLEAR_LEAD = 2.5


class WorkerError(Exception):
    """A worker gave no figures."""


@dataclass
class Figure:
    """One library's runs in one cell."""

    runs: list[float] = field(default_factory=list)
    checked: int = 0
    wrong: int = 0
    error: str | None = None

    @property
    def value(self) -> float | None:
        return statistics.median(self.runs) if self.runs and not self.error else None


class Results:
    """The figures of one cell, by entrant and measure."""

    def __init__(self) -> None:
        self.figures: dict[str, dict[str, Figure]] = {}
        self.errors: dict[str, str] = {}

    def of(self, measure: str) -> dict[str, Figure]:
        found = {name: by[measure] for name, by in self.figures.items() if measure in by}
        return found | {name: Figure(error=error) for name, error in self.errors.items()}


@dataclass
class Bench:
    """What the command line chose, and the means to measure it."""

    work: Path
    corpora: dict[str, list[str]]
    runs: int
    size: float | None
    only_models: list[str] | None
    only_libraries: list[str] | None
    qwen3: Path | None
    brief: bool = False
    skipped: dict[str, str] = field(default_factory=dict)

    def models(self, *usual: str, others: Sequence[str] = ()) -> Iterator[Files]:
        """The usual models of a suite; `others` run only when asked for by name."""
        names = [n for n in (*usual, *others) if n in (self.only_models or usual)]
        for name in names:
            if name not in self.skipped:
                try:
                    files = find_model(name, self.work, self.qwen3)
                except Exception as error:  # Each download client has errors of its own.
                    self.skipped[name] = _last_line(f"{type(error).__name__}: {error}")
                else:
                    yield files

    def cells(
        self, *usual: str, others: Sequence[str] = ()
    ) -> Iterator[tuple[str, Files, list[str]]]:
        """A label, model and corpus for each cell. A model gets its own corpora, or else all."""
        for files in self.models(*usual, others=others):
            suited = [name for name in TEXT_MODELS.get(files["name"], ()) if name in self.corpora]
            for corpus in suited or self.corpora:
                yield f"{files['name']}, {corpus}", files, self.corpora[corpus]

    def libraries(self, *names: str) -> list[str]:
        return [name for name in names if name in (self.only_libraries or names)]

    def megabytes(self, usual: float) -> float:
        return self.size or (usual / 2 if self.brief and usual > 2 else usual)

    def job(self, task: str, files: Files, texts: list[str] | Sample, **more: Any) -> Job:
        sample = texts if isinstance(texts, Sample) else write_sample(texts, self.work)
        about = {"sample": str(sample.path), "megabytes": sample.megabytes}
        return {"task": task, "files": files, **about, **more}

    def compare(self, jobs: dict[str, Job], reference: Job | None = None) -> Results:
        """Run the jobs in turns. Each is checked on the texts that it and the reference share."""
        results = Results()
        if not jobs:
            return results
        expected = self._expected(reference) if reference else {}
        names = list(jobs)
        for run in range(self.runs):
            if run == 1 and self.brief:
                names = _contenders(jobs, results)
            if not names:
                break
            first = run % len(names)
            for name in names[first:] + names[:first]:
                if name in results.errors or (run > 0 and jobs[name].get("once")):
                    continue
                try:
                    figures = self.run(jobs[name])
                except WorkerError as error:
                    results.errors[name] = str(error)
                    continue
                for measure, (value, sums) in figures.items():
                    figure = results.figures.setdefault(name, {}).setdefault(measure, Figure())
                    figure.runs.append(value)
                    if sums is not None and measure in expected:
                        pairs = list(zip(sums, expected[measure][1] or [], strict=False))
                        figure.checked = len(pairs)
                        figure.wrong = max(figure.wrong, sum(a != b for a, b in pairs))
        return results

    def _expected(self, job: Job) -> Figures:
        # A job names its model and its sample by content, so the answer keeps.
        code = b"".join((HERE / name).read_bytes() for name in ("worker.py", "libraries.py"))
        key = hashlib.sha256(json.dumps(job, sort_keys=True).encode() + code).hexdigest()[:16]
        path = self.work / "expected" / f"{key}.json"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(self.run(job)))
        figures: Figures = json.loads(path.read_text())
        return figures

    def run(self, job: Job) -> Figures:
        python = self._python_1 if job["library"] == "tokenizers-1.0" else sys.executable
        if job["task"] == "start":
            arguments = [HERE / "worker_start.py", job["library"], *chain(*job["files"].items())]
        else:
            arguments = [HERE / job.get("worker", "worker.py"), json.dumps(job)]

        def pin() -> None:
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: job["cores"]])

        with tempfile.TemporaryDirectory(dir=self.work) as empty:
            cache = empty if job.get("cold") else str(self.work / "tokenry-cache")
            try:
                done = subprocess.run(
                    [python, *arguments],
                    env=os.environ | {"TOKENRY_CACHE": cache, "TMPDIR": empty},
                    preexec_fn=pin if "cores" in job else None,
                    capture_output=True,
                    text=True,
                    timeout=TIMEOUT_SECONDS,
                )
            except subprocess.SubprocessError as error:
                raise WorkerError(type(error).__name__) from None
        if done.returncode:
            raise WorkerError(_last_line(done.stderr) or f"exit status {done.returncode}")
        figures: Figures = json.loads(_last_line(done.stdout, None))
        return figures

    @cached_property
    def _python_1(self) -> str:
        folder = self.work / TOKENIZERS_1.replace("==", "-")
        python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
        if not (folder / "ready").exists():
            print(f"installing {TOKENIZERS_1} in {folder}", file=sys.stderr)
            try:
                venv.create(folder, with_pip=True, clear=True, symlinks=os.name != "nt")
                install = [str(python), "-m", "pip", "install", "--quiet", TOKENIZERS_1, "numpy"]
                subprocess.run(install, check=True, stdout=sys.stderr)
            except subprocess.CalledProcessError:
                raise WorkerError(f"could not install {TOKENIZERS_1}") from None
            (folder / "ready").touch()
        return str(python)


def _contenders(jobs: dict[str, Job], results: Results) -> list[str]:
    """The jobs that are worth another run. One with `best`, "max" or "min", is a peer's."""
    peers = [name for name in results.figures if "best" in jobs[name]]
    if not peers:
        return list(jobs)
    power = 1 if jobs[peers[0]]["best"] == "max" else -1
    close, leads = set(), []
    for measure in results.figures[peers[0]]:
        figures = results.of(measure).items()
        merit = {name: figure.value**power for name, figure in figures if figure.value}
        best = max(merit[name] for name in peers)
        close |= {name for name in peers if merit[name] * CLOSE_TO_BEST >= best}
        leads.append(merit.get("tokenry", 0) / best)
    if min(leads) >= CLEAR_LEAD:
        return []
    return [name for name in jobs if name not in peers or name in close]


def _last_line(text: str, limit: int | None = 200) -> str:
    return text.strip().rpartition("\n")[2][:limit]
