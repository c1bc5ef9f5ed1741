"""The trainer `hf`: it finds the words for a pipeline that only `tokenizers` runs.

Another trainer then learns from those words.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from tokenry.plugin import Trainer, TrainingJob, require
from tokenry_pretrained import TokenizerJson


def count_words(job: TrainingJob) -> dict[bytes, int]:
    """Count the words that `train` would."""
    return job.count_words(_word_finder(job))


def train(job: TrainingJob) -> Mapping[str, bytes]:
    """Hand the job on, with the library's way of finding words."""
    return job.hand_on(split=_word_finder(job))


def _word_finder(job: TrainingJob) -> Callable[[str], Iterable[bytes]]:
    pipeline = TokenizerJson.read(job.files).pipeline({"type": "BPE", "vocab": {}, "merges": []})
    require("tokenizers", "0.23", below="1")
    from tokenizers import Tokenizer

    library = Tokenizer.from_buffer(pipeline.to_json())
    normalizer, pre_tokenizer = library.normalizer, library.pre_tokenizer

    def split(text: str) -> Iterable[bytes]:
        text = normalizer.normalize_str(text) if normalizer else text
        words = pre_tokenizer.pre_tokenize_str(text) if pre_tokenizer else [(text, None)]
        return [word.encode() for word, _ in words if word]

    return split


TRAINER = Trainer("hf", train, count_words)
