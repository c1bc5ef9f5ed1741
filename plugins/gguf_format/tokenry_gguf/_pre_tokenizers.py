"""How llama.cpp splits text for each `tokenizer.ggml.pre`, as data.

The regexes say, in Oniguruma's syntax, what llama.cpp does, which is not always what the regexes
in its source say: it runs some by hand, and the rest on text with coarser classes. They follow
build 9222. Names that it lacks follow the source of a later one, and are marked.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from tokenry_gguf._steps import ESCAPE_SPACES, PREPEND_SPACE, replace


class PreRules(NamedTuple):
    """What llama.cpp does for one name in `tokenizer.ggml.pre`.

    Each of `patterns` cuts the pieces of the one before at both ends of its matches.
    """

    patterns: tuple[str, ...]
    whole_words: bool = False
    """A piece that is a token is not merged."""
    bos: bool = False
    """A text opens with BOS unless the file says otherwise."""
    normalizers: tuple[dict[str, Any], ...] = ()
    byte_level: bool = True
    """Otherwise merging starts from characters, and one without a token is spelt `<0x..>`."""
    unknown: bool = False
    """A character that cannot be spelt is the unknown token, and is not dropped."""


# Unlike `(?i:'s)`, this does not match a long s.
_CONTRACTION = r"(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_WORD = _PREFIX + r"\p{L}+"
_DIGIT = r"\p{N}"
_DIGITS = r"\p{N}+"
_THREE_DIGITS = r"\p{N}{1,3}"
_THOUSANDS = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"
_OTHERS = r" ?[^\s\p{L}\p{N}]+"
_SYMBOLS = _OTHERS + r"[\r\n]*"
_SYMBOLS_AND_SLASHES = _OTHERS + r"[\r\n/]*"
_BLANKS = r"\s+(?!\S)|\s+"
_SPACES = r"\s*[\r\n]+|" + _BLANKS
_LINES = r"[^\n]+|\n+"
_CJK = r"\x{4e00}-\x{9fa5}\x{3040}-\x{30ff}"

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def _any_of(*alternatives: str) -> str:
    return "|".join(alternatives)


def _plain(digits: str, word: str = _WORD, symbols: str = _SYMBOLS, spaces: str = _SPACES) -> str:
    return _any_of(_CONTRACTION, word, digits, symbols, spaces)


def _cased(suffix: str, digits: str, letters: str = r"\p{L}") -> str:
    """Words end where lower case turns to upper, but llama.cpp knows case only in ASCII."""
    upper, lower = f"[{letters}&&[^a-z]]", f"[{letters}&&[^A-Z]]"
    words = f"{_PREFIX}{upper}*{lower}+{suffix}|{_PREFIX}{upper}+{lower}*{suffix}"
    return _any_of(words, digits, _SYMBOLS_AND_SLASHES, _SPACES)


def _deepseek(symbol: str, line_ends: str = r"[\r\n]*|\s*[\r\n]+") -> str:
    return _any_of(
        r"[!-/:-@\[-`{-~][A-Za-z]+",
        rf"[^\r\n\p{{L}}{symbol}]?[\p{{L}}\p{{M}}]+",
        rf" ?[{symbol}]+{line_ends}",
        _BLANKS,
    )


_LLAMA3 = _plain(_THREE_DIGITS)
_QWEN = _plain(_DIGIT)
_GPT4O = _cased(f"{_CONTRACTION}?", _THREE_DIGITS)
_TEKKEN = _cased("", _DIGIT)
_BLOOM = r" ?[^\s(|.,!?)\x{2026}\x{3002}\x{ff0c}\x{3001}\x{964}\x{6d4}\x{60c}]+"
_ASCII_TRIPLES = "[0-9][0-9][0-9]"
_MARKED = r"\p{L}\p{M}"
# llama.cpp reads \p{Lu} and its like as \p{L}, so that two kinds of word become one.
_CASELESS_WORD = f"{_PREFIX}[{_MARKED}]+{_CONTRACTION}?"
# A number's first group stays joined to the text before it.
_GROUPED_NUMBERS = rf"[^\p{{N}}]*+{_THOUSANDS}|[^\p{{N}}]+"
_SYMBOL = r"\p{P}\p{S}"
# Build 9222 leaves the tilde out of \p{S}.
_DEEPSEEK = _deepseek(r"[\p{P}\p{S}&&[^~]]")
_DEEPSEEK_ASIAN = r"[\x{800}-\x{9fa5}\x{ac00}-\x{d7ff}&&\S]+"


def _set(spans: str) -> str:
    """Write a set of code points from spans in hexadecimal, such as `41-5a b5`."""
    ranges = ("-".join(rf"\x{{{end}}}" for end in span.split("-")) for span in spans.split())
    return f"[{''.join(ranges)}]"


_DEEPSEEK_LETTER = _set(
    "41-5a 61-7a b5 c0-d6 d8-f6 f8-1ba 1bc-1bf 1c4-293 295-2af 370-373 376-377 37b-37d 37f 386 "
    "388-38a 38c 38e-3a1 3a3-3f5 3f7-481 48a-52f 531-556 10a0-10c5 13a0-13f5 13f8-13fd 1c90-1cba "
    "1cbd-1cbf 1d00-1d2b 1d6b-1d77 1d79-1d9a 1e00-1f15 1f18-1f1d 1f20-1f45 1f48-1f4d 1f50-1f57 "
    "1f59 1f5b 1f5d 1f5f-1f7d 1f80-1fb4 1fb6-1fbc 1fbe 1fc2-1fc4 1fc6-1fcc 1fd0-1fd3 1fd6-1fdb "
    "1fe0-1fec 1ff2-1ff4 1ff6-1ffc 2102 2107 210a-2113 2115 2119-211d 2124 2126 2128 212a-212d "
    "212f-2134 2139 213c-213f 2145-2149 214e 2183-2184 2c00-2c7b 2c7e-2ce4 2ceb-2cee 2cf2-2cf3 "
    "a640-a66d a680-a69b a722-a76f a771-a787 a78b-a78e ab70-abbf fb00-fb06 fb13-fb17 ff21-ff3a "
    "ff41-ff5a 10400-1044f 104b0-104d3 104d8-104fb 10c80-10cb2 10cc0-10cf2 118a0-118df 1e900-1e943"
)
_DEEPSEEK_SIGN = _set("21-2f 3a-7e ff01-ff0f ff1a-ff5e 2018-201f 3001-3002")
_AFMOE_ASIAN = _set(
    "e40-eff 1000-109f 1100-11ff 1780-17ff 2f00-2fdf 3040-30ff 3400-4dbf 4e00-d7ff e000-faff "
    "ff65-ff9f"
)
_YOUTU_ASIAN = _any_of(
    _set("ac00-d7a3 3131-318e") + "+",
    _set("2014 2018-2019 201c-201d 2026 3001-303f fe30-fe4f ff01 ff0c ff1a-ff1b") + "+",
    _set("3105-312f") + "+",
    f"[{_CJK}]+",
)
_HAN = _set("3400-4dbf 4e00-9fff f900-faff 20000-2a6df 2a700-2ebef 2f800-2fa1f")
_KIMI_WORD = rf"{_PREFIX}[\p{{L}}&&[^{_HAN}]]+{_CONTRACTION}?"
_JAIS_SPACES = _any_of(
    r"\s*[\r\n]+",
    *(rf"\s{{{2**power}}}(?!\S)" for power in range(9, 1, -1)),
    r"\s{1,2}(?!\S)|\s",
)
_EXAONE_WORDS = _PREFIX + r"\p{L}(?:[\p{L}\p{M}]| \p{L})*"
_RAON_LETTER = rf"[\p{{L}}&&[^{_CJK}]]"
_RAON_WORDS = rf" ?{_RAON_LETTER}(?:\p{{M}}| ?{_RAON_LETTER})*"


def _rules(*patterns: str, **traits: Any) -> PreRules:
    return PreRules(patterns, **traits)


_IN_BUILD_9222 = {
    "default": _rules(r"[\p{P}$+<=>^~|]+", GPT2, _DIGITS, _ASCII_TRIPLES),
    "gpt-2 phi-2 jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code roberta-bpe "
    "gigachat a.x-4.0 mellum modern-bert exaone4 mpt olmo jais trillion granite-docling": _rules(
        GPT2
    ),
    "starcoder refact command-r smollm codeshell exaone minerva-7b": _rules(_DIGIT, GPT2),
    "falcon": _rules(r"[\p{P}$+<=>^~|`]+", GPT2, _ASCII_TRIPLES),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 pixtral midm-2.0 lfm2 jina-v5-nano": _rules(
        _LLAMA3, whole_words=True, bos=True
    ),
    "dbrx smaug-bpe chatglm-bpe glm4": _rules(_LLAMA3),
    "jais-2": _rules(_plain(_THREE_DIGITS, spaces=_JAIS_SPACES)),
    # Bailing's regex is written in another way, and matches the same.
    "qwen2 deepseek-r1-qwen kormo f2llmv2 megrez stablelm2 hunyuan solar-open grok-2 "
    "bailingmoe bailingmoe2 llada-moe": _rules(_QWEN),
    "qwen35": _rules(_plain(_DIGIT, f"{_PREFIX}[{_MARKED}]+", rf" ?[^\s{_MARKED}\p{{N}}]+[\r\n]*")),
    "seed-coder": _rules(_plain(_DIGIT, symbols=_OTHERS)),
    "exaone-moe": _rules(_plain(_DIGIT, _EXAONE_WORDS, _OTHERS + r"[\r\n/]?")),
    "gpt-4o llama4 kanana2 minimax-m2": _rules(_GPT4O),
    "tekken": _rules(_TEKKEN, whole_words=True, bos=True),
    "tiny_aya": _rules(
        _GROUPED_NUMBERS, _any_of(_CASELESS_WORD, _THREE_DIGITS, _SYMBOLS_AND_SLASHES, _SPACES)
    ),
    "youtu": _rules(
        _YOUTU_ASIAN,
        _any_of(_CASELESS_WORD, _DIGIT, _SYMBOLS_AND_SLASHES, _SPACES),
        whole_words=True,
    ),
    "kimi-k2": _rules(_any_of(f"{_HAN}+", _KIMI_WORD, _THREE_DIGITS, _SYMBOLS, _SPACES)),
    "deepseek-llm": _rules(
        r"[\r\n]",
        rf"\s?{_DEEPSEEK_LETTER}+",
        rf"\s?{_DEEPSEEK_SIGN}+",
        r"(?<!\s)\s++(?![\s\S])",
        _DEEPSEEK_ASIAN,
        _DIGITS,
    ),
    "deepseek-coder": _rules(r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_ASIAN, _DIGIT),
    "deepseek-v3 hunyuan-dense joyai-llm": _rules(_THREE_DIGITS, f"[{_CJK}]+", _DEEPSEEK),
    "afmoe": _rules(_GROUPED_NUMBERS, f"{_AFMOE_ASIAN}+", _DEEPSEEK),
    "bloom poro-chat gpt3-finnish": _rules(_BLOOM),
    "viking": _rules(_BLOOM, _DIGIT),
    "superbpe": _rules(_DIGITS, r"\p{N}+?(?=(?:[0-9]{3})+(?![0-9]))"),
    "chameleon": _rules(
        "<sentinel:[0-9]+>",
        "IMGIMG[A-I]{1,4}Z",
        r"[\t\n]| {4}| {2}",
        _DIGIT,
        r"[\p{P}!-/:-@\[-`{-~]",
        GPT2,
        bos=True,
    ),
    "gemma4": _rules(_LINES, normalizers=(ESCAPE_SPACES,), byte_level=False, bos=True),
    "sarvam-moe": _rules(_LINES, normalizers=(ESCAPE_SPACES,), byte_level=False),
}

# Each line opens with "▁", unless it is empty or has one already.
_PREFIX_LINES = (
    ESCAPE_SPACES,
    PREPEND_SPACE,
    replace(r"\n", "\n▁"),
    replace(r"(?=▁)(?<![^\n])▁(?![^▁\n])", ""),
)
_MARKED_TEKKEN = _cased("", _DIGIT, _MARKED)

_IN_LATER_BUILDS = {
    "mellum2": _rules(_DIGIT, GPT2),
    "glm5": _rules(_LLAMA3, whole_words=True),
    "domyn-edge": _rules(_QWEN),
    "laguna": _rules(_LINES, _QWEN),
    "minicpm5": _rules(_THREE_DIGITS, _plain(_DIGITS), whole_words=True),
    "ufakzeka": _rules(_any_of(_WORD, _DIGIT, _SYMBOLS, _SPACES)),
    "k2-horizon": _rules(
        _any_of(r"'\x{17f}", _plain(_THREE_DIGITS, rf"{_PREFIX}[{_MARKED}\x{{200c}}\x{{200d}}]+"))
    ),
    "talkie": _rules(_cased(f"{_CONTRACTION}?", _THREE_DIGITS, _MARKED)),
    "inkling2 granite-embed-multi-97m": _rules(
        _cased(f"{_CONTRACTION}?", _THREE_DIGITS, _MARKED), whole_words=True
    ),
    "tekken-num3": _rules(_cased("", _THOUSANDS, _MARKED), whole_words=True, bos=True),
    "nemotron-3.5-embed": _rules(
        _MARKED_TEKKEN,
        normalizers=(replace(r"\[\x{200c}", "["), replace(r"<\x{200c}", "<")),
        whole_words=True,
        bos=True,
    ),
    "cohere2moe": _IN_BUILD_9222["tiny_aya"],
    "hy_v4": _rules(_THREE_DIGITS, f"[{_CJK}]+", _deepseek(_SYMBOL)),
    "spark2_5": _rules(_THREE_DIGITS, f"[{_CJK}]+", _deepseek(_SYMBOL, r"|[\r\n]"), _DIGIT),
    "flint": _rules(
        _THREE_DIGITS, f"[{_CJK}]+", _any_of(_CASELESS_WORD, rf" ?[{_SYMBOL}]+[\r\n]*", _SPACES)
    ),
    "raon": _rules(
        _any_of(f" ?[{_CJK}]+", _RAON_WORDS, _THOUSANDS, _SYMBOLS_AND_SLASHES, _SPACES),
        normalizers=({"type": "NFC"},),
    ),
    "zonos3": _rules(r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"),
    "granite-embed-multi-311m": _IN_BUILD_9222["gemma4"],
    "domyn-small": _IN_BUILD_9222["sarvam-moe"],
    "mmbert": _rules(r"\n+|▁[^▁\n]*", normalizers=_PREFIX_LINES, byte_level=False),
    "soprano": _rules(
        _DIGIT,
        r"\s+|[\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+",
        normalizers=(replace(r"\s+", " "), {"type": "Lowercase"}),
        byte_level=False,
        unknown=True,
    ),
    "whitespace": _rules(r"\S+", byte_level=False),
}

PRE_RULES = {
    name: splitting
    for names, splitting in (_IN_BUILD_9222 | _IN_LATER_BUILDS).items()
    for name in names.split()
}
