"""The backend that runs on the Rust kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tokenry.plugin import MAX_ID, MAX_TOKEN_BYTES, AddedToken, DeclinedError, Engine
from tokenry_bpe import _kernel, _table_cache
from tokenry_bpe._components import (
    MAX_MERGES,
    Components,
    Delimited,
    Normalizer,
    Pattern,
    PreTokenizer,
    Ranges,
    Replace,
    Runs,
    roles_of,
)
from tokenry_bpe._readers import Reader

_LIMITS = (MAX_ID, MAX_TOKEN_BYTES, MAX_MERGES)
# Tests turn this on to run the code that serves CPUs without vector instructions.
PORTABLE = False

_CLIP = r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
_CLIP_SCANNERS = {
    _CLIP: "clip",
    r"<\|startoftext\|>|<\|endoftext\|>|" + _CLIP: "clip with markers",
}


class NativeBackend:
    """Matches added tokens itself, and keeps its vocabulary in Rust."""

    def __init__(self, reader: Reader) -> None:
        cached = _table_cache.read(reader)
        vocab = cached or _compile(reader)
        components = reader.components(vocab.notes)
        try:
            self._engine = _kernel.NativeEngine(vocab, _for_kernel(components), PORTABLE)
        except ValueError as error:
            raise DeclinedError(f"{error!s:.240}") from None
        if cached is None:
            _table_cache.write(reader, vocab)

        self.components = components
        self.added_tokens = components.added_tokens
        self.roles = roles_of(components, vocab.id_to_token)
        self.vocab_size = vocab.vocab_size
        self.get_vocab = vocab.get_vocab
        self.token_to_id = vocab.token_to_id
        self.id_to_token = vocab.id_to_token
        self.can_emit = self._engine.can_emit
        self.normalize = self._engine.normalize
        self.encode = self._engine.encode

    def decode(self, ids: Sequence[int]) -> bytes:
        return b"".join(map(self._engine.token_bytes, ids))

    def with_added_tokens(self, added: Mapping[AddedToken, int]) -> Engine:
        return self._engine.with_added_tokens(list(added.items()))


def _compile(reader: Reader) -> _kernel.NativeVocab:
    layout, start = reader.layout
    vocab = _kernel.NativeVocab.parse(reader.file.data, layout, start, _LIMITS)
    if vocab is not None:
        return vocab

    # The Python reader explains a faulty file, and takes one that is merely unusual.
    read = reader.read()
    tokens, scores = list(read.ids.items()), None
    if read.scored:
        tokens = [(name, token_id) for token_id, (name, _) in enumerate(read.scored)]
        scores = [score for _, score in read.scored]
    vocab = _kernel.NativeVocab.compile(tokens, read.merges, scores, read.notes, layout, _LIMITS)
    if vocab is None:
        raise DeclinedError("its vocabulary is too large to compile")
    return vocab


class Guarded(NamedTuple):
    """A regex that the kernel need try only at the characters of a set."""

    guard: Ranges
    source: str


def _for_kernel(components: Components) -> Components:
    """Restate each regex that the kernel has no scanner for."""
    return components._replace(
        normalizers=tuple(map(_normalizer, components.normalizers)),
        pre_tokenizers=tuple(map(_pre_tokenizer, components.pre_tokenizers)),
    )


def _normalizer(step: Normalizer) -> Normalizer:
    if isinstance(step, Replace) and isinstance(step.old, Pattern):
        # The kernel takes runs here too. Unlike a regex, they let it cut a long text.
        return step._replace(old=_runs_or_regex(step.old))  # type: ignore[arg-type, unused-ignore]
    return step


def _pre_tokenizer(step: PreTokenizer) -> PreTokenizer:
    if isinstance(step, Pattern) and not step.scanner:
        if step.source in _CLIP_SCANNERS and not step.keep_unmatched:
            return step._replace(scanner=_CLIP_SCANNERS[step.source])
        return _in_rust_dialect(step)
    if isinstance(step, Delimited) and isinstance(step.delimiter, Pattern):
        return step._replace(delimiter=_runs_or_regex(step.delimiter))  # type: ignore[arg-type]
    return step


def _runs_or_regex(pattern: Pattern) -> Runs | Guarded | Pattern:
    from tokenry_bpe._dialect import as_runs, guard_of

    if guard := guard_of(pattern):
        return Guarded(guard, _in_rust_dialect(pattern).source)
    return as_runs(pattern._replace(keep_unmatched=True)) or _in_rust_dialect(pattern)


def _in_rust_dialect(pattern: Pattern) -> Pattern:
    from tokenry_bpe._dialect import translate

    return pattern._replace(source=translate(pattern, _spell))


def _spell(members: Ranges) -> str:
    return "[" + "".join(rf"\x{{{first:x}}}-\x{{{last:x}}}" for first, last in members) + "]"
