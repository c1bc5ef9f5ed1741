"""Whole corpora as token ids on disk, measurements of tokenizers, and the `tokenry` command."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Corpus",
    "CorpusError",
    "Measurement",
    "PackedCorpus",
    "encode_corpus",
    "measure",
    "open_corpus",
]

if TYPE_CHECKING:
    from tokenry_tools._corpus.job import encode_corpus
    from tokenry_tools._corpus.manifest import CorpusError
    from tokenry_tools._corpus.packed import PackedCorpus
    from tokenry_tools._corpus.reader import Corpus, open_corpus
    from tokenry_tools._measuring.measurement import Measurement, measure
else:
    # These bring libraries that most commands have no use for.
    _MODULES = {
        "Corpus": "_corpus.reader",
        "CorpusError": "_corpus.manifest",
        "Measurement": "_measuring.measurement",
        "PackedCorpus": "_corpus.packed",
        "encode_corpus": "_corpus.job",
        "measure": "_measuring.measurement",
        "open_corpus": "_corpus.reader",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return __all__
