"""Which special tokens are meant to be typed, so that text may spell them by default."""

from tokenry.plugin import LoadedBackend, Settings
from tokenry_pretrained._config.config import Config

_MASKS = ("[MASK]", "<mask>")


def typed_tokens(
    settings: Settings, config: Config, backend: LoadedBackend, created: set[str]
) -> frozenset[str]:
    """Return them, apart from the token in the role of the mask, which the core adds.

    `created` are the special tokens that the caller's options made.
    """
    special = settings.special_tokens()
    typed = {*map(str, config.own("typed", list) or ()), *_blanks(settings, config, special)}
    typed |= created
    if config.saved and "typed" not in config.saved:
        typed |= _appended(settings, config, backend)
    if "mask_token" not in settings.roles:  # a file that is read alone names no roles
        typed.update(_MASKS)
    # Some configs pad with "!", or part words with "|". Those are ordinary text as well.
    signs = (name for name in special if len(name) == 1 and name.isprintable())
    typed.update(sign for sign in signs if backend.token_to_id(sign) is not None)
    gap = settings.choices.get("fill_token")  # it need not be a token at all
    return frozenset(typed & special.keys()).union([gap] if gap else [])


def _appended(settings: Settings, config: Config, backend: LoadedBackend) -> set[str]:
    """Return the caller's special tokens, for a saved folder that does not list them.

    Where a vocabulary has its own token to end a text, those past it were appended later. That
    does not hold for chat models and for the codes of languages, whose tokens all stay text.
    """
    special = settings.special_tokens()
    if backend.name == "bytes":  # it has no tokens of its own
        return set(special)
    of_format = set(backend.added_tokens.values())
    past = {name for name, at in special.items() if at >= backend.size and at not in of_format}
    end = settings.roles.get("sep_token") or settings.roles.get("eos_token")
    if end is None or end in past or settings.chat_templates or config.family.languages:
        return set()
    return past


def _blanks(settings: Settings, config: Config, special: dict[str, int]) -> list[str]:
    """Return T5's blanks. Some chat models spell their turns in the same way."""
    is_like_t5 = "<extra_id_99>" in special and "<extra_id_999>" not in special
    if "extra_ids" in config.family.config or (is_like_t5 and not settings.chat_templates):
        return [name for name in special if name.startswith("<extra_id_")]
    return []
