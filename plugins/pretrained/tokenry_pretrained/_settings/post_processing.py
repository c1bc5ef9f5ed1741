"""Which post-processor a tokenizer has: its file's, its family's, a language's or the caller's."""

from collections.abc import Mapping

from tokenry import OptionError
from tokenry.plugin import CALLER, AddedTokens, PostProcessor
from tokenry_pretrained._config.config import CONFIG_FILE, Config
from tokenry_pretrained._families.family import Family
from tokenry_pretrained._pipeline import post_processors
from tokenry_pretrained._pipeline.reading import Head


class PostProcessorChoice:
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

    def find(self) -> tuple[PostProcessor, str]:
        """Return the post-processor, and where it came from."""
        config = self._config
        found, origin = self._stored()
        if self._languages_decide():
            found = self._of_languages()._replace(trims=found.trims)
            origin = f"the family {config.family_key}"
        if wanted := self._ends_asked_for():
            found, origin = self._with_ends(found, wanted), CALLER
        if "trim_offsets" in config.family.config:
            found = self._with_trims(found)
        for token_id in found.ids():
            if not self._table.has_id(token_id):
                file = self._head.file if self._head else config.file_of("tokenry")
                raise file.invalid(
                    f"its post-processor has the id {token_id}, which the vocabulary lacks"
                )
        return found, origin

    def _stored(self) -> tuple[PostProcessor, str]:
        config, family, head = self._config, self._family, self._head
        if head:
            found = post_processors.from_processor(head.post_processor, head.file)
            if not self._class_adds_to(found):
                return found, head.file.name
            family = config.family
        if (saved := config.own("template", dict)) is not None:
            return post_processors.from_lists(saved, config.file_of("tokenry")), CONFIG_FILE
        if family.single:
            found = post_processors.from_words(family.single, family.pair, self._word_id)
            return found, f"the family {config.family_key}"
        ends = {
            role: self._word_id(role)
            for role in ("bos", "eos")
            if config.get(f"add_{role}_token", bool, default=bool(family.format))
        }
        found = post_processors.from_ends(ends.get("bos"), ends.get("eos"))
        return found, config.origin("add_bos_token")

    def _class_adds_to(self, found: PostProcessor) -> bool:
        """Say whether a file adds no tokens, though it has those that its class adds."""
        family = self._config.family
        if self._config.saved or not family.single or "keeps_stored_template" in family.traits:
            return False
        roles = {word.partition(":")[0] for word in family.pair.split()} - {"A", "B"}
        has_tokens = all(self._role_id(role) is not None for role in roles if role.isalpha())
        return has_tokens and not found.ids()

    def _role_id(self, word: str) -> int | None:
        return self._table.id_of(self._roles.get(f"{word}_token", ""))

    def _word_id(self, word: str) -> int | None:
        """A word of a post-processor is a role, such as "cls", or else a token."""
        role = word.removesuffix("?")
        token_id = self._role_id(role) if role.isalpha() else self._table.id_of(word)
        if token_id is None and role == word:
            cause = f"the post-processor needs a {word} token, and there is none"
            raise self._config.any_file().invalid(cause)
        return token_id

    def _languages_decide(self) -> bool:
        """The languages outrank a file's post-processor, which has just those last used."""
        config = self._config
        if config.family.languages is None:
            return False
        if config.saved:  # its post-processor is up to date, and may have changed with its roles
            saved = {**config.family.config, **(config.own("choices", dict) or {})}
            return any(saved[key] != value for key, value in config.choices().items())
        return bool(self._head or self._family.languages)

    def _of_languages(self) -> PostProcessor:
        from tokenry_pretrained._families.languages import no_such_language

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
                raise no_such_language(token, key)

        def id_of_word(word: str) -> int | None:
            return ids[word] if word in ids else self._word_id(word)

        return post_processors.from_words(prompt.single, prompt.pair, id_of_word)

    def _ends_asked_for(self) -> dict[str, bool]:
        keys = {role: f"add_{role}_token" for role in ("bos", "eos")}
        config = self._config
        return {role: config.get(key, bool) for role, key in keys.items() if config.was_asked(key)}

    def _with_ends(self, found: PostProcessor, wanted: Mapping[str, bool]) -> PostProcessor:
        """Put `bos` and `eos` in or take them out. One that is not mentioned stays as it is."""
        present = dict(zip(("bos", "eos"), found.around(), strict=True))
        if all((self._role_id(role) in present[role]) == on for role, on in wanted.items()):
            return found
        ends = []
        for role, ids in present.items():
            if ids not in ((), (self._role_id(role),)):
                raise OptionError(
                    f"add_{min(wanted)}_token= cannot be honoured: the model adds tokens other "
                    "than bos_token and eos_token. Encode with add_special_tokens=False instead."
                )
            ends.append(self._word_id(role) if wanted.get(role, bool(ids)) else None)
        return post_processors.from_ends(*ends)._replace(trims=found.trims)

    def _with_trims(self, found: PostProcessor) -> PostProcessor:
        config = self._config
        if not (self._family.single or config.was_asked("trim_offsets")):
            return found  # the file has settled it
        if not config.get("trim_offsets", bool):
            return found._replace(trims=())
        spares_first = bool(config.get("add_prefix_space", bool))
        return found._replace(trims=found.trims or (spares_first,))
