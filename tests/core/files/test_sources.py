import json
import shutil
from pathlib import Path

import pytest
import tiktoken.model

import tiny
from support import run_python, shared
from tokenry import (
    DeclinedError,
    InvalidFileError,
    MissingFileError,
    MissingPluginError,
    OptionError,
    UnknownFormatError,
    UnknownTokenizerError,
    get_tokenizer,
    list_tokenizers,
)
from tokenry._registry import registry as _registry
from tokenry_pretrained._catalogue import hashes as catalogue
from tokenry_pretrained._catalogue import names


def test_openais_model_names_map_as_in_tiktoken():
    for model, encoding in tiktoken.model.MODEL_TO_ENCODING.items():
        assert names.NAMES[model] == encoding
        assert model in list_tokenizers()
    for prefix in tiktoken.model.MODEL_PREFIX_TO_ENCODING:
        model = prefix + ("2025" if prefix.endswith("-") else "-2025")
        assert names.encoding_of_model(model) == tiktoken.model.encoding_name_for_model(model)


@pytest.mark.parametrize("name", [*catalogue.RANK_FILES, *catalogue.VARIANTS])
def test_an_encodings_special_tokens_are_tiktokens(name, monkeypatch):
    from tiktoken_ext import openai_public

    monkeypatch.setenv("TOKENRY_PATH", str(shared("ranks")))
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: {})
    expected = openai_public.ENCODING_CONSTRUCTORS[name]()["special_tokens"]
    tok = get_tokenizer(name, offline=True)
    assert dict(tok.special_tokens) == expected
    assert tok.encode("".join(expected), parse_special=True) == list(expected.values())
    assert tok.eos_id == expected["<|endoftext|>"]


def test_a_copy_under_a_catalogue_name_must_be_that_file(tmp_path, monkeypatch):
    data = shared("ranks/r50k_base.tiktoken").read_bytes()
    (tmp_path / "cl100k_base.tiktoken").write_bytes(data)
    (tmp_path / "r50k_base.tiktoken").write_bytes(data.replace(b"\n", b"\r\n") + b"\r\n")
    monkeypatch.setenv("TOKENRY_PATH", str(tmp_path))
    assert get_tokenizer("ada").encode("#### Title") == [4242, 11851]
    with pytest.raises(InvalidFileError, match="cl100k_base"):
        get_tokenizer("gpt-4-0613")


def test_a_name_outranks_a_path_which_outranks_the_search_path(own_files, monkeypatch):
    monkeypatch.chdir(own_files)
    monkeypatch.setenv("TOKENRY_PATH", str(own_files / "path"))
    shutil.copytree("t5", "bytes")
    for name in ("llama", "only/there"):
        shutil.copytree("bert-vocab", f"path/{name}")
    sources = ["bytes", "./bytes", Path("bytes"), "llama", "only/there"]
    backends = ["bytes", "unigram", "unigram", "bpe", "wordpiece"]
    assert [get_tokenizer(name).backend for name in sources] == backends
    assert get_tokenizer(".", subfolder="t5").backend == "unigram"


def test_formats_are_told_by_content(own_files):
    for origin, name, options, backend in [
        ("tiny.tiktoken", "tokenizer.model", {"pattern": tiny.PATTERN}, "bpe"),
        ("t5/spiece.model", "tokenizer.json", {}, "unigram"),
        ("unigram-json/tokenizer.json", "vocab.txt", {}, "unigram"),
        ("tekken.json", "data.bin", {}, "bpe"),
    ]:
        shutil.copy(own_files / origin, own_files / name)
        assert get_tokenizer(own_files / name, **options).backend == backend


def test_the_file_is_chosen_before_the_backend(own_files):
    shutil.copy(own_files / "t5/spiece.model", own_files / "unigram-json")
    assert get_tokenizer(own_files / "unigram-json").backend == "unigram"
    (own_files / "unigram-json/tokenizer.json").write_text('{"version": "1.0", "mod')
    with pytest.raises(InvalidFileError, match="truncated"):
        get_tokenizer(own_files / "unigram-json")


