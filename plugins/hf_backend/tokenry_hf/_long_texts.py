"""Where a long text can be cut without changing an id.

`tokenizers` needs 130 to 450 bytes of memory for each byte of a text, and aborts the process when
it cannot have them. So a long text goes to it in parts. Each part begins with some of the text
before it, whose tokens are dropped, so that a step that treats the start of a text specially,
such as by adding a space, does not do so at the cut.
"""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from tokenry.plugin import EngineError, OptionError
from tokenry_pretrained import Pipeline

PART_CHARACTERS = 2**17
_MAX_BYTES = 4 * 2**20
_MAX_BYTES_VARIABLE = "TOKENRY_HF_MAX_BYTES"
_MOST_MEMORY_PER_BYTE = 450
_CHARACTERS_BETWEEN_TRIES = 500
# The end of a word that one space or mark parts from the next.
_CANDIDATE = re.compile(r"(?<=[^\W\d_])(?=\W\w)")

# Normalizers and pre-tokenizers that are local: what they do at a place depends only on the text
# near it. Under any other, a text is never cut.
_LOCAL_STEPS = {
    *("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "BertNormalizer", "Nmt"),
    *("Precompiled", "Strip", "Prepend", "ByteLevel", "Metaspace", "BertPreTokenizer"),
    *("Whitespace", "WhitespaceSplit", "Punctuation", "Digits", "CharDelimiterSplit"),
}
# The same holds for a regex that is made of these alternatives, as the well-known ones are.
_CONTRACTIONS = "'s|'t|'re|'ve|'m|'ll|'d"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CASED = (f"{_PREFIX}{_UPPER}*{_LOWER}+", f"{_PREFIX}{_UPPER}+{_LOWER}*")
_SYMBOLS = r"[^\s\p{L}\p{N}]+"
_LOCAL_ALTERNATIVES = [
    *(_CONTRACTIONS, f"(?i:{_CONTRACTIONS})", "'(?i:[sdmt]|ll|ve|re)"),
    *(*_CASED, *(f"{word}(?i:{_CONTRACTIONS})?" for word in _CASED)),
    *(r" ?\p{L}+", r"[\p{L}]+", _PREFIX + r"\p{L}+", r"[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"),
    *(r" ?\p{N}+", r"\p{N}", r"[\p{N}]", r"\p{N}{1,3}", "[0-9][0-9][0-9]", "[一-龥぀-ゟ゠-ヿ]+"),
    *(_SYMBOLS, f" ?{_SYMBOLS}", rf" ?{_SYMBOLS}[\r\n]*", rf" ?{_SYMBOLS}[\r\n/]*"),
    *(r" ?[\p{P}\p{S}]+[\r\n]*", r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""),
    *(r"\s", r"\s+", r"\s+(?!\S)", r"\s+(?![\s\S])", r"\s*[\r\n]", r"\s*[\r\n]+", " {2,}"),
    r"<\|startoftext\|>|<\|endoftext\|>",
]
_MAX_LOCAL_LITERAL = 16


class TextPart(NamedTuple):
    """A part of a text. Its first `repeated` tokens belong to the part before."""

    start: int
    end: int
    repeated: int


class TextCutter:
    """Cuts the texts of one pipeline and its added tokens."""

    def __init__(
        self, pipeline: Pipeline, model: Any, names: Collection[str], added: Iterable[str]
    ) -> None:
        self._steps = [*pipeline.steps("normalizer"), *pipeline.steps("pre_tokenizer")]
        self._model = model
        self._names = names
        self._margin = 64 + 2 * max(map(len, added), default=0)

    def parts(self, text: str, tokenizer: Any) -> Iterator[TextPart]:
        """Yield parts that cover the text, or raise if one would be too long."""
        start = repeated = 0
        position = max(PART_CHARACTERS, self._margin)
        while position < len(text) and self._is_local:
            candidate = _CANDIDATE.search(text, position)
            if candidate is None:
                break
            cut = candidate.start()
            position = cut + _CHARACTERS_BETWEEN_TRIES
            if tokens_before := self._try_cut(text, cut, tokenizer):
                yield _check_size(TextPart(start, cut, repeated), text)
                start, repeated, position = cut - self._margin, tokens_before, cut + PART_CHARACTERS
        yield _check_size(TextPart(start, len(text), repeated), text)

    def _try_cut(self, text: str, cut: int, tokenizer: Any) -> int:
        """Return the number of tokens in the margin before an exact cut, or 0 for any other."""
        start, end = cut - self._margin, cut + self._margin
        before = tokenizer.encode(text[start:cut], add_special_tokens=False)
        around = tokenizer.encode(text[start:end], add_special_tokens=False)
        count = len(before)
        if not 0 < count < len(around) or before.offsets[-1][1] != self._margin:
            return 0
        if (before.ids, before.offsets) != (around.ids[:count], around.offsets[:count]):
            return 0
        if around.word_ids[count - 1] != around.word_ids[count]:
            return count
        # Inside a word, only BPE can be cut, and only where no token could span the cut.
        across_cut = around.tokens[count - 1][-1] + around.tokens[count][0]
        return count if self._merges_only and across_cut not in self._all_names else 0

    @cached_property
    def _is_local(self) -> bool:
        return all(map(_is_local, self._steps))

    @cached_property
    def _merges_only(self) -> bool:
        """Whether the model is BPE that drops no character and marks no end of a word."""
        model = self._model
        if type(model).__name__ != "BPE" or model.unk_token is None:
            return False
        return not (model.continuing_subword_prefix or model.end_of_word_suffix)

    @cached_property
    def _all_names(self) -> str:
        return "\0".join(self._names)


def _is_local(step: dict[str, Any]) -> bool:
    if step["type"] not in ("Split", "Replace"):
        return step["type"] in _LOCAL_STEPS
    if "String" in step["pattern"]:
        # Without letters, no match or chain of matches reaches across the end of a word.
        literal = step["pattern"]["String"]
        return len(literal) <= _MAX_LOCAL_LITERAL and not any(map(str.isalpha, literal))
    # DeepSeek's file has real line breaks in place of these escapes.
    regex = step["pattern"]["Regex"].replace("\r\n", r"\r\n")
    alternative = "|".join(map(re.escape, _LOCAL_ALTERNATIVES))
    return bool(re.fullmatch(rf"(?:(?:{alternative})\|)+", regex + "|"))


def _check_size(part: TextPart, text: str) -> TextPart:
    """Return the part, or raise if it is too long for the library."""
    setting = os.environ.get(_MAX_BYTES_VARIABLE) or str(_MAX_BYTES)
    if not setting.isdecimal():
        raise OptionError(f"{_MAX_BYTES_VARIABLE} is {setting!r:.80}. Set it to a number of bytes.")
    size = len(text[part.start : part.end].encode())
    problem = f"The text has {size:,} bytes in a row that the backend 'hf' cannot cut exactly"
    if size > int(setting):
        raise EngineError(
            f"{problem}, and its limit is {int(setting):,}: it needs 130 bytes of memory or more "
            f"for each. Cut the text, use another backend, or raise {_MAX_BYTES_VARIABLE}."
        )
    if part.end - part.start > 2 * PART_CHARACTERS:
        try:
            mmap.mmap(-1, size * _MOST_MEMORY_PER_BYTE).close()  # It is never touched.
        except OSError:
            raise EngineError(
                f"{problem}, and the process may lack the memory for them. Cut the text, or use "
                "another backend."
            ) from None
    return part
