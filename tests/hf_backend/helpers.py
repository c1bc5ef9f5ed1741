"""Which texts `tokenizers` gives the right offsets for."""

import functools


def lag_detector(reference):
    """Return a function that says whether a text has a character after which offsets may lag."""
    has_map = bool(reference.normalizer) and b"Precompiled" in reference.normalizer.__getstate__()
    drops = type(reference.model).__name__ == "BPE" and reference.model.unk_token is None

    @functools.cache
    def vanishes(character):
        normalized = (
            reference.normalizer.normalize_str(character) if reference.normalizer else character
        )
        if not normalized:
            return has_map
        words = (
            reference.pre_tokenizer.pre_tokenize_str(normalized)
            if reference.pre_tokenizer
            else [(normalized, None)]
        )
        symbols = "".join(word for word, _ in words)
        return drops and not all(map(reference.model.tokenize, symbols))

    return lambda text: any(map(vanishes, text))
