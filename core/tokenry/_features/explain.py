"""What a tokenizer can say about itself."""

from typing import Any, NamedTuple

from tokenry._backend.codec import TokenCodec


class Explanation(NamedTuple):
    """The files read, the backend and why it was chosen, and each setting's value and origin."""

    name: str
    files: tuple[str, ...]
    backend: str
    reason: str
    settings: dict[str, tuple[Any, str]]


def explain(name: str, codec: TokenCodec, files: tuple[str, ...]) -> Explanation:
    """Describe a tokenizer."""
    settings, dropout = codec.settings, codec.backend.dropout
    slots = (
        f"${content}" if isinstance(content, str) else codec.id_to_token(content)
        for content, _ in settings.post_processor.single
    )
    values = {
        "family": settings.family,
        **settings.details,
        **codec.backend.source.options,
        **settings.choices,
        **settings.roles,
        "added_tokens": len(settings.added),
        "template": " ".join(map(str, slots)),
        "model_max_length": settings.model_max_length,
        "padding_side": settings.padding_side,
        "truncation_side": settings.truncation_side,
        "chat_templates": ", ".join(settings.chat_templates) or None,
        "dropout": dropout and f"{dropout}, applied only by with_sampling()",
        "sampling": settings.sampling,
    }
    described = {
        key: (value, settings.origins.get(key, "the files"))
        for key, value in values.items()
        if value is not None
    }
    return Explanation(name, files, codec.backend.name, codec.backend.reason, described)
