"""Writes a way of splitting as one regex, which tiktoken and Oniguruma read alike."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from tokenry_bpe._components import Pattern, PreTokenizer, Ranges, Runs
from tokenry_bpe._dialect import Parts, parse
from tokenry_bpe._patterns import CL100K, CL100K_PORTABLE, GPT2, R50K, UnsupportedPattern
from tokenry_bpe._unicode import complement, intersection, named, union

_EQUIVALENTS = {R50K: GPT2, CL100K: CL100K_PORTABLE}
_SHORT_QUANTIFIERS = {"{0,1}": "?", "{0,}": "*", "{1,}": "+"}
_CATEGORIES = ("L", "M", "N", "P", "S", "Lu", "Ll", "Lt", "Lm", "Lo", "Nd", "Nl", "Pc")
_ANYTHING = complement(())


def portable(step: Pattern) -> str:
    """Return a step's regex, unchanged if it means the same in both dialects."""
    if not step.oniguruma and step.source in _EQUIVALENTS:
        return _EQUIVALENTS[step.source]
    parts = parse(step.source, step.oniguruma)
    with suppress(UnsupportedPattern):
        if parse(step.source, not step.oniguruma) == parts:
            return step.source
    return _write(parts)


def _matches_everything(step: Pattern) -> bool:
    """Say whether a regex is known to leave no text between its matches."""
    return step.scanner is not None and not step.scanner.endswith("deepseek")


def as_one_pattern(steps: Sequence[PreTokenizer]) -> str | None:
    """Return a regex whose matches are the pieces that the steps cut, if we know of one."""
    singles: Ranges = ()
    rest = list(steps)
    while rest and isinstance(rest[0], Runs) and rest[0].most == 1:
        singles = union([*singles, *rest[0].members])
        del rest[0]
    others = complement(singles)
    alternatives = [_spell(singles)] if singles else []

    match rest:
        case []:
            return "|".join([*alternatives, f"{_spell(others)}+"])
        case [Runs(members, least, most)]:
            main = _write([intersection(members, others), f"{{{least},{most or ''}}}"])
            leaves_text = True
        case [Pattern() as step]:
            # To the last step, a character that was cut out before is as the end of the text.
            parts = parse(step.source, step.oniguruma)
            narrowed = [
                part if isinstance(part, str) else intersection(part, others) for part in parts
            ]
            main = _write(narrowed) if singles else portable(step)
            leaves_text = step.keep_unmatched and not _matches_everything(step)
        case _:
            return None
    alternatives.append(main)
    if leaves_text:
        # tiktoken drops what lies between matches, so that has to be a match too.
        alternatives.append(f"(?:(?!{main}){_spell(others)})+")
    return "|".join(alternatives)


def _write(parts: Parts) -> str:
    return "".join(
        _SHORT_QUANTIFIERS.get(part, part) if isinstance(part, str) else _spell(part)
        for part in parts
    )


def _spell(members: Ranges) -> str:
    """Write a set as briefly as categories allow."""
    if not members:
        return "(?:(?!a)a)"
    if members == _ANYTHING:
        return r"[\s\S]"
    return min(f"[{_items(members)}]", f"[^{_items(complement(members))}]", key=len)


def _items(members: Ranges) -> str:
    spellings = {r"\s": named("space")} | {rf"\p{{{name}}}": named(name) for name in _CATEGORIES}
    items, left = [], members
    for spelling, category in spellings.items():
        if intersection(category, members) == category and intersection(category, left):
            items.append(spelling)
            left = intersection(left, complement(category))
    for first, last in left:
        items.append(_character(first) + (f"-{_character(last)}" if last > first else ""))
    return "".join(items)


def _character(code: int) -> str:
    is_plain = chr(code).isascii() and (chr(code).isalnum() or chr(code) in " '")
    return chr(code) if is_plain else rf"\x{{{code:x}}}"
