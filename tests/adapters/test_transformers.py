"""The adapter beside `AutoTokenizer`, in all that needs no PyTorch."""

import copy
import itertools
import json
import pickle

import pytest
import tokenizers
import transformers

import tiny
from beside_transformers import TEXTS, load_both, plain
from support import hub_folder
from tokenry import (
    TokenryWarning,
    UnknownIdError,
    UnsupportedFeatureError,
    get_tokenizer,
)
from tokenry_adapters import as_transformers

PAIRS = ["it is", "the cat sat on the mat and it is here", "on the mat", "it is here " * 3]


WORDS = [["the", "catsat", "here"], ["a"]]


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"add_special_tokens": False, "return_length": True, "return_token_type_ids": True},
        {"max_length": 9, "stride": 1, "pad_to_multiple_of": 4},
        {"padding": True, "return_tensors": "np", "return_offsets_mapping": True},
        {"padding": "longest", "max_length": 3, "truncation": False, "pad_to_multiple_of": 8},
        {"padding": "max_length", "max_length": 12, "truncation": True, "return_tensors": "np"},
        {"padding": "max_length", "max_length": 12, "padding_side": "left"},
        {"truncation": True, "return_attention_mask": False, "return_special_tokens_mask": True},
        {
            "max_length": 12,
            "stride": 1,
            "return_overflowing_tokens": True,
            "padding": True,
            "truncation": True,
        },
    ],
    ids=str,
)
def test_the_call_equals_transformers(both, keywords):
    pairs = list(zip(TEXTS, PAIRS, strict=True))
    for arguments in [(TEXTS[0],), pairs[0], ("a", ""), (TEXTS,), (TEXTS, PAIRS), (pairs,)]:
        ours, theirs = (it(*arguments, **keywords) for it in both)
        assert isinstance(ours, transformers.BatchEncoding)
        assert dict(plain(ours)) == dict(plain(theirs))


def test_rows_of_different_lengths_are_converted_as_in_transformers(both):
    ours, theirs = (it(TEXTS, return_tensors="np")["input_ids"] for it in both)
    assert [it.tolist() for it in ours] == [it.tolist() for it in theirs]


def test_targets_equal_transformers(both):
    keywords = {"text_target": PAIRS, "max_target_length": 5, "max_length": 9, "truncation": True}
    for arguments in [(), (TEXTS,)]:
        ours, theirs = (it(*arguments, **keywords) for it in both)
        assert ours == theirs


def test_look_ups_equal_transformers_in_padded_windows(both):
    keywords = {"max_length": 14, "stride": 2, "padding": True, "padding_side": "left"}
    keywords |= {"truncation": "only_second", "return_overflowing_tokens": True}
    mine, theirs = (it(["a", "it is"], PAIRS[:2], **keywords) for it in both)
    for ours, row in itertools.product([mine, copy.deepcopy(mine)], range(len(theirs.encodings))):
        for name in ("tokens", "word_ids", "sequence_ids"):
            assert getattr(ours, name)(row) == getattr(theirs, name)(row)
        for name in ("ids", "offsets", "attention_mask", "special_tokens_mask", "n_sequences"):
            assert getattr(ours[row], name) == getattr(theirs[row], name)
        for at, sequence in itertools.product(range(16), (0, 1)):
            for name in ("char_to_token", "char_to_word", "word_to_tokens"):
                found = getattr(theirs, name)(row, at, sequence)
                assert getattr(ours, name)(row, at, sequence) == found
            for name in ("token_to_chars", "token_to_word", "token_to_sequence"):
                assert getattr(ours, name)(row, at) == getattr(theirs, name)(row, at)
    assert mine.word_to_chars(1, 0, 1) == theirs.word_to_chars(1, 0, 1)


@pytest.mark.parametrize("folder", ["bert-vocab", "roberta-json"])
def test_lists_of_words_equal_transformers(files, folder):
    options = {"add_prefix_space": True} if folder == "roberta-json" else {}
    both = load_both(files / folder, **options)
    for arguments in [(WORDS[0],), WORDS, (WORDS,), (WORDS, WORDS[::-1]), ([tuple(WORDS)],)]:
        ours, theirs = (it(*arguments, is_split_into_words=True, padding=True) for it in both)
        assert (ours, ours.word_ids()) == (theirs, theirs.word_ids())


def test_look_ups_are_of_the_texts_as_they_were_given(both):
    words = copy.deepcopy(WORDS)
    ours, theirs = (it(words, is_split_into_words=True, add_special_tokens=False) for it in both)
    words[1].append("more")
    both[0].add_tokens(["a b"])
    assert set(ours.word_ids(1)) == set(theirs.word_ids(1)) == {0}


