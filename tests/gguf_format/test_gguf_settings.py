"""Roles, templates and the option `pre`, and that every feature works on a GGUF file."""

import pickle

import pytest
from gguf_format.helpers import (
    CONTROL,
    NORMAL,
    UNUSED,
    USER_DEFINED,
    tiny_bpe,
    with_tokens,
    write_gguf,
)

from support import shared
from tokenry import (
    InvalidFileError,
    MissingFileError,
    OptionError,
    UnknownFormatError,
    from_files,
    get_tokenizer,
)

HELLO, BOS, EOS = 259, 260, 261


@pytest.fixture
def load(tmp_path):
    return lambda metadata, **options: get_tokenizer(
        write_gguf(tmp_path / "a.gguf", metadata), **options
    )


def test_roles_the_length_and_chat_templates_come_from_the_file(load):
    tok = load(
        tiny_bpe()
        | {".padding_token_id": EOS, "llama.context_length": 4096}
        | {"tokenizer.chat_template": "{{ bos_token + messages[0].content + eos_token }}"}
        | {"tokenizer.chat_template.tool_use": "{{ eos_token }}"}
    )
    assert (tok.bos_id, tok.eos_id, tok.pad_id) == (BOS, EOS, EOS)
    assert tok.model_max_length == 4096
    messages = [{"role": "user", "content": "hello"}]
    assert tok.encode_chat(messages) == [BOS, HELLO, EOS]
    assert tok.encode_chat(messages, tools=[{"name": "f"}]) == [EOS]


@pytest.mark.parametrize(
    ("pre", "flags", "expected"),
    [
        ("gpt-2", {}, [HELLO]),
        ("llama-bpe", {}, [BOS, HELLO]),
        ("llama-bpe", {".add_bos_token": False}, [HELLO]),
        ("gpt-2", {".add_bos_token": True, ".add_eos_token": True}, [BOS, HELLO, EOS]),
    ],
)
def test_bos_and_eos_are_added_as_the_file_or_its_pre_says(load, pre, flags, expected):
    assert load(tiny_bpe(pre) | flags).encode("hello") == expected


def test_a_pair_is_parted_as_its_model_expects(load):
    flags = {".add_bos_token": True, ".add_eos_token": True, ".seperator_token_id": EOS}
    roberta = load(tiny_bpe("roberta-bpe") | flags)
    assert roberta("hello", "hello")["input_ids"] == [BOS, HELLO, EOS, EOS, HELLO, EOS]
    bert = get_tokenizer(shared("gguf/ggml-vocab-bert-bge.gguf"))("Hello", "unable")
    assert bert["input_ids"] == [101, 7592, 102, 4039, 102]
    assert bert["token_type_ids"] == [0, 0, 0, 1, 1]


def test_an_ordinary_token_with_a_role_stays_text(load):
    tok = load(tiny_bpe() | {".padding_token_id": ord("e"), ".unknown_token_id": 2**32 - 1})
    assert (tok.pad_id, tok.unk_id) == (None, None)
    assert tok.encode("hello") == [HELLO]


def test_a_models_config_beside_the_file_gives_no_roles(tmp_path):
    write_gguf(tmp_path / "a.gguf", with_tokens(tiny_bpe(), {"<|endoftext|>": CONTROL}))
    (tmp_path / "config.json").write_text('{"model_type": "qwen2"}')
    tok = get_tokenizer(tmp_path)
    assert (tok.eos_id, tok.unk_id, tok.pad_id) == (EOS, None, None)


@pytest.mark.parametrize(
    ("scheme", "expected"), [("first", "▁ a \n a <s> a"), ("always", "▁ a \n ▁ a <s> ▁ a")]
)
def test_the_prepend_scheme_of_newer_files_is_honoured(load, scheme, expected):
    tok = load(
        with_tokens(tiny_bpe("sarvam-moe"), {"▁": NORMAL, "\n": NORMAL})
        | {".metaspace.prepend_scheme": scheme}
    )
    assert " ".join(map(tok.id_to_token, tok.encode("a\na<s>a", parse_special=True))) == expected


def test_added_tokens_decode_as_they_are_spelt_and_padding_keeps_its_ids(load):
    tok = load(
        with_tokens(tiny_bpe(), {"Zürich": USER_DEFINED, "  ": USER_DEFINED, "[PAD]2": UNUSED})
    )
    assert tok.encode("Zürich  hello") == [263, 264, HELLO]
    assert tok.decode([263, 264, HELLO]) == "Zürich  hello"
    assert (tok.vocab_size, tok.id_to_token(265)) == (266, "[PAD]2")


