"""Training's hot loops, in the kernel. `plain.py` says what each method does."""

from __future__ import annotations

from typing import Any

from tokenry.plugin import TrainingJob
from tokenry_bpe import _kernel


class NativeWords:
    """The words of a job's texts. They become Python objects only if `counts` is called."""

    def __init__(self, job: TrainingJob, backend: Any) -> None:
        words = self._words = _kernel.Words()
        self.counts, self.cut, self.segmenter = words.to_dict, words.cut, words.segmenter
        self.letters, self.lengths = words.letters, words.lengths
        if job.split is not None:
            words.update(job.count_words(job.split))
            return
        engine = backend.with_added_tokens({})
        for batch in job.batches:
            if isinstance(batch, list):
                words.count(engine, batch, job.threads)
            else:
                words.update(dict(batch))
            if job.max_words is not None:
                words.cap(job.max_words)

    def pairs(self, backend: Any, size: int, min_count: int, merges: int) -> _kernel.Pairs:
        """Spell the words in a backend's ids. This uses them up."""
        return _kernel.Pairs(self._words, backend.with_added_tokens({}), size, min_count, merges)
