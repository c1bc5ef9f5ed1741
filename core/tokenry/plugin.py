"""All that a plugin imports. `docs/plugins.md` is the tutorial."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

import pluggy

from tokenry._contract.byte_names import bytes_to_name, name_to_bytes
from tokenry._contract.format import Contents, Format, RangedFile, Written
from tokenry._contract.limits import MAX_ID, MAX_TOKEN_BYTES
from tokenry._contract.loader import Loader, require
from tokenry._contract.pipeline import Pipeline
from tokenry._contract.protocols import (
    AddedToken,
    Aligning,
    Backend,
    Batching,
    Continuing,
    Decoder,
    Describing,
    Encoder,
    Engine,
    Filling,
    LookingUp,
    Matching,
    Normalizing,
    Reserving,
    Spanning,
    Spans,
    Translating,
    WordAware,
    Wrapping,
    spell_added,
)
from tokenry._contract.source import Source, SourceFile
from tokenry._locate.cache import atomic_file, cache_dir
from tokenry.errors import (
    ConversionError,
    DeclinedError,
    EngineError,
    InvalidFileError,
    MissingFileError,
    OptionError,
    PluginError,
    StorageError,
    TokenryWarning,
    UnknownFormatError,
    UnknownTokenizerError,
)

if TYPE_CHECKING:
    from tokenry._contract.draft import Draft
    from tokenry._contract.trainer import Trainer, TrainingJob
    from tokenry._formats.charsmap import character_map_steps
    from tokenry._formats.pieces import merges_by_score, ranked_by_score
    from tokenry._locate.catalogue import encoding_of
    from tokenry._plugins.install import install_hint
    from tokenry._runtime.matcher import Matcher

__all__ = [
    "MAX_ID",
    "MAX_TOKEN_BYTES",
    "AddedToken",
    "Aligning",
    "Backend",
    "Batching",
    "Contents",
    "Continuing",
    "ConversionError",
    "DeclinedError",
    "Decoder",
    "Describing",
    "Draft",
    "Encoder",
    "Engine",
    "EngineError",
    "Filling",
    "Format",
    "InvalidFileError",
    "Loader",
    "LookingUp",
    "Matcher",
    "Matching",
    "MissingFileError",
    "Normalizing",
    "OptionError",
    "Pipeline",
    "PluginError",
    "RangedFile",
    "Reserving",
    "Source",
    "SourceFile",
    "Spanning",
    "Spans",
    "StorageError",
    "TokenryWarning",
    "Trainer",
    "TrainingJob",
    "Translating",
    "UnknownFormatError",
    "UnknownTokenizerError",
    "WordAware",
    "Wrapping",
    "Written",
    "atomic_file",
    "bytes_to_name",
    "cache_dir",
    "character_map_steps",
    "encoding_of",
    "hookimpl",
    "install_hint",
    "merges_by_score",
    "name_to_bytes",
    "ranked_by_score",
    "require",
    "spell_added",
]

hookimpl = pluggy.HookimplMarker("tokenry")
"""Marks the hooks in a plugin's entry module, such as `tokenry_loaders()`."""

# Every load imports this module, and few need these.
_HOMES = {
    "Draft": "_contract.draft",
    "Matcher": "_runtime.matcher",
    "Trainer": "_contract.trainer",
    "TrainingJob": "_contract.trainer",
    "character_map_steps": "_formats.charsmap",
    "encoding_of": "_locate.catalogue",
    "install_hint": "_plugins.install",
    "merges_by_score": "_formats.pieces",
    "ranked_by_score": "_formats.pieces",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'tokenry.plugin' has no attribute {name!r}")
        return getattr(_import_module(f"tokenry.{_HOMES[name]}"), name)
