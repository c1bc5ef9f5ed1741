"""Languages and tasks choose the template, from the config or from the caller."""

import json

import pytest

from families import folders
from support import hub_folder
from tokenry import OptionError, from_files, get_tokenizer

TEXTS, TARGETS = folders.TEXT[:2], folders.TEXT[2:4]
CHOICES = [
    ("Nllb", {"src_lang": "fra_Latn", "tgt_lang": "deu_Latn"}),
    ("Nllb", {"src_lang": "fra_Latn", "legacy_behaviour": True}),
    ("MBart", {"src_lang": "fr_XX", "tgt_lang": "ro_RO"}),
    ("MBart50", {"src_lang": "sl_SI", "tgt_lang": "ar_AR"}),
    ("M2M100", {"src_lang": "fr", "tgt_lang": "zu"}),
    ("PLBart", {"src_lang": "python", "tgt_lang": "__en_XX__"}),
    ("SeamlessM4T", {"src_lang": "deu", "tgt_lang": "__eng__"}),
    ("Whisper", {"language": "German", "task": "translate"}),
    ("Whisper", {"language": "zh", "predict_timestamps": True}),
]


@pytest.mark.parametrize(("name", "keys"), CHOICES)
def test_a_language_gives_transformers_ids_however_it_is_chosen(name, keys, saved, copied, auto):
    folder = saved(name)[0]
    expected = dict(auto(folder, **keys)(TEXTS, text_target=TARGETS))
    assert expected != get_tokenizer(folder)(TEXTS, text_target=TARGETS)

    by_option = get_tokenizer(folder, **keys)
    by_config = get_tokenizer(copied(name, **keys))
    reloaded = from_files(by_option.to_files())
    chosen_later = from_files(get_tokenizer(folder).to_files(), **keys)
    for tok in (by_option, by_config, reloaded, chosen_later):
        assert tok(TEXTS, text_target=TARGETS) == expected
        assert tok.fingerprint == by_option.fingerprint


@pytest.mark.parametrize(("name", "keys"), CHOICES)
def test_transformers_reads_the_language_of_a_save_in_place(name, keys, copied, auto):
    folder = copied(name)
    tok = get_tokenizer(folder, **keys).with_tokens(["zqx"])
    tok.save(folder)
    texts = [*TEXTS, "a zqx cat"]
    assert dict(auto(folder)(texts, text_target=texts)) == tok(texts, text_target=texts)


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("M2M100", {"language_codes": "wmt21", "src_lang": "ha"}),
        ("PLBart", {"language_codes": "multi", "tgt_lang": "go"}),
    ],
)
def test_a_family_may_have_several_sets_of_languages(name, keys, published, auto):
    folder = published(name, **keys)
    expected = dict(auto(folder)(TEXTS, text_target=TARGETS))
    assert get_tokenizer(folder)(TEXTS, text_target=TARGETS) == expected


def test_fairseqs_tokens_outrank_those_of_the_model(tmp_path, auto):
    files = folders.fairseq(control_symbols=["<pad>"])
    folder = folders.write(tmp_path / "model", "PLBart", files, {})
    assert get_tokenizer(folder)(TEXTS, padding=True) == dict(auto(folder)(TEXTS, padding=True))


def test_nllbs_own_files_number_its_languages_before_the_mask(published):
    from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as codes

    tok = get_tokenizer(published("Nllb", additional_special_tokens=codes))
    last = range(tok.vocab_size - len(codes) - 1, tok.vocab_size)
    assert [tok.id_to_token(it) for it in last] == [*codes, "<mask>"]


def test_the_target_language_is_part_of_the_fingerprint(saved):
    loaded = [get_tokenizer(saved("MBart")[0], tgt_lang=it) for it in (None, "fr_XX", "de_DE")]
    assert len({tok.fingerprint for tok in loaded}) == 3


