"""What a `Tokenizer` is made of, and what it tells of its vocabulary."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from tokenry._backend.arguments import repaired
from tokenry._backend.codec import TokenCodec
from tokenry._registry.registry import registry

if TYPE_CHECKING:
    from tokenry._backend.loaded import LoadedBackend
    from tokenry._contract.protocols import AddedToken
    from tokenry._contract.settings import Settings
    from tokenry._contract.source import Source


def _role_id(role: str) -> property:
    return property(
        lambda self: self._codec.role_id(f"{role}_token"), doc=f"The id of `{role}_token`, or None."
    )


class TokenizerBase:
    """The state of a tokenizer, its properties and its look-ups."""

    __slots__ = ("__weakref__", "_codec", "_encode_bare", "_encode_wrapped", "_files", "_name")

    def __init__(self, name: str, codec: TokenCodec, files: tuple[str, ...] = ()) -> None:
        self._name, self._codec, self._files = name, codec, files
        # A line takes under a microsecond, so the usual calls are looked up once.
        self._encode_bare = codec.encoder(None, wrap=False)
        self._encode_wrapped = codec.encoder(None, wrap=True)

    def _plugin(self, name: str, needed_by: str, **arguments: Any) -> Any:
        """Return the answer to the hook `tokenry_<name>`, or raise `MissingPluginError`."""
        memo = self._codec.memo
        if name not in memo:
            memo[name] = registry().service(f"tokenry_{name}", needed_by, **arguments)
        return memo[name]

    def token_to_id(self, token: str) -> int | None:
        """Return the id of the token with this name, or None.

        Examples:
            >>> get_tokenizer("bytes").token_to_id("A")
            65
        """
        if not str.isascii(token) and repaired(token) != token:
            return None
        token_id = self._codec.added_ids.get(token)
        return self._codec.backend.token_to_id(token) if token_id is None else token_id

    def id_to_token(self, id: int) -> str | None:
        """Return the name of an id, or None.

        Examples:
            >>> get_tokenizer("bytes").id_to_token(32)
            'Ġ'
        """
        return self._codec.id_to_token(operator.index(id))

    def token_bytes(self, id: int) -> bytes:
        """Return the bytes that an id stands for in the middle of a text.

        Raises:
            UnknownIdError: The id is not in the vocabulary.

        Examples:
            >>> get_tokenizer("bytes").token_bytes(32)
            b' '
        """
        return self._codec.token_bytes(id)

    def vocab_bytes(self) -> list[bytes | None]:
        """Return `token_bytes` of each id below `vocab_size`, and None for one that is unused.

        Examples:
            >>> get_tokenizer("bytes").vocab_bytes()[65:67]
            [b'A', b'B']
        """
        return self._codec.vocab_bytes(self.vocab_size)

    def get_vocab(self) -> dict[str, int]:
        """Return every token's name and id, added ones too.

        Examples:
            >>> get_tokenizer("bytes").get_vocab()["A"]
            65
        """
        return {**self._codec.backend.vocab, **self._codec.added_ids}

    @property
    def vocab_size(self) -> int:
        """The highest id plus one."""
        last = next(reversed(self._codec.added_ids.values()), 0)
        return max(self._codec.backend.size, last + 1)

    @property
    def base_vocab_size(self) -> int:
        """`vocab_size` without the added tokens that lie past the vocabulary's own."""
        return self._codec.backend.size

    @property
    def added_tokens(self) -> Mapping[AddedToken, int]:
        """The added tokens, special or not, with their ids."""
        return MappingProxyType(self._codec.settings.added)

    @property
    def special_tokens(self) -> Mapping[str, int]:
        """The special tokens and their ids."""
        return MappingProxyType(self._codec.special)

    bos_id, eos_id, unk_id, pad_id = map(_role_id, ("bos", "eos", "unk", "pad"))
    cls_id, sep_id, mask_id = map(_role_id, ("cls", "sep", "mask"))

    @property
    def name(self) -> str:
        """The name or path by which it was loaded."""
        return self._name

    @property
    def backend(self) -> str:
        """The name of the backend in use."""
        return self._codec.backend.name

    @property
    def model_max_length(self) -> int | None:
        """The most tokens that the model takes, if its files say."""
        return self._codec.settings.model_max_length

    @property
    def fingerprint(self) -> str:
        """A hash of the vocabulary and the settings. It is the same on every backend of a file."""
        if "fingerprint" not in self._codec.memo:
            from tokenry._features.fingerprint import fingerprint

            self._codec.memo["fingerprint"] = fingerprint(self._codec)
        return str(self._codec.memo["fingerprint"])

    @property
    def settings(self) -> Settings:
        """For plugins: all that the tokenizer is, apart from its backend. Do not change it."""
        return self._codec.settings

    @property
    def source(self) -> Source:
        """For plugins: what the backend was loaded from."""
        return self._codec.backend.source

    @property
    def loaded_backend(self) -> LoadedBackend:
        """For plugins: the backend, with its own vocabulary and none of the added tokens."""
        return self._codec.backend
