import json
import re
import shutil

import pytest
from transformers import AutoTokenizer

import tiny
from support import hub_folder, shared
from tokenry import DeclinedError, InvalidFileError, OptionError, get_tokenizer

ROLES = ("bos", "eos", "unk", "pad", "cls", "sep", "mask")


def assert_equals_transformers(folder, **arguments):
    tok, reference = get_tokenizer(folder, **arguments), AutoTokenizer.from_pretrained(folder)
    for role in ROLES:
        assert getattr(tok, f"{role}_id") == getattr(reference, f"{role}_token_id"), role
    assert tok.get_vocab() == reference.get_vocab()
    added = list(reference.get_added_vocab())
    for text in [*tiny.SENTENCES, *tiny.random_texts(100, added[:6] + added[-6:])]:
        assert (
            tok(text, "Ünd", parse_special=True)["input_ids"] == reference(text, "Ünd")["input_ids"]
        )
        assert tok.encode(text, parse_special=True) == reference.encode(text)
    return tok


@pytest.mark.parametrize(
    "repo",
    [
        "dslim/bert-base-NER",
        "google-bert/bert-base-uncased",
        "sentence-transformers/all-mpnet-base-v2",
        "FacebookAI/roberta-base",
        "facebook/bart-large-cnn",
        "openai-community/gpt2",
        "openai/whisper-tiny",
    ],
)
def test_vocab_files_load_as_in_transformers(repo, tmp_path):
    folder = shutil.copytree(hub_folder(repo), tmp_path / "m", ignore=lambda *_: ["tokenizer.json"])
    assert_equals_transformers(folder)


@pytest.mark.parametrize(
    ("folder", "config"),
    [
        ("bert-vocab", {}),
        ("bert-vocab", {"do_lower_case": False}),
        ("bert-vocab", {"do_lower_case": False, "strip_accents": True}),
        ("bert-vocab", {"strip_accents": False, "tokenize_chinese_chars": False}),
        ("bert-vocab", {"cls_token": "[NEW]", "additional_special_tokens": ["[X]", "[Y]"]}),
        ("roberta-vocab", {"add_prefix_space": True}),
        ("roberta-json", {"add_prefix_space": True, "pad_token": "<new>"}),
        ("roberta-vocab", {"tokenizer_class": "GPT2Tokenizer", "add_bos_token": True}),
        ("roberta-vocab", {"tokenizer_class": "Qwen2Tokenizer"}),
        ("roberta-vocab", {"added_tokens_decoder": {"360": {"content": "x y", "lstrip": True}}}),
    ],
)
def test_a_config_applies_as_in_transformers(folder, config, own_files):
    tiny.edit_json(own_files / folder / "tokenizer_config.json", **config)
    for backend in ["hf", "bpe"] if "roberta" in folder else ["hf"]:
        assert_equals_transformers(own_files / folder, backend=backend)


def test_the_older_files_count_unless_added_tokens_decoder_is_there(own_files):
    folder = own_files / "roberta-vocab"
    tiny.edit_json(folder / "tokenizer_config.json", mask_token="<mask>")
    tiny.write_json(folder / "added_tokens.json", {"oldword": 360, "<old>": 361})
    tiny.write_json(folder / "special_tokens_map.json", {"mask_token": "<old>"})
    tok = assert_equals_transformers(folder)
    assert (tok.mask_id, tok.tokenize("oldword")) == (361, ["oldword"])
    tiny.edit_json(
        folder / "tokenizer_config.json", added_tokens_decoder={"360": {"content": "new"}}
    )
    tok = assert_equals_transformers(folder)
    assert (tok.mask_id, tok.token_to_id("oldword"), tok.token_to_id("new")) == (4, None, 360)


def test_add_bos_token_counts_only_without_tokenizer_json(own_files):
    for folder in ("llama", "unigram-json"):
        config = {"bos_token": "</s>", "add_bos_token": True, "add_eos_token": False}
        tiny.edit_json(own_files / folder / "tokenizer_config.json", **config)
    assert get_tokenizer(own_files / "llama").encode("") == [2]
    assert get_tokenizer(own_files / "unigram-json").tokenize("cat") == ["▁cat"]
    assert get_tokenizer(own_files / "unigram-json").encode("cat")[1:] == [1]


