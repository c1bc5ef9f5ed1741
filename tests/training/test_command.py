"""`tokenry train`, `extend` and `prune`."""

import json
import random
from pathlib import Path

import pytest
from training.helpers import length, prose

import tokenry
from tokenry_tools._cli.main import run
from tokenry_tools._training import held_out, parts

TEXTS = prose("Latin", "Cyrillic", documents=200)


@pytest.fixture(autouse=True)
def _corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, texts in (("texts", TEXTS), ("test", prose("Latin", "Cyrillic", seed=1))):
        Path(f"{name}.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))


@pytest.fixture
def command(capsys):
    def call(line, status=0):
        assert run(line.split()) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in line else out + err

    return call


def test_each_command_saves_and_measures_on_the_text_that_it_is_given(command):
    test, flags = prose("Latin", "Cyrillic", seed=1), "--held-out test.jsonl --json"
    reports = [
        command(f"train texts.jsonl --vocab-size 400 --special-token <s> --out a {flags}"),
        command(f"extend a texts.jsonl --count 99 --script Cyrillic --out b {flags}"),
        command(f"prune b texts.jsonl --vocab-size 300 --out c {flags}"),
    ]
    trained = tokenry.train(TEXTS, 400, special_tokens=["<s>"])
    extended = tokenry.extend(trained, TEXTS, 99, scripts=["Cyrillic"])
    pruned, kept = tokenry.prune(extended, TEXTS, 300)
    before = None
    for report, tok in zip(reports, (trained, extended, pruned), strict=True):
        assert tokenry.get_tokenizer(report["path"]).get_vocab() == tok.get_vocab()
        after = len("".join(test).encode()) / length(tok, test)
        assert report["bytes_per_token"] == {"before": before, "after": after}
        before = after
    spelt = {str(new): old for new, old in tokenry.old_ids(extended, trained).items()}
    assert json.loads(Path("b/old_ids.json").read_text()) == spelt
    assert json.loads(Path("c/old_ids.json").read_text()) == kept


@pytest.mark.parametrize("flags", ["", "--max-words 99999"])
def test_byte_fallback_and_character_coverage_have_flags(command, flags):
    flags += " --byte-fallback --character-coverage 0.95 --held-out test.jsonl"
    command(f"train texts.jsonl --vocab-size 400 --out a {flags}")
    expected = tokenry.train(TEXTS, 400, byte_fallback=True, character_coverage=0.95)
    assert tokenry.get_tokenizer("a").get_vocab() == expected.get_vocab()


def test_a_single_document_is_both_learnt_from_and_measured_on(command):
    Path("book.txt").write_text("\n".join(TEXTS), "utf-8")
    assert "held-out text: " in command("train book.txt --vocab-size 300 --out a")
    assert " before, " in command("train book.txt --like a --vocab-size 400 --out b")
    Path("note.txt").write_text("a short note")
    assert "too little text" in command("train note.txt --vocab-size 257 --out c")


@pytest.mark.parametrize("documents", [2, 10, 200])
def test_held_out_text_is_never_learnt_and_nothing_else_is_lost(documents, monkeypatch):
    monkeypatch.setattr(held_out, "_MOST_PASSAGES", 8)
    texts = TEXTS[:documents]
    whole, first, second = (held_out.HeldOut() for _ in range(3))
    learnt = [*whole.sift(texts), *whole.settle()]
    assert whole.texts() and sorted(learnt + whole.texts()) == sorted(texts)
    shuffled = random.Random(0).sample(texts, documents)
    steps = (
        first.sift(shuffled[:5]),
        second.sift(shuffled[5:]),
        first.absorb(second),
        first.settle(),
    )
    assert sorted(text for step in steps for text in step) == sorted(learnt)


def test_a_folder_with_files_is_left_alone_unless_overwriting_is_asked_for(command):
    command("train texts.jsonl --vocab-size 300 --out a")
    command("prune a texts.jsonl --vocab-size 280 --out b")
    Path("b/notes.txt").write_text("mine")
    assert "--overwrite" in command("train texts.jsonl --vocab-size 290 --out b", status=1)
    assert tokenry.get_tokenizer("b").vocab_size == 280
    command("train texts.jsonl --vocab-size 290 --out b --overwrite")
    assert Path("b/notes.txt").exists() and not Path("b/old_ids.json").exists()
    Path("b/old_ids.json").write_text('{"mine": 1}')
    assert "move it" in command("prune a texts.jsonl --vocab-size 280 --out b --overwrite", 1)
    assert Path("b/old_ids.json").read_text() == '{"mine": 1}'
    for _ in range(2):
        command("extend a texts.jsonl --count 5 --out c --overwrite")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.jsonl --vocab-size 300 --out a", "absent.jsonl"),
        ("texts.jsonl --held-out absent.jsonl --vocab-size 300 --out a", "absent.jsonl"),
        ("texts.jsonl --vocab-size 300 --out test.jsonl/a", "not a folder"),
        ("texts.jsonl --vocab-size 30 --out a", "alphabet"),
        ("texts.jsonl --field body --vocab-size 300 --out a", "body"),
        ("- --scheduler none://unused --vocab-size 300 --out a", "pipe"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(command, line, message):
    assert message in command(f"train {line}", status=1)
    assert not Path("a").exists()


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
@pytest.mark.filterwarnings("always::tokenry.TokenryWarning")
def test_a_cluster_gives_the_same_files(command, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(parts, "PART_BYTES", 9000)
    with Path("texts.jsonl").open("a") as file:
        file.write("not JSON\n")
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        for number, flags in enumerate(["", "--max-words 300", "--like here0"]):
            line = f"train texts.jsonl --skip-bad --vocab-size 400 {flags}"
            here = command(f"{line} --out here{number}")
            there = command(f"{line} --out there{number} --scheduler {cluster.scheduler_address}")
            assert there.replace("there", "here") == here and "skipped: 1" in here
            folders = (Path(f"{side}{number}", "tokenizer.json") for side in ("here", "there"))
            assert len({path.read_bytes() for path in folders}) == 1
