"""Reads what Mistral's files say about chats: the format's version, and a model's settings."""

import json
import re
from typing import Any

from tokenry import Tokenizer

_NAME_IN_METADATA = re.compile(r"mistral-(v\d+)")


def stated_version(tokenizer: Tokenizer) -> str | None:
    """Return a version such as `"v3"`, or None if the files are not Mistral's.

    A SentencePiece model states it only in its file's name, from where loading puts it into the
    metadata. Its pieces cannot tell: the same ones serve versions 2 and 3.
    """
    if named := _NAME_IN_METADATA.fullmatch(str(tokenizer.settings.metadata.get("chat_format"))):
        return named[1]
    version = tekken_section(tokenizer, "config").get("version")
    return None if version is None else str(version)


def tekken_section(tokenizer: Tokenizer, key: str) -> dict[str, Any]:
    """Return an object at the top of `tekken.json`, without parsing its 15 MB of vocabulary."""
    file = tokenizer.source.file
    if file.format != "tekken":
        return {}
    found = re.search(rb'"%s"\s*:\s*(?=\{)' % key.encode(), file.data)
    if found is None:
        return {}
    section: dict[str, Any] = json.JSONDecoder().raw_decode(file.data[found.end() :].decode())[0]
    return section
