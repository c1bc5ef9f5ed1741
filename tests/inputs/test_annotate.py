import itertools
import pickle

import pytest
import tokenizers
from transformers import AutoTokenizer

import tiny
from support import hub_folder
from tokenry import LengthError, get_tokenizer

WORDS = ["Rain", "fell", "on", "Zürich's", "🦊", "</s>", "<mask>", "again", "."]


@pytest.mark.parametrize(
    ("repo", "backend"),
    [
        ("FacebookAI/roberta-base", "bpe"),
        ("FacebookAI/roberta-base", "hf"),
        ("openai-community/gpt2", "bpe"),
        ("FacebookAI/xlm-roberta-base", "hf"),
        ("FacebookAI/xlm-roberta-base", "sentencepiece"),
        ("google-bert/bert-base-uncased", "hf"),
    ],
)
def test_words_are_encoded_as_in_running_text(repo, backend):
    reference = tokenizers.Tokenizer.from_file(str(hub_folder(repo) / "tokenizer.json"))
    if isinstance(reference.pre_tokenizer, tokenizers.pre_tokenizers.ByteLevel):
        reference.pre_tokenizer.add_prefix_space = reference.post_processor.add_prefix_space = True
    tok = get_tokenizer(hub_folder(repo), backend=backend)
    ours, theirs = (
        tok.annotate(WORDS, WORDS[:2], parse_special=True),
        reference.encode(WORDS, WORDS[:2], is_pretokenized=True),
    )
    assert (ours.ids, ours.word_ids, ours.type_ids) == (
        theirs.ids,
        theirs.word_ids,
        theirs.type_ids,
    )
    for token, mine, other in zip(ours.tokens, ours.offsets, theirs.offsets, strict=True):
        assert mine == other or (backend, token) == ("sentencepiece", "▁")
    inputs = tok(WORDS, WORDS[:2], is_split_into_words=True, parse_special=True)
    assert inputs["input_ids"] == theirs.ids


def test_words_equal_the_sentence_on_every_backend(each):
    bare = each.tokenize("cat")
    spaced = bare != each.tokenize(" cat") and not bare[0].startswith("▁")
    encoding = each.annotate(["the", "", "cat", "sat"], add_special_tokens=False)
    assert encoding.tokens == each.tokenize(" " * spaced + "the cat sat")
    assert set(encoding.word_ids) == {0, 2, 3}


@pytest.mark.parametrize("backend", ["bpe", "hf"])
def test_an_offset_is_not_trimmed_for_a_space_that_is_not_there(backend):
    tok = get_tokenizer(
        hub_folder("FacebookAI/roberta-base"), backend=backend, add_prefix_space=True
    )
    encoding = tok.annotate("<s>Rain fell", add_special_tokens=False, parse_special=True)
    assert encoding.offsets == [(0, 3), (3, 7), (8, 12)]


def test_offsets_count_the_callers_own_characters(each):
    text = "\ud83d\ude00 \udc00 e\u0301 🦊 zzq cat"
    encoding = each.with_tokens(["zzq"]).annotate(text)
    assert text[slice(*encoding.offsets[encoding.tokens.index("zzq")])] == "zzq"
    assert encoding.offsets[encoding.char_to_token(len(text) - 1)][1] == len(text)


def test_look_ups_equal_those_of_tokenizers(files):
    texts = ("The Zürich cat, it sat", "on  the mat")
    ours = tiny.load(files, "bpe-json").annotate(*texts)
    theirs = tokenizers.Tokenizer.from_file(str(files / "roberta-json/tokenizer.json")).encode(
        *texts
    )
    for name in ("char_to_token", "char_to_word", "word_to_tokens", "word_to_chars"):
        for at, sequence in itertools.product(range(25), (0, 1)):
            assert getattr(ours, name)(at, sequence) == getattr(theirs, name)(at, sequence)
    for name, at in itertools.product(("token_to_chars", "token_to_word"), range(len(ours))):
        assert getattr(ours, name)(at) == getattr(theirs, name)(at)
    assert pickle.loads(pickle.dumps(ours)) == ours


@pytest.fixture(scope="module", params=["bert-vocab", "roberta-json"])
def both(request, files):
    return get_tokenizer(files / request.param), AutoTokenizer.from_pretrained(
        files / request.param
    )


