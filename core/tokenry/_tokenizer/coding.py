"""The methods that turn text into ids, and ids into text."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import starmap
from typing import TYPE_CHECKING, SupportsIndex

from tokenry._backend.arguments import as_row, check_flags, one_or_many, refuse_mapping
from tokenry._backend.batch import TokenBatch, TokenCounts
from tokenry._backend.codec import ParseSpecial
from tokenry._features.batches import run_batch
from tokenry._tokenizer.base import TokenizerBase

if TYPE_CHECKING:
    from tokenry._features.stream import DecodeStream

Ids = SupportsIndex | Iterable[int]


class CodingMethods(TokenizerBase):
    """Encoding and decoding."""

    __slots__ = ()

    def encode(
        self,
        text: str,
        *,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = None,
        continuation: bool = False,
    ) -> list[int]:
        """Return a text's ids.

        Args:
            text: The text. A lone surrogate in it counts as U+FFFD.
            add_special_tokens: Whether to add what the model expects around a text, such as a
                start token.
            parse_special: Which special tokens the text may spell: all (True), none (False) or
                those listed. None allows only those that are meant to be typed, such as the
                mask token and your own, and warns once if a text spells another.
            continuation: Whether the text goes on from earlier ids. It then gets no leading
                space, and no special tokens around it.

        Raises:
            OptionError: `parse_special` lists something that is no special token.

        Examples:
            >>> get_tokenizer("bytes").encode("Hi")
            [72, 105]
        """
        if parse_special is None and add_special_tokens is True and continuation is False:
            encode = self._encode_wrapped
        elif parse_special is None and add_special_tokens is False and continuation is False:
            encode = self._encode_bare
        else:
            if add_special_tokens.__class__ is not bool or continuation is not False:
                check_flags(add_special_tokens=add_special_tokens, continuation=continuation)
            if continuation:
                streams = self._plugin("streams", "continuation=True")
                return list(streams.encode_continuation(self._codec, text, parse_special))
            encode = self._codec.encoder(parse_special, add_special_tokens)
        try:
            return encode(text)
        except BaseException as error:
            return self._codec.retry(encode, text, error)

    def count(
        self, text: str, *, add_special_tokens: bool = True, parse_special: ParseSpecial = None
    ) -> int:
        """Return `len(encode(text))`, without building the list. The keywords are `encode`'s.

        Examples:
            >>> get_tokenizer("bytes").count("Café")
            5
        """
        codec = self._codec
        count_tokens = codec.engine_for(parse_special).count
        try:
            count = count_tokens(text)
        except BaseException as error:
            count = codec.retry(count_tokens, text, error)
        if add_special_tokens is not True:
            check_flags(add_special_tokens=add_special_tokens)
        return count + len(codec.prefix) + len(codec.suffix) if add_special_tokens else count

    def tokenize(self, text: str, *, parse_special: ParseSpecial = None) -> list[str]:
        """Return the names of a text's tokens, with no special tokens added around them.

        Examples:
            >>> get_tokenizer("bytes").tokenize("a b")
            ['a', 'Ġ', 'b']
        """
        codec = self._codec
        return [codec.id_to_token(token_id) or "" for token_id in codec.encode(text, parse_special)]

    def encode_batch(
        self,
        texts: Iterable[str],
        *,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = None,
        threads: int | None = None,
    ) -> TokenBatch:
        """Encode many texts, with the keywords of `encode`.

        Args:
            texts: Any iterable of texts, or a column of pyarrow, Polars or pandas.
            threads: How many threads to use. By default it is every core.

        Raises:
            TypeError: `texts` is one text or a whole table, or a row is no text.

        Examples:
            >>> get_tokenizer("bytes").encode_batch(["Hi", "!"]).tolist()
            [[72, 105], [33]]
        """
        check_flags(add_special_tokens=add_special_tokens)
        arguments = (texts, add_special_tokens, parse_special, threads)
        return TokenBatch(*run_batch(self._codec, "encode_column", *arguments))

    def count_batch(
        self,
        texts: Iterable[str],
        *,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = None,
        threads: int | None = None,
    ) -> TokenCounts:
        """Count each text's tokens. The arguments and errors are those of `encode_batch`.

        Examples:
            >>> list(get_tokenizer("bytes").count_batch(["Hi", "!"]))
            [2, 1]
        """
        check_flags(add_special_tokens=add_special_tokens)
        arguments = (texts, add_special_tokens, parse_special, threads)
        return TokenCounts(*run_batch(self._codec, "count_column", *arguments))

    def decode(
        self, ids: Ids, *, skip_special_tokens: bool = False, skip_unknown: bool = False
    ) -> str:
        """Return the text of some ids. Bytes that are not UTF-8 become U+FFFD.

        Args:
            ids: One id, or a list, buffer, array or tensor of them.
            skip_special_tokens: Whether to leave out all special tokens.
            skip_unknown: Whether to leave out ids that the vocabulary lacks, such as -100.

        Raises:
            UnknownIdError: An id is not in the vocabulary.

        Examples:
            >>> get_tokenizer("bytes").decode([72, 105])
            'Hi'
        """
        listed = ids if type(ids) is list else one_or_many(ids)
        codec = self._codec
        if skip_special_tokens.__class__ is not bool or skip_unknown is not False:
            check_flags(skip_special_tokens=skip_special_tokens, skip_unknown=skip_unknown)
        try:
            kept = codec.without_special(listed) if skip_special_tokens else listed
            return codec.decoder.decode(kept)
        except (LookupError, OverflowError, TypeError):
            pass  # some id is at fault, and going through them says which
        except BaseException as error:
            codec.backend.fail(error)
        listed = codec.checked(listed, skip_special_tokens, skip_unknown)
        return codec.decode_checked(codec.decoder.decode, listed)

    def decode_bytes(
        self, ids: Ids, *, skip_special_tokens: bool = False, skip_unknown: bool = False
    ) -> bytes:
        """Decode as `decode` does, to bytes. They need not be valid UTF-8.

        Examples:
            >>> get_tokenizer("bytes").decode_bytes([72, 195])
            b'H\\xc3'
        """
        check_flags(skip_special_tokens=skip_special_tokens, skip_unknown=skip_unknown)
        listed = self._codec.checked(one_or_many(ids), skip_special_tokens, skip_unknown)
        return self._codec.decode_checked(self._codec.decoder.decode_bytes, listed)

    def decode_batch(
        self,
        batch: Iterable[Iterable[int]],
        *,
        skip_special_tokens: bool = False,
        skip_unknown: bool = False,
    ) -> list[str]:
        """Decode each row of a batch as `decode` does.

        Examples:
            >>> get_tokenizer("bytes").decode_batch([[72, 105], [33]])
            ['Hi', '!']
        """
        refuse_mapping(batch, "rows")
        return [
            self.decode(ids, skip_special_tokens=skip_special_tokens, skip_unknown=skip_unknown)
            for ids in starmap(as_row, enumerate(batch))
        ]

    def decode_stream(
        self,
        prompt_ids: Iterable[int] = (),
        *,
        stop: str | Iterable[str] | None = (),
        skip_special_tokens: bool = False,
        skip_unknown: bool = False,
    ) -> DecodeStream:
        """Return a stream that decodes ids as a model generates them, with `decode`'s keywords.

        Args:
            prompt_ids: The ids that came before. They decide whether a word starts with a space.
            stop: One or more strings, before the first of which the text ends.

        Raises:
            UnsupportedFeatureError: An id's text depends on more than its neighbours.

        Examples:
            >>> stream = get_tokenizer("bytes").decode_stream()
            >>> [stream.step(token_id) for token_id in (72, 195, 169)]
            ['H', '', 'é']
        """
        check_flags(skip_special_tokens=skip_special_tokens, skip_unknown=skip_unknown)
        arguments = (self._codec, prompt_ids, skip_special_tokens, skip_unknown, stop)
        stream: DecodeStream = self._plugin("streams", "decode_stream").decode_stream(*arguments)
        return stream
