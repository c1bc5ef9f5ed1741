"""`save(format="sentencepiece")` writes a file that the library itself encodes alike with."""

import io
import json

import pytest
import sentencepiece
from bpe_backend.helpers import pipeline, write_json

import tiny
from support import shared
from tokenry import ConversionError, from_files, get_tokenizer, train

TEXTS = [*tiny.SENTENCES, " Two  spaces,\ta tab and\na line ", "ΟΔΥΣΣΕΥΣ ﬁne 🦊"]
SPACES = [
    {"type": "Prepend", "prepend": "▁"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
]


def assert_library_agrees(tok, folder):
    tok.save(folder, format="sentencepiece")
    library = sentencepiece.SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
    assert library.encode(TEXTS) == tok.encode_batch(TEXTS, add_special_tokens=False).tolist()
    assert library.id_to_piece(list(range(len(library)))) == list(
        map(tok.id_to_token, range(tok.vocab_size))
    )
    assert get_tokenizer(folder).encode_batch(TEXTS) == tok.encode_batch(TEXTS)
    return library


def unigram(folder, *normalizers, **changes):
    vocab = [
        [name, -1.5 - index] for index, name in enumerate(["<unk>", "▁", "a", "t", "▁a", "at"])
    ]
    model = {"type": "Unigram", "unk_id": 0, "vocab": vocab} | changes
    normalizer = {"type": "Sequence", "normalizers": [*normalizers, *SPACES]}
    content = pipeline(model, normalizer=normalizer, pre_tokenizer=None, decoder=None)
    return get_tokenizer(write_json(folder, content))


@pytest.mark.parametrize("end", ["</s>", "[EOS]"])
def test_a_unigram_tokenizer_keeps_its_ids_and_added_tokens(tmp_path, end):
    tok = unigram(tmp_path).with_roles(eos_token=end)
    library = assert_library_agrees(tok, tmp_path / "out")
    assert (library.eos_id(), library.bos_id(), library.unk_id()) == (6, -1, 0)


@pytest.mark.filterwarnings("ignore::tokenry.TokenryWarning")
@pytest.mark.parametrize("algorithm", ["unigram", "char_bpe"])
def test_a_nul_in_the_training_texts_is_saved_as_a_byte(tmp_path, algorithm):
    texts = ["a\0b at\0"] * 3
    tok = train(texts, 300, algorithm=algorithm, byte_fallback=True)
    library = assert_library_agrees(tok, tmp_path / "bytes")
    assert library.decode(tok.encode(texts[0])) == texts[0]
    with pytest.raises(ConversionError, match=r"holds a NUL.*byte_fallback"):
        train(texts, 20, algorithm=algorithm).save(tmp_path / "none", format="sentencepiece")


def test_a_metaspace_that_adds_no_second_space_is_refused(tmp_path):
    with pytest.raises(ConversionError, match=r"starts with a space.* For example, the text ' '"):
        get_tokenizer(shared("json/mistral01")).save(tmp_path, format="sentencepiece")


def test_mistrals_merges_give_the_ids_of_mistrals_model(tmp_path):
    content = json.loads(shared("json/mistral01/tokenizer.json").read_bytes())
    content |= {"normalizer": {"type": "Sequence", "normalizers": SPACES}, "pre_tokenizer": None}
    library = assert_library_agrees(get_tokenizer(write_json(tmp_path, content)), tmp_path / "out")
    original = sentencepiece.SentencePieceProcessor(str(shared("sentencepiece/mistral01.model")))
    texts = tiny.random_texts(300)
    assert library.encode(texts) == original.encode(texts)


def test_a_model_comes_back_from_tokenizer_json(files, tmp_path):
    path = files / "llama/tokenizer.model"
    tok = get_tokenizer(path)
    assert tok.to_files(format="sentencepiece")["tokenizer.model"] == path.read_bytes()
    assert_library_agrees(from_files(tok.to_files(format="tokenizer.json")), tmp_path)


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_training_like_a_model_keeps_its_user_defined_pieces(tmp_path, model_type):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(tiny.SENTENCES),
        model_writer=model,
        model_type=model_type,
        vocab_size=200,
        hard_vocab_limit=False,
        user_defined_symbols=["\n", "|", "ﬁne"],
        minloglevel=2,
    )
    original = from_files({"tokenizer.model": model.getvalue()})
    tok = train(tiny.SENTENCES, original.vocab_size - 10, like=original)
    library = assert_library_agrees(tok, tmp_path)
    assert library.encode("\n|ﬁne", out_type=str)[1:] == ["\n", "|", "ﬁne"]


def test_what_a_model_cannot_state_is_refused(files, tmp_path):
    rare = {"type": "Replace", "pattern": {"String": "qzqj"}, "content": ""}
    refused = {
        "neither a Unigram": tiny.load(files, "bpe-json"),
        "outside its .model file": get_tokenizer(files / "albert", backend="sentencepiece"),
        "no unknown token": unigram(tmp_path, unk_id=None),
        "has no token <0x00>": unigram(tmp_path, byte_fallback=True),
        "type Lowercase.* For example, the text": unigram(tmp_path, {"type": "Lowercase"}),
        "type Replace": unigram(tmp_path, rare),
    }
    for cause, tok in refused.items():
        with pytest.raises(ConversionError, match=cause):
            tok.save(tmp_path / "out", format="sentencepiece")
    assert not (tmp_path / "out").exists()
