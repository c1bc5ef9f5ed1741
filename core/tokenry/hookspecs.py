"""Every hook that a plugin can implement. Tokenry's own plugins use the same ones.

A plugin is a module that an entry point of the group `tokenry` names. It defines any of these
functions, marked with `tokenry.plugin.hookimpl`. The first seven offer things, and what all
plugins offer is put together. The others ask for one service, and the first answer counts.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tokenry import Tokenizer
    from tokenry.plugin import ChatFormat, Format, Layout, Loader, Locator, Trainer


def tokenry_names() -> Mapping[str, Any] | None:
    """Offer names, each for a source or for a function that returns a source or a tokenizer."""


def tokenry_locators() -> Iterable[Locator] | None:
    """Offer kinds of name, such as the URLs of a model store."""


def tokenry_formats() -> Iterable[Format] | None:
    """Offer file formats."""


def tokenry_families() -> Mapping[str, Any] | None:
    """Offer model families: a `tokenry_pretrained.Family` for each tokenizer class's name."""


def tokenry_loaders() -> Iterable[Loader] | None:
    """Offer backends."""


def tokenry_chat_formats() -> Iterable[type[ChatFormat]] | None:
    """Offer chat formats, for models that have no Jinja template."""


def tokenry_trainers() -> Iterable[Trainer] | None:
    """Offer trainers."""


def tokenry_layout() -> Layout | None:
    """Return what reads and writes a folder's settings."""


def tokenry_chat(tokenizer: Tokenizer) -> Any:
    """Return an object with this tokenizer's chat methods. It is asked for once."""


def tokenry_inputs() -> Any:
    """Return an object with `annotate`, `windows`, `call`, `pad` and the helpers for columns."""


def tokenry_streams() -> Any:
    """Return an object with `decode_stream` and `encode_continuation`, for a `TokenCodec`."""


def tokenry_chunks() -> Any:
    """Return an object with the functions `split` and `truncate`, which take a tokenizer."""


def tokenry_training() -> Any:
    """Return an object with the functions `train`, `count_words`, `extend`, `old_ids`, `prune`."""


def tokenry_parsers() -> Any:
    """Return what finds the texts in JSON Lines and CSV outside the GIL, for `tokenry_tools`."""


def tokenry_html(value: object) -> str | None:
    """Return the HTML with which a notebook shows a tokenizer, an encoding or a chat."""
