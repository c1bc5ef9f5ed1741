"""The keys and side files that transformers reads, in a config and as options."""

import inspect
import re

import pytest

import tiny
from support import ROOT, hub_folder
from tokenry import AddedToken, DeclinedError, OptionError, Tokenizer, from_files, get_tokenizer

TEXTS = ["The Café, 東京 <s> <new> [MASK]", "a"]
NEW = {"content": "<new>", "special": True, "normalized": False}
KEYS = [
    ("Bert", {"do_lower_case": False}),
    ("Bert", {"strip_accents": False}),
    ("Bert", {"tokenize_chinese_chars": False}),
    ("Bert", {"model_max_length": 5}),
    ("Bert", {"padding_side": "left"}),
    ("Bert", {"model_max_length": 5, "truncation_side": "left"}),
    ("Bert", {"model_input_names": ["input_ids"]}),
    ("Bert", {"split_special_tokens": True}),
    ("Bert", {"additional_special_tokens": ["<new>"]}),
    ("Bert", {"extra_special_tokens": ["<new>"]}),
    ("Bert", {"extra_special_tokens": {"image_token": "<new>"}}),
    ("Roberta", {"add_prefix_space": True}),
    ("Albert", {"keep_accents": True}),
    ("DebertaV2", {"do_lower_case": True}),
    ("Siglip", {"do_lower_case": False}),
    ("Wav2Vec2CTC", {"do_lower_case": True}),
    ("Vits", {"add_blank": False}),
    ("Vits", {"normalize": False, "pad_token": "<pad>"}),
    ("Dia", {"offset": 3}),
]


def inputs(tok):
    limit = tok.model_max_length
    # transformers parses special tokens unless its config says not to.
    parses = isinstance(tok, Tokenizer) and tok.settings.parse_special is None
    keywords = {"parse_special": True} if parses else {}
    return dict(tok(TEXTS, padding=True, truncation=limit is not None and limit < 10, **keywords))


@pytest.mark.parametrize(("name", "keys"), KEYS)
def test_a_key_is_honoured_in_the_config_and_as_an_option(name, keys, saved, copied, auto):
    folder = copied(name, **keys)
    by_config, by_option = get_tokenizer(folder), get_tokenizer(saved(name)[0], **keys)
    assert by_option.fingerprint != get_tokenizer(saved(name)[0]).fingerprint
    reloaded = from_files(by_option.to_files())
    assert reloaded.fingerprint == by_option.fingerprint
    expected = inputs(auto(folder))
    for tok in (by_config, by_option, reloaded):
        ours = inputs(tok)
        if name == "Albert":
            del ours["token_type_ids"]
        assert ours == expected


def test_no_limit_outranks_the_familys_after_a_save_too(published):
    tok = get_tokenizer(published("Marian", model_max_length=1e30))
    assert tok.model_max_length is from_files(tok.to_files()).model_max_length is None


def test_split_special_tokens_is_only_the_default(tmp_path):
    tok = get_tokenizer(
        hub_folder("HuggingFaceTB/SmolLM2-135M-Instruct"), split_special_tokens=True
    )
    text, as_text = "<|im_end|>", [44, 108, 306, 79, 486, 108, 46]
    assert tok.encode(text) == tok.encode_batch([text])[0] == tok.annotate(text).ids == as_text
    assert tok.count(text) == len(tok.tokenize(text)) == len(as_text)
    assert tok.encode(text, parse_special=True) == [2]
    assert tok.decode([2]) == text
    assert tok.encode_chat([{"role": "user", "content": "hi"}])[-2] == 2


def test_the_caller_may_put_in_or_take_out_either_end(saved, published):
    for folder in (saved("Llama")[0], published("Llama")):
        assert get_tokenizer(folder, add_eos_token=True).encode("") == [1, 2]
        assert get_tokenizer(folder, add_bos_token=False).encode("") == []
        assert get_tokenizer(folder, add_bos_token=False, add_eos_token=True).encode("") == [2]
    with pytest.raises(OptionError, match="add_eos_token= cannot be honoured"):
        get_tokenizer(saved("Bert")[0], add_eos_token=True)


def test_further_tokens_and_roles_are_options(saved):
    folder, reference = saved("Bert")
    size = len(reference)
    tok = get_tokenizer(folder, added_tokens_decoder={size: AddedToken("<new>", special=True)})
    assert tok.special_tokens["<new>"] == size
    tok = get_tokenizer(folder, additional_special_tokens=[AddedToken("<new>", lstrip=True)])
    assert from_files(tok.to_files()).special_tokens["<new>"] == size
    assert get_tokenizer(folder, image_token="cat").explain().settings["image_token"][0] == "cat"


@pytest.mark.parametrize(
    ("name", "options", "error"),
    [
        ("Bert", {"padding_side": "up"}, OptionError),
        ("Bert", {"padding_side": 1}, TypeError),
        ("Bert", {"do_lower_case": "yes"}, TypeError),
        ("Bert", {"do_lower_case": True, "lowercase": False}, OptionError),
        ("Bert", {"clean_up_tokenization_spaces": True}, OptionError),
        ("Bert", {"padd_token": "<pad>"}, OptionError),
        ("Bert", {"fix_mistral_regex": True}, OptionError),
        ("GPT2", {"tokenize_chinese_chars": True}, OptionError),
        ("T5", {"extra_ids": 3}, OptionError),
        ("Llama", {"legacy": True}, OptionError),
        ("ByT5", {"offset": 1}, OptionError),
        ("Esm", {"lowercase": True}, OptionError),
    ],
)
def test_an_option_that_cannot_be_honoured_is_an_error(name, options, error, saved):
    with pytest.raises(error, match="|".join(options)):
        get_tokenizer(saved(name)[0], **options)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("Bertweet", "normalization"),
        ("DebertaV2", "split_by_punct"),
        ("GPTNeoXJapanese", "do_clean_text"),
        ("SpeechT5", "normalize"),
        ("Vits", "phonemize"),
        ("Vits", "is_uroman"),
    ],
)
def test_a_key_that_needs_more_is_refused_until_it_is_turned_off(name, key, published):
    folder = published(name, **{key: True})
    with pytest.raises(DeclinedError, match=f"{name}Tokenizer needs .*{key}=False"):
        get_tokenizer(folder)
    assert (
        get_tokenizer(folder, **{key: False}).fingerprint
        == get_tokenizer(published(name)).fingerprint
    )


