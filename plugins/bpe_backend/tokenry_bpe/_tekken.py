"""Mistral's `tekken.json`, as mistral_common runs it: special ids first, then ranked tokens."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from tokenry.plugin import DeclinedError, Source, SourceFile
from tokenry_bpe._components import Components, Vocabulary, special_tokens
from tokenry_bpe._patterns import UnsupportedPattern
from tokenry_bpe._ranks import from_base64, ranked_components, ranked_vocabulary

_MAX_SPECIALS = 2**16
# Files of these versions may leave their special tokens unsaid.
_EARLY_VERSIONS = ("v1", "v2", "v3", "v7")
_EARLY_SPECIALS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)
_ROLES = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}


class TekkenReader:
    """A Tekken file. Its notes are the file with its vocabulary emptied."""

    layout = ("tekken", 0)

    def __init__(self, source: Source) -> None:
        self.file = source.file
        self._options = source.options

    def read(self) -> Vocabulary:
        content = self.file.json()
        if not isinstance(content, dict) or not isinstance(content.get("vocab"), list):
            raise self.file.invalid("it has no vocabulary")
        first_id, size = self._sizes(content.get("config"))
        if len(content["vocab"]) < size - first_id:
            raise self.file.invalid(f"it has fewer tokens than the {size} that its config states")
        entries = self._entries(content["vocab"][: size - first_id], first_id)
        notes = json.dumps(content | {"vocab": []})
        return ranked_vocabulary(entries, self.file)._replace(notes=notes)

    def components(self, notes: str) -> Components:
        # The kernel copies the notes unread, so they need the checks of a file.
        content = SourceFile(self.file.name, notes.encode(), location=self.file.location).json()
        config, listed = content["config"], content.get("special_tokens")
        count, _ = self._sizes(config)
        if listed is None and config.get("version") in _EARLY_VERSIONS:
            names = _EARLY_SPECIALS.split()
        else:
            names = list(self._special_names(listed))
        names += (f"<SPECIAL_{token_id}>" for token_id in range(len(names), count))
        ids = {name: token_id for token_id, name in enumerate(names)}
        if not len(ids) == len(names) == count:
            raise self.file.invalid(f"it has duplicate special tokens, or more than {count}")
        try:
            components = ranked_components(config["pattern"], self._options)
        except UnsupportedPattern as error:
            raise DeclinedError(f"its regex is not supported: {error}") from None
        roles = {role: token for role, token in _ROLES.items() if token in ids}
        return components._replace(added_tokens=special_tokens(ids), roles=roles)

    def _sizes(self, config: Any) -> tuple[int, int]:
        match config:
            case {
                "pattern": str(),
                "default_num_special_tokens": count,
                "default_vocab_size": size,
            }:
                if type(count) is type(size) is int and 0 <= count <= min(size, _MAX_SPECIALS):
                    return count, size
        raise self.file.invalid(
            "its config needs a pattern, a vocabulary size, and a number of special tokens "
            f"within that size and the limit of {_MAX_SPECIALS}"
        )

    def _entries(self, vocab: list[Any], first_id: int) -> Iterator[tuple[bytes, int]]:
        for rank, entry in enumerate(vocab):
            spelling = entry.get("token_bytes") if isinstance(entry, dict) else None
            token = from_base64(spelling) if isinstance(spelling, str) else None
            if token is None:
                raise self.file.invalid(f"entry {rank} of its vocabulary has no token in base64")
            if entry.get("rank") != rank:
                raise self.file.invalid(
                    f"entry {rank} of its vocabulary has a wrong or duplicate rank"
                )
            yield token, first_id + rank

    def _special_names(self, listed: Any) -> Iterator[str]:
        if not isinstance(listed, list):
            raise self.file.invalid("it has no list of special tokens")
        for rank, entry in enumerate(listed):
            name = entry.get("token_str") if isinstance(entry, dict) else None
            if not isinstance(name, str) or not name or entry.get("rank") != rank:
                raise self.file.invalid(f"special token {rank} has no text, or a wrong rank")
            yield name
