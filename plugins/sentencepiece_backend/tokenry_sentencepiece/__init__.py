"""Tokenry's backend for SentencePiece models."""

from tokenry.plugin import Backend, Loader, Source, hookimpl, require


def _load(source: Source) -> Backend:
    from tokenry_sentencepiece._backend import load

    return load(source)


def _engine() -> str:
    require("protobuf", "4.22")
    # Earlier releases give offsets only as a proto, whose module enters protobuf's global pool.
    return require("sentencepiece", "0.2.3")


@hookimpl
def tokenry_loaders() -> list[Loader]:
    """Offer the backend `sentencepiece`."""
    return [
        Loader(
            name="sentencepiece",
            patterns=(
                "tokenizer.model",
                "spiece.model",
                "sentencepiece.bpe.model",
                "*.model",
                "*.model.v*",
            ),
            claims=lambda source: source.file.format == "sentencepiece",
            load=_load,
            options=("lowercase", "strip_accents", "add_prefix_space"),
            engine=_engine,
        )
    ]
