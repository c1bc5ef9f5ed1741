"""Tokenry's backend for the families whose tokenizer is a small algorithm of its own.

No file says which algorithm it is for. The model's family does, in the option `algorithm`.
"""

from importlib import import_module
from typing import Any

from tokenry.plugin import Backend, DeclinedError, Loader, Source, hookimpl

# Each algorithm's module, and what in it takes a source.
_ALGORITHMS = {
    "byt5": ("_bytes", "byt5"),
    "perceiver": ("_bytes", "perceiver"),
    "dia": ("_bytes", "Dia"),
    "myt5": ("_bytes", "MyT5"),
    "code_points": ("_characters", "CodePoints"),
    "characters": ("_characters", "characters"),
    "esmc": ("_characters", "esmc"),
    "ctc": ("_speech", "CtcLetters"),
    "vits": ("_speech", "Vits"),
    "esm": ("_residues", "Residues"),
    "ctrl": ("_subwords", "ctrl"),
    "blenderbot": ("_subwords", "blenderbot"),
    "fastbpe": ("_subwords", "fastbpe"),
    "japanese": ("_japanese", "Japanese"),
}
_OPTIONS = (
    "algorithm",
    *(f"{role}_token" for role in ("bos", "eos", "unk", "pad", "cls", "sep", "mask")),
    "add_blank",
    "do_lower_case",
    "language",
    "normalize",
    "offset",
    "replace_word_delimiter_char",
    "target_lang",
    "word_delimiter_token",
)


def _load(source: Source) -> Backend:
    algorithm = source.options.get("algorithm", "")
    if algorithm not in _ALGORITHMS:
        raise DeclinedError(f"it does not know the algorithm {algorithm!r:.80}")
    module, name = _ALGORITHMS[algorithm]
    backend: Backend = getattr(import_module(f"{__name__}.{module}"), name)(source)
    return backend


@hookimpl
def tokenry_families() -> dict[str, Any]:
    """Offer the families that use these algorithms."""
    from tokenry_small._families import FAMILIES

    return FAMILIES


@hookimpl
def tokenry_loaders() -> list[Loader]:
    """Offer the backend `small`."""
    return [
        Loader(
            name="small",
            patterns=(),
            claims=lambda source: source.file.format == "small",
            load=_load,
            options=_OPTIONS,
        )
    ]
