"""All that a plugin imports. `tokenry.hookspecs` lists the hooks that it can implement."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from tokenry._backend.arguments import (
    as_list,
    check_flags,
    one_or_many,
    refuse_mapping,
    repaired,
    thread_count,
)
from tokenry._backend.batch import flattened
from tokenry._backend.choose import load_backend
from tokenry._backend.codec import ParseSpecial, TokenCodec
from tokenry._backend.loaded import LoadedBackend
from tokenry._contract.byte_names import bytes_to_name, name_to_bytes
from tokenry._contract.format import Contents, Format, RangedFile, Written
from tokenry._contract.layout import Description, Layout
from tokenry._contract.limits import (
    MAX_FILE_BYTES,
    MAX_ID,
    MAX_TOKEN_BYTES,
    check_tokens,
    check_vocab,
)
from tokenry._contract.loader import Loader, require
from tokenry._contract.locator import LocatedFiles, Locator, Request
from tokenry._contract.post_processor import PostProcessor, Slot, token_ids
from tokenry._contract.protocols import (
    AddedToken,
    Backend,
    Decoder,
    Encoder,
    Engine,
    Spans,
    SupportsAddedTokens,
    SupportsBatches,
    SupportsNormalization,
    SupportsOffsets,
    SupportsSampling,
    spell_added,
)
from tokenry._contract.settings import CALLER, ROLES, FamilyBehavior, Settings
from tokenry._contract.source import MAX_NESTING, Source, SourceFile
from tokenry._contract.warn import warn
from tokenry._description.added import AddedTokens, checked_token
from tokenry._description.readers import find_readers, vocabulary_patterns
from tokenry._files.cache import atomic_file, cache_dir, write_cache
from tokenry._files.folder import (
    Folder,
    LocalFolder,
    MemoryFolder,
    extracting_formats,
    matching,
    read_file,
    read_ranged,
)
from tokenry._files.resolve import (
    REVISION_FILE,
    as_file_name,
    find_files,
    find_locator,
    follow_names,
    local_files,
    on_search_path,
)
from tokenry._load import load_files
from tokenry._registry.claims import loaders_claiming, plugin_errors, recognize
from tokenry._registry.extras import is_shipped
from tokenry._registry.hooks import hookimpl
from tokenry._registry.install import install_hint
from tokenry._registry.registry import registry
from tokenry.errors import *

if TYPE_CHECKING:
    from tokenry._backend.matcher import WHITESPACE, AddedTokenSplitter, Matcher
    from tokenry._contract.trainer import TokenRules, Trainer, TrainingJob, WordCounts
    from tokenry._features.chat import ChatFormat, ChatPiece, ChatRequest

__all__ = [
    "CALLER", "MAX_FILE_BYTES", "MAX_ID", "MAX_NESTING", "MAX_TOKEN_BYTES", "REVISION_FILE",
    "ROLES", "WHITESPACE", "AddedToken", "AddedTokenSplitter", "AddedTokens", "Backend",
    "ChatFormat", "ChatPiece", "ChatRequest", "Contents", "ConversionError", "DeclinedError",
    "Decoder", "Description", "Encoder", "Engine", "EngineError", "FamilyBehavior", "Folder",
    "Format", "InvalidFileError", "Layout", "LoadedBackend", "Loader", "LocalFolder",
    "LocatedFiles", "Locator", "Matcher", "MemoryFolder", "MissingFileError", "OptionError",
    "ParseSpecial", "PluginError", "PostProcessor", "RangedFile", "Request", "Settings", "Slot",
    "Source", "SourceFile", "Spans", "StorageError", "SupportsAddedTokens", "SupportsBatches",
    "SupportsNormalization", "SupportsOffsets", "SupportsSampling", "TokenCodec", "TokenRules",
    "TokenryWarning", "Trainer", "TrainingJob", "UnknownFormatError", "UnknownTokenizerError",
    "WordCounts", "Written", "as_file_name", "as_list", "atomic_file", "bytes_to_name", "cache_dir",
    "check_flags", "check_tokens", "check_vocab", "checked_token", "extracting_formats",
    "find_files", "find_locator", "find_readers", "flattened", "follow_names", "hookimpl",
    "install_hint", "is_shipped", "load_backend", "load_files", "loaders_claiming", "local_files",
    "matching", "name_to_bytes", "on_search_path", "one_or_many", "plugin_errors", "read_file",
    "read_ranged", "recognize", "refuse_mapping", "registry", "repaired", "require", "spell_added",
    "thread_count", "token_ids", "vocabulary_patterns", "warn", "write_cache",
]  # fmt: skip

# Every load imports this module, and few need these.
_HOMES = {
    "_backend.matcher": "AddedTokenSplitter Matcher WHITESPACE",
    "_contract.trainer": "TokenRules Trainer TrainingJob WordCounts",
    "_features.chat": "ChatFormat ChatPiece ChatRequest",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(_import_module(f"tokenry.{module}"), name)
        raise AttributeError(f"module 'tokenry.plugin' has no attribute {name!r}")