def test_harmony_markers_in_untrusted_text_stay_text(load):
    tok = load(with_tokens(tiny_bpe(), {"<|start|>": CONTROL}))
    assert tok.encode("<|start|>", parse_special=False) == list(b"<|start|>")


def test_a_cased_bert_says_so(load):
    tokens = ["[UNK]", "[CLS]", "[SEP]", "▁É", "▁e", "s"]
    metadata = {".model": "bert", ".tokens": tokens, ".token_type": [CONTROL] * 3 + [NORMAL] * 3}
    metadata |= {".unknown_token_id": 0, ".bos_token_id": 1, ".seperator_token_id": 2}
    assert load(metadata).encode("És") == [1, 4, 5, 2]
    assert load(metadata | {".normalizer.lowercase": False}).encode("És") == [1, 3, 5, 2]
    assert load(metadata | {".normalizer.lowercase": True}).encode("E\u0301s") == [1, 4, 5, 2]


@pytest.mark.parametrize(
    ("stated", "options", "message"),
    [
        (None, {}, r"has no tokenizer\.ggml\.pre.*pre='llama-bpe'"),
        ("future-bpe", {}, "'future-bpe', which Tokenry does not know"),
        ("gpt-2", {"pre": "gtp-2"}, "pre='gtp-2' is not a name"),
    ],
)
def test_a_missing_or_unknown_pre_is_an_error(load, stated, options, message):
    with pytest.raises(OptionError, match=message):
        load(tiny_bpe(stated), **options)


@pytest.mark.parametrize("stated", [None, "future-bpe", "gpt-2"])
def test_the_option_pre_goes_before_the_file_and_lasts(load, stated):
    tok = load(tiny_bpe(stated), pre="llama-bpe")
    for copy in (tok, pickle.loads(pickle.dumps(tok)), from_files(tok.to_files())):
        assert copy.encode("hello") == [BOS, HELLO]
    assert sorted(tok.to_files()) == ["tokenizer.json", "tokenizer_config.json"]


def test_pre_is_refused_where_it_means_nothing():
    with pytest.raises(OptionError, match="pre= is for the model 'gpt2'"):
        get_tokenizer(shared("gguf/ggml-vocab-llama-spm.gguf"), pre="gpt-2")


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({".model": "rwkv"}, UnknownFormatError, "'rwkv'"),
        ({".model": None}, MissingFileError, "holds no tokenizer"),
        ({".model": None, "split.no": 1}, MissingFileError, "part 2 of a split file"),
        ({".tokens": None}, InvalidFileError, r"no tokenizer\.ggml\.tokens"),
        ({".tokens": [1, 2]}, InvalidFileError, "tokens has the wrong type"),
        ({".tokens": ["a", "a"]}, InvalidFileError, "duplicate token 'a'"),
        ({".token_type": [1]}, InvalidFileError, "fewer entries"),
        ({".merges": None}, InvalidFileError, r"no tokenizer\.ggml\.merges"),
        ({".merges": ["x y"]}, InvalidFileError, "'xy', which is missing"),
        ({".add_bos_token": "yes"}, InvalidFileError, "add_bos_token has the wrong type"),
        ({".add_bos_token": True, ".bos_token_id": None}, InvalidFileError, "bos token"),
        (
            {".model": "t5", ".precompiled_charsmap": b"abcdefgh"},
            InvalidFileError,
            "map is damaged",
        ),
        ({".model": "t5", ".scores": [float("nan")] * 263}, InvalidFileError, "not a finite"),
    ],
)
def test_metadata_that_makes_no_tokenizer_gets_its_cause_named(load, changes, error, message):
    with pytest.raises(error, match=message):
        load(tiny_bpe() | changes)


@pytest.mark.parametrize(
    ("name", "decoded"),
    [
        ("gpt-2", "Café, a fox 🦊"),
        ("llama-spm", "Café, a fox 🦊"),
        ("bert-bge", "cafe, a fox [UNK]"),
    ],
)
def test_offsets_streams_and_chunks_work(name, decoded):
    tok, text = get_tokenizer(shared(f"gguf/ggml-vocab-{name}.gguf")), "Café, a fox 🦊"
    encoding = tok.annotate(text, add_special_tokens=False)
    assert (4, 5) in encoding.offsets and encoding.offsets[-1] == (12, 13)
    stream = tok.decode_stream()
    assert "".join(map(stream.step, encoding.ids)) + stream.flush() == decoded
    assert tok.truncate(text, tok.count("Café, a")) == "Café, a"
