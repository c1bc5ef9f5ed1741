"""Where the files decide a matter, a load follows them. Where they do not, it is refused."""

import shutil

import pytest
from transformers import AutoTokenizer

import tiny
from support import hub_folder
from tokenry import DeclinedError, InvalidFileError, from_files, get_tokenizer

OWN_CODE = {"auto_map": {"AutoTokenizer": ["tokenization_acme.AcmeTokenizer", None]}}


@pytest.mark.parametrize(
    "name", ["google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"]
)
def test_a_lone_vocab_txt_is_cased_if_it_has_capitals(name):
    text, folder = "Hello, Zürich CAFÉ", hub_folder(name)
    expected = AutoTokenizer.from_pretrained(folder).encode(text, add_special_tokens=False)
    tok = get_tokenizer(folder / "vocab.txt")
    assert tok.encode(text) == from_files(tok.to_files()).encode(text) == expected


@pytest.mark.parametrize("word", ["Café", "Мой", "Μέρα", "한국", "がく", "कुल"])
def test_an_uncased_vocabulary_with_accents_keeps_them(word, tmp_path):
    (tmp_path / "vocab.txt").write_text(f"[UNK]\ncafe\n{word.lower()}\n", "utf-8")
    assert get_tokenizer(tmp_path).tokenize(word) == [word.lower()]


def test_a_few_stray_capitals_decide_nothing(tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(["[UNK]", "DNA", *map("w{}".format, range(999))]))
    with pytest.raises(DeclinedError, match=r"'DNA'.*lowercase=True"):
        get_tokenizer(tmp_path)
    assert get_tokenizer(tmp_path, lowercase=True).tokenize("W7") == ["w7"]


@pytest.mark.parametrize("config", [OWN_CODE, {"tokenizer_class": "AcmeTokenizer"}])
def test_a_tokenizer_json_is_the_truth_whatever_its_class(config, own_files):
    expected = tiny.load(own_files, "unigram").encode_batch(tiny.SENTENCES)
    tiny.edit_json(own_files / "unigram-json/tokenizer_config.json", **config)
    assert tiny.load(own_files, "unigram").encode_batch(tiny.SENTENCES) == expected


@pytest.mark.parametrize("vocabulary", ["llama/tokenizer.model", "tiny.tiktoken"])
@pytest.mark.parametrize("known_class", [{}, {"tokenizer_class": "LlamaTokenizer"}])
def test_a_vocabulary_with_unknown_code_is_refused(vocabulary, known_class, files, tmp_path):
    shutil.copy(files / vocabulary, tmp_path / "tokenizer.model")
    tiny.write_json(tmp_path / "tokenizer_config.json", OWN_CODE | known_class)
    with pytest.raises(DeclinedError, match=r"AcmeTokenizer.*bare file.*tokenizer\.model"):
        get_tokenizer(tmp_path)


def test_the_stop_ids_of_a_folder_are_saved_with_it(own_files):
    tiny.write_json(own_files / "llama/generation_config.json", {"eos_token_id": [2, 7, 10**6]})
    tok = get_tokenizer(own_files / "llama")
    assert tok.settings.stop_ids == from_files(tok.to_files()).settings.stop_ids == (2, 7)


@pytest.mark.parametrize("stated", ["2", [2, "7"], [2.0]])
def test_a_stop_id_that_is_no_integer_is_not_passed_over(stated, own_files):
    tiny.write_json(own_files / "llama/generation_config.json", {"eos_token_id": stated})
    with pytest.raises(InvalidFileError, match="eos_token_id cannot be"):
        get_tokenizer(own_files / "llama")
