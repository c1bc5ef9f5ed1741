"""Limits on what a file may hold: far above real use, low enough to refuse quickly."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from tokenry._contract.source import SourceFile

MAX_FILE_BYTES = 128 * 2**20
MAX_ID = 2**24
MAX_TOKEN_BYTES = 2**14


def check_vocab(vocab: Mapping[str, Any], file: SourceFile) -> None:
    """Refuse a vocabulary that is empty, has duplicate ids or is past a limit."""
    if not vocab:
        raise file.invalid("its vocabulary is empty")
    check_tokens(vocab.keys(), vocab.values(), file)
    if len(set(vocab.values())) < len(vocab):
        shared = Counter(vocab.values()).most_common(1)[0][0]
        first, second, *_ = (token for token in vocab if vocab[token] == shared)
        raise file.invalid(f"{first!r:.80} and {second!r:.80} have the duplicate id {shared}")


def check_tokens(names: Collection[str], ids: Collection[Any], file: SourceFile) -> None:
    """Refuse tokens whose ids or lengths are past a limit."""
    # There may be millions, so they are looked at one by one only to name the one at fault.
    if not names or (_ids_fit(ids) and _names_fit(names)):
        return
    for name, token_id in zip(names, ids, strict=True):
        if not _ids_fit([token_id]):
            raise file.invalid(
                f"the token {name!r:.80} has the id {token_id!r:.80}, "
                f"and the limit is a whole number from 0 to {MAX_ID}"
            )
        if fault := name_fault(name):
            raise file.invalid(f"the token {name!r:.80} {fault}")


def name_fault(name: str) -> str | None:
    """Say what keeps a text from being a token, if anything does."""
    if _names_fit([name]):
        return None
    if any("\ud800" <= character <= "\udfff" for character in name):
        return "holds a lone surrogate"
    return f"is longer than the limit of {MAX_TOKEN_BYTES} bytes"


def _ids_fit(ids: Collection[Any]) -> bool:
    return set(map(type, ids)) == {int} and min(ids) >= 0 and max(ids) <= MAX_ID


def _names_fit(names: Collection[str]) -> bool:
    with suppress(UnicodeEncodeError):
        return max(map(len, map(str.encode, names))) <= MAX_TOKEN_BYTES
    return False
