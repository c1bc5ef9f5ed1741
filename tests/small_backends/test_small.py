"""The small algorithms on odd text and odd files. tests/families has their ordinary use."""

import json
import os
import random
import warnings

import pytest

import tiny
from families import folders
from tokenry import (
    InvalidFileError,
    MissingFileError,
    OptionError,
    from_files,
    get_tokenizer,
)
from tokenry.testing import Conformance

TEXTS = int(os.environ.get("TOKENRY_TEST_TEXTS", 150))
NAMES = ["BlenderbotSmall", "ByT5", "CTRL", "Dia", "Esm", "GPTNeoXJapanese", "Mgpstr", "MyT5"]
NAMES += ["Perceiver", "Phobert", "Vits", "Wav2Vec2CTC"]


def load(name, files={}, **options):  # noqa: B006
    own, config = folders.CLASSES[name]
    return from_files(own | files, tokenizer_class=f"{name}Tokenizer", **config, **options)


def reference(name, folder, files={}, **keys):  # noqa: B006
    from transformers import AutoTokenizer

    own, config = folders.CLASSES[name]
    with warnings.catch_warnings(action="ignore"):
        return AutoTokenizer.from_pretrained(
            folders.write(folder / name, name, own | files, config | keys)
        )


class TestBytes(Conformance):
    @pytest.fixture
    def tokenizer(self):
        return load("Perceiver")


class TestSubwords(Conformance):
    lossless = False

    @pytest.fixture
    def tokenizer(self):
        tokens, merges = folders.trained_subwords()
        return load("CTRL", folders.bpe_files(["<unk>", "a", *tokens], merges))


@pytest.mark.parametrize("name", NAMES)
def test_any_text_gives_transformers_ids(name, tmp_path):
    tok, theirs = load(name), reference(name, tmp_path)
    for text in tiny.random_texts(
        TEXTS, ["BOOK", "kk", "K", "<", "<SP>", "—", "ト", "aaaa", "(", "?\n"]
    ):
        assert tok.encode(text) == theirs(text)["input_ids"], text
        if tok.supports("offsets"):
            encoding = tok.annotate(text)
            assert encoding.ids == tok.encode(text)
            assert all(0 <= start <= end <= len(text) for start, end in encoding.offsets)


def test_merges_in_any_order_give_transformers_ids(tmp_path):
    chance = random.Random(0)
    parts = ["a", "b", "aa", "ab", "ba", "bb", "aab"]
    pairs = [(left, right + end) for left in parts for right in parts for end in ("", "</w>")]
    merges = [" ".join(it) for it in chance.choices(pairs, k=80)]
    made = [*parts, *("".join(it).removesuffix("</w>") for it in pairs)]
    files = folders.bpe_files(["<unk>", *made, *(f"{it}@@" for it in made)], merges)
    tok, theirs = load("CTRL", files), reference("CTRL", tmp_path, files)
    for _ in range(TEXTS):
        text = "".join(chance.choices("aab", k=chance.randrange(1, 90)))
        assert tok.encode(text) == theirs(text)["input_ids"]


def test_merges_without_counts_are_used():
    codes = folders.CLASSES["Bertweet"][0]["bpe.codes"].replace(b" 7\n", b"\n")
    assert load("Bertweet", {"bpe.codes": codes})(folders.TEXT) == load("Bertweet")(folders.TEXT)


def test_tokens_point_at_their_text_and_words():
    encoding = load("Esm").annotate("ABO ??K", add_special_tokens=False)
    assert encoding.offsets == [(0, 1), (1, 3), (4, 6), (6, 7)]
    assert encoding.word_ids == [0, 0, 1, 1]
    encoding = load("ByT5").annotate("é a", add_special_tokens=False)
    assert (encoding.offsets, encoding.word_ids) == ([(0, 1), (0, 1), (1, 2), (2, 3)], [0, 0, 1, 1])


@pytest.mark.parametrize("name", [it for it in NAMES if it not in ("Mgpstr", "Vits")])
def test_text_never_becomes_a_special_token_unasked(name):
    tok = load(name)
    special = list(tok.special_tokens)[:8]
    ids = tok.encode(" ".join(special), add_special_tokens=False, parse_special=False)
    assert {tok.token_to_id(it) for it in special}.intersection(ids) <= {tok.unk_id}


def test_a_model_of_genes_may_have_no_end_token(tmp_path):
    theirs = reference("Esm", tmp_path, eos_token=None)
    assert get_tokenizer(tmp_path / "Esm").encode("BOOK") == theirs("BOOK")["input_ids"]


def test_a_file_of_many_languages_needs_to_be_told_which(tmp_path):
    special = ["<pad>", "<s>", "</s>", "<unk>", "|"]
    nested = {it: json.loads(folders.numbered([*special, *it])) for it in ("eng", "fra")}
    files = {"vocab.json": json.dumps(nested).encode()}
    theirs = reference("Wav2Vec2CTC", tmp_path, files, target_lang="fra")
    tok = get_tokenizer(tmp_path / "Wav2Vec2CTC")
    assert tok.encode("far gen") == theirs("far gen")["input_ids"]
    assert from_files(tok.to_files(), target_lang="eng").encode("gen") == [7, 5, 6]
    with pytest.raises(OptionError, match="'eng', 'fra'"):
        load("Wav2Vec2CTC", files)


@pytest.mark.parametrize("name", ["Bartpho", "CTRL", "Esm", "GPTNeoXJapanese", "Marian", "Phobert"])
def test_files_saved_on_windows_give_the_same_ids(name):
    files = {
        file: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")
        for file, data in folders.CLASSES[name][0].items()
        if not file.endswith((".model", ".spm"))
    }
    assert load(name, files)(folders.TEXT) == load(name)(folders.TEXT)


@pytest.mark.parametrize(
    ("name", "file", "content"),
    [
        ("CTRL", "merges.txt", b"a b\nc"),
        ("CTRL", "vocab.json", b"[1]"),
        ("Esm", "vocab.txt", b"A\nB"),
        ("GPTNeoXJapanese", "emoji.json", b"{}"),
        ("GPTNeoXJapanese", "emoji.json", b'{"emoji": {"a": 1}, "emoji_inv": {}}'),
        ("Marian", "vocab.json", b'{"a": 0}'),
        ("Marian", "target.spm", b"nonsense"),
        ("MyT5", "byte_maps.json", b'{"decompose_map": {"zz": "00"}, "merge_map": {}}'),
        ("Phobert", "vocab.txt", b"a 1\nb"),
        ("Wav2Vec2CTC", "vocab.json", b'{"<unk>": 0, "a": 0}'),
    ],
)
def test_a_damaged_file_is_named(name, file, content):
    with pytest.raises(InvalidFileError, match=file):
        load(name, {file: content})


@pytest.mark.parametrize(
    ("name", "file"), [("Phobert", "bpe.codes"), ("Marian", "target.spm"), ("Esm", "vocab.txt")]
)
def test_a_missing_file_is_named(name, file):
    files = {key: data for key, data in folders.CLASSES[name][0].items() if key != file}
    with pytest.raises(MissingFileError, match=file):
        from_files(files, tokenizer_class=f"{name}Tokenizer")
