"""What `tokenry_formats()` lets a third party do."""

import json
import pickle
import shutil

import pytest

import tiny
from support import run_python
from tokenry import (
    InvalidFileError,
    MissingPluginError,
    OptionError,
    PluginError,
    TokenryWarning,
    UnknownFormatError,
    download,
    from_files,
    get_tokenizer,
    list_backends,
)
from tokenry._registry.extras import STAND_INS
from tokenry._registry.registry import registry

# A box is a magic word, a length, a tokenizer.json and then any amount of weights.
BOX = """
import os

def extract(file):
    length = int.from_bytes(file.read(4, 4))
    if 8 + length > file.size:
        raise file.invalid("it is cut short")
    return file.read(0, 8 + length)

def read(file, options):
    settings = {"eos_token": "</s>", "model_max_length": 7, "chat_template": "{{ eos_token }}"}
    return Contents(file.data[8:], settings | {"pad_token": options.get("box_pad")})

@hookimpl
def tokenry_formats():
    return [Format(
        "box", ["*.box"], lambda opening: opening.startswith(b"BOX!"), read, options=["box_pad"],
        extract=extract, choose=lambda names: names[0] if len(names) == 1 or "part" in names[0] else None,
        scheme="shelf", locate=lambda name: os.path.join(os.environ["SHELF"], name + ".box"),
    )]
"""


@pytest.fixture
def box(install, files, tmp_path):
    install("box", BOX)
    inside = (files / "roberta-json/tokenizer.json").read_bytes()
    (tmp_path / "model").mkdir()
    path = tmp_path / "model/big.box"
    path.write_bytes(b"BOX!" + len(inside).to_bytes(4) + inside)
    return path


@pytest.fixture
def expected(files):
    return get_tokenizer(files / "roberta-json/tokenizer.json").encode_batch(tiny.SENTENCES)


def grow(path, size):
    with path.open("ab") as file:
        file.truncate(size)


def test_a_file_past_the_limit_is_read_by_ranges_and_runs_on_any_engine(box, expected, monkeypatch):
    grow(box, 40 * 2**30)
    monkeypatch.setenv("SHELF", str(box.parent))
    for source in (box, box.parent, "shelf:big"):
        for backend in ("bpe", "hf"):
            assert get_tokenizer(source, backend=backend).encode_batch(tiny.SENTENCES) == expected


