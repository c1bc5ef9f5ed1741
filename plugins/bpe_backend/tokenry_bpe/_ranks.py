"""Rank files, as tiktoken runs them: each line is a token in base64, a space and its id."""

from __future__ import annotations

from binascii import a2b_base64
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tokenry.plugin import (
    MAX_ID,
    MAX_TOKEN_BYTES,
    OptionError,
    Source,
    SourceFile,
    bytes_to_name,
)
from tokenry_bpe._components import (
    MAX_MERGES,
    TEXT_BYTES,
    Components,
    NormalForm,
    Vocabulary,
    special_tokens,
)
from tokenry_bpe._known_ranks import recognise
from tokenry_bpe._patterns import UnsupportedPattern, pattern_step


class RanksReader:
    """A rank file that we recognise, or whose pattern the caller gives."""

    layout = ("ranks", 0)

    def __init__(self, source: Source) -> None:
        self.file = source.file
        self._options = source.options

    def components(self, notes: str) -> Components:
        known = recognise(self.file)
        if known is not None:
            components = ranked_components(known.pattern, self._options)
            # A caller who gives the pattern wants the file as tiktoken runs it.
            in_nfc = known.nfc and self._options.get("pattern") is None
            return components._replace(
                normalizers=self._normalizers(in_nfc),
                added_tokens=special_tokens(known.specials),
                roles=known.roles,
            )
        if self._options.get("pattern") is None:
            raise OptionError(
                f"{self.file.location} is a rank file that Tokenry does not recognise, and such a "
                "file does not say how to split text. Pass its regex as pattern=, and any "
                "special_tokens=. If it should be OpenAI's, Llama's or Qwen's, it may be "
                "truncated or altered: get a new copy."
            )
        return ranked_components("", self._options)._replace(normalizers=self._normalizers(False))

    def _normalizers(self, in_nfc: bool) -> tuple[NormalForm, ...]:
        return (NormalForm("NFC"),) if self._options.get("nfc", in_nfc) else ()

    def read(self) -> Vocabulary:
        return ranked_vocabulary(self._entries(), self.file)

    def _entries(self) -> Iterator[tuple[bytes, int]]:
        for number, line in enumerate(self.file.data.split(b"\n"), 1):
            if not (fields := line.split()):
                continue
            # Whisper's rank file spells an empty token as bare padding.
            token = b"" if fields[0] == b"=" else from_base64(fields[0])
            if token is None or len(fields) != 2 or not fields[1].isdigit() or fields[1][20:]:
                raise self.file.invalid(
                    f"line {number} is not a token in base64 and a rank, so the file is damaged "
                    "or truncated"
                )
            yield token, int(fields[1])


def from_base64(spelling: bytes | str) -> bytes | None:
    """Return the bytes, or None if this is not base64."""
    try:
        return a2b_base64(spelling, strict_mode=True)
    except ValueError:
        return None


def ranked_components(pattern: str, options: Mapping[str, Any]) -> Components:
    """Return the components for a format's own pattern, with the caller's options on top."""
    chosen, prefix_space = options.get("pattern"), options.get("add_prefix_space")
    if not isinstance(chosen, str | None):
        raise TypeError(f"pattern must be a str, not {type(chosen).__name__}")
    try:
        source = pattern if chosen is None else chosen
        # tiktoken drops the text between matches. Here it becomes a piece, so that none is lost.
        step = pattern_step(source, oniguruma=False, keep_unmatched=True)
    except UnsupportedPattern as error:
        if chosen is None:
            raise
        raise OptionError(
            f"The pattern {chosen!r:.80} cannot be used: {error}. "
            "Rewrite it in the syntax that docs/bpe.md lists."
        ) from None
    return Components((step,), prefix_space=bool(prefix_space))


def ranked_vocabulary(entries: Iterable[tuple[bytes, int]], file: SourceFile) -> Vocabulary:
    """Check tokens whose ids are their ranks."""
    ids: dict[str, int] = {}
    taken: set[int] = set()
    for token, rank in entries:
        name = bytes_to_name(token)
        if rank > MAX_ID:
            raise file.invalid(
                f"the token {name!r:.80} has the id {rank}, and the limit is {MAX_ID}"
            )
        if len(token) > MAX_TOKEN_BYTES:
            raise file.invalid(f"token {rank} is longer than the limit of {MAX_TOKEN_BYTES} bytes")
        if name in ids:
            raise file.invalid(f"it has the duplicate token {name!r:.80}")
        if rank in taken:
            raise file.invalid(f"it has the duplicate rank {rank}")
        if len(ids) == MAX_MERGES:
            raise file.invalid(f"it has more tokens than the limit of {MAX_MERGES}")
        ids[name] = rank
        taken.add(rank)
    for byte, name in zip(TEXT_BYTES, bytes_to_name(TEXT_BYTES), strict=True):
        if name not in ids:
            raise file.invalid(f"it has no token for the byte {byte:#04x}, and may be truncated")
    return Vocabulary(ids, merges=None)
