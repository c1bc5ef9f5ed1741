"""Scanners, vector paths and translated regexes cut text where the reference's regex does."""

from unittest import mock

import pytest
import tokenizers
from bpe_backend.helpers import (
    CHARACTERS,
    assert_like_tiktoken,
    assert_like_tokenizers,
    byte_level,
    byte_model,
    load,
    pipeline,
    random_texts,
    sequence,
    split,
    splitting,
    text_count,
    tiktoken_for,
    trained_ranks,
    write_json,
    write_ranks,
)

from tokenry.errors import DeclinedError, EngineError, OptionError
from tokenry_bpe import _patterns

DIGITS = {"type": "Digits", "individual_digits": True}
NUMBERS = {"type": "Digits", "individual_digits": False}
PUNCTUATION = {"type": "Punctuation", "behavior": "Contiguous"}
DEEPSEEK = (r"\p{N}{1,3}", "[一-龥぀-ゟ゠-ヿ]+", _patterns.DEEPSEEK.replace(r"\r\n", "\r\n"))
KNOWN = {
    "gpt2": byte_level(),
    "prefix space": byte_level(add_prefix_space=True),
    "llama3": splitting(_patterns.LLAMA3),
    "qwen": splitting(_patterns.QWEN),
    "cl100k": splitting(_patterns.CL100K_PORTABLE),
    "o200k": splitting(_patterns.O200K),
    "tekken": splitting(_patterns.TEKKEN),
    "deepseek": splitting(*DEEPSEEK),
    "deepseek's last": splitting(_patterns.DEEPSEEK),
    **{name: splitting(pattern) for pattern, name in _patterns.GGUF.items()},
    "smollm": sequence(DIGITS, byte_level()),
    "falcon": sequence(PUNCTUATION, byte_level(), NUMBERS, split("[0-9][0-9][0-9]")),
    "inverted": sequence(split(_patterns.LLAMA3, "Removed", True), byte_level(use_regex=False)),
}
OTHERS = {
    "no split": byte_level(use_regex=False),
    "punctuation": sequence({"type": "Punctuation"}, byte_level(use_regex=False)),
    "deepseek coder": splitting(r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", r"\s+$", r"\p{N}{2,4}"),
    "bloom": splitting(" ?[^(\\s|[.,!?…。，、।۔،])]+"),
    "literal": sequence(split("") | {"pattern": {"String": "/."}}, byte_level()),
    "drops the rest": sequence(split(r"\p{L}+| ", "Removed", True), DIGITS, byte_level()),
}
IN_BOTH_DIALECTS = [
    r"[\p{Han}]+|[\p{L}&&[^\p{Han}]]+(?i:'s|'ll)?|\d{1,2}|\s+(?!\S)|.",
    r"(?i:[a-k]|'[sdmt])+|\P{L}\p{Ll}*?\p{Lu}|[\x41-\x{5a}\u00c9\-\]]{2}|\S(?=\s)|\s",
    r"(?>\p{L}+)\p{M}|\p{L}++\d|(a|b\s?)+|[^\p{C}\p{Z}]{2,}|\s+$",
]
TIKTOKEN_ONLY = [_patterns.R50K, _patterns.CL100K, r"\w+|\W{1,2}+", r"\p{L}+|\d{2}?"]


@pytest.mark.parametrize("name", [*KNOWN, *OTHERS])
def test_pre_tokenizers_match_tokenizers(name, any_engine, tmp_path):
    path = write_json(tmp_path, pipeline(pre_tokenizer=(KNOWN | OTHERS)[name]))
    texts = random_texts(text_count(any_engine) // (1 if name in KNOWN else 4), seed=name)
    assert_like_tokenizers(load(path, any_engine), path, texts)


@pytest.mark.parametrize("pattern", IN_BOTH_DIALECTS)
def test_a_files_own_regex_is_read_as_oniguruma_reads_it(pattern, engine, tmp_path):
    path = write_json(tmp_path, pipeline(pre_tokenizer=splitting(pattern)))
    assert_like_tokenizers(load(path, engine), path, random_texts(150))


@pytest.mark.parametrize("pattern", [*IN_BOTH_DIALECTS, *TIKTOKEN_ONLY])
def test_a_callers_pattern_is_read_as_tiktoken_reads_it(pattern, any_engine, tmp_path):
    ranks = trained_ranks()
    ours = load(write_ranks(tmp_path, ranks), any_engine, pattern=pattern)
    # tiktoken drops the text between two matches, which we keep as a piece.
    reference = tiktoken_for(ranks, f"(?:{pattern})|(?:(?!{pattern})(?s:.))+")
    assert_like_tiktoken(ours, reference, random_texts(text_count(any_engine)))


@pytest.mark.parametrize("name", KNOWN)
def test_a_long_text_is_cut_for_threads_without_changing_ids(name, tmp_path):
    content = pipeline(pre_tokenizer=KNOWN[name], normalizer={"type": "NFC"})
    path = write_json(tmp_path, content)
    text = "".join(random_texts(2500, seed=name))
    assert len(text) > 200_000
    expected = tokenizers.Tokenizer.from_file(str(path)).encode(text).ids
    ours = load(path, "native")
    assert ours.encode(text) == expected
    assert ours.count(text) == len(expected)
    assert ours.encode_batch(["", text, "", text], threads=64).tolist() == [[], expected] * 2


@pytest.mark.parametrize("name", ["gpt2", "llama3", "o200k", "deepseek"])
@pytest.mark.parametrize("unit", ["a", "A", " ", "\n", " \n", "7", "中", "!", "\u0301", "\0", "'s"])
def test_a_very_long_run_is_encoded(name, unit, engine, tmp_path):
    # A quadratic step would take minutes.
    text = unit * (20_000 if engine == "python" else 1_000_000) + "x"
    model = byte_model("aa", "aaaa", "ĠĠ", merges=["a a", "aa aa", "Ġ Ġ"])
    ours = load(write_json(tmp_path, pipeline(model, pre_tokenizer=KNOWN[name])), engine)
    assert ours.decode(ours.encode(text)) == text


@pytest.mark.parametrize("name", ["o200k", "deepseek's last"])
def test_the_kernel_gives_every_code_point_the_class_of_the_reference(name, tmp_path):
    path = write_json(tmp_path, pipeline(byte_model(), pre_tokenizer=KNOWN[name]))
    assigned = CHARACTERS[:0x33000] + CHARACTERS[0xDF800:0xDFA00] + CHARACTERS[0x33000::997]
    # Between them, these neighbours tell all classes apart.
    text = "".join(f"a{character}Aa!{character}" for character in assigned)
    reference = tokenizers.Tokenizer.from_file(str(path)).pre_tokenizer
    found = load(path, "native").annotate(text)
    starts = dict(zip(reversed(found.word_ids), reversed(found.offsets), strict=True))
    assert sorted(start for start, _ in starts.values()) == [
        start for _, (start, _) in reference.pre_tokenize_str(text)
    ]


def test_a_regex_that_backtracks_without_end_is_an_error(engine, tmp_path):
    path = write_json(tmp_path, pipeline(pre_tokenizer=splitting(r"(?:a|a(?=a)|aa){1,99}(?=c)|b")))
    with pytest.raises(EngineError, match="backtracks"):
        load(path, engine).encode("a" * 90 + "bc")


UNSUPPORTED = [
    *("", "(", "a)", "[a", "[]", "a{2,1}", "a**", "\\", r"\x{d800}", "[z-a]", r"[\s-a]", "a|"),
    *("a*", "(a?)+b", r"\bx", "^a", r"(a)\1", "(?<=a+)b", "[[:alpha:]]", r"\p{Klingon}", "(?i)a"),
    *("(?i:é)", "(?i:[^a])", "(" * 99 + "a" + ")" * 99, r"(\p{L}{999}){999}", "a" * 9000),
    *("(?<=a)", "(?<=a|bc)d", "(?<!(a))b"),
]


@pytest.mark.parametrize("pattern", UNSUPPORTED, ids=lambda pattern: pattern[:20])
def test_a_regex_that_we_might_misread_is_refused(pattern, engine, tmp_path):
    with pytest.raises(OptionError, match="cannot be used"):
        load(write_ranks(tmp_path, trained_ranks()), engine, pattern=pattern)
    with pytest.raises(DeclinedError, match="regex"):
        load(write_json(tmp_path, pipeline(byte_model(), pre_tokenizer=splitting(pattern))), engine)


@pytest.mark.parametrize("pattern", [_patterns.CL100K, r"\w+", "a{2}?", "(?i:ss)"])
def test_syntax_that_means_something_else_to_oniguruma_is_declined(pattern, engine, tmp_path):
    with pytest.raises(DeclinedError, match="regex"):
        load(write_json(tmp_path, pipeline(byte_model(), pre_tokenizer=splitting(pattern))), engine)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        *((pattern, "an unclosed group") for pattern in ("(", "(a|", "(?:(a)")),
        *((pattern, "an unmatched parenthesis") for pattern in (")", "a|)")),
        *((pattern, "an unclosed set") for pattern in ("[", "[a-", "[a&&")),
        ("", "it is empty"),
        ("a\\", "a backslash at its end"),
        ("(?i)a", "a flag"),
        ("a{1000}", "over 999"),
        ("a{2,1}", "upper bound"),
        # This one would take the `regex` library gigabytes.
        ("(?:" * 16 + "a" + "){2}" * 16, "too many sets or repeats"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_the_fault_in_the_pattern(pattern, cause, engine, tmp_path):
    with pytest.raises(OptionError, match=cause):
        load(write_ranks(tmp_path, trained_ranks()), engine, pattern=pattern)


@pytest.mark.parametrize("failure", [MemoryError, RecursionError])
def test_a_regex_that_the_library_has_no_room_for_is_a_clear_error(failure, tmp_path):
    path = write_ranks(tmp_path, trained_ranks())
    with (
        mock.patch("regex.compile", side_effect=failure),
        pytest.raises(DeclinedError, match="too large or too deeply nested"),
    ):
        load(path, "python", pattern="never compiled")


@pytest.mark.parametrize("name", [name for name in KNOWN if name != "falcon"])
def test_a_special_token_that_the_pattern_cuts_needs_no_guard(name, tmp_path):
    """Qwen's GGUF files call the ordinary token `</s>` special, and a guard costs speed."""
    model = byte_model("</", "</s", "</s>", merges=[["<", "/"], ["</", "s"], ["</s", ">"]])
    path = write_json(tmp_path, pipeline(model, pre_tokenizer=KNOWN[name]))
    reference = tokenizers.Tokenizer.from_file(str(path))
    texts = [f"{text}</s>{text}" for text in random_texts(50, seed=name)]
    expected = [encoding.ids for encoding in reference.encode_batch(texts)]
    ours = load(path, "native").with_roles(eos_token="</s>")
    assert ours.encode_batch(texts, parse_special=False).tolist() == expected
    assert not any(ours.eos_id in ids for ids in expected)
    assert type(ours._codec.engine_for(False)) is type(ours._codec.engine_for(True))