def test_none_takes_back_the_configs_language(copied, saved):
    folder = copied("Whisper", language="de")
    expected = saved("Whisper")[1]("a")["input_ids"]
    assert get_tokenizer(folder, language=None).encode("a") == expected
    assert from_files(get_tokenizer(folder).to_files(), language=None).encode("a") == expected


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("Nllb", {"src_lang": "xxx_Latn"}, "src_lang=.*xxx_Latn"),
        ("Nllb", {"tgt_lang": "a"}, "tgt_lang=.*'a'"),
        ("Nllb", {"src_lang": "<mask>"}, "src_lang="),
        ("Nllb", {"src_lang": "▁the"}, "src_lang="),
        ("M2M100", {"language_codes": "mine"}, "language_codes"),
        ("Whisper", {"language": "klingon"}, "klingon"),
        ("Whisper", {"language": "french"}, r"<\|fr\|>"),
        ("Whisper", {"task": "sing"}, "sing"),
        ("Bert", {"src_lang": "fra_Latn"}, "src_lang= cannot be honoured"),
    ],
)
def test_a_language_that_the_model_lacks_is_an_error(name, keys, cause, saved):
    with pytest.raises(OptionError, match=cause):
        get_tokenizer(saved(name)[0], **keys)


def test_a_configs_language_that_the_model_lacks_is_refused(copied):
    folder = copied("Nllb", src_lang="xxx_Latn")
    with pytest.raises(OptionError, match="xxx_Latn"):
        get_tokenizer(folder)


def test_m2m_needs_to_be_told_the_target(published):
    with pytest.raises(OptionError, match="tgt_lang="):
        get_tokenizer(published("M2M100", tgt_lang=None))("a", text_target="a")


def test_marian_reads_a_language_code_and_has_a_model_for_each_side(saved):
    folder, reference = saved("Marian")
    tok, texts = get_tokenizer(folder), [">>fr<< the cat", ">>xx<<a", "a >>fr<<", *TEXTS]
    inputs = tok(texts, text_target=texts)
    assert inputs == dict(reference(texts, text_target=texts))
    assert inputs["labels"] != inputs["input_ids"]
    encoding = tok.annotate(texts[0], add_special_tokens=False)
    assert (encoding.offsets[:2], encoding.word_ids[:2]) == ([(0, 6), (7, 10)], [0, 1])


def test_marian_may_have_a_vocabulary_for_each_side(published, auto):
    folder = published("Marian", separate_vocabs=True)
    source = list(json.loads((folder / "vocab.json").read_bytes()))
    (folder / "target_vocab.json").write_bytes(
        folders.numbered([*source[:4], *"ǃǂǁ", *source[:3:-1]])
    )
    reference, loaded = auto(folder), get_tokenizer(folder)
    expected = dict(reference(TEXTS, text_target=TARGETS))
    for tok in (loaded, from_files(loaded.to_files())):
        assert tok(TEXTS, text_target=TARGETS) == expected
        for ids in expected["labels"]:
            text = reference.decode(ids, skip_special_tokens=True)
            assert tok.decode(ids, skip_special_tokens=True) == text
            assert tok.decode_stream(skip_special_tokens=True).step(ids) == text


def test_speech2text_opens_with_its_target_language_and_may_write_capitals(tmp_path, auto):
    import sentencepiece

    codes = [f"<lang:{it}>" for it in ("pt", "fr", "ru", "nl", "ro", "it", "es", "de")]
    files = folders.fairseq(user_defined_symbols=codes)
    model = sentencepiece.SentencePieceProcessor(model_proto=files["sentencepiece.bpe.model"])
    files["vocab.json"] = folders.numbered([*model.id_to_piece(list(range(len(model)))), "<pad>"])
    keys = {"lang_codes": "mustc", "tgt_lang": "fr", "do_upper_case": True}
    folder = folders.write(tmp_path / "model", "Speech2Text", files, keys)
    tok, reference = get_tokenizer(folder), auto(folder)
    assert (ids := tok.encode("the cat")) == reference("the cat")["input_ids"]
    assert tok.decode(ids, skip_special_tokens=True) == "THE CAT"


def test_whisper_takes_every_language_that_transformers_does():
    from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE

    from tokenry_pretrained._families.codes import WHISPER

    assert WHISPER == TO_LANGUAGE_CODE
    tok = get_tokenizer(hub_folder("openai/whisper-tiny"), language="french", task="transcribe")
    assert tok.encode("oui") == [50258, 50265, 50359, 50363, 263, 72, 50257]
    for number, code in enumerate(list(LANGUAGES)[:99]):
        assert tok.token_to_id(f"<|{code}|>") == 50259 + number
