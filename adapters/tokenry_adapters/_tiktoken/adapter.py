"""The methods of `tiktoken.Encoding`. Like tiktoken, they add no tokens around a text."""

from __future__ import annotations

import codecs
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal

from tokenry import OptionError, Tokenizer, UnknownIdError, UnsupportedFeatureError
from tokenry_adapters._tiktoken.unstable import RankedTokens

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Special = Literal["all"] | Collection[str]


class UnknownTokenError(UnknownIdError, KeyError):
    """tiktoken's callers catch `KeyError` for an id or a token that does not exist."""


class TiktokenAdapter:
    """What `as_tiktoken` returns. Each method means what tiktoken's does."""

    def __init__(self, tok: Tokenizer) -> None:
        self._tok = tok
        self._special_names = frozenset(tok.special_tokens)
        self._special_ids = frozenset(tok.special_tokens.values())
        self.name = tok.name
        self.n_vocab = tok.vocab_size
        self.max_token_value = tok.vocab_size - 1

    def __repr__(self) -> str:
        return f"<Encoding {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return TiktokenAdapter, (self._tok,)

    # Special tokens

    @property
    def special_tokens_set(self) -> set[str]:
        """The names of the special tokens."""
        return set(self._special_names)

    @property
    def eot_token(self) -> int:
        """The id of `<|endoftext|>` or, without one, of the end-of-sequence token."""
        token_id = self._tok.special_tokens.get("<|endoftext|>", self._tok.eos_id)
        if token_id is None:
            raise UnknownTokenError(f"{self.name} has no token that ends a text.")
        return token_id

    def is_special_token(self, token: int) -> bool:
        """Say whether an id is a special token's."""
        return token in self._special_ids

    def _parsed(
        self, texts: Iterable[str], allowed: Special, disallowed: Special
    ) -> bool | frozenset[str]:
        """Refuse texts that spell a disallowed token, and return the tokens to parse."""
        parsed = self._special_names
        if allowed != "all":
            parsed = parsed.intersection(_names(allowed))
        if disallowed != "all":
            _refuse(texts, _names(disallowed))
        elif parsed:
            _refuse(texts, self._special_names - parsed)
        else:
            _refuse(texts, self._special_names)
        # The tokenizer has its engines for all and for none at hand.
        return True if len(parsed) == len(self._special_names) else parsed or False

    # Encoding

    def encode(
        self, text: str, *, allowed_special: Special = (), disallowed_special: Special = "all"
    ) -> list[int]:
        """Return a text's ids. A special token in it is an error, unless the keywords say else."""
        parsed = self._parsed([text], allowed_special, disallowed_special)
        return self._tok.encode(text, add_special_tokens=False, parse_special=parsed)

    def encode_ordinary(self, text: str) -> list[int]:
        """Return a text's ids, with special tokens as plain text."""
        return self._tok.encode(text, add_special_tokens=False, parse_special=False)

    def encode_to_numpy(
        self, text: str, *, allowed_special: Special = (), disallowed_special: Special = "all"
    ) -> NDArray[np.uint32]:
        """Return what `encode` does, as an array."""
        import numpy as np

        parsed = self._parsed([text], allowed_special, disallowed_special)
        batch = self._tok.encode_batch([text], add_special_tokens=False, parse_special=parsed)
        return np.asarray(batch.ids)

    def encode_batch(
        self,
        text: Sequence[str],
        *,
        num_threads: int = 8,
        allowed_special: Special = (),
        disallowed_special: Special = "all",
    ) -> list[list[int]]:
        """Encode each text as `encode` does."""
        texts = list(text) if isinstance(text, Iterator) else text  # they are read twice
        parsed = self._parsed(texts, allowed_special, disallowed_special)
        return self._tok.encode_batch(
            texts, add_special_tokens=False, parse_special=parsed, threads=num_threads
        ).tolist()

    def encode_ordinary_batch(
        self, text: Sequence[str], *, num_threads: int = 8
    ) -> list[list[int]]:
        """Encode each text as `encode_ordinary` does."""
        return self.encode_batch(text, num_threads=num_threads, disallowed_special=())

    def encode_single_token(self, text_or_bytes: str | bytes) -> int:
        """Return the id of the one token, special or not, that stands for this."""
        data = text_or_bytes.encode() if isinstance(text_or_bytes, str) else text_or_bytes
        token_id = self._ordinary_ids.get(data)
        if token_id is None:
            token_id = self._tok.special_tokens.get(data.decode(errors="replace"))
        if token_id is None:
            raise UnknownTokenError(f"No single token stands for {data!r:.80}.")
        return token_id

    def encode_with_unstable(
        self, text: str, *, allowed_special: Special = (), disallowed_special: Special = "all"
    ) -> tuple[list[int], list[list[int]]]:
        """Return the ids that further text cannot change, and the ways that they may go on."""
        parsed = self._parsed([text], allowed_special, disallowed_special)
        encoding = self._tok.annotate(text, add_special_tokens=False, parse_special=parsed)
        return self._ranked.split_unstable(encoding)

    @cached_property
    def _ranked(self) -> RankedTokens:
        if self._tok.backend != "bpe" or "tokenizer.json" in self._tok.to_files():
            raise UnsupportedFeatureError(
                "encode_with_unstable needs a rank file, whose ids are the order of its merges."
            )
        return RankedTokens(self._tok, self._ordinary_ids)

    # Decoding

    def decode_bytes(self, tokens: Sequence[int]) -> bytes:
        """Return the bytes of some ids."""
        try:
            return self._tok.decode_bytes(tokens)
        except UnknownIdError as error:
            raise UnknownTokenError(*error.args) from None

    def decode(self, tokens: Sequence[int], errors: str = "replace") -> str:
        """Return the text of some ids. `errors` is that of `bytes.decode`."""
        return self.decode_bytes(tokens).decode(errors=errors)

    def decode_single_token_bytes(self, token: int) -> bytes:
        """Return the bytes that an id stands for in the middle of a text."""
        try:
            return self._tok.token_bytes(token)
        except UnknownIdError as error:
            raise UnknownTokenError(*error.args) from None

    def decode_tokens_bytes(self, tokens: Sequence[int]) -> list[bytes]:
        """Return the bytes of each id."""
        return [self.decode_single_token_bytes(token) for token in tokens]

    def decode_with_offsets(self, tokens: Sequence[int]) -> tuple[str, list[int]]:
        """Return the tokens' text, and the character in which each one starts."""
        decoder = codecs.getincrementaldecoder("utf-8")()
        pieces = [decoder.decode(data) for data in self.decode_tokens_bytes(tokens)]
        decoder.decode(b"", final=True)  # raises for half a character, as tiktoken does
        # A token starts in the first character that those before it left unfinished.
        starts = list(accumulate(map(len, pieces), initial=0))
        return "".join(pieces), starts[:-1]

    def decode_batch(
        self, batch: Sequence[Sequence[int]], *, errors: str = "replace", num_threads: int = 8
    ) -> list[str]:
        """Decode each row, on this thread."""
        return [self.decode(tokens, errors) for tokens in batch]

    def decode_bytes_batch(
        self, batch: Sequence[Sequence[int]], *, num_threads: int = 8
    ) -> list[bytes]:
        """Return the bytes of each row, made on this thread."""
        return [self.decode_bytes(tokens) for tokens in batch]

    # The vocabulary

    def token_byte_values(self) -> list[bytes]:
        """Return the bytes of every token that is not special, sorted."""
        return sorted(self._ordinary_ids)

    @cached_property
    def _ordinary_ids(self) -> dict[bytes, int]:
        """Of two tokens with the same bytes, the later wins: byte fallback's come first."""
        return {
            data: token_id
            for token_id, data in enumerate(self._tok.vocab_bytes())
            if data is not None and token_id not in self._special_ids
        }


def _names(tokens: Collection[str]) -> frozenset[str]:
    if isinstance(tokens, str):
        raise TypeError(f"Special tokens are 'all' or a set of them, not the str {tokens!r:.80}")
    return frozenset(tokens or ())


def _refuse(texts: Iterable[str], tokens: frozenset[str]) -> None:
    if not tokens:
        return
    for found in filter(None, map(_pattern(tokens).search, texts)):
        # Callers look for tiktoken's words "disallowed special token" in the message.
        raise OptionError(
            f"The text spells the disallowed special token {found[0]!r}. To encode it as that "
            "token, name it in allowed_special. To encode it as text, pass disallowed_special=()."
        )


@lru_cache(maxsize=128)
def _pattern(tokens: frozenset[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(tokens))))