def test_a_copy_of_a_name_with_a_colon_has_none_and_is_found(box, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("SHELF", str(box.parent))
    assert download("shelf:big", tmp_path / "copies").name == "shelf--big"
    box.unlink()
    monkeypatch.setenv("TOKENRY_PATH", str(tmp_path / "copies"))
    assert get_tokenizer("shelf:big").encode_batch(tiny.SENTENCES) == expected


def test_a_file_brings_settings_which_yield_to_its_folder_and_the_caller(box):
    tok = get_tokenizer(box, box_pad="<pad>")
    assert (tok.eos_id, tok.pad_id, tok.model_max_length) == (2, 1, 7)
    assert tok.render_chat([{"role": "user", "content": ""}]) == "</s>"
    assert tok.explain().settings["model_max_length"] == (7, "big.box")
    tiny.write_json(box.parent / "tokenizer_config.json", {"model_max_length": 9})
    tok = get_tokenizer(box.parent, eos_token="<mask>")
    assert (tok.eos_id, tok.model_max_length) == (4, 9)
    with pytest.raises(OptionError, match="unknown"):
        get_tokenizer(box, box_other=1)


def test_what_it_gives_is_saved_and_pickled_without_the_plugin(box, expected, tmp_path):
    tok = get_tokenizer(box, box_pad="<pad>")
    tok.save(tmp_path / "saved")
    (tmp_path / "pickle").write_bytes(pickle.dumps(tok))
    code = """
        import pickle, sys, tokenry
        print(tokenry.get_tokenizer(sys.argv[1]).fingerprint, pickle.load(open(sys.argv[2], "rb")).fingerprint)
    """
    assert (
        run_python(code, tmp_path / "saved", tmp_path / "pickle").split() == [tok.fingerprint] * 2
    )
    assert from_files({"a.box": box.read_bytes()}).encode_batch(tiny.SENTENCES) == expected


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_on_the_hub_only_its_ranges_are_fetched_and_only_once(serves_ranges, box, expected, hub):
    grow(box, 2**24)
    hub.serves_ranges = serves_ranges
    hub.publish("org/boxes", box.parent)
    assert get_tokenizer("org/boxes").encode_batch(tiny.SENTENCES) == expected
    assert (0 < sum(length for _, length in hub.ranges) < 2**21) == serves_ranges
    hub.requests.clear()
    assert get_tokenizer("org/boxes", offline=True).encode_batch(tiny.SENTENCES) == expected
    copy = download("org/boxes", box.parent.parent / "copy")
    assert get_tokenizer(copy).encode_batch(tiny.SENTENCES) == expected
    assert hub.requests == []


def test_it_picks_among_several_files_or_has_the_user_pick(box, expected):
    shutil.copy(box, box.with_name("other.box"))
    with pytest.raises(OptionError, match=r"big\.box and other\.box"):
        get_tokenizer(box.parent)
    box.rename(box.with_name("a-part.box"))
    assert get_tokenizer(box.parent).encode_batch(tiny.SENTENCES) == expected


def test_its_errors_name_the_file(box):
    box.write_bytes(box.read_bytes()[:100])
    with pytest.raises(InvalidFileError, match=r"big\.box.*cut short"):
        get_tokenizer(box)


def offer(*formats):
    return f"@hookimpl\ndef tokenry_formats(): return [{', '.join(formats)}]"


def test_a_greedy_or_failing_format_changes_no_models_folder(install, files, tmp_path):
    folders = [files / it for it in ("roberta-json", "roberta-vocab", "bert-vocab", "t5")]
    install("bad", offer("Format('all', ['*'], lambda _: True, lambda *_: 1 / 0)", "Format('odd', [], lambda _: 1 / 0)"))  # fmt: skip
    assert [get_tokenizer(it).encode("cat")[-1] for it in folders] == [2, 2, 3, 1]
    (tmp_path / "mine").write_text("mine")
    with pytest.raises(PluginError, match=r"'all'.*ZeroDivisionError"):
        get_tokenizer(tmp_path / "mine")


def test_two_formats_that_claim_a_file_get_no_arbitrary_winner(install, tmp_path):
    install("two", offer("Format('one', [], lambda _: True)", "Format('two', [], lambda _: True)"))
    (tmp_path / "mine").write_text("mine")
    with pytest.raises(PluginError, match="'one' and 'two'"):
        get_tokenizer(tmp_path / "mine")


@pytest.mark.parametrize("format", ["'text'", "Format('vocab.txt', [], bool)"])
def test_a_malformed_format_breaks_only_its_plugin(format, install, tmp_path):
    install("bad", offer(format))
    assert [it.name for it in list_backends() if not it.available] == ["bad"]
    (tmp_path / "mine").write_text("mine")
    with pytest.raises(UnknownFormatError, match="acme-bad"):
        get_tokenizer(tmp_path / "mine")


@pytest.mark.parametrize("stand_in", STAND_INS, ids=lambda it: it.name)
def test_a_stand_in_agrees_with_the_plugins_own_format(stand_in, files):
    real = registry().format(stand_in.name)
    assert real is not stand_in
    assert tuple(real.patterns) == stand_in.patterns
    # The backends before a format's own can run its files only with the plugin's help.
    assert tuple(real.backends[-1:]) == stand_in.backends
    assert real.follows_folder == stand_in.follows_folder
    for data in (path.read_bytes() for path in files.rglob("*") if path.is_file()):
        assert bool(real.recognises(data)) == bool(stand_in.recognises(data))


@pytest.mark.usefixtures("own_registry")
def test_a_format_that_we_ship_names_its_missing_extra(files, tmp_path):
    registry()._plugins = []
    (tmp_path / "model.gguf").write_bytes(b"GGUF\3\0\0\0")
    grow(tmp_path / "model.gguf", 2**30)
    sources = {files / "tiny.tiktoken": "bpe", files / "tekken.json": "bpe", files / "t5": "sentencepiece", tmp_path: "gguf", "ollama:llama3": "gguf"}  # fmt: skip
    for source, extra in sources.items():
        with pytest.raises(MissingPluginError, match=rf"tokenry\[{extra}\]"):
            get_tokenizer(source)


@pytest.mark.usefixtures("own_registry")
def test_a_broken_backend_that_another_stands_in_for_warns_once(files, monkeypatch):
    monkeypatch.setattr("tokenry._backend.choose._warned", set())
    monkeypatch.setenv("TOKENRY_BPE_ENGINE", "mistyped")
    with pytest.warns(TokenryWarning, match="'bpe'.*mistyped.*'hf' is used"):
        assert get_tokenizer(files / "roberta-json").backend == "hf"
    assert get_tokenizer(files / "roberta-vocab").backend == "hf"


def test_from_files_takes_a_folders_files_or_says_what_is_wrong(files):
    given = {path.name: path.read_bytes() for path in (files / "roberta-vocab").iterdir()}
    assert from_files(given).fingerprint == get_tokenizer(files / "roberta-vocab").fingerprint
    with pytest.raises(InvalidFileError, match=r"merges\.txt.*empty"):
        from_files(given | {"merges.txt": b""})
    with pytest.raises(TypeError, match="bytes"):
        from_files({"vocab.json": json.dumps({})})
