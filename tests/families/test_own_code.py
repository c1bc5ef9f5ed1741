"""The families that ship their own code, against the libraries that this code calls.

Apart from Qwen's, their vocabularies cannot be had here, so small ones stand in for them.
"""

import base64
import io
import json
import pickle
import shutil
import unicodedata

import pytest
import sentencepiece
import tiktoken

import tiny
from support import shared
from tokenry import DeclinedError, InvalidFileError, LengthError, from_files, get_tokenizer
from tokenry_pretrained import KIMI_PATTERN

TEXTS = [*tiny.SENTENCES, "e\u0301 12345 sophist people", *tiny.random_texts(50)]
WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
REST = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
RANKS = {
    token: rank
    for rank, token in enumerate(
        [*(bytes([byte]) for byte in range(256)), b"12", b"123", b"34", b"he", b"the", b" the"]
    )
}
SIZE = len(RANKS)
RANK_FILE = b"".join(b"%b %d\n" % (base64.b64encode(token), RANKS[token]) for token in RANKS)


def write(folder, class_name, files, added=None, **keys):
    """Write a folder whose code fails if it is ever run."""
    config = {
        "tokenizer_class": class_name,
        "auto_map": {"AutoTokenizer": [f"tokenization.{class_name}", None]},
        **keys,
    }
    if added:
        config["added_tokens_decoder"] = {
            str(token_id): token if isinstance(token, dict) else {"content": token, "special": True}
            for token_id, token in added.items()
        }
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "tokenization.py").write_text("raise SystemExit")
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def loaded_and_reloaded(folder):
    tok = get_tokenizer(folder)
    return tok, from_files(tok.to_files()), pickle.loads(pickle.dumps(tok))


def parsed(tok, text):
    return tok.encode(text, parse_special=True, add_special_tokens=False)


def by_tiktoken(pattern):
    return tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=RANKS, special_tokens={}).encode


