import sys
from pathlib import Path

import pytest

from support import hub_folder

TEXT = " naïve\r\n\x1b[31m fox 🦊\0<|end|>\n\n"


def spaced(ids):
    return " ".join(map(str, ids)) + "\n"


def test_encode_takes_an_argument_a_file_or_standard_input(tokenry, bpe_folder, bpe_reference):
    Path("a b.txt").write_bytes(TEXT.encode("utf-8-sig"))
    expected = (0, spaced(bpe_reference.encode(TEXT).ids), "")
    command = ("encode", bpe_folder, "--parse-special")
    assert tokenry(*command, TEXT) == expected
    assert tokenry(*command, "--file", "a b.txt") == expected
    assert tokenry(*command, stdin=TEXT.encode()) == expected
    assert tokenry("encode", bpe_folder, "", stdin=b"unread") == (0, "\n", "")


def test_encode_has_the_keywords_of_the_library(tokenry, wordpiece_file, wordpiece_reference):
    def encode(*flags):
        return tokenry("encode", wordpiece_file, "--json", "Foxes [SEP]", *flags).json

    reference = wordpiece_reference.encode("Foxes [SEP]")
    assert encode("--parse-special") == {"ids": reference.ids, "tokens": reference.tokens}
    assert encode("--parse-special", "--no-add-special-tokens")["ids"] == reference.ids[1:-1]
    wordpiece_reference.encode_special_tokens = True
    assert encode("--no-parse-special")["ids"] == wordpiece_reference.encode("Foxes [SEP]").ids


@pytest.mark.filterwarnings("default")
def test_by_default_text_cannot_spell_a_control_token(tokenry, bpe_folder, bpe_reference):
    status, out, err = tokenry("encode", bpe_folder, TEXT)
    bpe_reference.encode_special_tokens = True
    assert (status, out) == (0, spaced(bpe_reference.encode(TEXT).ids))
    assert "stayed text. Pass --parse-special" in err


@pytest.mark.parametrize("option", ["lowercase=False", "lowercase:=false"])
def test_options_reach_the_tokenizer(tokenry, wordpiece_file, wordpiece_reference, option):
    wordpiece_reference.normalizer.lowercase = False
    result = tokenry("encode", wordpiece_file, "The fox", "--option", option)
    assert result.out == spaced(wordpiece_reference.encode("The fox").ids)


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_decode_reads_back_what_encode_prints(tokenry, bpe_folder, flags):
    ids = tokenry("encode", bpe_folder, TEXT, "--parse-special", *flags).out.encode()
    assert tokenry("decode", bpe_folder, stdin=ids) == (0, TEXT, "")
    plain = tokenry("decode", bpe_folder, "--json", "--skip-special-tokens", stdin=ids)
    assert plain.json == {"text": TEXT.replace("<|end|>", "")}


@pytest.mark.parametrize("ids", [["104", "105"], ["[104, 105]"], ["104,105,"], ["104\r\n105\r\n"]])
def test_decode_takes_ids_as_people_paste_them(tokenry, ids):
    assert tokenry("decode", "bytes", *ids).out == "hi"


def test_decode_spells_control_characters_out_on_a_terminal(tokenry, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    ids = spaced("a\x1b[2J\r\x9b\u202e\tb\n".encode())
    assert tokenry("decode", "bytes", ids).out == "a\\x1b[2J\\r\\x9b\\u202e\tb\n"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["encode", "byte", "hi", "--offline"], 1, "bytes"),
        (["encode", "bytes", "hi", "--backend", "no\x1bne"], 1, r"no\x1bne"),
        (["encode", "bytes", "hi", "--revision", "v1"], 1, "revision"),
        (["encode", "bytes", "caf\udce9"], 1, "the text, line 1: not UTF-8"),
        (["encode", "bytes", "-f", "."], 1, ".: Is a directory"),
        (["encode", "bytes", "hi", "-f", "a"], 2, "not both"),
        (["encode", "bytes", "hi", "--option", "colour=red"], 1, "colour"),
        (["encode", "bytes", "hi", "--option", "lowercase"], 2, "KEY=VALUE"),
        (["encode", "bytes", "hi", "--option", "lowercase=yes"], 2, "true or false"),
        (["encode", "bytes", "hi", "--option", "backend=hf"], 2, "not a setting"),
        (["encode", "bytes", "hi", "--option", "special_tokens=[]"], 2, "takes JSON"),
        (["encode", "bytes", "hi", "--option", "special_tokens=" + "[" * 99_999], 2, "takes JSON"),
        (["encode", "bytes", "hi", "--option", "pattern:=5"], 2, "pattern must be a str"),
        (["encode", "bytes", "hi", "--option", "pattern:=a"], 2, "takes JSON"),
        (["count", "bytes", "--text", "hi", "--field", "text"], 2, "not --text"),
        (["encode", "bytes", "one", "\x1b[2J"], 2, r"\x1b[2J"),
        (["encode"], 2, "NAME"),
        (["decode", "bytes", "1.5"], 1, "'1.5' is not an id"),
        (["decode", "bytes", "{}"], 1, '"ids"'),
        (["decode", "bytes", "256"], 1, "256"),
        (["decode", "bytes", "[-100]"], 1, "-100"),
        (["show", "bytes", "hi", "--html", "absent/a.html"], 1, "cannot write absent/a.html"),
        (["show", "bytes", "-f", "a", "--html", "./a"], 2, "would replace"),
        (["corpus", "bytes", "a.jsonl", "--out", "o"], 1, "a.jsonl does not exist"),
        (["corpus", "bytes", "a.jsonl", "--out", "o", "--shard-size", "big"], 2, "such as 500KB"),
    ],
)
def test_an_error_is_one_line_on_standard_error(tokenry, arguments, status, cause):
    result = tokenry(*arguments)
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert result.err.startswith("tokenry: error: ")
    assert cause in result.err
    assert "\x1b" not in result.err


def test_a_hub_id_loads_by_revision_without_a_request(tokenry):
    from tokenizers import Tokenizer

    folder = hub_folder("google-bert/bert-base-uncased")
    expected = Tokenizer.from_file(str(folder / "tokenizer.json")).encode("I am here").ids
    command = ["encode", "google-bert/bert-base-uncased", "I am here", "--revision", "main"]
    assert tokenry(*command) == tokenry(*command, "--offline") == (0, spaced(expected), "")


@pytest.mark.parametrize(
    ("error", "cause"), [(MemoryError, "out of memory"), (RecursionError, "nested too deep")]
)
@pytest.mark.parametrize(
    "command",
    [
        ["encode", "bytes", "hi"],
        ["corpus", "bytes", "input.jsonl", "--out", "o", "--shard-size", "1kB"],
    ],
)
def test_running_out_of_memory_or_stack_is_one_line_too(
    tokenry, jsonl, monkeypatch, error, cause, command
):
    def fail(*arguments, **keywords):
        raise error

    monkeypatch.setattr("tokenry.Tokenizer.encode", fail)
    monkeypatch.setattr("tokenry.Tokenizer.encode_batch", fail)
    status, _, err = tokenry(*command)
    assert (status, err.count("\n")) == (1, 1)
    assert cause in err


def test_an_option_set_twice_warns_but_flags_and_lists_may_repeat(tokenry, wordpiece_file):
    twice = ["--option", "lowercase=true", "--option", "lowercase=false"]
    assert "--option lowercase is given more" in tokenry("encode", wordpiece_file, "a", *twice).err
    harmless = ["--with", "bytes", "--with", "bytes", "--offline", "--offline"]
    assert tokenry("show", "bytes", "a", *harmless).err == ""