def test_two_models_in_a_folder_are_ambiguous(files, tmp_path):
    for name in ("source.model", "target.model"):
        shutil.copy(files / "t5/spiece.model", tmp_path / name)
    with pytest.raises(OptionError, match=r"source\.model and target\.model"):
        get_tokenizer(tmp_path)


def test_an_edited_file_is_read_anew(own_files):
    path = own_files / "roberta-json/tokenizer.json"
    assert len(get_tokenizer(path).tokenize(" the")) == 1
    tiny.edit_json(path, model=json.loads(path.read_bytes())["model"] | {"merges": []})
    assert get_tokenizer(path).tokenize(" the") == ["Ġ", "t", "h", "e"]


def test_each_way_to_fail_has_its_own_error(own_files):
    (own_files / "notes.txt").write_text("Not a tokenizer")
    (own_files / "t5/spiece.model").unlink()
    (own_files / "roberta-vocab/merges.txt").unlink()
    for source, arguments, error, message in [
        ("gpt 4o", {}, UnknownTokenizerError, "Did you mean 'gpt-4o'"),
        ("", {}, UnknownTokenizerError, "Unknown"),
        ("./absent", {}, MissingFileError, "absent"),
        ("absent/tokenizer.json", {}, MissingFileError, "absent"),
        (own_files / "t5", {}, MissingFileError, "no vocabulary"),
        (own_files / "roberta-vocab", {}, MissingFileError, r"merges\.txt"),
        (own_files / "notes.txt", {}, UnknownFormatError, r"notes\.txt"),
        (own_files / "t5/config.json", {}, UnknownFormatError, r"config\.json"),
        (own_files / "unigram-json", {"backend": "bpe"}, DeclinedError, "backend='unigram'"),
        (own_files / "llama/tokenizer.model", {"backend": "hf"}, DeclinedError, "sentencepiece"),
        ("bytes", {"backend": "other"}, MissingPluginError, "bpe, bytes, hf"),
    ]:
        with pytest.raises(error, match=message):
            get_tokenizer(source, **arguments)


@pytest.mark.parametrize(
    ("installed", "source", "extra"),
    [
        ("", "roberta-json", "bpe"),
        ("", "unigram-json", "bpe"),
        ("", "bert-vocab", "bpe"),
        ("", "t5", "sentencepiece"),
        ("pretrained", "roberta-json", "bpe"),
        ("pretrained hf", "t5", "sentencepiece"),
    ],
)
@pytest.mark.usefixtures("own_registry")
def test_a_missing_plugin_names_its_extra(installed, source, extra, files):
    registry = _registry.registry()
    registry._plugins = [it for it in registry._plugins if it.entry_point.name in installed.split()]
    with pytest.raises(MissingPluginError, match=rf'pip install "tokenry\[{extra}\] @ file:'):
        get_tokenizer(files / source)


@pytest.mark.usefixtures("own_registry")
def test_what_our_engines_decline_names_the_extra_that_takes_anything(own_files):
    registry = _registry.registry()
    registry._plugins = [
        it for it in registry._plugins if it.entry_point.name in ("bpe", "pretrained")
    ]
    path = own_files / "unigram-json/tokenizer.json"
    tiny.edit_json(path, pre_tokenizer={"type": "UnicodeScripts"})
    with pytest.raises(MissingPluginError, match=r"UnicodeScripts.*tokenry\[hf\]"):
        get_tokenizer(path)


def test_the_other_file_is_offered_but_not_taken(own_files):
    shutil.copy(own_files / "unigram-json/tokenizer.json", own_files / "t5")
    code = """
        import sys, tokenry
        try: tokenry.get_tokenizer(sys.argv[1])
        except tokenry.MissingPluginError as error: print(error)
    """
    assert 'backend="sentencepiece"' in run_python(
        code, own_files / "t5", TOKENRY_PLUGINS="sentencepiece"
    )
