"""A third party's trainer, and the example."""

import runpy

import pytest

from support import ROOT, hub_folder, run_python

PLUGIN = """
from tokenry.plugin import Trainer, hookimpl
from tokenry_pretrained import TokenizerJson

def train(job):
    words = job.count_words(lambda text: text.encode().split())
    names = ["?", *(word.decode() for word in sorted(words, key=words.get, reverse=True))]
    draft = TokenizerJson({"type": "WordLevel", "unk_token": "?"}, pre_tokenizer={"type": "WhitespaceSplit"})
    return draft.finish({name: number for number, name in enumerate(names[: job.size])})

@hookimpl
def tokenry_trainers():
    return [Trainer("words", train)]
"""
BROKEN = """
from tokenry.plugin import hookimpl

@hookimpl
def tokenry_trainers():
    raise RuntimeError("out of order")
"""


def test_a_plugin_trains_its_own_algorithm_beside_a_broken_one(tmp_path):
    for name, source in (("broken", BROKEN), ("words", PLUGIN)):
        (tmp_path / f"trainer_{name}.py").write_text(source)
        about = tmp_path / f"trainer_{name}-1.dist-info"
        about.mkdir()
        (about / "METADATA").write_text(f"Name: trainer-{name}\nVersion: 1\n")
        (about / "entry_points.txt").write_text(f"[tokenry]\n{name} = trainer_{name}\n")
    code = """
        import tokenry
        print(tokenry.train(["b a b c b a"], 3, algorithm="words").encode("a b c"))
        try:
            tokenry.train(["a"], 3, trainer="absent")
        except tokenry.OptionError as error:
            print(error)
    """
    ids, error = run_python(code, PYTHONPATH=tmp_path).splitlines()
    assert ids == "[2, 1, 0]"
    assert "'words'" in error and "out of order" in error


@pytest.mark.jobs
def test_an_extended_model_gives_english_the_same_logits(capsys, monkeypatch):
    hub_folder("HuggingFaceTB/SmolLM2-135M-Instruct")
    monkeypatch.setattr("sys.argv", ["extend_model"])
    runpy.run_path(str(ROOT / "examples" / "extend_model.py"))
    assert (
        "same ids: True\nEnglish has the same logits on the old ids: True"
        in capsys.readouterr().out
    )