def test_names_and_decoding_equal_transformers(both):
    ours, theirs = both
    theirs.unk_token = ours.unk_token  # which we also know where only tokenizer.json names it
    ids = theirs(TEXTS, padding=True, return_tensors="np")["input_ids"]
    tokens = theirs.tokenize(TEXTS[0])
    jobs = [
        len,
        lambda it: (it.vocab_size, it.get_vocab(), it.get_added_vocab(), it.added_tokens_decoder),
        lambda it: (it.special_tokens_map, it.all_special_ids, it.model_input_names),
        lambda it: (it.model_max_length, it.padding_side, it.is_fast, it.chat_template),
        lambda it: [it.num_special_tokens_to_add(pair) for pair in (False, True)],
        lambda it: (it.encode("the cat", "sat", max_length=6), it.tokenize("the cat", "sat", True)),
        lambda it: it.convert_tokens_to_ids([*tokens, "no such token"]),
        lambda it: it.convert_ids_to_tokens(ids[1], skip_special_tokens=True),
        lambda it: it.convert_tokens_to_string(tokens[2:]),
        lambda it: (it.decode(ids), it.decode(ids[0, 2]), it.decode([20, 99999])),
        lambda it: it.batch_decode(ids, skip_special_tokens=True),
        lambda it: it.decode(it.encode("it ' s a , b ."), clean_up_tokenization_spaces=True),
        lambda it: it.pad(it(TEXTS), pad_to_multiple_of=8),
    ]
    for number, job in enumerate(jobs):
        assert job(ours) == job(theirs), number
    with pytest.raises(UnknownIdError, match="-100"):
        ours.decode([5, -100])


def test_the_backend_is_built_only_when_asked_for(both, monkeypatch, tmp_path):
    ours, theirs = both
    before = pickle.dumps(ours)
    with monkeypatch.context() as patch:
        patch.setattr("tokenry_adapters._transformers.holder.tokenizers", None)
        ours(TEXTS, padding=True).word_ids(1), ours.decode([9]), repr(ours), ours.pad_token_id
        ours.save_pretrained(tmp_path)
    assert ours.backend_tokenizer.encode(TEXTS[2]).ids == theirs.encode(TEXTS[2])
    assert ours.backend_tokenizer is ours.backend_tokenizer
    assert pickle.dumps(ours) == before


def test_an_edit_of_the_backend_takes_effect(files):
    ours, theirs = load_both(files / "roberta-json")
    before = ours.encode("The Cat")
    for it in (ours, theirs):
        it.backend_tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    assert before != ours.encode("The Cat") == theirs.encode("The Cat")
    assert pickle.loads(pickle.dumps(ours)).encode("The Cat") == theirs.encode("The Cat")


def test_the_callers_tokens_stay_its_own_through_an_edit_of_the_backend(files):
    adapter = as_transformers(tiny.load(files, "bpe-json"))
    adapter.add_tokens(["<mine>"], special_tokens=True)
    adapter.backend_tokenizer.add_special_tokens(["<later>"])
    assert adapter.to_tokenry().tokenize("<mine><later>") == ["<mine>", "<later>"]


def test_an_ordinary_token_pads_and_stays_ordinary(files):
    ours, theirs = load_both(files / "roberta-json")
    ours.pad_token = theirs.pad_token = "t"
    assert ours(TEXTS, padding=True) == theirs(TEXTS, padding=True)
    ours.pad_token = None
    with pytest.raises(ValueError, match="padding token"):
        ours(TEXTS, padding=True)


def test_special_tokens_can_be_split(files):
    ours, theirs = load_both(files / "roberta-json")
    assert ours("a</s>", split_special_tokens=True) == theirs("a</s>", split_special_tokens=True)
    ours.split_special_tokens = theirs.split_special_tokens = True
    assert ours("a</s>") == theirs("a</s>")


def test_assigning_add_eos_token_changes_the_template(files):
    adapter = as_transformers(tiny.load(files, "sp-llama"))
    ids = adapter.encode("the cat")
    assert (adapter.add_bos_token, adapter.add_eos_token) == (True, False)
    adapter.add_eos_token = True
    assert adapter.encode("the cat") == [*ids, adapter.eos_token_id]


