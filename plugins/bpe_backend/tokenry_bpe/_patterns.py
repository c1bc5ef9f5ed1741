"""The split patterns that most models share, for which the kernel has scanners."""

from __future__ import annotations

from tokenry_bpe._components import Pattern
from tokenry_bpe._components import UnsupportedPattern as UnsupportedPattern

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def _plain(digits: str, contraction: str = _CONTRACTION) -> str:
    return rf"{contraction}|{_PREFIX}\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"


def _cased(suffix: str, digits: str, upper: str = _UPPER, lower: str = _LOWER) -> str:
    words = f"{_PREFIX}{upper}*{lower}+{suffix}|{_PREFIX}{upper}+{lower}*{suffix}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
R50K = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
# The same, in syntax that Oniguruma reads alike.
CL100K_PORTABLE = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+(?![\s\S])|\s*[\r\n]|\s+(?!\S)|\s"
)
LLAMA3 = _plain(r"\p{N}{1,3}")
QWEN = _plain(r"\p{N}")
O200K = _cased(f"{_CONTRACTION}?", r"\p{N}{1,3}")
TEKKEN = _cased("", r"\p{N}")
DEEPSEEK = (
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
    rf"|[^\r\n\p{{L}}\p{{P}}\p{{S}}]?[\p{{L}}\p{{M}}]+| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}"
)

# What llama.cpp makes of these patterns, as the GGUF plugin spells it.
_ASCII_CONTRACTION = r"(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"
_ASCII_CASE = (r"[\p{L}&&[^a-z]]", r"[\p{L}&&[^A-Z]]")
_QWEN35 = (
    rf"{_ASCII_CONTRACTION}|{_PREFIX}[\p{{L}}\p{{M}}]+|\p{{N}}"
    rf"| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{_SPACES}"
)
_DEEPSEEK_WITHOUT_TILDE = (
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}[\p{P}\p{S}&&[^~]]]?[\p{L}\p{M}]+"
    rf"| ?[[\p{{P}}\p{{S}}&&[^~]]]+[\r\n]*|{_SPACES}"
)
GGUF = {
    _plain(r"\p{N}{1,3}", _ASCII_CONTRACTION): "gguf llama3",
    _plain(r"\p{N}", _ASCII_CONTRACTION): "gguf qwen",
    _QWEN35: "gguf qwen35",
    _cased(f"{_ASCII_CONTRACTION}?", r"\p{N}{1,3}", *_ASCII_CASE): "gguf o200k",
    _cased("", r"\p{N}", *_ASCII_CASE): "gguf tekken",
    _DEEPSEEK_WITHOUT_TILDE: "gguf deepseek",
}

_IN_BOTH_DIALECTS = {
    **GGUF,
    DEEPSEEK: "deepseek",
    GPT2: "gpt2",
    LLAMA3: "llama3",
    QWEN: "qwen",
    O200K: "o200k",
    TEKKEN: "tekken",
    CL100K_PORTABLE: "cl100k",
}
# Oniguruma reads `$` and `{1,3}+` in another way.
_IN_TIKTOKEN = {R50K: "gpt2", CL100K: "cl100k"}


def pattern_step(
    source: str, *, oniguruma: bool, keep_unmatched: bool, may_insert: bool = False
) -> Pattern:
    """Return the step for a regex, or raise `UnsupportedPattern`."""
    # DeepSeek's own file has real line breaks in place of these escapes.
    spelling = source if "\\\r" in source else source.replace("\r\n", r"\r\n")
    scanner = _IN_BOTH_DIALECTS.get(spelling)
    if spelling in _IN_TIKTOKEN and not oniguruma:
        scanner = _IN_TIKTOKEN[spelling]
    if scanner and scanner.endswith("deepseek") and not keep_unmatched:
        scanner = None  # It leaves text between its matches, which the scanner keeps.
    if scanner is None:
        from tokenry_bpe._dialect import parse

        parse(source, oniguruma, may_insert)
    return Pattern(source, oniguruma, keep_unmatched, scanner)
