"""The class that users hold. Features are imported when they are first called."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, SupportsIndex

from tokenry._contract.protocols import AddedToken, Engine
from tokenry._contract.warn import warn
from tokenry._runtime.added import AddedTokens
from tokenry._runtime.batch import TokenBatch
from tokenry._runtime.codec import (
    Codec,
    ParseSpecial,
    as_list,
    one_or_many,
    refuse_mapping,
    repaired,
)
from tokenry._runtime.model import Model
from tokenry._runtime.settings import CONFIGURED, Settings, with_roles
from tokenry._settings.tokens import from_caller

if TYPE_CHECKING:
    from tokenry._features.chat.annotated import AnnotatedChat
    from tokenry._features.chat.prompt import Chat
    from tokenry._features.chunks import Chunk
    from tokenry._features.encoding import Encoding
    from tokenry._features.explain import Explanation
    from tokenry._features.stream import DecodeStream

Text = str | Sequence[str]
Side = Literal["left", "right"]
Ids = SupportsIndex | Iterable[int]
Message = Mapping[str, Any]
Tools = Sequence[Mapping[str, Any] | Callable[..., Any]]


def _role_id(role: str) -> property:
    return property(
        lambda self: self._codec.role_id(f"{role}_token"), doc=f"The id of `{role}_token`, or None."
    )


class Provenance(NamedTuple):
    """Where a tokenizer came from: its name, each setting's origin, and the files that were read.

    Converting and unpickling load files anew. `from_files` is handed in for that, so that
    loading imports this module and not the other way round.
    """

    name: str
    origins: Mapping[str, str]
    files: tuple[str, ...]
    from_files: Callable[..., Tokenizer]


class Tokenizer:
    """Turns text into ids and back. It is immutable, and comes from `get_tokenizer`."""

    __slots__ = (
        "__weakref__",
        "_codec",
        "_encode_bare",
        "_encode_wrapped",
        "_engine",
        "_provenance",
    )

    def __init__(
        self, provenance: Provenance, model: Model, settings: Settings, engine: Engine | None = None
    ) -> None:
        self._provenance = provenance
        self._codec = Codec(model, settings, engine)
        self._engine = self._codec.engine_for(CONFIGURED)
        # A line takes under a microsecond, so the usual calls are looked up once.
        self._encode_bare = self._codec.encoder(CONFIGURED, wrap=False)
        self._encode_wrapped = self._codec.encoder(CONFIGURED, wrap=True)

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name!r} on {self.backend}, {self.vocab_size} ids>"

    def __reduce__(self) -> tuple[Any, ...]:
        from tokenry._pickling import reduce

        return reduce(self)

    def encode(
        self,
        text: str,
        *,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = CONFIGURED,
    ) -> list[int]:
        """Return a text's ids. Pass `parse_special=False` for text that you do not trust."""
        if parse_special is CONFIGURED:
            encode = self._encode_wrapped if add_special_tokens else self._encode_bare
        else:
            encode = self._codec.encoder(parse_special, add_special_tokens)
        try:
            return encode(text)
        except BaseException as error:
            return self._codec.retry(encode, text, error)

    def count(
        self,
        text: str,
        *,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = CONFIGURED,
    ) -> int:
        """Return `len(encode(text))`."""
        codec = self._codec
        engine = self._engine if parse_special is CONFIGURED else codec.engine_for(parse_special)
        try:
            count = engine.count(text)
        except BaseException as error:
            count = codec.retry(engine.count, text, error)
        return count + len(codec.prefix) + len(codec.suffix) if add_special_tokens else count

    def tokenize(self, text: str, *, parse_special: ParseSpecial = CONFIGURED) -> list[str]:
        """Return the names of a text's tokens, without the template."""
        codec = self._codec
        return [codec.id_to_token(it) or "" for it in codec.encode(text, parse_special)]

    def encode_batch(
        self,
        texts: Iterable[str],
        *,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = CONFIGURED,
        threads: int | None = None,
    ) -> TokenBatch:
        """Encode many texts, by default on every core."""
        if isinstance(texts, str | bytes):
            raise TypeError("encode_batch takes many texts. Use encode for one")
        refuse_mapping(texts, "texts")
        return self._codec.encode_batch(list(texts), parse_special, add_special_tokens, threads)

    def decode(
        self, ids: Ids, *, skip_special_tokens: bool = False, skip_unknown: bool = False
    ) -> str:
        """Return the text of an id, or a list, buffer or array of ids. Bad bytes become U+FFFD."""
        listed = ids if type(ids) is list else one_or_many(ids)
        codec = self._codec
        try:
            kept = codec.without_special(listed) if skip_special_tokens else listed
            return codec.decoder.decode(kept)
        except (LookupError, OverflowError, TypeError):
            pass
        except BaseException as error:
            codec.model.fail(error)
        listed = codec.checked(listed, skip_special_tokens, skip_unknown)
        return codec.decode_checked(codec.decoder.decode, listed)

    def decode_bytes(
        self, ids: Ids, *, skip_special_tokens: bool = False, skip_unknown: bool = False
    ) -> bytes:
        """Return the bytes of which `decode` makes text. They need not be valid UTF-8."""
        listed = self._codec.checked(one_or_many(ids), skip_special_tokens, skip_unknown)
        return self._codec.decode_checked(self._codec.decoder.decode_bytes, listed)

    def decode_batch(
        self,
        batch: Iterable[Iterable[int]],
        *,
        skip_special_tokens: bool = False,
        skip_unknown: bool = False,
    ) -> list[str]:
        """Decode each row of a batch."""
        refuse_mapping(batch, "rows")
        return [
            self.decode(ids, skip_special_tokens=skip_special_tokens, skip_unknown=skip_unknown)
            for ids in map(as_list, batch)
        ]

    def decode_stream(
        self,
        prompt_ids: Iterable[int] = (),
        *,
        stop: str | Iterable[str] | None = (),
        skip_special_tokens: bool = False,
        skip_unknown: bool = False,
    ) -> DecodeStream:
        """Return a stream that decodes the ids that follow `prompt_ids`, up to a `stop` string."""
        from tokenry._features.stream import DecodeStream

        return DecodeStream(self._codec, prompt_ids, skip_special_tokens, skip_unknown, stop)

    def token_to_id(self, token: str) -> int | None:
        """Return the id of a token's name, or None."""
        if not str.isascii(token) and repaired(token) != token:
            return None
        token_id = self._codec.added_ids.get(token)
        return self._codec.model.token_to_id(token) if token_id is None else token_id

    def id_to_token(self, id: int) -> str | None:
        """Return the name of an id, or None."""
        return self._codec.id_to_token(operator.index(id))

    def token_bytes(self, id: int) -> bytes:
        """Return the bytes that an id stands for in the middle of a text."""
        return self._codec.token_bytes(id)

    def vocab_bytes(self) -> list[bytes | None]:
        """Return `token_bytes` of each id below `vocab_size`, and None for one that is unused."""
        return self._codec.vocab_bytes(self.vocab_size)

    def get_vocab(self) -> dict[str, int]:
        """Return every token's name and id, added ones too."""
        return {**self._codec.model.vocab, **self._codec.added_ids}

    @property
    def vocab_size(self) -> int:
        """The highest id plus one."""
        last = next(reversed(self._codec.added_ids.values()), 0)
        return max(self._codec.model.size, last + 1)

    @property
    def base_vocab_size(self) -> int:
        """`vocab_size` without the added tokens that lie past the vocabulary's own."""
        return self._codec.model.size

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
        return self._provenance.name

    @property
    def backend(self) -> str:
        """The name of the backend in use."""
        return self._codec.model.backend_name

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

    def supports(self, feature: str) -> bool:
        """Say whether a feature works: `"offsets"`, `"chat"`, or one that every backend has."""
        from tokenry._features.explain import supports

        return supports(self._codec, feature)

    def explain(self) -> Explanation:
        """Say which files and backend are in use, and where each setting came from."""
        from tokenry._features.explain import explain

        name, origins, files, _ = self._provenance
        return explain(name, self._codec, origins, files)

    def with_tokens(
        self, tokens: Iterable[str | AddedToken], *, special: bool = False
    ) -> Tokenizer:
        """Return a tokenizer with more tokens. One that cannot work is left out with a warning."""
        if isinstance(tokens, str | AddedToken):
            raise TypeError("with_tokens takes a list of tokens, even for one")
        if isinstance(tokens, Mapping) and not all(type(it) is int for it in tokens.values()):
            # A vocabulary's keys are tokens, but those of {"pad_token": "<pad>"} are not.
            raise TypeError("with_tokens takes a list of tokens. For roles, use with_roles")
        model, settings = self._codec.model, self._codec.settings
        table = AddedTokens(model, settings.added)
        checked = [from_caller(token, special) for token in tokens]
        if refused := table.add_working(checked):
            reasons = "; ".join(f"{token!r} {reason}" for token, reason in refused.items())
            warn(f"Left out of the tokenizer: {reasons}.")
        return self._with(settings._replace(added=table.freeze()), ["added_tokens"])

    def with_roles(self, **roles: str | AddedToken | None) -> Tokenizer:
        """Return a tokenizer with other tokens in roles, as in `with_roles(pad_token="<pad>")`."""
        return self._with(with_roles(self._codec.settings, self._codec.model, roles), roles)

    def _with(self, settings: Settings, changed: Iterable[str]) -> Tokenizer:
        engine = self._codec.plain_engine if settings.added == self._codec.settings.added else None
        origins = {**self._provenance.origins, **dict.fromkeys(changed, "the caller")}
        provenance = self._provenance._replace(origins=origins)
        return Tokenizer(provenance, self._codec.model, settings, engine)

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        format: str | None = None,
        check_texts: Iterable[str] = (),
    ) -> None:
        """Write the tokenizer to a folder, from which `get_tokenizer` loads the same one.

        A `format`, `"tokenizer.json"` or `"tiktoken"`, converts it. The result is first checked
        on generated text and on `check_texts`, and a difference raises `ConversionError`.
        """
        from tokenry._features.saving.target import save

        codec = self._in_format(format, check_texts)
        _, origins, files, _ = self._provenance
        save(codec, origins, files, folder, converted=codec is not self._codec)

    def to_files(
        self, *, format: str | None = None, check_texts: Iterable[str] = ()
    ) -> dict[str, bytes]:
        """Return the files that `save` writes to a new folder, by name, for `from_files`."""
        from tokenry._features.saving.files import to_files

        return to_files(self._in_format(format, check_texts))

    def _in_format(self, format: str | None, check_texts: Iterable[str]) -> Codec:
        if format is None and isinstance(check_texts, tuple) and not check_texts:
            return self._codec
        from tokenry._features.convert.dispatch import convert

        def load(files: Mapping[str, bytes], backend: str | None) -> Codec:
            return self._provenance.from_files(files, backend=backend)._codec

        return convert(self.name, self._codec, format, check_texts, load)

    def annotate(
        self,
        text: Text,
        pair: Text | None = None,
        *,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = CONFIGURED,
    ) -> Encoding:
        """Encode a text or a pair, with offsets and word ids. Either may be a list of words."""
        from tokenry._features.annotate import annotate

        return annotate(self._codec, text, pair, add_special_tokens, parse_special)

    def windows(
        self,
        text: Text,
        pair: Text | None = None,
        *,
        max_length: int,
        overlap: int = 0,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = CONFIGURED,
    ) -> list[Encoding]:
        """Slide a window over the last text, repeating the first. Neighbours share `overlap`."""
        from tokenry._features.annotate import windows

        return windows(
            self._codec, text, pair, max_length, overlap, add_special_tokens, parse_special
        )

    def __call__(
        self,
        texts: Text | Iterable[Text] | None = None,
        pairs: Text | Iterable[Text] | None = None,
        *,
        text_target: Text | Iterable[Text] | None = None,
        text_pair_target: Text | Iterable[Text] | None = None,
        padding: bool | Literal["longest", "max_length", "do_not_pad"] = False,
        truncation: bool
        | Literal["longest_first", "only_first", "only_second", "do_not_truncate"] = False,
        max_length: int | None = None,
        return_tensors: Literal["np", "pt"] | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: Side | None = None,
        truncation_side: Side | None = None,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = CONFIGURED,
        is_split_into_words: bool = False,
        return_attention_mask: bool = CONFIGURED,
        return_token_type_ids: bool | None = None,
        return_offsets_mapping: bool = False,
        return_special_tokens_mask: bool = False,
        return_word_ids: bool = False,
        return_encodings: bool = False,
        return_overflowing_tokens: bool = False,
        stride: int = 0,
        pad_id: int | None = None,
    ) -> dict[str, Any]:
        """Return a model's inputs for one text or many, under transformers' names.

        With `return_overflowing_tokens`, what truncation cuts off goes into further rows, which
        overlap by `stride`, and `overflow_to_sample_mapping` gives each row's text. Beside
        `texts`, the ids of `text_target` come as `labels`.
        """
        from tokenry._features.inputs.call import call

        return call(
            self._codec,
            texts,
            pairs,
            text_target=text_target,
            text_pair_target=text_pair_target,
            padding=padding,
            truncation=truncation,
            max_length=max_length,
            stride=stride,
            return_tensors=return_tensors,
            pad_to_multiple_of=pad_to_multiple_of,
            padding_side=padding_side,
            truncation_side=truncation_side,
            pad_id=pad_id,
            add_special_tokens=add_special_tokens,
            parse_special=parse_special,
            is_split_into_words=is_split_into_words,
            return_attention_mask=return_attention_mask,
            return_token_type_ids=return_token_type_ids,
            return_offsets_mapping=return_offsets_mapping,
            return_special_tokens_mask=return_special_tokens_mask,
            return_word_ids=return_word_ids,
            return_encodings=return_encodings,
            return_overflowing_tokens=return_overflowing_tokens,
        )

    def pad(
        self,
        inputs: Mapping[str, Any] | Iterable[Mapping[str, Any] | Sequence[int]],
        *,
        padding: bool | Literal["longest", "max_length", "do_not_pad"] = True,
        max_length: int | None = None,
        return_tensors: Literal["np", "pt"] | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: Side | None = None,
        pad_id: int | None = None,
        return_attention_mask: bool = CONFIGURED,
    ) -> dict[str, Any]:
        """Pad what is already encoded: a call's result, a list of them, or rows of ids."""
        from tokenry._features.inputs.pad import pad

        return pad(
            self._codec,
            inputs,
            padding=padding,
            max_length=max_length,
            return_tensors=return_tensors,
            pad_to_multiple_of=pad_to_multiple_of,
            padding_side=padding_side,
            pad_id=pad_id,
            return_attention_mask=return_attention_mask,
        )

    def truncate(
        self,
        text: str,
        max_tokens: int,
        *,
        side: Side = "right",
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = CONFIGURED,
    ) -> str:
        """Cut a text on one side, so that `count` of what is left is at most `max_tokens`."""
        from tokenry._features.chunks import Chunker

        return Chunker(self._codec, text, max_tokens, add_special_tokens, parse_special).truncate(
            side
        )

    def split(
        self,
        text: str,
        max_tokens: int,
        *,
        overlap: int = 0,
        add_special_tokens: bool = True,
        parse_special: ParseSpecial = CONFIGURED,
    ) -> list[Chunk]:
        """Cut a text into chunks of at most `max_tokens`, at paragraphs, sentences or words."""
        from tokenry._features.chunks import Chunker

        return Chunker(self._codec, text, max_tokens, add_special_tokens, parse_special).split(
            overlap
        )

    @property
    def chat_template(self) -> str | None:
        """The text of the default chat template, or None."""
        return self._codec.settings.chat_templates.get("default")

    def with_chat_template(self, template: str | Mapping[str, str] | None) -> Tokenizer:
        """Return a tokenizer with only this chat template, these by name, or none."""
        from tokenry._features.chat.templates import replaced

        settings = self._codec.settings
        templates = replaced(settings.chat_templates, template)
        return self._with(settings._replace(chat_templates=templates), ["chat_templates"])

    def render_chat(
        self,
        messages: Sequence[Message],
        *,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tools: Tools | None = None,
        chat_template: str | None = None,
        **variables: Any,
    ) -> str:
        """Return the prompt that the model's template, or `chat_template`, makes."""
        return self._chat(
            messages, add_generation_prompt, continue_final_message, tools, chat_template, variables
        ).render()

    def encode_chat(
        self,
        messages: Sequence[Message],
        *,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tools: Tools | None = None,
        chat_template: str | None = None,
        parse_special: ParseSpecial = False,
        **variables: Any,
    ) -> list[int]:
        """Return a prompt's ids. `parse_special` says which special tokens messages may spell."""
        return self._chat(
            messages, add_generation_prompt, continue_final_message, tools, chat_template, variables
        ).encode(parse_special)

    def annotate_chat(
        self,
        messages: Sequence[Message],
        *,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tools: Tools | None = None,
        chat_template: str | None = None,
        parse_special: ParseSpecial = False,
        **variables: Any,
    ) -> AnnotatedChat:
        """Return `encode_chat`'s ids, with a mask of those that the assistant says."""
        return self._chat(
            messages, add_generation_prompt, continue_final_message, tools, chat_template, variables
        ).annotate(parse_special)

    def _chat(
        self,
        messages: Sequence[Message],
        prompts: bool,
        continues: bool | str,
        tools: Tools | None,
        template: str | None,
        variables: dict[str, Any],
    ) -> Chat:
        from tokenry._features.chat.prompt import Chat

        variables |= {"messages": messages, "tools": tools}
        variables |= {"add_generation_prompt": prompts, "continue_final_message": continues}
        return Chat(self._codec, template, variables)

    def estimate_openai_chat(
        self, messages: Sequence[Message], *, tools: Tools | None = None
    ) -> int:
        """Estimate the prompt tokens of a request to OpenAI's chat API, by its published rule."""
        from tokenry._features.chat.openai import estimate

        return estimate(self._codec, messages, tools)