@pytest.mark.parametrize(("length", "overlap"), [(14, 0), (17, 3), (30, 9), (500, 4)])
@pytest.mark.parametrize("question", [None, "the cat"])
def test_windows_equal_transformers(both, length, overlap, question):
    tok, reference = both
    texts = [it for it in (question, " ".join(tiny.SENTENCES)) if it]
    theirs = reference(
        *texts,
        max_length=length,
        stride=overlap,
        truncation="only_second" if question else True,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    ours = tok.windows(*texts, max_length=length, overlap=overlap)
    assert [it.ids for it in ours] == theirs["input_ids"]
    assert [it.offsets for it in ours] == theirs["offset_mapping"]
    assert [it.word_ids for it in ours] == [theirs.word_ids(it) for it in range(len(ours))]


def test_no_room_for_a_window_is_an_error_with_the_numbers(each):
    with pytest.raises(LengthError, match=r"max_length=64.*overlap=16"):
        each.windows("the " * 50, "cat " * 100, max_length=64, overlap=16)


def test_look_ups_in_words_and_windows_equal_those_of_tokenizers(files):
    reference = tokenizers.Tokenizer.from_file(str(files / "unigram-json/tokenizer.json"))
    tok, words = tiny.load(files, "hf-unigram"), ["a", "Zürich", "crêpes", "jumps!"]
    cases = [(tok.annotate(words), reference.encode(words, is_pretokenized=True))]
    reference.enable_truncation(9, stride=2)
    first = reference.encode(tiny.SENTENCES[2] * 2)
    ours = tok.windows(tiny.SENTENCES[2] * 2, max_length=9, overlap=2)
    cases += zip(ours, [first, *first.overflowing], strict=True)
    for (mine, theirs), at in itertools.product(cases, range(140)):
        assert mine.char_to_token(at) == theirs.char_to_token(at)
        assert mine.word_to_tokens(at) == theirs.word_to_tokens(at)
    assert ours[0].char_to_token(-1) is None


class CountedList(list):
    """Counts the entries that are read."""

    reads = 0

    def __iter__(self):
        CountedList.reads += len(self)
        return super().__iter__()

    def __getitem__(self, index):
        CountedList.reads += 1
        return super().__getitem__(index)


@pytest.mark.parametrize(
    "name", ["char_to_token", "char_to_word", "word_to_tokens", "word_to_chars"]
)
def test_asking_about_every_character_or_word_costs_what_the_text_is_long(files, name, monkeypatch):
    text = "the cat sat " * 300
    encoding = tiny.load(files, "bpe-json").annotate(text)
    for column in ("offsets", "word_ids", "sequence_ids"):
        setattr(encoding, column, CountedList(getattr(encoding, column)))
    monkeypatch.setattr(CountedList, "reads", 0)
    assert any([getattr(encoding, name)(at) for at in range(len(text))])  # noqa: C419
    assert 0 < CountedList.reads < 10 * len(text)


def test_a_mapping_is_no_list_of_words(files):
    tok, row = tiny.load(files, "bpe-json"), {"text": "the cat"}
    for job in (
        tok.annotate,
        lambda it: tok.annotate("a", it),
        lambda it: tok.windows(it, max_length=9),
    ):
        with pytest.raises(TypeError, match="not a dict"):
            job(row)


def test_changing_one_encodings_lists_leaves_the_next_alone(each):
    first = each.annotate("")
    expected = (list(first.ids), list(first.offsets), list(first.word_ids))
    for values in (first.ids, first.offsets, first.word_ids):
        values.clear()
    second = each.annotate("")
    assert (second.ids, second.offsets, second.word_ids) == expected


def test_offsets_as_a_tensor_equal_the_lists(each):
    options = {"return_offsets_mapping": True, "padding": True, "pad_id": 0}
    rows = each(["the cat sat", "a"], **options)["offset_mapping"]
    tensor = each(["the cat sat", "a"], return_tensors="np", **options)["offset_mapping"]
    assert tensor.dtype == "int64"
    assert tensor.flags.writeable
    assert tensor.tolist() == [list(map(list, row)) for row in rows]
