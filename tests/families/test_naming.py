"""How a folder shows its family, and what a load says where it has none that we know."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest

import tiny
from families import folders
from support import hub_folder
from tokenry import DeclinedError, MissingFileError, from_files, get_tokenizer
from tokenry_pretrained._families.lookup import family_key, row

LLAMA_3 = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def test_every_model_type_has_the_family_of_its_class():
    from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

    # Its model takes no token_type_ids, and the other's class differs only by an option.
    own = {"distilbert": "distilbert", "codegen": "codegen"}
    for model_type, name in TOKENIZER_MAPPING_NAMES.items():
        if name not in (None, "TokenizersBackend", "MistralCommonBackend"):
            assert row(family_key(name)), name
            assert family_key(model_type) == own.get(model_type, family_key(name)), model_type


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"tokenizer_class": "AcmeTokenizer"}, "its class 'AcmeTokenizer'"),
        ({"tokenizer_class": "RwkvTokenizer"}, "its class 'RwkvTokenizer'"),
        ({"auto_map": {"AutoTokenizer": ["acme.Acme", None]}}, "auto_map"),
        ({"auto_map": ["acme.Acme", None], "tokenizer_class": "Acme"}, "its class 'Acme'"),
    ],
)
def test_code_that_is_not_run_needs_a_tokenizer_json(keys, cause, copied, published, saved):
    with pytest.raises(DeclinedError, match=f"{cause} is code that Tokenry does not run"):
        get_tokenizer(published("GPT2", **keys))
    assert get_tokenizer(copied("GPT2", **keys)).encode("a cat") == saved("GPT2")[1].encode("a cat")


@pytest.mark.parametrize(
    "name", ["TokenizersBackend", "PreTrainedTokenizerFast", "BloomTokenizerFast"]
)
def test_a_generic_class_is_its_file(name, copied, auto):
    folder = copied("Bert", tokenizer_class=name, auto_map={"AutoProcessor": "acme.Acme"})
    assert get_tokenizer(folder)(folders.TEXT) == dict(auto(folder)(folders.TEXT))


def test_code_without_a_vocabulary_is_refused_by_name():
    with pytest.raises(MissingFileError, match="'AcmeTokenizer' is code that Tokenry does not run"):
        from_files({"acme.py": b"pass"}, tokenizer_class="AcmeTokenizer")


def test_an_unknown_model_type_names_no_code(saved):
    files = {"tokenizer.json": (saved("GPT2")[0] / "tokenizer.json").read_bytes()}
    assert from_files(files | {"config.json": b'{"model_type": "acme"}'}).encode("a")


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("Bert", {"do_lower_case": True}),
        ("Bert", {"do_lower_case": False}),
        ("MPNet", {"do_lower_case": True, "cls_token": "<s>"}),
        ("Roberta", {"cls_token": {"content": "<s>"}, "sep_token": "</s>"}),
        ("T5", {"extra_ids": 4}),
        ("Marian", {}),
        ("M2M100", {"language_codes": "m2m100", "tgt_lang": "de"}),
        ("Wav2Vec2CTC", {"word_delimiter_token": "|"}),
    ],
)
def test_the_family_may_be_plain_from_the_files(name, keys, published):
    named, unnamed = published(name, **keys), published(name, **keys, tokenizer_class=None)
    assert get_tokenizer(unnamed).fingerprint == get_tokenizer(named).fingerprint


def test_berts_list_needs_only_its_case():
    vocab = (hub_folder("google-bert/bert-base-uncased") / "vocab.txt").read_bytes()
    config = {"tokenizer_config.json": b'{"do_lower_case": true}'}
    assert from_files({"vocab.txt": vocab} | config).encode("Hello") == [101, 7592, 102]
    assert from_files({"vocab.txt": vocab}, do_lower_case=True).encode("Hello") == [101, 7592, 102]


def test_the_caller_may_name_the_class():
    files = folders.letters("|", "[UNK]", "[PAD]")
    options = {
        "tokenizer_class": "Wav2Vec2CTCTokenizer",
        "unk_token": "[UNK]",
        "pad_token": "[PAD]",
    }
    tok = from_files(files, **options)
    assert (tok.encode("A ?"), tok.pad_id) == ([3, 0, 1], 2)


def test_a_model_beside_another_numbering_is_refused(published):
    with pytest.raises(DeclinedError, match=r"vocab\.json"):
        get_tokenizer(published("Speech2Text", tokenizer_class=None))


def test_siglip2_lower_cases_though_its_folder_names_gemmas_class(copied, auto):
    folder = copied("Gemma", do_lower_case=True)
    tiny.write_json(folder / "config.json", {"model_type": "siglip2"})
    assert get_tokenizer(folder).encode("The Cat") == auto(folder)("The Cat")["input_ids"]


def test_a_class_adds_its_template_to_a_file_that_has_none(copied, auto):
    folder = copied("Bert")
    tiny.edit_json(folder / "tokenizer.json", post_processor=None)
    assert get_tokenizer(folder)("a", "the") == dict(auto(folder)("a", "the"))


@pytest.mark.parametrize("space", [" ", "\t", " \r", "\xa0"])
def test_spaces_at_the_end_of_a_line_are_no_part_of_its_token(space, published, auto):
    folder = published("Bert")
    tokens = [*(f"{it} " for it in tiny.BERT_SPECIAL), "cat"]
    tokens += [it + space for it in ("hello", "##s", "cat")]
    (folder / "vocab.txt").write_bytes(folders.lines(tokens))
    assert get_tokenizer(folder).encode("hellos cat x") == auto(folder)("hellos cat x")["input_ids"]


@pytest.fixture(scope="module")
def tekken():
    """The first 2,000 tokens of a real Tekken file."""
    path = Path(find_spec("mistral_common").origin).parent / "data/tekken_240911.json"
    content = json.loads(path.read_bytes())
    content["config"] |= {"num_vocab_tokens": 2000, "default_vocab_size": 3000}
    content["vocab"] = content["vocab"][:2000]
    return json.dumps(content).encode()


@pytest.fixture
def misconverted(tekken):
    files = from_files({"tekken.json": tekken}).to_files(format="tokenizer.json")
    document = json.loads(files["tokenizer.json"])
    document["pre_tokenizer"]["pretokenizers"][0]["pattern"] = {"Regex": LLAMA_3}
    return {"tokenizer.json": json.dumps(document).encode()}


def test_tekken_corrects_the_regex_of_the_file_converted_from_it(tekken, misconverted):
    right, both = [1039, 1784, 1039], misconverted | {"tekken.json": tekken}
    tok = from_files(both)
    assert tok.encode("'The'") == from_files(tok.to_files()).encode("'The'") == right
    assert from_files(misconverted, fix_mistral_regex=True).encode("'The'") == right
    assert from_files(both, fix_mistral_regex=False).encode("'The'") != right
    assert from_files(misconverted).encode("'The'") == right


def test_a_mistral_folder_with_only_tekken_is_as_in_transformers(tekken, tmp_path, auto):
    (tmp_path / "tekken.json").write_bytes(tekken)
    tiny.write_json(tmp_path / "config.json", {"model_type": "mistral"})
    reference, tok = auto(tmp_path), get_tokenizer(tmp_path)
    assert type(reference).__name__ == "MistralCommonBackend"
    expected = dict(reference(folders.TEXT, padding=True))
    assert (
        tok(folders.TEXT, padding=True)
        == from_files(tok.to_files())(folders.TEXT, padding=True)
        == expected
    )
