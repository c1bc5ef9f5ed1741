from itertools import pairwise

import pytest

import tiny
from support import hub_folder
from tokenry import LengthError, get_tokenizer, register_backend
from tokenry._registry.bytes_backend import BytesBackend
from tokenry.plugin import Loader

LONG = " ".join(tiny.random_texts(150, ["</s>", ". ", "。", "\ud83d\ude00", "z" * 70]))


def check_split(tok, text, budget, overlap, **keywords):
    chunks = tok.split(text, budget, overlap=overlap, **keywords)
    assert (chunks[0].start, chunks[-1].end) == (0, len(text))
    for chunk in chunks:
        assert chunk.text == text[chunk.start : chunk.end] != ""
        assert tok.count(chunk.text, **keywords) <= budget
        assert not chunk.text.endswith("\ud83d")
    for one, two in pairwise(chunks):
        assert one.start < two.start <= one.end < two.end
        assert (
            tok.count(text[two.start : one.end], **keywords | {"add_special_tokens": False})
            <= overlap
        )
        assert overlap or one.end == two.start
    return chunks


@pytest.mark.parametrize(("budget", "overlap"), [(9, 0), (12, 5), (40, 0), (128, 30)])
@pytest.mark.parametrize(
    "keywords", [{"parse_special": True}, {"add_special_tokens": False, "parse_special": False}]
)
def test_chunks_fit_when_encoded_again_and_cover_the_text(each, budget, overlap, keywords):
    chunks = check_split(each, LONG, budget, overlap, **keywords)
    assert not overlap or any(two.start < one.end for one, two in pairwise(chunks))


@pytest.mark.parametrize("side", ["left", "right"])
def test_truncating_gives_a_slice_that_fits(each, side):
    for text in tiny.random_texts(150, ["</s>"]):
        kept = each.truncate(text, 9, side=side, parse_special=True)
        assert text.startswith(kept) if side == "right" else text.endswith(kept)
        assert each.count(kept, parse_special=True) <= 9
        assert kept == text or each.count(text, parse_special=True) > 9


def test_truncating_keeps_as_many_tokens_as_fit(each):
    text = "the cat sat on the mat " * 20
    for budget in range(6, 40):
        assert each.count(each.truncate(text, budget)) >= budget - 1


@pytest.mark.parametrize("backend", ["bpe", "hf"])
def test_no_cut_falls_inside_a_character(backend):
    tok = get_tokenizer(hub_folder("openai-community/gpt2"), backend=backend)
    assert tok.truncate("a🦊b", 2) == "a"
    assert tok.truncate("a🦊b", 2, side="left") == "b"
    assert tok.truncate("Hello world again", 2) == "Hello world"


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("One. Two.\n\nThree. Four five six", "One. Two.\n\n"),
        ("One.\r\n\r\nTwo. Three four five", "One.\r\n\r\n"),
        ("One two three. Fives\n\nNext", "One two three. Fives"),
        ('One "two." Three four five', 'One "two." '),
        ("One 3.5 two three fourteen", "One 3.5 two three "),
        ("東京。大阪 京都奈良神戸", "東京。"),
        ("a" * 19 + "e\u0301z", "a" * 19),
        ("abcdefghijk👩\u200d🚀", "abcdefghijk"),
    ],
)
def test_split_prefers_paragraphs_then_sentences_then_words(text, first):
    assert get_tokenizer("bytes").split(text, 20)[0].text == first


def test_a_budget_too_small_is_an_error(files):
    tok = tiny.load(files, "bpe-json")
    for call in (
        lambda: tok.split("a🦊", 4),
        lambda: tok.truncate("🦊", 4),
        lambda: tok.truncate("", 1),
    ):
        with pytest.raises(LengthError, match="max_tokens="):
            call()
    with pytest.raises(LengthError, match="overlap=6"):
        tok.split("text", 8, overlap=6)
    assert tok.split("", 8) == []


@pytest.mark.parametrize(
    "unit",
    ["a", " ", "word ", "\n\n", "x.\n\n" + "y" * 300, "\u0301", "# a\n", "```\n", "a. ", "}\n"],
)
@pytest.mark.usefixtures("own_registry")
def test_the_text_is_encoded_a_bounded_number_of_times(unit, tmp_path):
    class Counting(BytesBackend):
        def encode(self, text):  # `encode_spans` calls this too
            seen.append(len(text))
            return super().encode(text)

    text, seen = unit * (20_000 // len(unit)), []
    (tmp_path / "counting").write_text("counting")
    register_backend(Loader("counting", [], lambda _: True, lambda _: Counting()))
    get_tokenizer(tmp_path / "counting").split(text, 64)
    assert len(text) <= sum(seen) < 20 * len(text)


@pytest.mark.usefixtures("own_registry")
def test_a_backend_without_offsets_gets_chunks(tmp_path):
    class Bare:
        get_vocab, encode, decode = BytesBackend.get_vocab, BytesBackend.encode, BytesBackend.decode

    (tmp_path / "bare").write_text("bare")
    register_backend(Loader("bare", [], lambda _: True, lambda _: Bare()))
    tok = get_tokenizer(tmp_path / "bare")
    check_split(tok, LONG, 30, 8)
    assert tok.truncate("a🦊b", 4) == "a"
