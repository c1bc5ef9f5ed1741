"""What the engines ask of a file format."""

from __future__ import annotations

from typing import Protocol

from tokenry.plugin import Source, SourceFile
from tokenry_bpe._recipe import Recipe, Vocabulary


class Format(Protocol):
    """One file. Building this object makes the checks that need no vocabulary."""

    file: SourceFile

    @property
    def layout(self) -> tuple[str, int]:
        """The name of the kernel's parser for this file, and the byte at which it starts."""

    def read(self) -> Vocabulary:
        """Parse and check the vocabulary in Python. This alone decides which files load."""

    def recipe(self, notes: str) -> Recipe:
        """Return the recipe, given the notes that came with the vocabulary."""


def format_of(source: Source) -> Format:
    """Return the reader for a source."""
    if source.pipeline is not None:
        from tokenry_bpe._pipeline import PipelineFormat

        return PipelineFormat(source.pipeline)
    if source.file.format == "tekken":
        from tokenry_bpe._tekken import TekkenFormat

        return TekkenFormat(source)
    from tokenry_bpe._ranks import RanksFormat

    return RanksFormat(source)
