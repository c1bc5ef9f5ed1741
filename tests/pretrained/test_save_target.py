"""A save changes only what is ours to replace, and what it writes misleads no other library."""

import json
import shutil

import pytest
from transformers import AutoTokenizer

import tiny
from support import model_folder, shared
from tokenry import StorageError, from_files, get_tokenizer

TEXTS = [*tiny.SENTENCES, "a  1 Zürichsee", " Hi", "I'M 12345 o'clock"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def config_of(folder):
    return json.loads((folder / "tokenizer_config.json").read_bytes())


def own_copy(name, tmp_path):
    folder = shutil.copytree(model_folder(name), tmp_path / "m", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    return folder


def assert_refused(tok, folder, name):
    before = contents(folder)
    with pytest.raises(StorageError, match=name):
        tok.save(folder)
    assert contents(folder) == before


def test_files_in_memory_are_the_saved_ones_and_load_the_same(each, tmp_path):
    tok = each.with_tokens(["Zürichsee"]).with_roles(pad_token="<p>")
    tok.save(tmp_path)
    assert tok.to_files() == contents(tmp_path)
    loaded = from_files(tok.to_files())
    assert loaded.fingerprint == tok.fingerprint
    assert loaded.encode_batch(TEXTS) == tok.encode_batch(TEXTS)
    assert from_files(tok.to_files(), pad_token="<q>").pad_id == tok.vocab_size


def test_a_model_that_saving_must_rewrite_keeps_its_fingerprint(own_files):
    tiny.write_json(own_files / "bert-vocab/added_tokens.json", {"far": 5000})
    tok = get_tokenizer(own_files / "bert-vocab")
    twice = from_files(from_files(tok.to_files()).to_files())
    assert (twice.fingerprint, twice.token_to_id("far")) == (tok.fingerprint, 5000)
    files = tok.to_files()
    files["tokenizer.json"] = files["tokenizer.json"].replace(b'"##ing"', b'"##ong"')
    assert from_files(files).fingerprint != tok.fingerprint


@pytest.mark.parametrize(
    ("name", "keeps_class"),
    [
        ("openai/whisper-tiny", True),
        ("FacebookAI/roberta-base", True),
        ("dslim/bert-base-NER", True),
        ("google-t5/t5-small", True),
        ("albert/albert-base-v2", True),
        ("json/qwen3", True),
        ("json/clip_base", True),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", False),
        ("json/phi-3-mini", False),
    ],
)
def test_a_save_in_place_keeps_keys_and_the_class(name, keeps_class, tmp_path):
    folder = own_copy(name, tmp_path)
    tiny.edit_json(folder / "tokenizer_config.json", ours={"note": 1})
    before, old_class = config_of(folder), type(AutoTokenizer.from_pretrained(folder))
    tok = get_tokenizer(folder).with_tokens(["Zürichsee"])
    tok.save(folder)

    auto, after = AutoTokenizer.from_pretrained(folder), config_of(folder)
    assert [auto.encode(text) for text in TEXTS] == tok.encode_batch(TEXTS)
    assert (type(auto) is old_class) == keeps_class
    changed = {key for key in before if after.get(key, "gone") != before[key]}
    assert changed <= {"added_tokens_decoder"} | (set() if keeps_class else {"tokenizer_class"})
    assert get_tokenizer(folder).fingerprint == tok.fingerprint


def test_whisper_saved_in_place_keeps_its_language_prefix(tmp_path):
    folder = own_copy("openai/whisper-tiny", tmp_path)
    get_tokenizer(folder).with_tokens(["Zürichsee"]).save(folder)
    auto = AutoTokenizer.from_pretrained(folder, language="french", task="transcribe")
    assert auto.encode("oui") == [50258, 50265, 50359, 50363, 263, 72, 50257]


@pytest.mark.parametrize("case", ["bpe-json", "sp-llama"])
def test_a_save_in_place_leaves_the_template_file_and_every_vocabulary(case, own_files):
    folder = own_files / tiny.CASES[case][0]
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}")
    (folder / "vocab.txt").write_text("my own list of words")
    before = contents(folder)
    for token in ("one", "two"):
        tok = tiny.load(own_files, case).with_tokens([token])
        tok.save(folder)
        assert get_tokenizer(folder).fingerprint == tok.fingerprint
    for name in before.keys() - {"tokenizer.json", "tokenizer_config.json"}:
        assert contents(folder)[name] == before[name]


def test_a_sentencepiece_model_saved_in_place_leaves_its_twin(tmp_path):
    folder = own_copy("google-t5/t5-small", tmp_path)
    twin = (folder / "tokenizer.json").read_bytes()
    tok = get_tokenizer(folder, backend="sentencepiece").with_tokens(["Zürichsee"])
    tok.save(folder)
    assert (folder / "tokenizer.json").read_bytes() == twin
    assert get_tokenizer(folder).fingerprint == tok.fingerprint
    assert AutoTokenizer.from_pretrained(folder).encode(TEXTS[5]) == tok.encode(TEXTS[5])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chat_template.jinja", "{{ messages }}"),
        ("tokenizer_config.json", '{"chat_template": "{{ messages }}"}'),
        ("tokenizer_config.json", '{"mask_token": "<unk>"}'),
        ("special_tokens_map.json", '{"bos_token": "<unk>"}'),
        ("added_tokens.json", '{"new": 9999}'),
        ("tokenizer_config.json", '{"cut": '),
    ],
)
def test_a_file_read_alone_cannot_wipe_its_folders_settings(name, content, own_files):
    folder = own_files / "unigram-json"
    (folder / "tokenizer_config.json").unlink()
    tok = get_tokenizer(folder / "tokenizer.json")
    (folder / name).write_text(content)
    assert_refused(tok, folder, name)