def trained(**options):
    """Return a SentencePiece model's bytes, and the library's reading of it."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(tiny.SENTENCES * 3),
        model_writer=model,
        model_type="bpe",
        vocab_size=400,
        byte_fallback=True,
        normalization_rule_name="identity",
        minloglevel=2,
        **options,
    )
    return model.getvalue(), sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


@pytest.mark.parametrize("added", [None, {SIZE + 2: "[gMASK]", SIZE + 4: "<sop>"}])
def test_glm_4_opens_every_text_with_two_tokens(tmp_path, added):
    encode = by_tiktoken(rf"{WORDS}|\p{{N}}{{1,3}}|{REST}")
    folder = write(tmp_path, "ChatGLM4Tokenizer", {"tokenizer.model": RANK_FILE}, added)
    for tok in loaded_and_reloaded(folder):
        assert tok.encode_batch(TEXTS) == [[SIZE + 2, SIZE + 4, *encode(text)] for text in TEXTS]
        assert (parsed(tok, "<|user|>"), tok.eos_id) == ([SIZE + 7], SIZE)
        assert tok(["a", "a b"], padding=True)["attention_mask"][0][0] == 0


@pytest.mark.parametrize("added", [None, {402: {"content": "[sMASK]"}, 403: {"content": "sop"}}])
def test_chatglm_3_numbers_its_tokens_after_the_models(tmp_path, added):
    model, reference = trained()
    folder = write(tmp_path, "ChatGLMTokenizer", {"tokenizer.model": model}, added)
    for tok in loaded_and_reloaded(folder):
        assert tok.encode_batch(TEXTS) == [[401, 403, *reference.encode(text)] for text in TEXTS]
        chat = [401, 403, 405, *reference.encode("sophist people")]
        assert parsed(tok, "[gMASK]sop<|system|>sophist people") == chat
        assert tok("a", "b")["input_ids"] == [401, 403, *reference.encode("a b"), 2]
        assert tok.pad_id == reference.unk_id()


def test_chatglm_2_has_no_tokens_for_speakers(tmp_path):
    code = b'raise SystemExit(["[MASK]", "[gMASK]", "[sMASK]", "sop", "eop"])'
    files = {"tokenizer.model": trained()[0], "tokenization_chatglm.py": code}
    tok = get_tokenizer(write(tmp_path, "ChatGLMTokenizer", files))
    assert (tok.encode(""), tok.vocab_size) == ([401, 403], 405)


def test_internlm_2s_config_renames_unused_pieces(tmp_path):
    unused = ["[UNUSED_TOKEN_145]", "[UNUSED_TOKEN_146]", "[UNUSED_TOKEN_147]"]
    model, reference = trained(user_defined_symbols=unused, add_dummy_prefix=False)
    added = {1: "<s>", 3: "<|im_end|>", 4: "<|im_start|>", 400: "<img>"}
    folder = write(tmp_path, "InternLM2Tokenizer", {"tokenizer.model": model}, added)
    for tok in loaded_and_reloaded(folder):
        assert tok.encode_batch(TEXTS) == [[1, *reference.encode(text)] for text in TEXTS]
        ids = parsed(tok, "<|im_start|>the cat<|im_end|><img>[UNUSED_TOKEN_147]")
        assert ids == [4, *reference.encode("the cat"), 3, 400, 5]
        assert tok.decode(ids[:-2]) == "<|im_start|>the cat<|im_end|>"
        assert not {3, 4} & set(tok.encode(f"<|im_end|>{unused[1]}", parse_special=False))


def test_internlm_2s_config_cannot_rename_a_piece_that_is_in_use(tmp_path):
    folder = write(tmp_path, "InternLM2Tokenizer", {"tokenizer.model": trained()[0]}, {300: "<a>"})
    with pytest.raises(InvalidFileError, match="contradicts the vocabulary"):
        get_tokenizer(folder)


@pytest.mark.parametrize("class_name", ["BaichuanTokenizer", "BaiChuanTokenizer"])
@pytest.mark.parametrize(("keys", "start"), [({}, [1]), ({"add_bos_token": False}, [])])
def test_baichuan_encodes_the_text_after_a_token_afresh(tmp_path, class_name, keys, start):
    model, reference = trained()
    tok = get_tokenizer(write(tmp_path, class_name, {"tokenizer.model": model}, **keys))
    assert tok.encode_batch(TEXTS) == [[*start, *reference.encode(text)] for text in TEXTS]
    assert parsed(tok, "</s>the") == [2, *reference.encode("the")]


def test_hunyuan_composes_accents_and_counts_the_lines_of_its_file(tmp_path):
    encode = by_tiktoken(rf"{WORDS}|\p{{N}}|{REST}")
    first, *lines = RANK_FILE.splitlines()
    names = [line.split()[0] for line in (first, first, *lines)]
    with_repeat = b"".join(b"%b %d\n" % (name, rank) for rank, name in enumerate(names))
    expected = [encode(unicodedata.normalize("NFC", text)) for text in TEXTS]
    for tok in loaded_and_reloaded(write(tmp_path, "HYTokenizer", {"hy.tiktoken": with_repeat})):
        assert tok.encode_batch(TEXTS) == expected
        assert parsed(tok, "<|startoftext|><|extra_0|><|eos|>") == [SIZE + 1, SIZE + 5, SIZE + 3]


def test_kimi_reserves_the_ids_that_its_config_does_not_name(tmp_path):
    added = {SIZE: "[BOS]", SIZE + 6: {"content": "<think>"}}
    folder = write(tmp_path, "TikTokenTokenizer", {"tiktoken.model": RANK_FILE}, added)
    for tok in loaded_and_reloaded(folder):
        assert tok.encode_batch(TEXTS) == list(map(by_tiktoken(KIMI_PATTERN), TEXTS))
        assert (
            tok.decode([SIZE, SIZE + 5, SIZE + 6]) == f"[BOS]<|reserved_token_{SIZE + 5}|><think>"
        )
        assert tok.vocab_size == SIZE + 256


def test_qwen_vl_has_tokens_that_qwen_lacks(tmp_path):
    shutil.copy(shared("ranks/qwen.tiktoken"), tmp_path)
    tok = get_tokenizer(write(tmp_path, "QWenTokenizer", {"config.json": b'{"visual": {}}'}))
    assert parsed(tok, "<ref>a</ref><|im_end|>") == [151851, 64, 151852, 151645]
    assert tok.encode("e\u0301") == tok.encode("é")
    (tmp_path / "config.json").write_text('{"model_type": "qwen"}')
    assert get_tokenizer(tmp_path).vocab_size == 151851


def test_qwen_vl_writes_an_images_address_as_its_code_reads_it(tmp_path):
    files = {"qwen.tiktoken": RANK_FILE, "config.json": b'{"visual": {}}'}
    loaded = get_tokenizer(write(tmp_path, "QWenTokenizer", files))
    start, end, pad = map(loaded.token_to_id, ["<img>", "</img>", "<imgpad>"])
    text, address = "the <img>é/cat.png</img> cat", "é/cat.png".encode()
    image = [start, *address, *[pad] * (256 - len(address)), end]
    expected = [*loaded.encode("the "), *image, *loaded.encode(" cat")]
    for tok in (loaded, from_files(loaded.to_files())):
        assert parsed(tok, text) == expected
        assert tok.encode_batch([text], parse_special=True)[0] == expected
        encoding = tok.annotate(text, parse_special=True)
        assert encoding.ids == expected
        assert text[slice(*encoding.offsets[expected.index(pad)])] == "é/cat.png"
        assert tok.decode(expected) == text
        assert tok.decode(expected, skip_special_tokens=True) == "the é/cat.png cat"
        assert pad not in tok.encode(text, parse_special=False)
    with pytest.raises(LengthError, match="257 bytes"):
        parsed(loaded, f"<img>{'a' * 257}</img>")


@pytest.mark.parametrize(
    ("class_name", "files"),
    [
        ("ChatGLMTokenizer", {"ice_text.model": None}),
        ("QWenTokenizer", {"qwen.tiktoken": RANK_FILE, "config.json": b'{"audio": {}}'}),
        ("TikTokenTokenizer", {"other.tiktoken": RANK_FILE}),
    ],
)
def test_another_version_under_the_same_name_is_refused(tmp_path, class_name, files):
    files = {name: data or trained()[0] for name, data in files.items()}
    with pytest.raises(DeclinedError, match="code that Tokenry does not run"):
        get_tokenizer(write(tmp_path, class_name, files))


def test_a_tokenizer_json_outranks_the_family(tmp_path, files):
    document = json.loads((files / "roberta-json/tokenizer.json").read_bytes())
    data = json.dumps(document | {"post_processor": None}).encode()
    assert (
        get_tokenizer(write(tmp_path, "ChatGLM4Tokenizer", {"tokenizer.json": data})).encode("")
        == []
    )
