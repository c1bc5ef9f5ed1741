"""Load any language model's tokenizer: `get_tokenizer(name).encode("I am here")`."""

from importlib import import_module as _import_module

from tokenry.errors import *

# Type checkers take this name for true. Importing it from `typing` would be most of our import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from tokenry._backend.batch import TokenBatch, TokenCounts
    from tokenry._contract.protocols import AddedToken, Decoder, Encoder
    from tokenry._features.chat import AnnotatedChat
    from tokenry._features.chunks import Chunk
    from tokenry._features.encoding import Encoding
    from tokenry._features.explain import Explanation
    from tokenry._features.reply import Reply, ToolCall
    from tokenry._features.stream import DecodeStream
    from tokenry._load import download, from_files, get_tokenizer
    from tokenry._registry.registry import (
        BackendInfo,
        list_backends,
        list_tokenizers,
        register_backend,
        register_tokenizer,
    )
    from tokenry._tokenizer.tokenizer import Tokenizer
    from tokenry._training import count_words, extend, old_ids, prune, train

__all__ = [
    "AddedToken", "AnnotatedChat", "BackendInfo", "ChatError", "Chunk", "ConversionError",
    "DeclinedError", "DecodeStream", "Decoder", "DownloadError", "Encoder", "Encoding",
    "EngineError", "Explanation", "GatedRepoError", "InvalidFileError", "LengthError",
    "MissingFileError", "MissingPluginError", "OfflineError", "OptionError", "PluginError", "Reply",
    "StorageError", "TokenBatch", "TokenCounts", "Tokenizer", "TokenryError", "TokenryWarning",
    "ToolCall", "UnknownFormatError", "UnknownIdError", "UnknownTokenizerError",
    "UnsupportedFeatureError", "count_words", "download", "extend", "from_files", "get_tokenizer",
    "list_backends", "list_tokenizers", "old_ids", "prune", "register_backend",
    "register_tokenizer", "train",
]  # fmt: skip

# Names are imported on first use, so that `import tokenry` costs next to nothing.
_HOMES = {
    "_backend.batch": "TokenBatch TokenCounts",
    "_contract.protocols": "AddedToken Decoder Encoder",
    "_features.chat": "AnnotatedChat",
    "_features.chunks": "Chunk",
    "_features.encoding": "Encoding",
    "_features.explain": "Explanation",
    "_features.reply": "Reply ToolCall",
    "_features.stream": "DecodeStream",
    "_load": "download from_files get_tokenizer",
    "_registry.registry": "BackendInfo list_backends list_tokenizers "
    "register_backend register_tokenizer",
    "_tokenizer.tokenizer": "Tokenizer",
    "_training": "count_words extend old_ids prune train",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(_import_module(f"tokenry.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'tokenry' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
