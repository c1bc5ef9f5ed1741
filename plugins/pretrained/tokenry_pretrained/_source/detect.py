"""Telling a file's format by its content."""

import re
from collections.abc import Iterable
from contextlib import suppress

from tokenry import InvalidFileError
from tokenry.plugin import Format, SourceFile, is_shipped, recognize, registry


def detect(file: SourceFile, unknown_token: str | None = None) -> SourceFile:
    """Set a file's format. `unknown_token` helps to recognise a list of tokens."""
    file.format = file.format or _format_of(file, unknown_token)
    return file


def _format_of(file: SourceFile, unknown_token: str | None) -> str | None:
    is_json = re.match(rb'\s*\{\s*"', file.data)
    if is_json and _has_model(file.data):
        return "tokenizer.json"
    formats = registry().formats()
    ours = [format for format in formats if is_shipped(format.name)]
    if shipped := _recognised(file, ours):
        return shipped
    # The `vocab` files have the loosest marks. Only under their own names do they go before a
    # third party's format, which then cannot change what a model's folder gives.
    plain = _vocab_json(file) if is_json else _vocab_txt(file, unknown_token)
    if plain == file.name:
        return plain
    return _recognised(file, (format for format in formats if format not in ours)) or plain


def _recognised(file: SourceFile, formats: Iterable[Format]) -> str | None:
    format = recognize(file.data, file.location, formats)
    return format.name if format else None


def _has_model(data: bytes) -> bool:
    model = re.search(rb'"model"\s*:\s*\{', data)
    return model is not None and data.find(b'"vocab"', model.end()) > 0


def _vocab_json(file: SourceFile) -> str | None:
    with suppress(InvalidFileError):  # the core reports it, unless a plugin knows better
        if all(type(value) is int for value in file.json().values()):
            return "vocab.json"
    return None


def _vocab_txt(file: SourceFile, unknown_token: str | None) -> str | None:
    spellings = rb"\[UNK\]|<unk>|" + re.escape((unknown_token or "[UNK]").encode())
    return "vocab.txt" if re.search(rb"(?m)^(?:%b)[ \t\r]*$" % spellings, file.data) else None
