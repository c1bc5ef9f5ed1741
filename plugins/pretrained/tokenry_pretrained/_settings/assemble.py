"""Settling the settings against the vocabulary: the file, then the family, config and caller."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from tokenry import OptionError
from tokenry.plugin import (
    CALLER,
    ROLES,
    AddedToken,
    AddedTokens,
    LoadedBackend,
    Settings,
    check_tokens,
    checked_token,
)
from tokenry_pretrained._config.config import CARRIED, CONFIG_FILE, Config
from tokenry_pretrained._config.switches import SWITCHES
from tokenry_pretrained._families.family import Decoding, Family
from tokenry_pretrained._pipeline.pipeline import Pipeline, steps
from tokenry_pretrained._pipeline.reading import Head
from tokenry_pretrained._pipeline.switches import read_switch, without_prefix
from tokenry_pretrained._settings.post_processing import PostProcessorChoice
from tokenry_pretrained._settings.typed import typed_tokens
from tokenry_pretrained._source.prepare import Prepared

_MAX_EXTRA_IDS = 100_000
_CLEAN_UP = "clean_up_tokenization_spaces"


def assemble(prepared: Prepared, config: Config, backend: LoadedBackend) -> Settings:
    """Return the settings of a tokenizer whose vocabulary has been loaded."""
    return _Assembly(backend, prepared, config).finish()


class _Assembly:
    """The settings while they are being settled. The order of the steps numbers the tokens."""

    def __init__(self, backend: LoadedBackend, prepared: Prepared, config: Config) -> None:
        self._backend, self._config, self._head = backend, config, prepared.head
        self._special_tokens = prepared.special_tokens
        self._origins = dict(prepared.origins)
        self._table = AddedTokens(backend, {})
        # A tokenizer.json or a saved config has all that the family would add.
        self._builds = not (self._head or config.saved) and (
            config.family.format == backend.source.file.format
        )
        self._family = config.family if self._builds else Family()

    def finish(self) -> Settings:
        config = self._config
        self._add_own_tokens()
        if self._head:
            self._add_from_head(self._head)
        self._add_from_family()
        self._add_from_config()
        self._add_numbered()
        if self._family.algorithm:  # its classes set their tokens' flags last
            self._add_own_tokens()
        roles = self._roles() | self._other_roles()
        for token in config.extra_special_tokens():
            self._table.add(token)
        created = self._add_from_caller()
        choice = PostProcessorChoice(self._table, roles, config, self._family, self._head)
        post_processor, self._origins["template"] = choice.find()
        chat_templates, self._origins["chat_templates"] = config.chat_templates()
        inputs, choices = self._input_names(), config.choices()
        self._origins |= {key: config.origin(key) for key in (*choices, "split_special_tokens")}
        self._origins[_CLEAN_UP] = "the files; Tokenry never applies it"
        settings = Settings(
            added=self._table.freeze(),
            roles=roles,
            post_processor=post_processor,
            model_max_length=self._max_length(),
            padding_side=self._side("padding_side", self._head and self._head.padding),
            truncation_side=self._side("truncation_side", self._head and self._head.truncation),
            type_ids="token_type_ids" in inputs,
            attention_mask="attention_mask" in inputs,
            parse_special=self._parse_special(),
            chat_templates=chat_templates,
            stop_ids=self._stop_ids(),
            family=config.family_key,
            choices=choices,
            metadata=self._carried(),
            origins=self._origins,
            digest=self._earlier_digest(),
            behavior=self._behavior(choices),
            without_prefix=without_prefix,
        )
        return settings._replace(
            typed=typed_tokens(settings, config, self._backend, created),
            details=_details(settings, self._backend.source.pipeline),
            identity=_identity(settings, config.family),
        )

    def _add_own_tokens(self) -> None:
        """Take the tokens that the format names, unless the caller or a save has listed them."""
        if self._special_tokens is not None or not self._config.saved:
            self._table.add_from_format(self._special_tokens)

    def _add_from_caller(self) -> set[str]:
        """Add the special tokens of the caller's options, and return those that are new."""
        asked = list(self._config.extra_special_tokens(asked=True))
        if not asked:
            return set()
        known = {token.content for token in self._table.freeze() if token.special}
        for token in asked:
            self._table.add(token)
        return {token.content for token in asked} - known

    def _parse_special(self) -> bool | None:
        config, key = self._config, "split_special_tokens"
        if config.get(key, bool):
            return False
        # Nearly every config has this key as false, by default. Only a caller means it.
        return config.was_asked(key) or config.own("parse_special", bool) or None

    def _stop_ids(self) -> tuple[int, ...]:
        saved = [self._table.id_of(str(name)) for name in self._config.own("stops", list) or ()]
        stated = (token_id for token_id in saved + self._config.stop_ids() if type(token_id) is int)
        return tuple(dict.fromkeys(filter(self._table.has_id, stated)))

    def _behavior(self, choices: Mapping[str, Any]) -> Any:
        decoding = self._decoding(choices)
        if not (decoding or choices or "image_addresses" in self._config.family.traits):
            return None
        from tokenry_pretrained._families.behavior import Behavior

        return partial(Behavior, decoding)

    def _add_from_head(self, head: Head) -> None:
        self._table.declare(head.added, head.file)
        if not self._backend.source.pipeline:
            return
        # `tokenizers` disregards these ids and counts. If that differs, either may be meant.
        size = self._backend.size
        new_ids = {token.content: at for token, at in head.added if at >= size and token.content}
        for counted, (content, token_id) in enumerate(new_ids.items(), size):
            if counted != token_id:
                raise head.file.invalid(
                    f"it gives the added token {content!r:.80} the id {token_id}, but its place "
                    f"in the list gives it {counted}, and libraries disagree on which counts"
                )

    def _add_from_family(self) -> None:
        family = self._family
        for content in self._language_tokens():
            is_special = "ordinary_codes" not in family.traits
            self._table.add(AddedToken(content, normalized=False, special=is_special))
        for content in (*family.appended, *self._extra_ids()):
            self._table.add(AddedToken(content, normalized=False, special=True))

    def _add_numbered(self) -> None:
        """Add the tokens that a class numbers itself, unless the config uses the id or the name."""
        table, first_id, numbered = self._table, self._backend.size, self._family.numbered
        for token_id, token in enumerate(numbered(first_id) if numbered else (), first_id):
            known_id = table.id_of(token.content)
            if known_id == token_id or (known_id is None and not table.has_id(token_id)):
                table.put(token, token_id)

    def _language_tokens(self) -> list[str]:
        family = self._family
        tokens = family.languages.tokens(self._config.choices()) if family.languages else []
        if "codes_unless_listed" in family.traits:
            extra = self._config.extra_special_tokens
            listed = {token.content for token in (*extra(), *extra(asked=True))}
            if listed.intersection(tokens) and not listed.issuperset(tokens):
                return []
        return tokens

    def _extra_ids(self) -> list[str]:
        config, family = self._config, self._family
        if "extra_ids" not in family.config or config.stated("added_tokens_decoder") is not None:
            return []
        count = config.get("extra_ids", int)
        if count > _MAX_EXTRA_IDS:
            cause = f"extra_ids is past the limit of {_MAX_EXTRA_IDS}"
            raise config.file_of("extra_ids").invalid(cause)
        tokens = [f"<extra_id_{number}>" for number in range(count)]
        return tokens if "extra_ids_rise" in family.traits else tokens[::-1]

    def _add_from_config(self) -> None:
        table = self._table
        if stated := self._config.added_tokens():
            # A list without flags must not wipe those that another file gave.
            news = [
                (token, token_id)
                for token, token_id in stated.pairs
                if stated.has_flags
                or token.content not in table
                or table.id_of(token.content) != token_id
            ]
            table.declare(news, stated.file)
        if aliases := self._config.own("aliases", dict):
            check_tokens(aliases.keys(), aliases.values(), self._config.file_of("tokenry"))
            for content, token_id in aliases.items():
                table.put(AddedToken(content, normalized=False, special=True), token_id)

    def _roles(self) -> dict[str, str]:
        in_file = {**self._backend.roles, **_roles_in_head(self._head)}
        roles = {}
        for role in dict.fromkeys([*ROLES, *self._config.family.roles]):
            token, self._origins[role] = self._find_role(role, in_file.get(role))
            if token and (role in ROLES or self._builds or self._is_known(token)):
                token_id = self._table.add(token)
                roles[role] = token.content
                if stripping := self._stripping(role, token):
                    self._table.put(stripping, token_id)
        return roles

    def _is_known(self, token: AddedToken) -> bool:
        return self._table.id_of(token.content) is not None

    def _stripping(self, role: str, token: AddedToken) -> AddedToken | None:
        """Return a role's token with the family's flags, unless a file gives it any."""
        lstrip, rstrip = role in self._family.lstrip, role in self._family.rstrip
        if not (lstrip or rstrip) or self._config.has("added_tokens_decoder"):
            return None
        if isinstance(self._config.stated(role), dict):
            return token
        return token._replace(lstrip=lstrip, rstrip=rstrip)

    def _find_role(self, role: str, in_file: str | None) -> tuple[AddedToken | None, str]:
        config = self._config
        if config.has(role):  # a null means that there is none
            return config.role(role), config.origin(role)
        usual = config.family.roles.get(role)
        if usual and (self._builds or self._table.id_of(usual) is not None):
            return checked_token(usual, special=True), f"the family {config.family_key}"
        if in_file and self._table.id_of(in_file) is not None:
            return checked_token(in_file, special=True), self._backend.source.file.name
        return None, config.origin(role)

    def _other_roles(self) -> dict[str, str]:
        config, roles = self._config, {}
        for role, token in config.other_roles().items():
            if role in ROLES:
                continue
            if self._is_known(token):
                self._table.add(token)
                roles[role] = token.content
                self._origins[role] = CALLER if config.was_asked(role) else CONFIG_FILE
            elif config.was_asked(role):
                raise OptionError(
                    f"The option {role}= is unknown, or names {token.content!r:.80}, which the "
                    "vocabulary lacks. Add such a token with additional_special_tokens=."
                )
        return roles

    def _input_names(self) -> Sequence[str]:
        config = self._config
        names: Sequence[str] | None = config.get("model_input_names", list | tuple)
        if names is None:
            names = ["attention_mask", *["token_type_ids"] * config.family.type_ids]
        key = "return_token_type_ids"
        if key in config.family.config and config.get(key, bool):
            names = [*names, "token_type_ids"]
        return names

    def _carried(self) -> dict[str, Any]:
        config = self._config
        if config.was_asked(_CLEAN_UP) and config.get(_CLEAN_UP, bool):
            raise OptionError(f"{_CLEAN_UP}=True cannot be honoured: it loses text. Leave it out.")
        carried = {key: config.in_files(key) for key in CARRIED if config.in_files(key) is not None}
        # Mistral states the version of its chat format only in the name, which a save changes.
        if named := re.search(r"\.model\.(v\d+)(?:m\d+)?$", self._backend.source.file.name):
            carried["chat_format"] = f"mistral-{named[1]}"
        return carried

    def _decoding(self, choices: Mapping[str, Any]) -> Decoding | None:
        rules, pipeline = self._config.family.decoding, self._backend.source.pipeline
        if rules and (rules.with_pipeline or pipeline is None):
            return rules._replace(collapses=choices.get("group_tokens", True))
        if pipeline and (word_end := _undecoded_word_end(pipeline)):
            return Decoding(strips=True, word_end=word_end)
        return None

    def _max_length(self) -> int | None:
        config = self._config
        is_older = config.has("max_len") and not config.has("model_max_length")
        key = "max_len" if is_older or config.was_asked("max_len") else "model_max_length"
        length = self._config.get(key, int | float)
        self._origins["model_max_length"] = self._config.origin(key)
        # transformers writes 1e30 for "no limit".
        return int(length) if length and 0 < length < 1e20 else None

    def _side(self, key: str, stored: Any) -> str:
        """`stored` is the padding or truncation in `tokenizer.json`, of which only this counts."""
        config = self._config
        direction = stored.get("direction") if isinstance(stored, dict) else None
        if self._head and direction in ("Left", "Right") and config.stated(key) is None:
            self._origins[key] = self._head.file.name
            return str(direction).lower()
        side: str = config.get(key, str) or "right"
        if side not in ("left", "right"):
            raise config.file_of(key).invalid(f"{key} is {side!r:.80}, not 'left' or 'right'")
        self._origins[key] = config.origin(key)
        return side

    def _earlier_digest(self) -> str | None:
        """Return the digest from before a save rewrote the model, unless it was edited since."""
        digests = self._config.own("digests", dict)
        return (
            str(digests[self._backend.digest])
            if digests and self._backend.digest in digests
            else None
        )