def test_lengths_and_sides_come_from_the_config(own_files):
    config = {"model_max_length": 4, "padding_side": "left", "truncation_side": "left"}
    tiny.edit_json(own_files / "bert-vocab/tokenizer_config.json", **config)
    tok, reference = (
        get_tokenizer(own_files / "bert-vocab"),
        AutoTokenizer.from_pretrained(own_files / "bert-vocab"),
    )
    arguments = {"padding": "max_length", "truncation": True}
    assert tok(["the cat sat on", "a"], **arguments) == dict(
        reference(["the cat sat on", "a"], **arguments)
    )
    tiny.edit_json(own_files / "bert-vocab/tokenizer_config.json", model_max_length=int(1e30))
    assert get_tokenizer(own_files / "bert-vocab").model_max_length is None


@pytest.mark.parametrize("folder", ["bert-vocab", "roberta-vocab", "llama"])
def test_an_unknown_family_is_refused_with_the_way_to_its_bare_file(folder, own_files):
    tiny.edit_json(own_files / folder / "tokenizer_config.json", tokenizer_class="FutureTokenizer")
    with pytest.raises(DeclinedError, match="FutureTokenizer") as caught:
        get_tokenizer(own_files / folder)
    bare_file = re.search(r"get_tokenizer\('(.*)'\)", str(caught.value))[1]
    assert get_tokenizer(bare_file).encode("") == []


def test_a_file_is_read_without_its_folder(files):
    assert get_tokenizer(files / "llama/tokenizer.model").encode("") == []
    assert get_tokenizer(files / "roberta-vocab/vocab.json").special_tokens == {}
    assert get_tokenizer(files / "bert-vocab/vocab.txt", lowercase=False).tokenize("Cat") == [
        "[UNK]"
    ]
    assert get_tokenizer(files / "bert-vocab/vocab.txt", lowercase=True).tokenize("Cat") == ["cat"]


def test_lower_case_with_accents_kept():
    folder = hub_folder("google-bert/bert-base-multilingual-cased")
    tok = get_tokenizer(folder, lowercase=True, strip_accents=False)
    assert tok.tokenize("Müller Café") == ["m", "##üller", "café"]


@pytest.mark.parametrize("case", ["hf-wordpiece", "hf-unigram", "sp-t5", "sp-llama", "sp-albert"])
def test_case_and_accents_are_options(case, files):
    plain = tiny.load(files, case, lowercase=False, strip_accents=False)
    for options, seen in [
        ((True, False), "zürich"),
        ((False, True), "Zurich"),
        ((True, True), "zurich"),
    ]:
        tok = tiny.load(files, case, lowercase=options[0], strip_accents=options[1])
        assert tok.encode("Zürich") == plain.encode(seen)


@pytest.mark.parametrize(
    "case", ["bpe-json", "bpe-ranks", "hf-bytelevel", "hf-unigram", "sp-llama"]
)
def test_the_prefix_space_is_an_option(case, files):
    on, off = (tiny.load(files, case, add_prefix_space=it) for it in (True, False))
    assert on.encode("cat") == off.encode(" cat") != off.encode("cat")


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("bytes", {"lowercase": True}),
        ("bpe-ranks", {"strip_accents": True}),
        ("bpe-json", {"lower_case": True}),
        ("bpe-json", {"pattern": "."}),
        ("sp-t5", {"special_tokens": {"<x>": 999}}),
        ("hf-wordpiece", {"add_prefix_space": True}),
        ("bpe-json", {"mask_token": "é"}),
        ("bpe-json", {"revision": "main"}),
    ],
)
def test_an_option_is_honoured_or_refused(case, options, files):
    with pytest.raises(OptionError, match=next(iter(options))):
        tiny.load(files, case, **options)


@pytest.mark.parametrize("backend", ["hf", "sentencepiece", "bare"])
def test_special_tokens_match_the_original_text(backend):
    folder = hub_folder("albert/albert-base-v2")
    source, backend = (folder / "spiece.model", None) if backend == "bare" else (folder, backend)
    tok = get_tokenizer(source, backend=backend)
    assert tok.tokenize("[MASK]") == ["[MASK]"]
    assert tok.tokenize("[mask]") == ["▁[", "mask", "]"]
    for role in ("mask", "cls"):
        tok = get_tokenizer(source, backend=backend, **{f"{role}_token": "[OAO]"})
        assert tok.tokenize("[OAO]") == ["[OAO]"]
        assert getattr(tok, f"{role}_id") == 30000
    assert tok.encode("") == ([30000, 3] if backend else [])