@pytest.mark.parametrize("switch_first", [False, True])
@pytest.mark.parametrize(("role", "expected"), [("eos", [5303, 50257]), ("bos", [50257, 5303])])
def test_a_changed_token_goes_around_a_text(role, expected, switch_first, tmp_path):
    adapter = as_transformers(get_tokenizer(hub_folder("openai-community/gpt2")))
    if switch_first:
        setattr(adapter, f"add_{role}_token", True)
    assert adapter.add_special_tokens({f"{role}_token": "<e>"}) == 1
    if not switch_first:
        setattr(adapter, f"add_{role}_token", True)
    assert adapter.encode("hi") == expected
    adapter.save_pretrained(tmp_path)
    assert get_tokenizer(tmp_path).encode("hi") == expected


def test_one_token_can_stand_at_both_ends():
    adapter = as_transformers(get_tokenizer(hub_folder("openai-community/gpt2")))
    adapter.add_bos_token = True
    assert not adapter.add_eos_token
    adapter.add_eos_token = True
    assert adapter.encode("hi") == [50256, 5303, 50256]
    adapter.add_tokens(["<e>"], special_tokens=True)
    adapter.eos_token_id = 50257
    assert adapter.encode("hi") == [50256, 5303, 50257]


@pytest.mark.parametrize("keywords", [{}, {"return_overflowing_tokens": True}, {"padding": True}])
def test_rows_have_the_windows_that_truncation_cut_off(both, keywords):
    keywords = keywords | {"truncation": True, "max_length": 7, "stride": 2}
    ours, theirs = (it(TEXTS, **keywords) for it in both)

    def windows(inputs):
        return [[(it.ids, it.offsets) for it in row.overflowing] for row in inputs.encodings]

    assert any(windows(theirs))
    assert windows(ours) == windows(pickle.loads(pickle.dumps(ours))) == windows(theirs)
    assert both[0]("a")[0].overflowing == []


def test_assigning_languages_equals_transformers(files, tmp_path):
    vocab = json.loads((files / "roberta-vocab/vocab.json").read_bytes())
    transformers.NllbTokenizer(vocab=vocab | {"▁": len(vocab)}, merges=[]).save_pretrained(tmp_path)
    ours, theirs = load_both(tmp_path)
    before = ours("the cat")
    for it in (ours, theirs):
        it.src_lang, it.tgt_lang = "fra_Latn", "deu_Latn"
    assert ours.src_lang == "fra_Latn"
    assert before != ours("the cat")
    assert ours("the cat", text_target="a") == theirs("the cat", text_target="a")


def test_every_format_and_backend_takes_the_shape(each, tmp_path):
    adapter = as_transformers(each)
    assert isinstance(adapter, transformers.PreTrainedTokenizerBase)
    adapter.add_special_tokens({"pad_token": "<fill>"})
    inputs = adapter(["the cat sat", "a"], padding=True, return_tensors="np")
    assert inputs["input_ids"][0].tolist() == each.encode("the cat sat")
    assert inputs.word_ids(0) == each.annotate("the cat sat").word_ids
    adapter.save_pretrained(tmp_path)
    assert get_tokenizer(tmp_path).encode("a<fill>") == adapter.encode("a<fill>")


def test_what_it_cannot_do_is_an_error(files, tmp_path):
    adapter = as_transformers(tiny.load(files, "bpe-json"))
    for job in (
        lambda: adapter.train_new_from_iterator(TEXTS, 300),
        lambda: adapter.save_vocabulary(tmp_path),
        lambda: adapter.save_pretrained(tmp_path, filename_prefix="a"),
        lambda: adapter.save_pretrained(tmp_path, push_to_hub=True),
    ):
        with pytest.raises(UnsupportedFeatureError):
            job()
    assert not list(tmp_path.iterdir())
    for batch in ({"text": ["a"]}, [["a", "b", "c"]], 7):
        with pytest.raises(ValueError, match="A batch"):
            adapter(batch)
    with pytest.warns(TokenryWarning, match="paddding"):
        adapter("a", paddding=True)


def test_a_tokenizer_without_a_backend_says_why():
    adapter = as_transformers(get_tokenizer("bytes"))
    with pytest.raises(AttributeError, match="no backend_tokenizer"):
        adapter.backend_tokenizer.to_str()


def test_collators_equal_those_with_transformers_tokenizer(files):
    found = []
    for tokenizer in load_both(files / "bert-vocab"):
        rows = [tokenizer(it) for it in TEXTS]
        padding = transformers.DataCollatorWithPadding(tokenizer, return_tensors="np")
        masking = transformers.DataCollatorForLanguageModeling(
            tokenizer, return_tensors="np", seed=1
        )
        found.append([plain(padding(rows)), plain(masking(rows))])
    assert found[0] == found[1]
