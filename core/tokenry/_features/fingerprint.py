"""A tokenizer's fingerprint. Corpora store it, so this recipe never changes a released value.

It is the SHA-256 of a JSON list, written with sorted keys and Python's default spacing. Every
name in it is spelt out here, so that no rename elsewhere can reach it. A setting from a later
release joins in only where it is not at its default. `docs/saving.md` has the recipe in words.
"""

import hashlib
import json
from typing import Any

from tokenry._backend.codec import TokenCodec
from tokenry._contract.settings import Settings


def fingerprint(codec: TokenCodec) -> str:
    """Hash all that bears on a tokenizer's results."""
    source, pipeline = codec.backend.source, codec.backend.source.pipeline
    steps = pipeline and [pipeline.normalizer, pipeline.pre_tokenizer, pipeline.decoder]
    has_other_files = source.file.format is None or (not pipeline and len(source.files) > 1)
    described = [
        codec.settings.digest or codec.backend.digest,
        sorted(file.sha256 for file in source.files.values()) if has_other_files else [],
        steps,
        dict(source.options),
        sorted(source.rules),
        _described(codec.settings),
    ]
    return hashlib.sha256(json.dumps(described, sort_keys=True, default=repr).encode()).hexdigest()


def _described(settings: Settings) -> dict[str, Any]:
    single, pair, trims = settings.post_processor
    flags = ("content", "lstrip", "rstrip", "single_word", "normalized", "special")
    return {
        "added": [
            [*(getattr(token, flag) for flag in flags), token_id]
            for token, token_id in settings.added.items()
        ],
        "roles": dict(settings.roles),
        "template": {"single": single, "pair": pair, "trims": trims},
        "model_max_length": settings.model_max_length,
        "padding_side": settings.padding_side,
        "truncation_side": settings.truncation_side,
        "type_ids": settings.type_ids,
        "chat_templates": dict(settings.chat_templates),
        # These two say nothing, but the released values have them.
        "family": None,
        "carried": {},
        **settings.identity,
        **({"sampling": settings.sampling} if settings.sampling else {}),
    }