def test_only_the_role_that_fills_a_slot_changes_the_template(files):
    tok = tiny.load(files, "bpe-json")
    assert tok.with_roles(sep_token="<new>").annotate("", "").ids == [0, 360, 360, 360]
    assert tok.with_roles(eos_token="<new>", pad_token="<s>").encode("") == [0, 2]
    assert tiny.load(files, "sp-llama", bos_token="<new>").tokenize("") == []
    assert tiny.load(files, "sp-llama", bos_token="</s>").annotate("", "").ids == [2, 2]
    alone = get_tokenizer(files / "unigram-json/tokenizer.json", eos_token="<pad>")
    assert alone.encode("") == [0]


def test_stored_padding_and_truncation_are_off():
    tok = get_tokenizer(hub_folder("sentence-transformers/all-MiniLM-L6-v2"))
    assert [tok.count(it, add_special_tokens=False) for it in ("cat", "cat " * 300)] == [1, 300]


@pytest.mark.parametrize("backend", ["bpe", "hf"])
def test_the_pipeline_is_not_rebuilt_from_a_class(backend):
    tok = get_tokenizer(hub_folder("HuggingFaceTB/SmolLM2-135M-Instruct"), backend=backend)
    assert tok.encode("a  1") == [81, 256, 33]


def test_added_tokens_that_are_not_special_are_ordinary_vocabulary():
    tok = get_tokenizer(shared("json/qwen3"))
    ids = tok.encode("<think>", parse_special=False)
    assert (ids, tok.decode(ids, skip_special_tokens=True)) == ([151667], "<think>")


@pytest.mark.parametrize("folder", ["roberta-json", "roberta-vocab", "bert-vocab", "llama"])
@pytest.mark.parametrize("content", ["newword", "t"])
def test_a_config_that_contradicts_the_vocabulary_is_refused(folder, content, own_files):
    decoder = {"9": {"content": content}}
    tiny.edit_json(own_files / folder / "tokenizer_config.json", added_tokens_decoder=decoder)
    with pytest.raises(InvalidFileError, match=r"tokenizer_config\.json.*contradicts.*id 9"):
        get_tokenizer(own_files / folder)


@pytest.mark.parametrize("backend", ["bpe", "hf"])
def test_a_gap_in_added_ids_is_kept_or_refused_but_never_renumbered(backend, own_files, tmp_path):
    import tokenizers

    folder = own_files / "roberta-json"
    tiny.edit_json(
        folder / "tokenizer_config.json", added_tokens_decoder={"400": {"content": "far"}}
    )
    tok = get_tokenizer(folder, backend=backend).with_tokens(["near"])
    tok.save(tmp_path / "saved")
    reference = tokenizers.Tokenizer.from_file(str(tmp_path / "saved/tokenizer.json"))
    assert tok.encode("farnear") == reference.encode("farnear").ids == [0, 400, 401, 2]

    added = json.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]
    tiny.edit_json(
        folder / "tokenizer.json", added_tokens=[*added, added[0] | {"id": 400, "content": "far"}]
    )
    with pytest.raises(InvalidFileError, match=r"400.*360"):
        get_tokenizer(folder, backend=backend)


def test_explain_says_where_settings_came_from(files):
    explained = tiny.load(files, "hf-wordpiece", pad_token="[X]").explain()
    assert explained.settings["lowercase"] == (True, "the family bert")
    assert explained.settings["pad_token"] == ("[X]", "the caller")
    assert explained.settings["template"] == ("[CLS] $A [SEP]", "the family bert")
    assert str(files / "bert-vocab/vocab.txt") in explained.files


def test_explain_says_why_a_backend_was_passed_over(own_files):
    path = own_files / "roberta-json/tokenizer.json"
    tiny.edit_json(path, pre_tokenizer={"type": "UnicodeScripts"})
    assert "'bpe' declines" in get_tokenizer(path).explain().reason
