"""OpenAI's names, each with its encoding: data only."""

_MODELS = {
    "o200k_base": "gpt-5 gpt-4.1 gpt-4o o1 o3 o4-mini",
    "o200k_harmony": "gpt-oss-20b gpt-oss-120b",
    "cl100k_base": "gpt-4 gpt-3.5 gpt-3.5-turbo gpt-35-turbo davinci-002 babbage-002 "
    "text-embedding-ada-002 text-embedding-3-small text-embedding-3-large",
    "p50k_base": "text-davinci-002 text-davinci-003 code-davinci-001 code-davinci-002 "
    "code-cushman-001 code-cushman-002 davinci-codex cushman-codex",
    "p50k_edit": "text-davinci-edit-001 code-davinci-edit-001",
    "r50k_base": "code-search-ada-code-001 code-search-babbage-code-001 "
    + " ".join(
        f"{size} text-{size}-001 text-similarity-{size}-001 text-search-{size}-doc-001"
        for size in ("ada", "babbage", "curie", "davinci")
    ),
    "gpt2": "gpt-2",
}
NAMES = {encoding: encoding for encoding in _MODELS} | {
    model: encoding for encoding, models in _MODELS.items() for model in models.split()
}

# Dated, sized and fine-tuned releases of a model share its encoding. The first match counts.
_PREFIXES = {
    "o200k_base": "gpt-5- gpt-5. gpt-4.5- gpt-4.1- gpt-4o- chatgpt-4o- o1- o3- o4-mini- "
    "ft:gpt-4o ft:gpt-4.1",
    "o200k_harmony": "gpt-oss-",
    "cl100k_base": "gpt-4- gpt-3.5-turbo- gpt-35-turbo- ft:gpt-4 ft:gpt-3.5-turbo "
    "ft:davinci-002 ft:babbage-002",
}


def encoding_of_model(model: str) -> str | None:
    """Return the encoding of a name, or of a release such as `gpt-4o-2024-08-06`."""
    if model in NAMES:
        return NAMES[model]
    for encoding, prefixes in _PREFIXES.items():
        if "/" not in model and model.startswith(tuple(prefixes.split())):
            return encoding
    return None
