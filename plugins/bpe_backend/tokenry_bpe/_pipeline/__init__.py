"""Reads a pipeline in the shape of `tokenizer.json`, and declines what we cannot reproduce."""

from __future__ import annotations

import json

from tokenry.plugin import DeclinedError
from tokenry_bpe._pipeline.decoders import read_decoding
from tokenry_bpe._pipeline.models import leading_keys, read_algorithm, read_vocabulary
from tokenry_bpe._pipeline.normalizers import read_normalizers
from tokenry_bpe._pipeline.pre_tokenizers import read_pre_tokenizers
from tokenry_bpe._recipe import Bpe, NormalForm, Pattern, Recipe, Runs, Unigram, Vocabulary
from tokenry_pretrained import Pipeline


class PipelineReader:
    """A pipeline whose normalizer, pre-tokenizer and decoder we reproduce exactly."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.file = pipeline.file
        self._pipeline = pipeline
        recipe = read_pre_tokenizers(pipeline.steps("pre_tokenizer"))
        self._recipe = recipe._replace(
            normalizers=read_normalizers(pipeline.steps("normalizer")),
            decoding=read_decoding(pipeline, recipe.byte_level),
        )
        self.layout = ("model" if recipe.byte_level else "text_model", pipeline.model_start)

    def read(self) -> Vocabulary:
        return read_vocabulary(self._pipeline, self._recipe.byte_level)

    def looks_plain(self) -> bool:
        """Guess `is_plain_byte_level` without reading the vocabulary."""
        keys = leading_keys(self._pipeline)
        unusual = ("continuing_subword_prefix", "end_of_word_suffix", "dropout")
        return is_plain_byte_level(self._recipe) and not any(map(keys.get, unusual))

    def recipe(self, notes: str) -> Recipe:
        algorithm = read_algorithm(json.loads(notes))
        recipe = self._recipe._replace(algorithm=algorithm)
        if recipe.byte_level and not isinstance(algorithm, Bpe):
            raise DeclinedError("it is byte-level, but its model is not BPE")
        if isinstance(algorithm, Unigram) or not algorithm.unknown or is_plain_byte_level(recipe):
            return recipe
        return recipe._replace(roles={"unk_token": algorithm.unknown})


def is_plain_byte_level(recipe: Recipe) -> bool:
    """Say whether this is GPT-2's kind of tokenizer: NFC at most, plain cuts, and no options.

    Such a tokenizer never emits its unknown token, which therefore gets no role. Roles count in
    fingerprints, so this set of tokenizers must neither grow nor shrink.
    """
    algorithm = recipe.algorithm
    return (
        recipe.byte_level
        and isinstance(algorithm, Bpe)
        and not (algorithm.prefix or algorithm.suffix or algorithm.dropout)
        and all(isinstance(step, Pattern | Runs) for step in recipe.steps)
        and not any(isinstance(step, Pattern) and "(?<" in step.source for step in recipe.steps)
        and len(recipe.normalizers) <= 1
        and all(isinstance(step, NormalForm) and step.name == "NFC" for step in recipe.normalizers)
    )
