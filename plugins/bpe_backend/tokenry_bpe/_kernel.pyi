"""The Rust kernel. `src/python/` implements it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, Self, TypeAlias, final

from tokenry.plugin import AddedToken, Spans
from tokenry_bpe._components import Components

_Limits: TypeAlias = tuple[int, int, int]
"""The highest id, the most bytes in a token, and the most merges."""

_Data: TypeAlias = bytes | memoryview

TABLES_VERSION: int

@final
class NativeVocab:
    """A compiled vocabulary. The constructors return None for what they reject."""

    @staticmethod
    def parse(data: bytes, layout: str, start: int, most: _Limits) -> NativeVocab | None: ...
    @staticmethod
    def compile(
        tokens: Sequence[tuple[str, int]],
        merges: Sequence[Sequence[str]] | None,
        scores: Sequence[float] | None,
        notes: str,
        layout: str,
        most: _Limits,
    ) -> NativeVocab | None: ...
    @staticmethod
    def restore(path: Path, size: int, ending: bytes) -> NativeVocab | None: ...
    def saved(self) -> bytes: ...
    @property
    def notes(self) -> str: ...
    @property
    def vocab_size(self) -> int: ...
    def token_to_id(self, token: str) -> int | None: ...
    def id_to_token(self, token_id: int) -> str | None: ...
    def get_vocab(self) -> dict[str, int]: ...

@final
class NativeEngine:
    """Implements `tokenry.plugin.Engine`.

    The regexes are in Rust's dialect. One that it cannot run raises `ValueError`.
    `portable` forgoes the CPU's vector instructions.
    """

    reports_ignored: ClassVar[bool]

    def __new__(cls, vocab: NativeVocab, components: Components, portable: bool) -> Self: ...
    def can_emit(self, token_id: int) -> bool: ...
    def with_added_tokens(self, added: Sequence[tuple[AddedToken, int]]) -> NativeEngine: ...
    def ignoring(
        self, ids: frozenset[int], on_ignored: Callable[[int], object] | None = None
    ) -> NativeEngine: ...
    def normalize(self, text: str) -> str: ...
    def encode(self, text: str, /) -> list[int]: ...
    def encode_wrapped(
        self, prefix: tuple[int, ...], suffix: tuple[int, ...], text: str, /
    ) -> list[int]: ...
    def count(self, text: str, /) -> int: ...
    def encode_batch(
        self, texts: list[str], prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[memoryview, memoryview]: ...
    def encode_column(
        self, texts: object, prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[memoryview, memoryview, bytes | None]: ...
    def count_column(
        self, texts: object, prefix: Sequence[int], suffix: Sequence[int], threads: int
    ) -> tuple[memoryview, bytes | None]: ...
    @staticmethod
    def export_column(
        values: memoryview, bounds: memoryview | None, validity: bytes | None
    ) -> tuple[object, object]: ...
    def encode_padded(
        self,
        sides: Sequence[list[str]],
        template: Sequence[tuple[int | str, int]],
        truncation: tuple[str, int, bool] | None,
        padding: tuple[int, int | None, int, bool],
        columns: Sequence[str],
        threads: int,
    ) -> tuple[bytearray, int] | None: ...
    def encode_spans(self, text: str) -> Spans: ...
    def trim_offsets(
        self, ids: list[int], offsets: Sequence[tuple[int, int]], text: str, spares_first: bool
    ) -> Sequence[tuple[int, int]] | None: ...
    def decode(self, ids: list[int], /) -> str: ...
    def decode_bytes(self, ids: list[int], /) -> bytes: ...
    def token_bytes(self, token_id: int) -> bytes: ...

@final
class NativeMerges:
    """All merges of a byte-level engine, for BPE-dropout. None stands for those of a rank file."""

    def __new__(cls, engine: NativeEngine, merges: Sequence[Sequence[str]] | None) -> Self: ...
    def makes(self, token_id: int) -> bool: ...

@final
class NativeSampler:
    """Implements `_sampling.Sampler`. `strength` is BPE's dropout or Unigram's alpha."""

    def __new__(
        cls, engine: NativeEngine, strength: float, merges: NativeMerges | None
    ) -> Self: ...
    def encode(self, text: str, key: int, number: int) -> list[int]: ...
    def encode_spans(self, text: str, key: int, number: int) -> Spans: ...
    def encode_batch(
        self,
        texts: list[str],
        key: int,
        first: int,
        prefix: Sequence[int],
        suffix: Sequence[int],
        threads: int,
    ) -> tuple[memoryview, memoryview]: ...

@final
class Words:
    """Distinct words and their counts. `_train/plain.py` states what training's classes do."""

    def count(self, engine: NativeEngine, texts: list[str], threads: int) -> None: ...
    def update(self, counts: dict[bytes, int]) -> None: ...
    def cap(self, most: int) -> None: ...
    def cut(self, most: int) -> None: ...
    def letters(self) -> dict[tuple[str, bool, bool], int]: ...
    def lengths(self) -> dict[int, int]: ...
    def segmenter(self) -> Segmenter: ...
    def to_dict(self) -> dict[bytes, int]: ...

@final
class Pairs:
    """The pairs in some words, which it empties. New ids start at `size`."""

    def __new__(
        cls, words: Words, engine: NativeEngine, size: int, min_count: int, merges: int
    ) -> Self: ...
    def offer(self) -> tuple[int, int, int] | None: ...
    def merge(self) -> None: ...

@final
class Segmenter:
    """A copy of some words, to segment with the candidates for a Unigram vocabulary."""

    def measure(
        self, tokens: list[str], costs: list[int], threads: int
    ) -> tuple[list[int], list[int]]: ...

@final
class Parsers:
    """Each releases the GIL. None means that the block has something which Python must read."""

    @staticmethod
    def json_texts(data: _Data, fields: Sequence[str], joiner: str) -> TextColumn | None: ...
    @staticmethod
    def csv_texts(
        data: _Data, separator: int | None, quoted: bool, width: int, places: list[int], joiner: str
    ) -> TextColumn | None: ...
    @staticmethod
    def last_row_end(
        data: _Data, separator: int | None, quoted: bool, line_end: int
    ) -> int | None: ...
    @staticmethod
    def count_byte(data: _Data, byte: int) -> int: ...
    @staticmethod
    def is_utf8(column: object) -> bool: ...

@final
class TextColumn:
    """Texts that an engine reads through Arrow's C interface."""

    def __len__(self) -> int: ...
    def to_pylist(self) -> list[str]: ...
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...
