"""A tokenizer's settings: all that it is, apart from its backend."""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from tokenry._contract.protocols import AddedToken
from tokenry._runtime.added import AddedTokens
from tokenry._runtime.model import Model
from tokenry._runtime.template import Template, token_ids
from tokenry._settings.family import Decoding
from tokenry._settings.options import ROLES
from tokenry._settings.tokens import from_caller
from tokenry.errors import OptionError


class Configured(int):
    """A default of True, unless the tokenizer's config says otherwise. A caller's True insists."""

    def __repr__(self) -> str:
        return "True"


CONFIGURED = cast(bool, Configured(True))


class Settings(NamedTuple):
    """Settings, settled. `carried` holds keys that change no id and are only written back.

    `digest` stands in for the model's own where saving had to rewrite the model. `choices` has
    the family's keys for its template and its decoding, such as `src_lang`.
    """

    added: Mapping[AddedToken, int]
    roles: Mapping[str, str]
    template: Template
    model_max_length: int | None
    padding_side: str
    truncation_side: str
    type_ids: bool
    chat_templates: Mapping[str, str]
    family: str | None
    carried: Mapping[str, Any]
    digest: str | None = None
    parse_special: bool = True
    attention_mask: bool = True
    choices: Mapping[str, Any] = {}
    decoding: Decoding | None = None


def with_roles(settings: Settings, model: Model, roles: Mapping[str, Any]) -> Settings:
    """Give roles new tokens, or take them away with None, and put those in the template."""
    table = AddedTokens(model, settings.added)
    held, template = dict(settings.roles), settings.template
    new_ids = {}
    for role, value in roles.items():
        if role not in ROLES:
            raise OptionError(f"There is no role {role!r}. The roles are {', '.join(ROLES)}.")
        if value is None:
            held.pop(role, None)
            continue
        token = from_caller(value, special=True)
        if refused := table.add_working([token]):
            raise OptionError(
                f"{role}={token.content!r:.80} cannot be honoured: it {refused[token.content]}. "
                "Choose another spelling."
            )
        held[role], new_ids[role] = token.content, table.add(token)

    def new_id(old: int, leading: bool) -> int:
        name = next((t.content for t, i in settings.added.items() if i == old), None)
        return new_ids.get(_role_of_slot(name, leading, settings.roles) or "", old)

    if token_ids(template.single + template.pair):
        template = template.mapping(new_id)
    return settings._replace(added=table.freeze(), roles=held, template=template)


def _role_of_slot(token: str | None, leading: bool, roles: Mapping[str, str]) -> str | None:
    """Say which role fills a slot. One token often has several, and padding is never meant."""
    opening, closing = ("cls_token", "bos_token"), ("sep_token", "eos_token")
    for role in opening + closing if leading else closing + opening:
        if token is not None and roles.get(role) == token:
            return role
    # A file read alone names no roles, so its template goes by the usual spellings.
    usual = _USUAL_ROLES.get((token or "").strip("<|[]>").lower())
    return None if usual in roles else usual


_USUAL_ROLES = {
    "cls": "cls_token",
    "sep": "sep_token",
    **dict.fromkeys(("s", "bos", "begin_of_text", "startoftext"), "bos_token"),
    **dict.fromkeys(("/s", "eos", "end_of_text", "endoftext"), "eos_token"),
}
