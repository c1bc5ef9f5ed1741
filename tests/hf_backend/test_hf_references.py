import json
import re

import pytest
import tokenizers
from bpe_backend.helpers import decoded_by
from hf_backend.helpers import lag_detector
from tokenizers import decoders, models, pre_tokenizers

import tiny
from support import model_folder, shared
from tokenry import EngineError, InvalidFileError, get_tokenizer

MODELS = [
    *(f"json/{it}" for it in ("clip_base", "falcon", "mistral01", "modernbert", "phi-3-mini")),
    "json/qwen3",
    "json/rwkv-pile-20B",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "albert/albert-base-v2",
    "sentence-transformers/all-MiniLM-L6-v2",
    "openai/whisper-tiny",
    "facebook/bart-large-cnn",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]


@pytest.mark.parametrize("name", MODELS)
def test_everything_equals_tokenizers(name):
    folder = model_folder(name)
    reference = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    added = [token.content for token in reference.get_added_tokens_decoder().values()]
    texts = tiny.random_texts(400, added[:10] + added[-10:])
    expected = reference.encode_batch(texts)
    # Whisper's class skips these with the special tokens, though its file does not mark them so.
    timestamps = {reference.token_to_id(it) for it in added if re.fullmatch(r"<\|[\d.]+\|>", it)}
    loaded = {it.backend: it for it in (get_tokenizer(folder, backend=b) for b in ("hf", None))}
    lags = lag_detector(reference)
    for tok in loaded.values():
        assert tok.get_vocab() == reference.get_vocab()
        assert tok.encode_batch(texts, parse_special=True).tolist() == [it.ids for it in expected]
        for text, pair, one in zip(texts, texts[1:], expected, strict=False):
            assert tok.encode(text, parse_special=True) == one.ids
            for skip in (False, True):
                ours = tok.decode(one.ids, skip_special_tokens=skip)
                shown = [it for it in one.ids if not (skip and it in timestamps)]
                assert ours == decoded_by(reference, shown, skip)
            for wrap in (True, False):
                keywords = {"add_special_tokens": wrap, "parse_special": True}
                ours = tok.annotate(text, pair, **keywords)
                two = reference.encode(text, pair, add_special_tokens=wrap)
                assert (ours.ids, ours.word_ids) == (two.ids, two.word_ids)
                # Where the library's offsets lag, the two backends mend them in different ways.
                right = loaded["hf"].annotate(text, pair, **keywords) if lags(text + pair) else two
                assert ours.offsets == right.offsets, ascii((text, pair))
                assert (ours.type_ids, ours.special_mask) == (two.type_ids, two.special_tokens_mask)
                assert ours.sequence_ids == two.sequence_ids or not wrap


@pytest.mark.parametrize(
    ("decoder", "vocab"),
    [
        (None, ["a", "b", "c"]),
        (decoders.BPEDecoder(), ["a</w>", "b", "c</w>"]),
        (decoders.CTC(), ["a", "<pad>", "|", "b"]),
        (decoders.WordPiece(), ["a", "##b", ".", "n't"]),
        (decoders.Metaspace(), ["▁", "▁a", "b", "▁▁"]),
        (decoders.Sequence([decoders.Fuse(), decoders.Strip("_", 2, 0)]), ["_", "_a", "b_"]),
    ],
)
def test_every_kind_of_decoder_decodes_and_streams_as_tokenizers(decoder, vocab, tmp_path):
    from itertools import product

    reference = tokenizers.Tokenizer(
        models.WordLevel({t: i for i, t in enumerate(vocab)}, vocab[0])
    )
    reference.decoder = decoder
    reference.save(str(tmp_path / "tokenizer.json"))
    tok = get_tokenizer(tmp_path)
    for ids in product(range(len(vocab)), repeat=5):
        stream = tok.decode_stream()
        streamed = "".join(map(stream.step, ids)) + stream.flush()
        assert tok.decode(ids) == streamed == reference.decode(ids)


@pytest.mark.parametrize("path", ["json/mistral01", "sentencepiece/mistral01.model"])
def test_a_stray_byte_leaves_its_neighbours(path):
    tok, ids = get_tokenizer(shared(path)), [264, 13, 229, 287]
    stream = tok.decode_stream()
    assert tok.decode(ids) == "".join(map(stream.step, ids)) == "a\n\ufffd b"


def test_dropout_is_off(own_files):
    path = own_files / "roberta-json/tokenizer.json"
    expected = tokenizers.Tokenizer.from_file(str(path)).encode(tiny.SENTENCES[0]).ids
    tiny.edit_json(path, model=json.loads(path.read_bytes())["model"] | {"dropout": 0.9})
    assert get_tokenizer(path).encode(tiny.SENTENCES[0]) == expected


@pytest.mark.parametrize("part", ["normalizer", "pre_tokenizer", "post_processor", "decoder"])
def test_an_unknown_component_is_named(part, own_files):
    tiny.edit_json(own_files / "roberta-json/tokenizer.json", **{part: {"type": "FutureSplit"}})
    with pytest.raises(InvalidFileError, match=rf"tokenizer\.json.*{part}.*FutureSplit"):
        get_tokenizer(own_files / "roberta-json")


def test_a_regex_that_backtracks_without_end_is_an_error(tmp_path):
    reference = tokenizers.Tokenizer(models.WordLevel({"a": 0, "?": 1}, "?"))
    reference.pre_tokenizer = pre_tokenizers.Split(tokenizers.Regex("(a+)+b|(a|aa)*c"), "isolated")
    reference.save(str(tmp_path / "tokenizer.json"))
    tok, text = get_tokenizer(tmp_path), "a" * 60 + "x"
    for call in (tok.encode, tok.annotate, tok.count, lambda it: tok.encode_batch([it, it])):
        with pytest.raises(EngineError, match="retry-limit"):
            call(text)
