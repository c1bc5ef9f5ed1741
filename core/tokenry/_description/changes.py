"""A caller's changes to a tokenizer's settings: more tokens, other roles, other templates."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from tokenry._contract.protocols import AddedToken
from tokenry._contract.settings import ROLES, Settings
from tokenry._contract.warn import warn
from tokenry._description.added import AddedTokens, checked_token
from tokenry.errors import ChatError, OptionError

if TYPE_CHECKING:
    from tokenry._backend.loaded import LoadedBackend


def with_tokens(
    settings: Settings, backend: LoadedBackend, tokens: Iterable[str | AddedToken], special: bool
) -> Settings:
    """Add the tokens that can work, and warn of the others."""
    if isinstance(tokens, str | AddedToken):
        raise TypeError("with_tokens takes a list of tokens, even for one")
    if isinstance(tokens, Mapping) and not all(type(value) is int for value in tokens.values()):
        # A vocabulary's keys are tokens, but those of {"pad_token": "<pad>"} are not.
        raise TypeError("with_tokens takes a list of tokens. For roles, use with_roles")
    table = AddedTokens(backend, settings.added)
    if refused := table.add_working([checked_token(token, special) for token in tokens]):
        reasons = "; ".join(f"{token!r} {reason}" for token, reason in refused.items())
        warn(f"Left out of the tokenizer: {reasons}.")
    return _with_table(settings, table).changed("added_tokens")


def _with_table(settings: Settings, table: AddedTokens) -> Settings:
    """Take on a table. Its new special tokens are the caller's, so text may spell them."""
    changed = settings._replace(added=table.freeze())
    created = changed.special_tokens().keys() - settings.special_tokens().keys()
    return changed._replace(typed=settings.typed | created)


def with_chat_templates(settings: Settings, new: str | Mapping[str, str] | None) -> Settings:
    """Replace all chat templates, by their texts or by the names of present ones."""
    named = {} if new is None else new if isinstance(new, Mapping) else {"default": new}
    if not all(isinstance(text, str) for text in (*named, *named.values())):
        raise TypeError("Give a template's text, a dict of them by name, or None")
    templates = {name: settings.chat_templates.get(text, text) for name, text in named.items()}
    for text in templates.values():
        if text and "{" not in text:  # without a brace, it is a name or a path
            raise ChatError(
                f"This tokenizer has no chat template {text!r:.80}, only "
                f"{list(settings.chat_templates)}. Give one of those, or a template's text."
            )
    return settings.changed("chat_templates", chat_templates=templates)


def with_roles(settings: Settings, backend: LoadedBackend, roles: Mapping[str, Any]) -> Settings:
    """Give roles new tokens, or take them away with None, and put those in the post-processor."""
    table = AddedTokens(backend, settings.added)
    held, new_ids = dict(settings.roles), {}
    for role, value in roles.items():
        if role not in ROLES:
            raise OptionError(f"There is no role {role!r}. The roles are {', '.join(ROLES)}.")
        if value is None:
            held.pop(role, None)
            continue
        token = checked_token(value, special=True)
        if refused := table.add_working([token]):
            raise OptionError(
                f"{role}={token.content!r:.80} cannot be honoured: it {refused[token.content]}. "
                "Choose another spelling."
            )
        held[role], new_ids[role] = token.content, table.add(token)

    def new_id(old_id: int, leading: bool) -> int:
        names = (token.content for token, token_id in settings.added.items() if token_id == old_id)
        role = _role_of_slot(next(names, None), leading, settings.roles)
        return new_ids.get(role or "", old_id)

    post_processor = settings.post_processor.with_ids(new_id)
    return _with_table(settings, table).changed(*roles, roles=held, post_processor=post_processor)


def _role_of_slot(token: str | None, leading: bool, roles: Mapping[str, str]) -> str | None:
    """Say which role fills a slot. One token often has several, and padding is never meant."""
    opening, closing = ("cls_token", "bos_token"), ("sep_token", "eos_token")
    for role in opening + closing if leading else closing + opening:
        if token is not None and roles.get(role) == token:
            return role
    # A file read alone names no roles, so its post-processor goes by the usual spellings.
    usual = _USUAL_ROLES.get((token or "").strip("<|[]>").lower())
    return None if usual in roles else usual


_USUAL_ROLES = {
    "cls": "cls_token",
    "sep": "sep_token",
    **dict.fromkeys(("s", "bos", "begin_of_text", "startoftext"), "bos_token"),
    **dict.fromkeys(("/s", "eos", "end_of_text", "endoftext"), "eos_token"),
}
