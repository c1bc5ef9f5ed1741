import json
import random
import re

import pytest
import tokenizers

import tiny
from support import hub_folder
from tokenry import AddedToken, InvalidFileError, OptionError, TokenryWarning, get_tokenizer


def full_width(text):
    return "".join(chr(ord(it) + 0xFEE0) if "!" <= it <= "~" else it for it in text)


@pytest.mark.parametrize("engine", ["hf", "native", "python"])
@pytest.mark.parametrize("seed", range(8))
def test_flags_work_as_in_tokenizers(engine, seed, own_files, monkeypatch):
    monkeypatch.setenv("TOKENRY_BPE_ENGINE", "python" if engine == "hf" else engine)
    path = own_files / "roberta-json/tokenizer.json"
    tiny.edit_json(path, normalizer={"type": "NFC"})
    chance = random.Random(seed)
    contents = ["qq", "qqq", "q q", "<x>", "<x>y", "ze\u0301", "東京", "x_"]
    flags = ("lstrip", "rstrip", "single_word", "normalized", "special")
    added = [AddedToken(it, **{flag: chance.random() < 0.4 for flag in flags}) for it in contents]
    tok = get_tokenizer(path, backend="hf" if engine == "hf" else "bpe").with_tokens(added)
    reference = tokenizers.Tokenizer.from_file(str(path))
    reference.add_tokens([tokenizers.AddedToken(**it._asdict()) for it in added])
    for parse in (True, False):
        reference.encode_special_tokens = not parse
        for text in tiny.random_texts(150, [*contents, "zé", "q", "<s>"], seed):
            ours, theirs = tok.annotate(text, parse_special=parse), reference.encode(text)
            assert tok.encode(text, parse_special=parse) == theirs.ids
            assert (ours.ids, ours.offsets, ours.word_ids) == (
                theirs.ids,
                theirs.offsets,
                theirs.word_ids,
            )


def test_adding_is_repeatable_and_leaves_the_original(each):
    grown = each.with_tokens(["Zürichsee", "Zürichsee", "zzq"])
    assert grown.vocab_size == each.vocab_size + 2
    assert grown.encode("Zürichsee", add_special_tokens=False) == [each.vocab_size]
    assert grown.with_tokens(["zzq"]).fingerprint == grown.fingerprint != each.fingerprint
    assert each.token_to_id("zzq") is None


def test_an_id_is_reused_only_for_the_same_text(each):
    assert each.with_tokens(["t"]).vocab_size == each.vocab_size
    marked = next(it for it in each.get_vocab() if it[0] in "Ġ▁" or (it[:2] == "##" and it[2:]))
    with pytest.warns(TokenryWarning, match=marked):
        assert each.with_tokens([marked]).fingerprint == each.fingerprint


@pytest.mark.parametrize("backend", ["bpe", "hf"])
def test_an_added_token_does_not_go_through_the_byte_map(backend):
    gpt2 = get_tokenizer(hub_folder("openai-community/gpt2"), backend=backend)
    with pytest.warns(TokenryWarning, match="'é'"):
        tok = gpt2.with_tokens(["Zürichsee", "é"])
    assert tok.encode("Zürichsee") == [50257]
    assert tok.decode(tok.encode("Zürichsee é")) == "Zürichsee é"


def test_a_token_that_normalises_to_nothing_is_left_out():
    bert = get_tokenizer(hub_folder("google-bert/bert-base-uncased"))
    with pytest.warns(TokenryWarning, match=r"u200c.*nothing"):
        tok = bert.with_tokens(["\u200c"])
    assert tok.tokenize("hello price £5") == ["hello", "price", "£5"]


@pytest.mark.parametrize("case", ["hf-wordpiece", "sp-albert"])
def test_tokens_that_cannot_match_leave_the_ids_of_the_others(case, own_files):
    plain = tiny.load(own_files, case)
    with pytest.warns(TokenryWarning, match="'QQ' normalises like 'Qq'"):
        plain.with_tokens(["Qq", "QQ"])
    listed = {
        str(plain.vocab_size + i): {"content": it}
        for i, it in enumerate(["\u0301", "Qq", "QQ", "zz"])
    }
    tiny.edit_json(
        own_files / tiny.CASES[case][0] / "tokenizer_config.json", added_tokens_decoder=listed
    )
    tok = tiny.load(own_files, case)
    assert tok.encode("the cat") == plain.encode("the cat")
    assert tok.encode("QQzz", add_special_tokens=False) == [
        plain.vocab_size + 1,
        plain.vocab_size + 3,
    ]


def test_many_tokens_are_all_found(each):
    words = [f"{chr(0x4E00 + number % 3000)}zq{number}x" for number in range(6000)]
    tok = each.with_tokens(words)
    assert tok.encode("".join(words[::7]), add_special_tokens=False) == [
        each.vocab_size + number for number in range(0, 6000, 7)
    ]


