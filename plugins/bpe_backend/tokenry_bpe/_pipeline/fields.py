"""The fields of a pipeline's steps. A value that `tokenizers` would not take is declined."""

from __future__ import annotations

from typing import Any

from tokenry.plugin import DeclinedError
from tokenry_bpe._components import Pattern
from tokenry_bpe._patterns import UnsupportedPattern, pattern_step

Component = dict[str, Any]

_MAX_STEPS = 64


def check_length(steps: list[Component], name: str) -> None:
    """Decline a component that has too many steps."""
    if len(steps) > _MAX_STEPS:
        raise DeclinedError(f"its {name} has more than {_MAX_STEPS} steps")


def unknown_step(step: Component, name: str) -> DeclinedError:
    """Return the error for a type of step that we do not run."""
    return DeclinedError(f"its {name} has a step of type {step['type']!r:.80}")


def flag(step: Component, key: str, default: bool | None = None) -> bool:
    """Return a Boolean. Without a default it must be there."""
    value = _value(step, key, default)
    if not isinstance(value, bool):
        raise _bad(step, key, "neither true nor false")
    return value


def number(step: Component, key: str) -> int:
    """Return a count or an id."""
    value = step.get(key)
    if type(value) is not int or not 0 <= value < 2**32:
        raise _bad(step, key, "not a whole number below 2**32")
    return value


def text(step: Component, key: str, default: str | None = None) -> str:
    """Return a string. Without a default it must be there."""
    value = _value(step, key, default)
    if not _is_text(value):
        raise _bad(step, key, "not text")
    return str(value)


def character(step: Component, key: str) -> str:
    """Return a string of one character."""
    value = text(step, key)
    if len(value) != 1:
        raise _bad(step, key, "not one character")
    return value


def literal_or_regex(step: Component) -> str | Pattern:
    """Return the `pattern` of a `Split` or a `Replace`."""
    match step.get("pattern"):
        case {"String": literal, **others} if _is_text(literal) and literal and not others:
            return str(literal)
        case {"Regex": str(source), **others} if not others:
            return regex_step(source, keep_unmatched=True, may_insert=step["type"] == "Replace")
    raise _bad(step, "pattern", "neither a regex nor a string with something in it")


def regex_step(source: str, keep_unmatched: bool, may_insert: bool = False) -> Pattern:
    """Return the step for a regex as Oniguruma reads it."""
    try:
        return pattern_step(
            source, oniguruma=True, keep_unmatched=keep_unmatched, may_insert=may_insert
        )
    except UnsupportedPattern as error:
        raise DeclinedError(f"its regex {source!r:.80} is not supported: {error}") from None


def _value(step: Component, key: str, default: object) -> object:
    value = step.get(key)
    return default if value is None else value


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not any("\ud800" <= one <= "\udfff" for one in value)


def _bad(step: Component, key: str, fault: str) -> DeclinedError:
    return DeclinedError(f"{key} of its {step['type']} is {fault}")