def _undecoded_word_end(pipeline: Pipeline) -> str:
    """Return the `end_of_word_suffix` that a byte-level decoder leaves in the text, as CLIP's."""
    if [step["type"] for step in pipeline.steps("decoder")] != ["ByteLevel"]:
        return ""
    # Parsing the model for this one key would triple a quick load.
    data, key = pipeline.file.data, b'"end_of_word_suffix"'
    at = data.find(key, pipeline.model_start)
    value = re.match(rb'\s*:\s*"([^"\\]+)"', data[at + len(key) : at + 256]) if at >= 0 else None
    return value[1].decode(errors="replace") if value else ""


def _details(settings: Settings, pipeline: Pipeline | None) -> dict[str, Any]:
    """Return what `explain` shows beyond the core's own settings."""
    switches = {switch.name: read_switch(pipeline, switch) for switch in SWITCHES if pipeline}
    splits = None if settings.parse_special is None else not settings.parse_special
    # Adapters to other libraries read the last one.
    cleans_up = settings.metadata.get(_CLEAN_UP) or None
    return {**switches, "split_special_tokens": splits, _CLEAN_UP: cleans_up}


def _identity(settings: Settings, family: Family) -> dict[str, Any]:
    """Return the settings that join the fingerprint only where they are not at their defaults."""
    identity: dict[str, Any] = {}
    if settings.parse_special is not None:
        identity["split_special_tokens"] = not settings.parse_special
    if not settings.attention_mask:
        identity["attention_mask"] = False
    # The other choices show in the post-processor.
    for key in ("tgt_lang", "fill_token", "group_tokens", "decode_with_timestamps"):
        if key in settings.choices and settings.choices[key] != family.config[key]:
            identity[key] = settings.choices[key]
    return identity


def _roles_in_head(head: Head | None) -> dict[str, str]:
    if head is None:
        return {}
    roles = {}
    if isinstance(head.padding, dict):
        roles["pad_token"] = head.padding.get("pad_token")
    for step in steps(head.post_processor):
        for role in ("cls", "sep"):
            if isinstance(step.get(role), list) and step[role]:
                roles[f"{role}_token"] = step[role][0]
    return {role: token for role, token in roles.items() if isinstance(token, str)}
