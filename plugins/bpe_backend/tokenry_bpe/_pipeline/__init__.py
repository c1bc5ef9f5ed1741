"""Reads a pipeline in the shape of `tokenizer.json`, and declines what we cannot reproduce."""

from __future__ import annotations

import json

from tokenry.plugin import DeclinedError
from tokenry_bpe._components import Bpe, Components, NormalForm, Pattern, Runs, Unigram, Vocabulary
from tokenry_bpe._pipeline.decoders import read_decoding
from tokenry_bpe._pipeline.models import leading_keys, read_algorithm, read_vocabulary
from tokenry_bpe._pipeline.normalizers import read_normalizers
from tokenry_bpe._pipeline.pre_tokenizers import read_pre_tokenizers
from tokenry_pretrained import Pipeline


class PipelineReader:
    """A pipeline whose normalizer, pre-tokenizer and decoder we reproduce exactly."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.file = pipeline.file
        self._pipeline = pipeline
        components = read_pre_tokenizers(pipeline.steps("pre_tokenizer"))
        self._components = components._replace(
            normalizers=read_normalizers(pipeline.steps("normalizer")),
            decoding=read_decoding(pipeline, components.byte_level),
        )
        self.layout = ("model" if components.byte_level else "text_model", pipeline.model_start)

    def read(self) -> Vocabulary:
        return read_vocabulary(self._pipeline, self._components.byte_level)

    def looks_plain(self) -> bool:
        """Guess `is_plain_byte_level` without reading the vocabulary."""
        keys = leading_keys(self._pipeline)
        unusual = ("continuing_subword_prefix", "end_of_word_suffix", "dropout")
        return is_plain_byte_level(self._components) and not any(map(keys.get, unusual))

    def components(self, notes: str) -> Components:
        algorithm = read_algorithm(json.loads(notes))
        components = self._components._replace(algorithm=algorithm)
        if components.byte_level and not isinstance(algorithm, Bpe):
            raise DeclinedError("it is byte-level, but its model is not BPE")
        if (
            isinstance(algorithm, Unigram)
            or not algorithm.unknown
            or is_plain_byte_level(components)
        ):
            return components
        return components._replace(roles={"unk_token": algorithm.unknown})


def is_plain_byte_level(components: Components) -> bool:
    """Say whether this is GPT-2's kind of tokenizer: NFC at most, plain cuts, and no options.

    Such a tokenizer never emits its unknown token, which therefore gets no role. Roles count in
    fingerprints, so this set of tokenizers must neither grow nor shrink.
    """
    algorithm = components.algorithm
    return (
        components.byte_level
        and isinstance(algorithm, Bpe)
        and not (algorithm.prefix or algorithm.suffix or algorithm.dropout)
        and all(isinstance(step, Pattern | Runs) for step in components.pre_tokenizers)
        and not any(
            isinstance(step, Pattern) and "(?<" in step.source for step in components.pre_tokenizers
        )
        and len(components.normalizers) <= 1
        and all(
            isinstance(step, NormalForm) and step.name == "NFC" for step in components.normalizers
        )
    )
