import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import tiny
from support import ROOT, run_python
from tokenry import MissingPluginError, get_tokenizer, register_backend
from tokenry._pickling import forget
from tokenry._registry.registry import registry

BACKENDS = ["bpe-json", "hf-unigram", "sp-llama"]
LOAD = f"""
import os, pathlib, pickle, sys
sys.path.insert(0, {str(ROOT / "tests")!r})
import tiny
tok = tiny.load(pathlib.Path(sys.argv[1]), sys.argv[2]).with_tokens(["zzq"])
texts = tiny.random_texts(3000, ["zzq"])
"""


def test_options_do_not_leak_between_threads(each):
    tok = each.with_tokens(["<|x|>"], special=True)
    text = "the cat <|x|> sat " * 20
    calls = [
        lambda: tok(text, truncation=True, max_length=8),
        lambda: tok(text),
        lambda: tok.encode(text, parse_special=False),
        lambda: tok.encode_batch([text] * 3, add_special_tokens=False).tolist(),
        lambda: tok.annotate(text).offsets,
        lambda: tok.decode(tok.encode(text), skip_special_tokens=True),
    ]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda call: call(), calls * 60))
    assert answers == [call() for call in calls] * 60


@pytest.mark.parametrize("case", BACKENDS)
def test_a_child_forked_after_a_batch_finishes(case, files):
    code = """
import signal
expected = tok.encode_batch(texts, threads=2)
if not (child := os.fork()):
    signal.alarm(60)
    os._exit(tok.encode_batch(texts, threads=2) != expected or tok.encode(texts[5]) != expected[5])
print(os.waitpid(child, 0)[1])
"""
    assert run_python(LOAD + code, files, case, TOKENIZERS_PARALLELISM="true") == "0"


@pytest.mark.parametrize("case", BACKENDS)
def test_pools_and_datasets_work(case, files, tmp_path):
    code = """
import multiprocessing, datasets
expected = tok.encode_batch(texts).tolist()
for method in ("fork", "spawn"):
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(tok.encode, texts, chunksize=100) == expected
rows = datasets.Dataset.from_dict({"text": texts})
mapped = rows.map(tok, input_columns="text", batched=True, num_proc=2)
print(list(mapped["input_ids"]) == expected)
"""
    assert run_python(LOAD + code, files, case, HF_HOME=tmp_path, HF_HUB_OFFLINE=1) == "True"


@pytest.mark.parametrize("case", [*BACKENDS, "bpe-ranks", "hf-wordpiece"])
def test_a_pickle_is_the_same_bytes_from_run_to_run(case, files):
    code = LOAD + "import hashlib; {}; print(hashlib.sha256(pickle.dumps(tok)).hexdigest())"
    used = "tok.annotate('a'); tok.encode('a', parse_special=False); tok.fingerprint"
    first = run_python(code.replace("{}", "pass"), files, case, PYTHONHASHSEED=1)
    assert first == run_python(code.replace("{}", used), files, case, PYTHONHASHSEED=2)


def test_a_pickle_opens_without_the_files_and_builds_once(own_files, tmp_path):
    options = {"hf-wordpiece": {"lowercase": False}, "sp-t5": {"lowercase": True}}
    toks = [tiny.load(own_files, it, **options.get(it, {})) for it in tiny.CASES]
    toks = [tok.with_tokens(["zzq"]).with_roles(pad_token="<new>") for tok in toks]
    (tmp_path / "pickles").write_bytes(pickle.dumps([pickle.dumps(tok) for tok in toks]))
    shutil.rmtree(own_files)
    code = """
        import gc, pickle, sys, weakref
        for data in pickle.load(open(sys.argv[1], "rb")):
            first = weakref.ref(pickle.loads(data))
            gc.collect()
            tok = pickle.loads(data)
            assert tok is first() and pickle.dumps(tok) == data
            print((tok.fingerprint, tok.pad_id, tok.encode("The zzq Cat<new>")))
    """
    expected = [str((tok.fingerprint, tok.pad_id, tok.encode("The zzq Cat<new>"))) for tok in toks]
    assert run_python(code, tmp_path / "pickles").splitlines() == expected


@pytest.mark.usefixtures("own_registry")
def test_a_pickle_moves_to_another_of_our_backends_but_not_from_a_strangers(files):
    ours = tiny.load(files, "bpe-json")
    theirs = registry().loader("hf", "the test")._replace(name="theirs")
    register_backend(theirs)
    pickles = (
        pickle.dumps(ours),
        pickle.dumps(get_tokenizer(files / "roberta-json", backend="theirs")),
    )
    forget()
    registry()._loaders.clear()
    registry()._plugins = [it for it in registry()._plugins if it.entry_point.name == "hf"]
    moved = pickle.loads(pickles[0])
    assert (moved.backend, moved.encode("the cat")) == ("hf", ours.encode("the cat"))
    with pytest.raises(MissingPluginError, match="theirs"):
        pickle.loads(pickles[1])


def test_the_fingerprint_is_of_the_files_and_not_the_backend(files):
    prints = {case: tiny.load(files, case).fingerprint for case in tiny.CASES}
    assert prints.pop("hf-bytelevel") == prints["bpe-json"]
    assert prints.pop("hf-vocab") == prints["bpe-vocab"]
    assert prints.pop("hf-wordpiece") == prints["wordpiece"]
    assert prints.pop("hf-unigram") == prints["unigram"]
    assert len(set(prints.values())) == len(prints)
