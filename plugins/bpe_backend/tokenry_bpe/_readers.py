"""What the engines ask of a file, whatever its format."""

from __future__ import annotations

from typing import Protocol

from tokenry.plugin import Source, SourceFile
from tokenry_bpe._components import Components, Vocabulary


class Reader(Protocol):
    """One file. Building this object makes the checks that need no vocabulary."""

    file: SourceFile

    @property
    def layout(self) -> tuple[str, int]:
        """The name of the kernel's parser for this file, and the byte at which it starts."""

    def read(self) -> Vocabulary:
        """Parse and check the vocabulary in Python. This alone decides which files load."""

    def components(self, notes: str) -> Components:
        """Return the components, given the notes that came with the vocabulary."""


def reader_for(source: Source) -> Reader:
    """Return the reader for a source."""
    if source.pipeline is not None:
        from tokenry_bpe._pipeline import PipelineReader

        return PipelineReader(source.pipeline)
    if source.file.format == "tekken":
        from tokenry_bpe._tekken import TekkenReader

        return TekkenReader(source)
    from tokenry_bpe._ranks import RanksReader

    return RanksReader(source)
