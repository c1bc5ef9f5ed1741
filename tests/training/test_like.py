"""Training for an existing pipeline."""

import io
import json
import unicodedata

import pytest
import sentencepiece
from training.helpers import assert_travels, length, model_of, prose

import tiny
from support import model_folder, run_python, shared
from tokenry import OptionError, from_files, get_tokenizer, train

TEXTS = prose("Latin", "Cyrillic")
UNSEEN = prose("Latin", "Cyrillic", seed=1)[:10]


@pytest.fixture(scope="module")
def mistral():
    return get_tokenizer(shared("sentencepiece/mistral01.model"))


def names(tok, *texts):
    return [tok.id_to_token(id) for id in tok.annotate(*texts).ids]


@pytest.mark.parametrize("name", ["FacebookAI/roberta-base", "json/falcon"])
def test_like_gives_what_train_new_from_iterator_gives(name):
    from transformers import PreTrainedTokenizerFast

    path = str(model_folder(name) / "tokenizer.json")
    expected = PreTrainedTokenizerFast(tokenizer_file=path).train_new_from_iterator(
        [TEXTS], 700, show_progress=False
    )
    tok = train(TEXTS, 700, like=get_tokenizer(path))
    assert model_of(tok)["merges"] == json.loads(expected._tokenizer.to_str())["model"]["merges"]
    assert tok.encode_batch(UNSEEN) == expected(UNSEEN)["input_ids"]


@pytest.mark.parametrize(
    ("case", "trainer"),
    [
        *((case, None) for case in ("bpe-vocab", "bpe-ranks", "hf-wordpiece", "hf-unigram")),
        *((case, "sentencepiece") for case in ("sp-t5", "sp-albert", "sp-llama")),
        ("sp-llama", None),
    ],
)
def test_like_keeps_special_tokens_roles_and_templates(case, trainer, files, tmp_path):
    old = tiny.load(files, case).with_chat_template("{{ messages[0].content }}!")
    size = old.vocab_size + 150
    tok = train(TEXTS, size, like=old, special_tokens=["<new>"], trainer=trainer)
    assert tok.vocab_size == len(tok.get_vocab()) == size
    assert tok.special_tokens.keys() == {*old.special_tokens, "<new>"}
    assert names(tok, "", "") == names(old, "", "")
    for role in ("bos_id", "eos_id", "unk_id", "pad_id", "mask_id"):
        held = [
            side.id_to_token(id) for side in (old, tok) if (id := getattr(side, role)) is not None
        ]
        assert held[:1] == held[1:]
    assert tok.render_chat([{"role": "user", "content": "hi"}]) == "hi!"
    assert tok.unk_id not in tok.encode_batch(TEXTS, add_special_tokens=False).ids
    assert length(tok, UNSEEN) < len("".join(UNSEEN)) * 0.8
    if trainer is None:
        assert_travels(tok, tmp_path, UNSEEN)


def test_like_keeps_the_normalisation(files):
    for case, trainer in (("hf-wordpiece", "hf"), ("sp-albert", "sentencepiece")):
        tok = train(map(str.upper, TEXTS), 300, like=tiny.load(files, case), trainer=trainer)
        assert tok.encode(UNSEEN[0].upper()) == tok.encode(UNSEEN[0])
        assert tok.unk_id not in tok.encode(TEXTS[0])


def test_like_llama_keeps_its_byte_fallback_and_merges_within_words(tmp_path):
    tok = train(TEXTS, 600, like=get_tokenizer(shared("json/mistral01")))
    assert tok.decode(tok.encode("a 🦊"), skip_special_tokens=True).strip() == "a 🦊"
    assert not [name for name in tok.get_vocab() if "▁" in name.lstrip("▁")]
    assert_travels(tok, tmp_path, UNSEEN)


def test_like_clip_can_end_a_word_with_any_byte(tmp_path):
    tok = train(TEXTS, 700, like=get_tokenizer(shared("json/clip_base")))
    assert tok.tokenize("z") == ["z</w>"]
    assert_travels(tok, tmp_path, UNSEEN)