def test_plain_text_never_gives_a_special_id(each):
    tok = each.with_tokens(["<|x|>", "at"], special=True)
    special = list(tok.special_tokens)[:6] + list(tok.special_tokens)[-3:]
    texts = tiny.random_texts(300, special + [full_width(it) for it in special])
    forbidden = set(tok.special_tokens.values()) - {tok.unk_id}
    batch = tok.encode_batch(texts, add_special_tokens=False, parse_special=False)
    assert forbidden.isdisjoint(batch.ids)
    for text, ids in zip(texts, batch, strict=True):
        assert tok.annotate(text, add_special_tokens=False, parse_special=False).ids == ids
        assert tok.count(text, add_special_tokens=False, parse_special=False) == len(ids)


def test_a_collection_allows_just_those_tokens(each):
    tok = each.with_tokens(["<|x|>", "<|y|>"], special=True)
    ids = tok.encode("<|x|> <|y|>", parse_special={"<|y|>"})
    assert (tok.token_to_id("<|x|>") in ids, tok.token_to_id("<|y|>") in ids) == (False, True)
    with pytest.raises(OptionError, match="<z>"):
        tok.encode("", parse_special=["<z>"])
    with pytest.raises(TypeError):
        tok.encode("", parse_special="<|x|>")


@pytest.mark.parametrize("backend", ["hf", "sentencepiece"])
@pytest.mark.parametrize("text", ["a</s>b", "a＜／ｓ＞b"])
def test_unigram_does_not_find_a_control_piece(backend, text):
    tok = get_tokenizer(hub_folder("google-t5/t5-small"), backend=backend)
    assert tok.encode(text, add_special_tokens=False, parse_special=False) == [
        3,
        9,
        2,
        87,
        7,
        3155,
        115,
    ]


@pytest.mark.parametrize("case", ["bpe-json", "hf-bytelevel", "hf-wordpiece", "sp-llama"])
def test_an_ordinary_token_with_a_role_is_spelt_out_in_plain_text(case, files):
    word = "the" if case == "hf-wordpiece" else "he"
    tok = tiny.load(files, case, mask_token=word)
    ids = tok.encode("the he she", add_special_tokens=False, parse_special=False)
    assert tok.mask_id not in ids
    assert tok.decode(ids) == "the he she"


def test_a_special_token_without_another_spelling_is_an_error_in_plain_text(files):
    with pytest.raises(OptionError, match="'!'"):
        tiny.load(files, "bpe-json", pad_token="!").encode("hi!", parse_special=False)


def many_entries(path, indent=None):
    """Give a file enough added tokens for them to be read in bulk, and return its text."""
    document, chance = json.loads(path.read_bytes()), random.Random(0)
    flags = ("single_word", "lstrip", "rstrip", "normalized", "special")
    tails = ["", '"', "\\", "}", "é\n", '{"id": 1, "content": "a",}']
    document["added_tokens"] += [
        {"id": len(document["model"]["vocab"]) + n, "content": f"zq{n}x{chance.choice(tails)}"}
        | {flag: chance.random() < 0.3 for flag in flags}
        for n in range(1000)
    ]
    return json.dumps(document, indent=indent), document["added_tokens"]


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_a_long_list_of_added_tokens_is_read_as_tokenizers_reads_it(indent, own_files):
    path = own_files / "roberta-json/tokenizer.json"
    text, entries = many_entries(path, indent)
    path.write_text(text, newline="\r\n")
    tok, reference = get_tokenizer(path), tokenizers.Tokenizer.from_file(str(path))
    assert tok.get_vocab() == reference.get_vocab()
    assert set(tok.special_tokens) == {it["content"] for it in entries if it["special"]}
    for text in tiny.random_texts(300, [it["content"] for it in entries]):
        assert tok.encode(text, parse_special=True) == reference.encode(text).ids


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (r'"id": 900,', '"id": 899,', "contradicts"),
        (r'"id": 900,', '"id": 4000000000,', "limit"),
        (r'"id": 900,', '"id": 5000,', "libraries disagree"),
        (r'"content": "zq500x', '"content": "a", "content": "', "duplicate key"),
        (r'"content": "zq500x', r'"content": "\\ud800', "surrogate"),
        (r'"content": "zq500x', '"content": "' + "a" * 20_000, "longer than"),
        (r'"content": "zq500x.*?, "single', '"content": "a", "single', "contradicts"),
        (r'"special": false}]', '"special": 0}]', "true or false"),
        (r'"special": false}]', '"special": false, "id": 7}]', "duplicate key"),
        (r', {"id": 900,', ' {"id": 900,', "not valid JSON"),
    ],
    ids=range(10),
)
def test_a_fault_in_a_long_list_of_added_tokens_is_named(old, new, cause, own_files):
    path = own_files / "roberta-json/tokenizer.json"
    text = many_entries(path)[0].replace('"special": true}]', '"special": false}]')
    path.write_text(re.sub(old, new, text, count=1))
    with pytest.raises(InvalidFileError, match=cause):
        get_tokenizer(path)
