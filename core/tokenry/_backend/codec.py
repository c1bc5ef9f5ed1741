"""Calling an engine: the right one for the call, with bad input repaired or explained."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

from tokenry._backend.arguments import as_list, repaired, thread_count
from tokenry._backend.batch import TokenBatch
from tokenry._backend.loaded import LoadedBackend
from tokenry._contract.protocols import Engine
from tokenry._contract.settings import Settings
from tokenry._contract.warn import warn
from tokenry.errors import OptionError, UnknownIdError

ParseSpecial = bool | Collection[str] | None
T = TypeVar("T")
_MOST_ENGINES = 16


class _Calls:
    """An engine with its optional protocols resolved, as `LoadedBackend` resolves a backend's."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.encode_wrapped = getattr(engine, "encode_wrapped", self._encode_and_wrap)
        self.encode_padded: Callable[..., Any] | None = getattr(engine, "encode_padded", None)

    def _encode_and_wrap(
        self, prefix: Sequence[int], suffix: Sequence[int], text: str
    ) -> list[int]:
        return [*prefix, *self.engine.encode(text), *suffix]


class TokenCodec:
    """A loaded backend with a tokenizer's settings: what the features are written against."""

    def __init__(
        self, backend: LoadedBackend, settings: Settings, engine: Engine | None = None
    ) -> None:
        self.backend = backend
        self.settings = settings
        self.plain_engine = engine or self._build_engine()
        self.prefix, self.suffix = settings.post_processor.around()
        self.memo: dict[str, Any] = {}  # what features have worked out, to keep between calls
        self._calls: dict[ParseSpecial, _Calls] = {}
        self._family = settings.behavior(backend, settings) if settings.behavior else None
        self.decoder: Engine = self.plain_engine
        if self._family:
            # What a translation model writes is in the target's vocabulary.
            written = self.target if backend.target else self
            self.decoder = self._family.decoder(written.plain_engine)

    def _build_engine(self) -> Engine:
        if self.backend.own_engine is None:
            from tokenry._backend.engine import PlainEngine

            return PlainEngine(self.backend, self.settings.added)
        try:
            return self.backend.own_engine(self.settings.added)
        except BaseException as error:
            self.backend.fail(error)

    @cached_property
    def added_ids(self) -> dict[str, int]:
        """The id of each added token."""
        return self.settings.added_ids()

    @cached_property
    def added_names(self) -> dict[int, str]:
        """The name of each added id."""
        return {token_id: name for name, token_id in reversed(self.added_ids.items())}

    @cached_property
    def special(self) -> dict[str, int]:
        """The id of each special token."""
        return self.settings.special_tokens()

    @cached_property
    def special_ids(self) -> frozenset[int]:
        """The ids of the special tokens."""
        return frozenset(self.special.values())

    def without_special(self, ids: list[int]) -> list[int]:
        """Return the ids to decode when special tokens are skipped."""
        if self._family:
            return self._family.without_special(ids)
        if self.special_ids.isdisjoint(ids):
            return ids
        return [token_id for token_id in ids if token_id not in self.special_ids]

    @cached_property
    def target(self) -> TokenCodec:
        """The codec for what a translation model is to write. Most have no other."""
        if self.backend.target:
            return TokenCodec(self.backend.target, self.settings)
        if self._family is None:
            return self
        settings = self.settings._replace(post_processor=self._family.target_post_processor())
        return TokenCodec(self.backend, settings, self.plain_engine)

    @property
    def can_stream(self) -> bool:
        """Whether an id's text can be told from the few ids before it."""
        return self._family is None or self._family.can_stream

    def id_to_token(self, token_id: int) -> str | None:
        """Return an id's name."""
        return self.added_names.get(token_id) or self.backend.id_to_token(token_id)

    def role_id(self, role: str) -> int | None:
        """Return the id of a role's token."""
        return self.special.get(self.settings.roles.get(role, ""))

    def allowed(self, parse_special: ParseSpecial) -> frozenset[str]:
        """Return the special tokens that a text may spell, and any blanks of the family."""
        settings = self.settings
        if parse_special is None:
            parse_special = settings.parse_special
        if parse_special is None:
            return settings.typed | ({settings.roles.get("mask_token", "")} & self.special.keys())
        if isinstance(parse_special, bool):
            return settings.typed.union(self.special) if parse_special else frozenset()
        if isinstance(parse_special, str | bytes) or not isinstance(parse_special, Collection):
            raise TypeError(
                f"parse_special is None, True, False or a set of tokens, not {parse_special!r:.80}"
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
        is_plain = parse_special is None or isinstance(parse_special, bool)
        key = parse_special if is_plain else self.allowed(parse_special)
        calls = self._calls.get(key)
        if calls is None:
            allowed = self.allowed(parse_special)
            warns = parse_special is None and self.settings.parse_special is None
            engine = self._restricted(allowed, warns)
            calls = _Calls(self._family.encoder(engine, allowed) if self._family else engine)
            if len(self._calls) > _MOST_ENGINES:
                self._calls = {}
            self._calls[key] = calls
        return calls

    def engine_for(self, parse_special: ParseSpecial) -> Engine:
        """Return the engine that parses just these special tokens."""
        return self.calls_for(parse_special).engine

    def encoder(self, parse_special: ParseSpecial, wrap: bool) -> Callable[[str], list[int]]:
        """Return the quickest call that encodes one text, post-processed if `wrap`."""
        calls = self.calls_for(parse_special)
        if wrap and (self.prefix or self.suffix):
            return partial(calls.encode_wrapped, self.prefix, self.suffix)
        return calls.engine.encode

    def _restricted(self, allowed: frozenset[str], warns: bool) -> Engine:
        """Return an engine that leaves every other special token as text."""
        backend = self.backend
        ignored = self.special_ids - {self.special.get(token) for token in allowed}
        if not ignored:
            return self.plain_engine
        report = _warning_once(self.special) if warns else None
        engine: Any = self.plain_engine
        try:
            if report and getattr(engine, "reports_ignored", False):
                engine, report = engine.ignoring(ignored, report), None
            else:
                engine = engine.ignoring(ignored)
        except BaseException as error:
            backend.fail(error)
        # A special token that is in the vocabulary too may still come of ordinary text.
        unknown = backend.token_to_id(backend.roles.get("unk_token", ""))
        reachable = frozenset(
            token_id
            for token_id in ignored - {unknown}
            if backend.id_to_token(token_id) is not None and backend.can_emit(token_id)
        )
        if reachable or report:
            from tokenry._backend.guard import GuardedEngine, WatchingEngine
        if reachable:
            engine = GuardedEngine(engine, backend, reachable, self.special_ids)
        if report:
            added = self.settings.added.items()
            watched = {token: token_id for token, token_id in added if token_id in ignored}
            engine = WatchingEngine(engine, watched, report)
        restricted: Engine = engine
        return restricted

    def retry(self, call: Callable[[str], T], text: str, error: BaseException) -> T:
        """Handle what `call(text)` raised. Checking the text beforehand would slow every call."""
        if not isinstance(error, UnicodeEncodeError | TypeError) and isinstance(text, str):
            self.backend.fail(error)
        clean = repaired(text)
        try:
            return call(clean)
        except BaseException as again:
            self.backend.fail(again)

    def encode(self, text: str, parse_special: ParseSpecial) -> list[int]:
        """Encode a text without the post-processor's tokens."""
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
        """Encode many texts, post-processed if `wrap`."""
        threads = thread_count(threads)
        engine = self.engine_for(parse_special)
        prefix, suffix = (self.prefix, self.suffix) if wrap else ((), ())
        try:
            return TokenBatch(*engine.encode_batch(texts, prefix, suffix, threads))
        except (UnicodeEncodeError, TypeError):
            texts = list(map(repaired, texts))
        except BaseException as error:
            self.backend.fail(error)
        try:
            return TokenBatch(*engine.encode_batch(texts, prefix, suffix, threads))
        except BaseException as error:
            self.backend.fail(error)

    def checked(
        self,
        ids: Iterable[Any],
        skip_special: bool,
        skip_unknown: bool,
        remedy: str = "Check which tokenizer made it, or decode with skip_unknown=True.",
    ) -> list[int]:
        """Return ids that can be decoded, or raise an error that names the one that cannot."""
        kept = []
        written = self.target if self.backend.target else self
        for position, item in enumerate(as_list(ids)):
            if isinstance(item, list):
                raise TypeError("Expected an id, not a row of ids. For rows, use decode_batch")
            token_id = operator.index(item)
            if written.id_to_token(token_id) is not None:
                kept.append(token_id)
            elif not (skip_unknown or (skip_special and not self.without_special([token_id]))):
                raise UnknownIdError(
                    f"The id {token_id} (at position {position}) is not in the vocabulary. {remedy}"
                )
        return self.without_special(kept) if skip_special else kept

    def decode_checked(self, call: Callable[[list[int]], T], ids: list[int]) -> T:
        """Decode ids that `checked` returned."""
        try:
            return call(ids)
        except BaseException as error:
            self.backend.fail(error)

    def token_bytes(self, token_id: int) -> bytes:
        """Return an id's bytes in the middle of a text."""
        ids = self.checked([token_id], False, False, "Check which tokenizer made it.")
        return self.decode_checked(lambda ids: self.decoder.token_bytes(*ids), ids)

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
                self.backend.fail(error)
        return table


def _warning_once(special: dict[str, int]) -> Callable[[int], None]:
    """Return a function that tells the caller, once, that a special token stayed text."""
    has_warned = False

    def report(token_id: int) -> None:
        nonlocal has_warned
        if not has_warned:
            has_warned = True
            name = next(name for name, its_id in special.items() if its_id == token_id)
            warn(
                f"The text spells the special token {name!r:.80}, which stayed text. Pass "
                "parse_special=True to get the token, or parse_special=False to say that text "
                "is meant."
            )

    return report
