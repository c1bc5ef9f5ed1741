"""What backends, formats and families need of Hugging Face's layout.

Tokenry finds the layout itself by its entry point.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenry_pretrained._catalogue.hashes import encoding_of
    from tokenry_pretrained._families.family import Decoding, Family, roles
    from tokenry_pretrained._families.own_code import KIMI_PATTERN
    from tokenry_pretrained._pipeline.character_map import character_map_steps
    from tokenry_pretrained._pipeline.pieces import (
        SentencePieceModel,
        merges_by_score,
        ranked_by_score,
    )
    from tokenry_pretrained._pipeline.pipeline import Pipeline
    from tokenry_pretrained._pipeline.tokenizer_json import TokenizerJson

__all__ = [
    "KIMI_PATTERN",
    "Decoding",
    "Family",
    "Pipeline",
    "SentencePieceModel",
    "TokenizerJson",
    "character_map_steps",
    "encoding_of",
    "merges_by_score",
    "ranked_by_score",
    "roles",
]

# Every load imports this module, and few need all of these.
_HOMES = {
    "_catalogue.hashes": "encoding_of",
    "_families.family": "Decoding Family roles",
    "_families.own_code": "KIMI_PATTERN",
    "_pipeline.character_map": "character_map_steps",
    "_pipeline.pieces": "SentencePieceModel merges_by_score ranked_by_score",
    "_pipeline.pipeline": "Pipeline",
    "_pipeline.tokenizer_json": "TokenizerJson",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(_import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
