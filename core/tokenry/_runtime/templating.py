"""Which template a tokenizer has: its file's, its family's, a language's or the caller's."""

from __future__ import annotations

from collections.abc import Mapping

from tokenry._contract.warn import warn
from tokenry._formats.tokenizer_json import Head
from tokenry._runtime import template as templates
from tokenry._runtime.added import AddedTokens
from tokenry._runtime.template import Template
from tokenry._settings.config import CALLER, CONFIG_FILE, Config
from tokenry._settings.family import Family
from tokenry.errors import OptionError


class Templating:
    """`family` is the config's where it builds the tokenizer, and otherwise adds nothing."""

    def __init__(
        self,
        table: AddedTokens,
        roles: Mapping[str, str],
        config: Config,
        family: Family,
        head: Head | None,
    ) -> None:
        self._table, self._roles = table, roles
        self._config, self._family, self._head = config, family, head

    def find(self) -> tuple[Template, str]:
        """Return the template, and where it came from."""
        config = self._config
        template, origin = self._stored()
        if self._languages_decide():
            template = self._of_languages()._replace(trims=template.trims)
            origin = f"the family {config.family_key}"
        if wanted := self._ends_asked_for():
            template, origin = self._with_ends(template, wanted), CALLER
        if "trim_offsets" in config.family.config:
            template = self._with_trims(template)
        for token_id in templates.token_ids(template.single + template.pair):
            if not self._table.has_id(token_id):
                file = self._head.file if self._head else config.file_of("tokenry")
                raise file.invalid(
                    f"its template has the id {token_id}, which the vocabulary lacks"
                )
        return template, origin

    def _stored(self) -> tuple[Template, str]:
        config, family, head = self._config, self._family, self._head
        if head:
            template = templates.from_processor(head.post_processor, head.file)
            if not self._class_adds_to(template):
                return template, head.file.name
            family = config.family
        if (saved := config.own("template", dict)) is not None:
            return templates.from_lists(saved, config.file_of("tokenry")), CONFIG_FILE
        if family.single:
            template = templates.from_words(family.single, family.pair, self._word_id)
            return template, f"the family {config.family_key}"
        ends = {
            role: self._word_id(role)
            for role in ("bos", "eos")
            if config.get(f"add_{role}_token", bool, default=bool(family.format))
        }
        return templates.from_ends(ends.get("bos"), ends.get("eos")), config.origin("add_bos_token")

    def _class_adds_to(self, template: Template) -> bool:
        """Say whether a file has no template, and its class one for which it has the tokens."""
        family = self._config.family
        if self._config.saved or not family.single or "keeps_stored_template" in family.traits:
            return False
        roles = {word.partition(":")[0] for word in family.pair.split()} - {"A", "B"}
        has_tokens = all(self._role_id(role) is not None for role in roles if role.isalpha())
        return has_tokens and not templates.token_ids(template.single + template.pair)

    def _role_id(self, word: str) -> int | None:
        return self._table.id_of(self._roles.get(f"{word}_token", ""))

    def _word_id(self, word: str) -> int | None:
        """A word of a template is a role, such as "cls", or else a token."""
        role = word.removesuffix("?")
        token_id = self._role_id(role) if role.isalpha() else self._table.id_of(word)
        if token_id is None and role == word:
            cause = f"the template needs a {word} token, and there is none"
            raise self._config.any_file().invalid(cause)
        return token_id

    def _languages_decide(self) -> bool:
        """The languages outrank a file's template, which holds those last used before its save."""
        config = self._config
        if config.family.languages is None:
            return False
        if config.saved:  # its template is up to date, and may have changed with its roles
            saved = {**config.family.config, **(config.own("choices", dict) or {})}
            return any(saved[key] != value for key, value in config.choices().items())
        return bool(self._head or self._family.languages)

    def _of_languages(self) -> Template:
        config, languages = self._config, self._config.family.languages
        assert languages is not None
        choices = config.choices()
        prompt = languages.prompt(choices)
        # A wrong tgt_lang is better found here than in the midst of training.
        target = languages.prompt(choices, True).chosen if config.was_asked("tgt_lang") else {}
        ids = {}
        for token, key in {**prompt.chosen, **target}.items():
            # Where codes are bare, as `fr_XX` is, any word of the vocabulary might pass for one.
            is_added = token in self._table and token not in self._roles.values()
            is_language = (
                is_added or token[:2] in ("__", "<|") or token in languages.tokens(choices)
            )
            ids[token] = self._table.id_of(token) if is_language else None
            if ids[token] is None:
                ids[token] = self._for_missing_language(token, key)
        return templates.from_words(
            prompt.single, prompt.pair, lambda it: ids[it] if it in ids else self._word_id(it)
        )

    def _for_missing_language(self, token: str, key: str) -> int | None:
        config = self._config
        if config.was_asked(key):
            from tokenry._settings.languages import no_such_language

            raise no_such_language(token, key)
        warn(
            f"{config.any_file().location} has no token {token!r:.80} for its {key}, so the "
            f"unknown token stands in the template, as in transformers. Pass {key}=."
        )
        return self._word_id("unk")

    def _ends_asked_for(self) -> dict[str, bool]:
        keys = {role: f"add_{role}_token" for role in ("bos", "eos")}
        config = self._config
        return {role: config.get(key, bool) for role, key in keys.items() if config.was_asked(key)}

    def _with_ends(self, template: Template, wanted: Mapping[str, bool]) -> Template:
        """Put `bos` and `eos` in or take them out. One that is not mentioned stays as it is."""
        present = dict(zip(("bos", "eos"), template.around(), strict=True))
        if all((self._role_id(role) in present[role]) == on for role, on in wanted.items()):
            return template
        ends = []
        for role, ids in present.items():
            if ids not in ((), (self._role_id(role),)):
                raise OptionError(
                    f"add_{min(wanted)}_token= cannot be honoured: the template has tokens other "
                    "than bos_token and eos_token. Encode with add_special_tokens=False instead."
                )
            ends.append(self._word_id(role) if wanted.get(role, bool(ids)) else None)
        return templates.from_ends(*ends)._replace(trims=template.trims)

    def _with_trims(self, template: Template) -> Template:
        config = self._config
        if not (self._family.single or config.was_asked("trim_offsets")):
            return template  # the file has settled it
        if not config.get("trim_offsets", bool):
            return template._replace(trims=())
        spares_first = bool(config.get("add_prefix_space", bool))
        return template._replace(trims=template.trims or (spares_first,))
