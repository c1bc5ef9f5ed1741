"""What a family's class does around an engine: to special texts, to decoding and to targets."""

from __future__ import annotations

from functools import cached_property

from tokenry.plugin import Engine, LoadedBackend, PostProcessor, Settings
from tokenry_pretrained._families.decoding import FamilyDecoder, timestamp_ids, without_prompt
from tokenry_pretrained._families.family import Decoding
from tokenry_pretrained._families.images import TAG_NAMES, ImageDecoder, ImageEngine, ImageTags
from tokenry_pretrained._families.infilling import InfillingEngine, Markers
from tokenry_pretrained._families.languages import no_such_language
from tokenry_pretrained._families.lookup import find_family
from tokenry_pretrained._pipeline.post_processors import from_words


class Behavior:
    """Implements `FamilyBehavior`."""

    def __init__(self, rules: Decoding | None, backend: LoadedBackend, settings: Settings) -> None:
        self._rules, self._backend, self._settings = rules, backend, settings
        self._added, self._special = settings.added_ids(), settings.special_tokens()
        self._blank = self._role_id("pad")
        self.can_stream = rules is None or rules.streams
        self._image_tags = None
        has_images = "image_addresses" in find_family(settings.family).traits
        if has_images and self._added.keys() >= set(TAG_NAMES):
            self._image_tags = ImageTags._make(self._added[name] for name in TAG_NAMES)

    def _role_id(self, role: str) -> int | None:
        return self._special.get(self._settings.roles.get(f"{role}_token", ""))

    def _with_readable_addresses(self, ids: list[int]) -> list[int]:
        tags = self._image_tags
        return tags.with_readable_addresses(ids, self._backend.token_to_id) if tags else ids

    def encoder(self, engine: Engine, parsed: frozenset[str]) -> Engine:
        if self._image_tags and TAG_NAMES[0] in parsed:
            return ImageEngine(engine, self._image_tags)  # type: ignore[return-value]
        gap = self._settings.choices.get("fill_token")
        markers = list(map(self._role_id, Markers._fields))
        # Some of Code Llama's models were not trained for infilling, and lack its markers.
        if not gap or gap not in parsed or None in markers:
            return engine
        return InfillingEngine(engine, gap, Markers._make(markers))  # type: ignore[return-value]

    def decoder(self, engine: Engine) -> Engine | FamilyDecoder | ImageDecoder:
        if self._image_tags:
            return ImageDecoder(engine, self._with_readable_addresses)
        rules = self._rules
        if rules is None or rules.hides_timestamps:  # Whisper differs only in what it skips
            return engine
        breaks: dict[int, str] = {}
        if rules.spaces_added:
            breaks = {token_id: f"{name} " for name, token_id in reversed(self._added.items())}
        elif (after := rules.after_special) is not None:
            breaks = {token_id: name + after for name, token_id in reversed(self._special.items())}
        return FamilyDecoder(engine, rules, breaks, self._blank)

    @cached_property
    def _skipped(self) -> set[int]:
        rules, special = self._rules or Decoding(), set(self._special.values())
        if rules.hides_timestamps and not self._settings.choices["decode_with_timestamps"]:
            return special | timestamp_ids(self._added, self._backend.size)
        if rules.ctc or rules.alternates:
            # A blank keeps its neighbours apart, and never shows in the text.
            return special - {self._blank}
        return special

    def without_special(self, ids: list[int]) -> list[int]:
        rules, skipped, blank = self._rules or Decoding(), self._skipped, self._blank
        if rules.ctc == "skipped_is_blank" and blank is not None:
            return [blank if token_id in skipped else token_id for token_id in ids]
        if rules.hides_timestamps:
            ids = without_prompt(ids, self._added)
        ids = self._with_readable_addresses(ids)
        return [token_id for token_id in ids if token_id not in skipped]

    def target_post_processor(self) -> PostProcessor:
        settings = self._settings
        languages = find_family(settings.family).languages
        if languages is None or "src_lang" not in settings.choices:
            return settings.post_processor
        prompt = languages.prompt(settings.choices, target=True)

        def id_of(word: str) -> int | None:
            name = settings.roles.get(f"{word}_token", word)
            token_id = self._added.get(name, self._backend.token_to_id(name))
            if token_id is None and word in prompt.chosen:
                raise no_such_language(word, prompt.chosen[word])
            return token_id

        return from_words(prompt.single, prompt.pair, id_of)
