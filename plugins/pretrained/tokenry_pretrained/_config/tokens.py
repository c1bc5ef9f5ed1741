"""Added tokens as files and callers spell them."""

from typing import Any

from tokenry.plugin import AddedToken, SourceFile, check_tokens, checked_token


def read_token(entry: Any, file: SourceFile) -> AddedToken:
    """Read an added token as Hugging Face's files spell it, or as a caller gives it."""
    if isinstance(entry, AddedToken):
        return checked_token(entry, special=False)
    if isinstance(entry, dict):
        special = entry.get("special", False)
        flags = [entry.get(flag, False) for flag in ("lstrip", "rstrip", "single_word")]
        flags += [entry.get("normalized", not special), special]
        if isinstance(entry.get("content"), str) and set(map(type, flags)) == {bool}:
            return AddedToken(entry["content"], *flags)
    raise file.invalid(f"{entry!r:.120} is not a token with a content and true or false flags")


def read_special(value: Any, file: SourceFile) -> AddedToken:
    """Read a token that a config names as special, by its text alone or with its flags."""
    token = AddedToken(value) if isinstance(value, str) else read_token(value, file)
    check_tokens([token.content], [0], file)
    return token._replace(normalized=False, special=True)