def test_the_sides_stored_in_tokenizer_json_are_defaults(copied, auto):
    folder = copied("Bert", model_max_length=5)
    padding = {"strategy": "BatchLongest", "direction": "Left", "pad_to_multiple_of": None}
    tiny.edit_json(
        folder / "tokenizer.json",
        padding=padding | {"pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"},
        truncation={"direction": "Left", "max_length": 3, "strategy": "LongestFirst", "stride": 0},
    )
    assert inputs(get_tokenizer(folder)) == inputs(auto(folder))
    assert get_tokenizer(folder)(TEXTS, padding=True)["input_ids"][1][0] == 0
    tiny.edit_json(folder / "tokenizer_config.json", padding_side="right")
    assert inputs(get_tokenizer(folder)) == inputs(auto(folder))


def test_a_versioned_file_stands_in_for_tokenizer_json(copied, auto):
    listed = ["tokenizer.3.0.0.json", "tokenizer.4.0.0.json", "tokenizer.9.0.0.json"]
    folder = copied("Bert", fast_tokenizer_files=listed, tokenizer_class="PreTrainedTokenizerFast")
    plain = get_tokenizer(folder / "tokenizer.json").encode("the")
    document = (folder / "tokenizer.json").read_bytes()
    for name in listed:
        (folder / name).write_bytes(document)
    tiny.edit_json(folder / listed[1], post_processor=None)
    assert get_tokenizer(folder).encode("the") == auto(folder)("the")["input_ids"] == plain[1:-1]
    (folder / "tokenizer.json").unlink()
    grown = get_tokenizer(folder).with_tokens(["zqx"])
    grown.save(folder)
    assert auto(folder)("zqx")["input_ids"] == grown.encode("zqx")


@pytest.mark.parametrize(
    "text", ["the <FILL_ME> cat", " the<FILL_ME>\n  a", "<FILL_ME>a", "a <FILL_ME>"]
)
def test_code_llama_fills_the_gap_as_transformers_does(text, saved, auto):
    folder = saved("CodeLlama")[0]
    tok = get_tokenizer(folder)
    for wrap in (True, False):
        # transformers changes its pipeline at each such call, so each needs a fresh one.
        expected = auto(folder)(text, add_special_tokens=wrap)["input_ids"]
        assert tok.encode(text, add_special_tokens=wrap) == expected
    assert tok([text, "a"])["input_ids"][0] == tok.annotate(text).ids == tok.encode(text)
    assert from_files(tok.to_files()).encode(text) == tok.encode(text)
    assert tok.decode(
        tok.encode(text, parse_special=False), skip_special_tokens=True
    ) == text.removeprefix(" ")


def test_code_llama_fills_one_gap_from_its_own_model_too(saved, published):
    tok, text = get_tokenizer(published("CodeLlama")), "the <FILL_ME>cat"
    assert tok.encode(text) == get_tokenizer(saved("CodeLlama")[0]).encode(text)
    assert tok.annotate(text).offsets[-2][1] == len(text)
    with pytest.raises(OptionError, match="2 times"):
        tok.encode(text + text)
    unfilled = get_tokenizer(published("CodeLlama", fill_token=None))
    assert unfilled.encode(text) == tok.encode(text, parse_special=False)


def test_chat_templates_come_from_any_of_their_files(copied):
    def rendered(tok, **keywords):
        return tok.render_chat([{"role": "user", "content": "hi"}], **keywords)

    folder = copied("Llama")
    tiny.write_json(folder / "processor_config.json", {"chat_template": "processor"})
    assert rendered(get_tokenizer(folder)) == "processor"
    tiny.write_json(folder / "chat_template.json", {"chat_template": "json"})
    assert rendered(get_tokenizer(folder)) == "json"
    (folder / "chat_template.jinja").write_text("jinja")
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates/tool_use.jinja").write_text("tools")
    loaded = get_tokenizer(folder)
    for tok in (loaded, from_files(loaded.to_files())):
        assert rendered(tok) == "jinja"
        assert rendered(tok, tools=[{"type": "function"}]) == "tools"
    assert rendered(get_tokenizer(folder, chat_template="mine")) == "mine"


def test_the_docs_account_for_every_key_that_the_base_classes_read():
    import transformers

    bases = [
        "PreTrainedTokenizerBase",
        "TokenizersBackend",
        "PythonBackend",
        "SentencePieceBackend",
    ]
    readers = [getattr(transformers, name).__init__ for name in bases]
    readers.append(transformers.PreTrainedTokenizerBase._from_pretrained)
    source = "".join(map(inspect.getsource, readers))
    keys = set(re.findall(r'kwargs(?:\.pop\(|\.get\(|\.setdefault\(|\[)\s*"([a-z]\w+)"', source))
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/families.md").read_text("utf-8")))
    assert "split_special_tokens" in keys
    assert keys - listed == set()