def rule_breakers(tok):
    """The tokens that Mistral's rules forbid, judged by Unicode's names."""

    def breaks(name):
        letters = name.removeprefix("▁")
        kinds = {unicodedata.name(c).split()[0] if c.isalpha() else "" for c in letters}
        has_digit = len(name) > 1 and any(c in "0123456789" for c in name)
        return len(name) > 16 or has_digit or len(kinds) > 1 or "▁" in letters.rstrip("▁")

    return [name for name in tok.get_vocab() if not name.startswith("<") and breaks(name)]


@pytest.mark.parametrize("trainer", [None, "sentencepiece"])
def test_like_keeps_the_rules_of_a_sentencepiece_model(trainer, mistral):
    texts = [*TEXTS, *["x2024 abcгде a.b        indented\tsupercalifragilisticexpialidocious"] * 99]
    tok = train(texts, 900, like=mistral, trainer=trainer)
    assert rule_breakers(tok) == []
    assert {"▁▁", "где"} <= tok.get_vocab().keys()
    assert tok.decode(tok.encode(texts[-1] + "🦊", add_special_tokens=False)) == texts[-1] + "🦊"
    assert rule_breakers(train(texts, 900, algorithm="char_bpe"))


@pytest.mark.parametrize("trainer", [None, "sentencepiece"])
@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_like_keeps_looser_rules_and_the_authors_own_pieces(model_type, trainer):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS[:8]),
        model_writer=model,
        model_type=model_type,
        vocab_size=120,
        normalization_rule_name="identity",
        user_defined_symbols=["<sep>", "##"],
        max_sentencepiece_length=5,
        split_by_unicode_script=False,
        minloglevel=2,
    )
    like = from_files({"tokenizer.model": model.getvalue()})
    tok = train([*TEXTS, *["aд1 x##y a<sep>b"] * 500], 300, like=like, trainer=trainer)
    assert tok.tokenize("aд1") == ["▁aд1"]
    assert {"<sep>", "##"} <= set(tok.tokenize("x##y a<sep>b"))
    assert max(map(len, tok.get_vocab())) == 5


def test_byte_fallback_can_be_added_to_a_tokenizer_without_it(files):
    for case, trainer in (("hf-unigram", None), ("sp-t5", None), ("sp-t5", "sentencepiece")):
        like = tiny.load(files, case)
        tok = train(TEXTS, 600, like=like, trainer=trainer, byte_fallback=True)
        assert tok.decode(tok.encode("a 🦊 e", add_special_tokens=False)) == "a 🦊 e"


def test_a_pipeline_that_only_tokenizers_runs_is_split_by_it(files):
    document = json.loads(tiny.load(files, "hf-wordpiece").to_files()["tokenizer.json"])
    document["pre_tokenizer"] = {"type": "FixedLength", "length": 3}
    tok = train(TEXTS, 300, like=from_files({"tokenizer.json": json.dumps(document).encode()}))
    learnt = tok.get_vocab().keys() - tok.special_tokens.keys()
    assert max(len(name.removeprefix("##")) for name in learnt) == 3


def test_hf_trains_a_bpe_pipeline_to_the_same_merges(files):
    like = tiny.load(files, "bpe-json")
    ours, theirs = (train(TEXTS, 500, like=like, trainer=name) for name in ("bpe", "hf"))
    assert model_of(ours) == model_of(theirs)


def test_an_algorithm_that_contradicts_like_is_an_error(files):
    with pytest.raises(OptionError, match="only one"):
        train(TEXTS, 500, like=tiny.load(files, "bpe-json"), algorithm="unigram")


def test_a_missing_trainer_names_its_extra():
    code = """
        import tokenry
        for algorithm in ("bpe", "wordpiece", "unigram"):
            try:
                tokenry.train(["some words"], 260, algorithm=algorithm)
            except tokenry.MissingPluginError as error:
                print(error)
    """
    plugins = "hf,sentencepiece,pretrained,training"
    assert run_python(code, TOKENRY_PLUGINS=plugins).count("needs the extra `bpe`.") == 3
