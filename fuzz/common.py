"""What the targets share: small vocabularies, and each engine behind the same interface."""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["tokenry", "tokenry_bpe", "tokenry_pretrained"]):
    from tokenry import _load  # noqa: F401
    from tokenry.plugin import Source, SourceFile
    from tokenry_bpe import _dialect, _engines, _native, _pipeline, _ranks, _tekken  # noqa: F401
    from tokenry_pretrained._pipeline.reading import read_pipeline
    from tokenry_pretrained._saving import target  # noqa: F401
    from tokenry_pretrained._source import vocab_files  # noqa: F401

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))


def backend(engine: str, data: bytes, format: str, **options: Any) -> Any:
    """Load bytes with one engine, skipping the core's detection of formats."""
    os.environ["TOKENRY_BPE_ENGINE"] = engine
    file = SourceFile("input", data, format)
    pipeline = read_pipeline(file)[0] if format == "tokenizer.json" else None
    return _engines.load(Source(file, {}, options, pipeline))


def run(target: Callable[[bytes], None], seeds: Iterable[bytes]) -> None:
    """Write the seeds into the corpus folder, which is the first argument, and fuzz."""
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    atheris.Setup(sys.argv, atheris.instrument_func(target))
    atheris.Fuzz()
