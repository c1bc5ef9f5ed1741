"""What is done to decoded text where an engine's own decoder does not say all."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterator, Mapping
from itertools import groupby

from tokenry.plugin import Engine
from tokenry_pretrained._families.family import Decoding

_TIMESTAMP = re.compile(r"<\|\d+\.\d+\|>")
_TIMESTAMPS = 1501  # from 0 to 30 seconds


class FamilyDecoder:
    """Has the decoding methods of `Engine`, and tidies what an engine decodes."""

    def __init__(
        self, engine: Engine, rules: Decoding, breaks: Mapping[int, str], blank: int | None
    ) -> None:
        """`breaks` has the text of each token after which decoding starts afresh."""
        self._engine, self._rules = engine, rules
        self._breaks, self._blank, self._word_end = breaks, blank, rules.word_end.encode()

    def decode(self, ids: list[int]) -> str:
        return self.decode_bytes(ids).decode(errors="replace")

    def decode_bytes(self, ids: list[int]) -> bytes:
        rules = self._rules
        array("I", ids)  # raises for a float, which a dictionary would take for the integer
        if rules.alternates and len(ids) > 1:
            self._engine.decode_bytes(ids)  # raises for an unknown id in a blank's place
            ids = ids[1::2]
        if rules.ctc:
            said = [token_id for token_id, _ in groupby(ids)] if rules.collapses else ids
            ids = [token_id for token_id in said if token_id != self._blank]
        data = self._spaced(b"".join(self._runs(ids)))
        return data.strip() if rules.strips else data

    def token_bytes(self, token_id: int) -> bytes:
        return self._spaced(self._engine.token_bytes(token_id))

    def _runs(self, ids: list[int]) -> Iterator[bytes]:
        for is_break, run in groupby(ids, self._breaks.__contains__):
            if is_break:
                yield from (self._breaks[token_id].encode() for token_id in run)
            else:
                yield self._engine.decode_bytes(list(run))

    def _spaced(self, data: bytes) -> bytes:
        return data.replace(self._word_end, b" ") if self._word_end else data


def timestamp_ids(added: Mapping[str, int], model_size: int) -> set[int]:
    """Return the ids of Whisper's timestamps. Its older files leave them without names."""
    named = {token_id for name, token_id in added.items() if _TIMESTAMP.fullmatch(name)}
    last = added.get("<|notimestamps|>")
    if named or last is None:
        return named
    return set(range(max(last + 1, model_size), last + 1 + _TIMESTAMPS)) - set(added.values())


def without_prompt(ids: list[int], added: Mapping[str, int]) -> list[int]:
    """Take off the earlier text with which Whisper was prompted, up to its transcript."""
    if not ids or ids[0] != added.get("<|startofprev|>"):
        return ids
    start = added.get("<|startoftranscript|>", -1)
    return ids[ids.index(start) :] if start in ids else []
