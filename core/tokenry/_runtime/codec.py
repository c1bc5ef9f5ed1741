"""Calling an engine: the right one for the call, with bad input repaired or explained."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from tokenry._contract.protocols import Engine, Spans
from tokenry._runtime.batch import TokenBatch
from tokenry._runtime.model import Model
from tokenry._runtime.settings import Configured, Settings
from tokenry.errors import OptionError, UnknownIdError, UnsupportedFeatureError

if TYPE_CHECKING:
    from tokenry._runtime.decoding import FamilyDecoder

ParseSpecial = bool | Collection[str]
T = TypeVar("T")
_MOST_ENGINES = 16


class _Calls:
    """An engine with its optional protocols resolved, as `Model` resolves a backend's."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.encode_wrapped = getattr(engine, "encode_wrapped", self._encode_and_wrap)
        self.encode_padded: Callable[..., Any] | None = getattr(engine, "encode_padded", None)

    def _encode_and_wrap(
        self, prefix: Sequence[int], suffix: Sequence[int], text: str
    ) -> list[int]:
        return [*prefix, *self.engine.encode(text), *suffix]


class Codec:
    """A model with its settings: what the features are written against."""

    def __init__(self, model: Model, settings: Settings, engine: Engine | None = None) -> None:
        self.model = model
        self.settings = settings
        self.plain_engine = engine or self._build_engine()
        self.engine = self.plain_engine
        self.decoder: Engine | FamilyDecoder = self.plain_engine
        if settings.decoding or settings.choices:
            from tokenry._runtime.additions import family_decoder, family_engine

            self.engine, self.decoder = family_engine(self), family_decoder(self)
        self.prefix, self.suffix = settings.template.around()
        self._calls: dict[ParseSpecial, _Calls] = {}
        self.memo: dict[str, Any] = {}  # what features have worked out, to keep between calls

    def _build_engine(self) -> Engine:
        if self.model.own_engine is None:
            from tokenry._runtime.engine import PlainEngine

            return PlainEngine(self.model, self.settings.added)
        try:
            return self.model.own_engine(self.settings.added)
        except BaseException as error:
            self.model.fail(error)

    @cached_property
    def added_ids(self) -> dict[str, int]:
        """The id of each added token."""
        return {token.content: token_id for token, token_id in self.settings.added.items()}

    @cached_property
    def added_names(self) -> dict[int, str]:
        """The name of each added id."""
        return {token_id: name for name, token_id in reversed(self.added_ids.items())}

    @cached_property
    def special(self) -> dict[str, int]:
        """The id of each special token."""
        return {token.content: it for token, it in self.settings.added.items() if token.special}

    @cached_property
    def special_ids(self) -> frozenset[int]:
        """The ids of the special tokens."""
        return frozenset(self.special.values())

    @cached_property
    def skipped_ids(self) -> frozenset[int]:
        """The ids that decoding leaves out when it skips special tokens."""
        if self.settings.decoding is None:
            return self.special_ids
        from tokenry._runtime.additions import skipped_ids

        return skipped_ids(self, self.settings.decoding)

    def without_special(self, ids: list[int]) -> list[int]:
        """Return the ids to decode when special tokens are skipped."""
        if self.settings.decoding:
            from tokenry._runtime.additions import without_special

            return without_special(self, self.settings.decoding, ids)
        if self.special_ids.isdisjoint(ids):
            return ids
        return [token_id for token_id in ids if token_id not in self.special_ids]

    @cached_property
    def target(self) -> Codec:
        """The codec for what a translation model is to write. Most have no other."""
        if self.model.target is None and not self.settings.choices:
            return self
        from tokenry._runtime.additions import target_settings

        if self.model.target:
            return Codec(self.model.target, self.settings)
        return Codec(self.model, target_settings(self), self.plain_engine)

    @property
    def can_stream(self) -> bool:
        """Whether an id's text can be told from the few ids before it."""
        return self.settings.decoding is None or self.settings.decoding.streams

    def id_to_token(self, token_id: int) -> str | None:
        """Return an id's name."""
        return self.added_names.get(token_id) or self.model.id_to_token(token_id)

    def role_id(self, role: str) -> int | None:
        """Return the id of a role's token."""
        return self.special.get(self.settings.roles.get(role, ""))

    def _settled(self, parse_special: ParseSpecial | None) -> ParseSpecial:
        if parse_special is None or isinstance(parse_special, Configured):
            return self.settings.parse_special
        return parse_special

    def allowed(self, parse_special: ParseSpecial) -> frozenset[str]:
        """Return the special tokens that a text may spell."""
        parse_special = self._settled(parse_special)
        if isinstance(parse_special, bool):
            return frozenset(self.special if parse_special else ())
        if isinstance(parse_special, str | bytes) or not isinstance(parse_special, Collection):
            raise TypeError(
                f"parse_special is True, False or a collection of tokens, not {parse_special!r:.80}"
            )
        for token in parse_special:
            if token not in self.special:
                raise OptionError(
                    f"parse_special names {token!r:.80}, which is no special token of this "
                    "tokenizer. See special_tokens."
                )
        return frozenset(parse_special)

    def calls_for(self, parse_special: ParseSpecial) -> _Calls:
        """Return the calls of the engine that parses just these special tokens."""
        parse_special = self._settled(parse_special)
        key = parse_special if isinstance(parse_special, bool) else self.allowed(parse_special)
        calls = self._calls.get(key)
        if calls is None:
            calls = _Calls(self.engine if key is True else self._restricted(self.allowed(key)))
            if len(self._calls) > _MOST_ENGINES:
                self._calls = {}
            self._calls[key] = calls
        return calls

    def engine_for(self, parse_special: ParseSpecial) -> Engine:
        """Return the engine that parses just these special tokens."""
        return self.calls_for(parse_special).engine

    def encoder(self, parse_special: ParseSpecial, wrap: bool) -> Callable[[str], list[int]]:
        """Return the quickest call that encodes one text, within the template if `wrap`."""
        calls = self.calls_for(parse_special)
        if wrap and (self.prefix or self.suffix):
            return partial(calls.encode_wrapped, self.prefix, self.suffix)
        return calls.engine.encode

    def _restricted(self, allowed: frozenset[str]) -> Engine:
        model = self.model
        ignored = self.special_ids - {self.special[token] for token in allowed}
        try:
            engine = self.engine.ignoring(ignored)
        except BaseException as error:
            model.fail(error)
        # A special token that is in the vocabulary too may still come of ordinary text.
        unknown = model.token_to_id(model.roles.get("unk_token", ""))
        reachable = frozenset(
            token_id
            for token_id in ignored - {unknown}
            if model.id_to_token(token_id) is not None and model.can_emit(token_id)
        )
        if not reachable:
            return engine

        from tokenry._runtime.guard import GuardedEngine

        return GuardedEngine(engine, model, reachable, self.special_ids)  # type: ignore[return-value]

    def retry(self, call: Callable[[str], T], text: str, error: BaseException) -> T:
        """Handle what `call(text)` raised. Checking the text beforehand would slow every call."""
        if not isinstance(error, UnicodeEncodeError | TypeError) and isinstance(text, str):
            self.model.fail(error)
        clean = repaired(text)
        try:
            return call(clean)
        except BaseException as again:
            self.model.fail(again)

    def encode(self, text: str, parse_special: ParseSpecial) -> list[int]:
        """Encode a text without the template."""
        engine = self.engine_for(parse_special)
        try:
            return engine.encode(text)
        except BaseException as error:
            return self.retry(engine.encode, text, error)

    def encode_batch(
        self,
        texts: list[str],
        parse_special: ParseSpecial,
        wrap: bool = False,
        threads: int | None = None,
    ) -> TokenBatch:
        """Encode many texts, within the template if `wrap`."""
        threads = thread_count(threads)
        engine = self.engine_for(parse_special)
        prefix, suffix = (self.prefix, self.suffix) if wrap else ((), ())
        try:
            return TokenBatch(*engine.encode_batch(texts, prefix, suffix, threads))
        except (UnicodeEncodeError, TypeError):
            texts = list(map(repaired, texts))
        except BaseException as error:
            self.model.fail(error)
        try:
            return TokenBatch(*engine.encode_batch(texts, prefix, suffix, threads))
        except BaseException as error:
            self.model.fail(error)

    @property
    def has_offsets(self) -> bool:
        """Whether the backend can say where each token came from."""
        return self.model.has_offsets

    def spans(self, text: str, parse_special: ParseSpecial) -> Spans:
        """Encode a text with untrimmed offsets."""
        if not self.has_offsets:
            raise UnsupportedFeatureError(
                f"The backend {self.model.backend_name!r} does not support 'offsets'. "
                "Ask supports('offsets') beforehand, or use another backend."
            )
        engine = self.engine_for(parse_special)
        try:
            return engine.encode_spans(text)
        except BaseException as error:
            spans = self.retry(engine.encode_spans, text, error)
        # Two surrogates that form a pair were encoded as one character.
        starts = [
            found.start() for found in re.finditer("(?s)[\ud800-\udbff][\udc00-\udfff]|.|$", text)
        ]
        return spans._replace(
            offsets=[(starts[start], starts[end]) for start, end in spans.offsets]
        )

    def checked(self, ids: Iterable[Any], skip_special: bool, skip_unknown: bool) -> list[int]:
        """Return ids that can be decoded, or raise an error that names the one that cannot."""
        kept = []
        written = self.target if self.model.target else self
        for position, item in enumerate(as_list(ids)):
            if isinstance(item, list):
                raise TypeError("Expected an id, not a row of ids. For rows, use decode_batch")
            token_id = operator.index(item)
            is_skipped = skip_special and token_id in self.skipped_ids
            if is_skipped or written.id_to_token(token_id) is not None:
                kept.append(token_id)
            elif not skip_unknown:
                raise UnknownIdError(
                    f"The id {token_id} (at position {position}) is not in the vocabulary. "
                    "Check which tokenizer made it, or decode with skip_unknown=True."
                )
        return self.without_special(kept) if skip_special else kept

    def decode_checked(self, call: Callable[[list[int]], T], ids: list[int]) -> T:
        """Decode ids that `checked` returned."""
        try:
            return call(ids)
        except BaseException as error:
            self.model.fail(error)

    def token_bytes(self, token_id: int) -> bytes:
        """Return an id's bytes in the middle of a text."""
        return self.decode_checked(
            lambda ids: self.decoder.token_bytes(*ids), self.checked([token_id], False, False)
        )

    def vocab_bytes(self, size: int) -> list[bytes | None]:
        """Return `token_bytes` of the first `size` ids, and None for one that is unused."""
        token_bytes = self.decoder.token_bytes
        table: list[bytes | None] = [None] * size
        for token_id in range(size):
            try:
                table[token_id] = token_bytes(token_id)
            except LookupError:
                continue
            except BaseException as error:
                self.model.fail(error)
        return table


