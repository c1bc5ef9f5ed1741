"""The harness runs and judges rightly. Nothing here looks at how long anything took."""

import importlib
import json
import subprocess
import sys

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from support import ROOT

TEXTS = [f"Line {i} of a naïve text.\nIt has {i * i} foxes: 🦊" for i in range(40)]


@pytest.fixture
def model(tmp_path):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=280, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(TEXTS, trainer)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return tmp_path / "tokenizer.json"


@pytest.fixture
def module(monkeypatch):
    """Import the harness's modules, whose plain names must not outlive the test."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    yield importlib.import_module
    for path in (ROOT / "benchmarks").glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_a_run_checks_ids_and_writes_tables(tmp_path, model):
    corpus = tmp_path / "tiny.jsonl"
    corpus.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS))
    command = [sys.executable, ROOT / "benchmarks" / "run.py", corpus, "--work", tmp_path / "work"]
    command += ["--model", "qwen3", "--qwen3", model, "--library", "tokenry,tiktoken"]
    command += ["--suite", "batch,line,start", "--runs", "1"]
    out = subprocess.check_output(command, text=True)
    assert out.count("| qwen3, tiny |") == 3
    (path,) = (tmp_path / "work").glob("results-*.json")
    rows = [row for table in json.loads(path.read_text())["tables"] for row in table["rows"]]
    assert len(rows) == 5
    for row in rows:
        assert set(row["figures"]) == {"tokenry", "tiktoken"}
        assert all(f["checked"] and not f["wrong"] for f in row["figures"].values())


def test_wrong_ids_and_failures_are_flagged(tmp_path, model, module):
    bench = module("harness").Bench(tmp_path, {}, 1, None, None, None, model)
    (files,) = bench.models("qwen3")
    job = bench.job("batch", files, TEXTS, library="tokenry")
    jobs = {
        "right": job,
        "wrong": job | {"files": files | {"source": "bytes"}},
        "broken": job | {"files": files | {"source": str(tmp_path / "absent")}},
    }
    table = module("report").Table("Title", "")
    table.add("row", bench.compare(jobs, job | {"library": "tokenizers-0.23"}).of("encode"))
    remarks = [line for line in table.markdown().splitlines() if line.startswith("- ")]
    assert remarks[0] == "- † wrong differs from the reference on row: 40 of 40 texts"
    assert remarks[1].startswith("- broken failed on row: ")
    assert len(remarks) == 2


@pytest.mark.parametrize(("higher", "expected"), [(True, (1.5, "b")), (False, (1 / 3, "a"))])
def test_the_ratio_is_of_medians_against_the_best_peer(module, higher, expected):
    runs = {"ours": [6, 1, 90], "a": [2], "b": [4], "not the bar": [100]}
    table = module("report").Table("Title", "", "ours", ["a", "b"], higher)
    table.add("row", {name: module("harness").Figure(values) for name, values in runs.items()})
    assert table.ratio(table.rows[0]) == expected


def test_a_table_says_which_targets_it_met(module):
    figure = module("harness").Figure
    table = module("report").Table("Title", "", "ours", ["peer"])
    table.add("fast", {"ours": figure([3]), "peer": figure([2])}, target=1.5)
    table.add("slow", {"ours": figure([2]), "peer": figure([2])}, target=1.5)
    assert table.markdown().splitlines()[-2:] == [
        "| fast | 3.00 | 2.00 | **1.50×** | 1.5, met |",
        "| slow | 2.00 | 2.00 | **1.00×** | 1.5, missed |",
    ]


def test_a_summary_replaces_only_its_own_place_in_a_page(module, tmp_path):
    page, figure = tmp_path / "page.md", module("harness").Figure
    page.write_text("<!-- Title -->\n| old |\n| old |\n\n<!-- Other -->\n| kept |\n")
    table = module("report").Table("Title", "", "ours", ["a", "b"])
    table.add("gpt2, code", {"ours": figure([3]), "a": figure([2]), "b": figure([1])})
    table.add("gpt2, prose", {"ours": figure([2]), "a": figure([2])})
    table.add("bert, prose", {"ours": figure([2]), "b": figure([4])})
    assert table.paste_into(page)
    assert page.read_text("utf-8").splitlines()[1:] == [
        "|  | gpt2 | bert | Against |",
        "| --- | ---: | ---: | --- |",
        "| code | 3.00 (**1.50×**) |  | a |",
        "| prose | 2.00 (**1.00×**) | 2.00 (**0.50×**) | a, b |",
        *("", "<!-- Other -->", "| kept |"),
    ]
    assert not module("report").Table("Absent", "").paste_into(page)


def test_a_brief_run_repeats_ours_and_the_closest_peers(module, tmp_path):
    bench = module("harness").Bench(tmp_path, {}, 3, None, None, None, None, brief=True)
    bench.run = lambda job: {"time": (job["takes"], None)}
    peers = {"best": 10, "close": 11, "far": 20}
    jobs = {name: {"takes": takes, "best": "min"} for name, takes in peers.items()}
    figures = bench.compare(jobs | {"ours": {"takes": 99}}).of("time")
    runs = {name: len(figure.runs) for name, figure in figures.items()}
    assert runs == {"best": 3, "close": 3, "far": 1, "ours": 3}
    figures = bench.compare(jobs | {"tokenry": {"takes": 3}}).of("time")
    assert {len(figure.runs) for figure in figures.values()} == {1}
