"""What a family's class adds around an engine: infilling, decoding and a target's own template."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tokenry._contract.protocols import Engine
from tokenry._runtime.decoding import FamilyDecoder, timestamp_ids, without_prompt
from tokenry._runtime.settings import Settings
from tokenry._runtime.template import from_words
from tokenry._settings.family import Decoding, find_family
from tokenry._settings.languages import no_such_language

if TYPE_CHECKING:
    from tokenry._runtime.codec import Codec


def family_engine(codec: Codec) -> Engine:
    """Return the codec's engine, with infilling if the family has that."""
    gap = codec.settings.choices.get("fill_token")
    if not gap:
        return codec.plain_engine
    from tokenry._runtime.infilling import InfillingEngine, Markers

    ids = [codec.role_id(f"{role}_token") for role in Markers._fields]
    if None in ids:  # some of Code Llama's models were not trained for it
        return codec.plain_engine
    return InfillingEngine(codec.plain_engine, gap, codec.added_ids.get(gap), Markers._make(ids))


def family_decoder(codec: Codec) -> Engine | FamilyDecoder:
    """Return what decodes as the family's class does."""
    rules = codec.settings.decoding
    if rules is None or rules.hides_timestamps:  # Whisper differs only in what it skips
        return codec.plain_engine
    # What a translation model writes is in the target's vocabulary.
    engine = codec.target.plain_engine if codec.model.target else codec.plain_engine
    return FamilyDecoder(engine, rules, _breaks(codec, rules), codec.role_id("pad_token"))


def _breaks(codec: Codec, rules: Decoding) -> dict[int, str]:
    if rules.spaces_added:
        return {token_id: f"{name} " for token_id, name in codec.added_names.items()}
    if rules.after_special is None:
        return {}
    return {it: codec.added_names[it] + rules.after_special for it in codec.special_ids}


def skipped_ids(codec: Codec, rules: Decoding) -> frozenset[int]:
    """Return the ids that `skip_special_tokens` leaves out."""
    if rules.hides_timestamps and not codec.settings.choices["decode_with_timestamps"]:
        return codec.special_ids | timestamp_ids(codec.added_ids, codec.model.size)
    if rules.ctc or rules.alternates:
        # A blank keeps its neighbours apart, and never shows in the text.
        return codec.special_ids - {codec.role_id("pad_token")}
    return codec.special_ids


def without_special(codec: Codec, rules: Decoding, ids: list[int]) -> list[int]:
    """Return the ids to decode under `skip_special_tokens`."""
    skipped, blank = codec.skipped_ids, codec.role_id("pad_token")
    if rules.ctc == "skipped_is_blank" and blank is not None:
        return [blank if token_id in skipped else token_id for token_id in ids]
    if rules.hides_timestamps:
        ids = without_prompt(ids, codec.added_ids)
    return [token_id for token_id in ids if token_id not in skipped]


def target_settings(codec: Codec) -> Settings:
    """Return the settings for the texts that a translation model is to write."""
    settings, languages = codec.settings, find_family(codec.settings.family).languages
    if languages is None or "src_lang" not in settings.choices:
        return settings
    prompt = languages.prompt(settings.choices, target=True)

    def id_of(word: str) -> int | None:
        name = settings.roles.get(f"{word}_token", word)
        token_id = codec.added_ids.get(name, codec.model.token_to_id(name))
        if token_id is None and word in prompt.chosen:
            raise no_such_language(word, prompt.chosen[word])
        return token_id

    return settings._replace(template=from_words(prompt.single, prompt.pair, id_of))