def thread_count(threads: int | None = None) -> int:
    """Check a number of threads. None stands for every core that this process may use."""
    if threads is None:
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
        return len(cores) or os.cpu_count() or 1
    if operator.index(threads) < 1:
        raise OptionError(f"threads must be at least 1, not {threads}.")
    return threads


def repaired(text: object) -> str:
    """Return a text that can be encoded: a lone surrogate becomes U+FFFD."""
    if not isinstance(text, str):
        raise TypeError(f"The text must be a str, not {type(text).__name__}") from None
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def refuse_mapping(value: object, what: str) -> None:
    """Raise for a dict or a table, since going through one gives its keys and no error."""
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        raise TypeError(
            f"Expected a list of {what}, not a {type(value).__name__}. Pick a key of it"
        )


def as_list(ids: Any) -> list[Any]:
    """Return the items of a list, a buffer, an array or a tensor."""
    if isinstance(ids, str):
        raise TypeError("Ids are a sequence of integers, not a str")
    refuse_mapping(ids, "ids")
    return list(ids.tolist() if hasattr(ids, "tolist") else ids)


def one_or_many(ids: Any) -> list[Any]:
    """Return `as_list(ids)`, or a list of one id: an integer, or an array with no dimension."""
    is_one = not hasattr(ids, "__len__") or getattr(ids, "ndim", None) == 0
    return [ids] if is_one and hasattr(ids, "__index__") else as_list(ids)