def test_a_vocab_file_read_alone_cannot_wipe_the_tokenizer_json_beside_it(tmp_path):
    folder = own_copy("google-bert/bert-base-uncased", tmp_path)
    assert_refused(get_tokenizer(folder / "vocab.txt", lowercase=True), folder, r"tokenizer\.json")


@pytest.mark.parametrize(
    ("case", "name"),
    [
        ("hf-wordpiece", "vocab.txt"),
        ("bpe-vocab", "merges.txt"),
        ("bpe-json", "tokenizer.json"),
        ("sp-llama", "tokenizer.model"),
        ("bytes", "chat_template.jinja"),
    ],
)
def test_a_file_that_is_no_tokenizers_is_not_replaced(case, name, files, tmp_path):
    (tmp_path / name).write_text("my notes")
    assert_refused(tiny.load(files, case), tmp_path, name)


def test_our_own_earlier_save_is_replaced_on_request_and_a_later_file_stays(files, tmp_path):
    tiny.load(files, "bpe-vocab").with_roles(pad_token="<p>").save(tmp_path)
    shutil.copy(files / "bert-vocab/vocab.txt", tmp_path)
    for case in ("bpe-vocab", "sp-t5", "bytes"):
        tok = tiny.load(files, case)
        assert_refused(tok, tmp_path, "overwrite=True")
        tok.save(tmp_path, overwrite=True)
        assert get_tokenizer(tmp_path).fingerprint == tok.fingerprint
        assert contents(tmp_path).keys() == {*tok.to_files(), "vocab.txt"}


@pytest.mark.parametrize("case", ["bytes", "bpe-ranks", "bpe-tekken", "sp-bare", "sp-llama"])
def test_transformers_does_not_open_what_it_would_misread(case, files, tmp_path):
    tiny.write_json(tmp_path / "config.json", {"model_type": "gpt2"})
    tiny.load(files, case).save(tmp_path)
    with pytest.raises(ValueError, match="open this folder with Tokenry"):
        AutoTokenizer.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("family", "options"), [("t5", {"add_prefix_space": False}), ("reformer", {})]
)
def test_a_change_in_place_that_the_class_would_misread_bars_it_for_good(
    family, options, own_files
):
    folder = own_files / "t5"
    tiny.write_json(folder / "config.json", {"model_type": family})
    tiny.write_json(folder / "tokenizer_config.json", {"note": "mine"})
    get_tokenizer(folder, **options).with_tokens(["Zürichsee"]).save(folder)
    get_tokenizer(folder).save(folder)
    assert config_of(folder)["note"] == "mine"
    with pytest.raises(ValueError, match="open this folder with Tokenry"):
        AutoTokenizer.from_pretrained(folder)


def test_transformers_does_not_open_a_saved_encoding(tmp_path):
    get_tokenizer(shared("ranks/r50k_base.tiktoken")).save(tmp_path)
    with pytest.raises(ValueError, match="open this folder with Tokenry"):
        AutoTokenizer.from_pretrained(tmp_path)
