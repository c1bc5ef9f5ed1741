"""A tokenizer's settings: all that it is, apart from its backend."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from tokenry._contract.post_processor import PostProcessor
from tokenry._contract.protocols import AddedToken, Engine
from tokenry._contract.source import Source

# This order numbers the tokens that a vocabulary lacks.
ROLES = tuple(f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask"))
# The origin of a setting that an option or a `with_` method gave.
CALLER = "the caller"


class FamilyBehavior(Protocol):
    """What a model's family does around a backend's engine, where no file can state it."""

    can_stream: bool
    """Whether an id's text can be told from the few ids before it."""

    def encoder(self, engine: Engine, parsed: frozenset[str]) -> Engine:
        """Return what encodes, given the engine that parses just these special tokens."""

    def decoder(self, engine: Engine) -> Any:
        """Return what has the decoding methods of `Engine`."""

    def without_special(self, ids: list[int]) -> list[int]:
        """Return the ids to decode when special tokens are skipped."""

    def target_post_processor(self) -> PostProcessor:
        """Return the post-processor of the texts that a translation model is to write."""


class Settings(NamedTuple):
    """A tokenizer's settings, as `Tokenizer.settings` shows them to plugins.

    Attributes:
        added: The added tokens, in order of id.
        roles: Each role's token, such as `{"eos_token": "</s>"}`.
        parse_special: What a call means by `parse_special=None`. If this is None too, only
            the mask token and `typed` are parsed.
        typed: The special tokens that are meant to be typed: a family's blanks, the caller's own.
        stop_ids: The ids at which the model's files say to stop generating.
        choices: A family's options for its post-processor or decoding, such as a language.
        metadata: Keys of the files that change no id, and are written back on saving.
        origins: Where each setting came from, for `explain`.
        details: Further values for `explain` to show.
        identity: Further values for the fingerprint to hash.
        digest: The vocabulary's hash from before a save had to rewrite it.
        sampling: The arguments of `with_sampling`.
        behavior: Makes a `FamilyBehavior` from the `LoadedBackend` and these settings.
        without_prefix: Returns a source that puts no space before a text, or None if it is one.
    """

    added: Mapping[AddedToken, int] = {}
    roles: Mapping[str, str] = {}
    post_processor: PostProcessor = PostProcessor()
    model_max_length: int | None = None
    padding_side: str = "right"
    truncation_side: str = "right"
    type_ids: bool = False
    attention_mask: bool = True
    parse_special: bool | None = None
    typed: frozenset[str] = frozenset()
    chat_templates: Mapping[str, str] = {}
    stop_ids: tuple[int, ...] = ()
    family: str | None = None
    choices: Mapping[str, Any] = {}
    metadata: Mapping[str, Any] = {}
    origins: Mapping[str, str] = {}
    details: Mapping[str, Any] = {}
    identity: Mapping[str, Any] = {}
    digest: str | None = None
    sampling: Mapping[str, Any] | None = None
    behavior: Callable[..., FamilyBehavior] | None = None
    without_prefix: Callable[[Source], Source | None] | None = None

    def added_ids(self) -> dict[str, int]:
        """Return the id of each added token."""
        return {token.content: token_id for token, token_id in self.added.items()}

    def special_tokens(self) -> dict[str, int]:
        """Return the id of each special token."""
        return {token.content: token_id for token, token_id in self.added.items() if token.special}

    def changed(self, *names: str, **fields: Any) -> "Settings":
        """Return settings with other fields, in which the caller is the origin of `names`."""
        return self._replace(origins={**self.origins, **dict.fromkeys(names, CALLER)}, **fields)
