"""A trainer: a plugin's offer to make vocabularies. It takes and returns a tokenizer's files."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from tokenry.errors import OptionError

Files = Mapping[str, bytes]
WordCounts = Mapping[bytes, int]


class TokenRules(NamedTuple):
    """The limits on tokens that a model was trained with, and the tokens that its author chose."""

    max_length: int
    split_by_script: bool
    split_by_number: bool
    split_by_whitespace: bool
    split_digits: bool
    allow_whitespace_only: bool
    kept: tuple[str, ...]


class TrainingJob(NamedTuple):
    """A call of `train`, `extend`, `prune`, `count_words` or `old_ids`, with checked arguments.

    `batches` can be read once, and yields lists of texts, or words that were counted earlier.
    `size` is the number of ids that the result should have. `files` are those of the tokenizer
    to start from, if there is one, which has `old_size` ids and gives them through `encode`.
    `report` takes a stage, the work done and the total, and may be called as often as you like.
    `split`, if given, finds a text's words in place of the files' normalizer and pre-tokenizer.
    """

    batches: Iterable[list[str] | WordCounts]
    report: Callable[[str, int, int], None]
    size: int = 0
    algorithm: str | None = None
    files: Files = MappingProxyType({})
    old_size: int = 0
    encode: Callable[[list[str]], Iterable[int]] | None = None
    special_tokens: Sequence[str] = ()
    pattern: str | None = None
    scripts: Sequence[str] | None = None
    min_frequency: int = 1
    max_token_length: int | None = None
    max_words: int | None = None
    threads: int = 1
    byte_fallback: bool = False
    character_coverage: float = 1.0
    rules: TokenRules | None = None
    split: Callable[[str], Iterable[bytes]] | None = None
    other_trainers: Any = None

    def check_size(self, least: int, advice: str = "") -> None:
        """Raise unless the result has room for so many tokens that it cannot do without."""
        if self.size < least:
            raise OptionError(
                f"vocab_size is {self.size:,}, but the alphabet and the special and added tokens "
                f"alone need {least:,} ids. Ask for at least that many{advice}."
            )

    def count_words(self, split: Callable[[str], Iterable[bytes]]) -> dict[bytes, int]:
        """Read the batches, and count the words that `split` finds, within `max_words`."""
        words: Counter[bytes] = Counter()
        for batch in self.batches:
            if isinstance(batch, list):
                for text in batch:
                    words.update(split(text))
            else:
                words.update(batch)
            if self.max_words is not None and len(words) > self.max_words:
                ranked = sorted(words.items(), key=lambda item: (-item[1], item[0]))
                words = Counter(dict(ranked[: self.max_words // 2]))
        return words

    def hand_on(self, **changes: Any) -> Files:
        """Return what the other trainers make of this job, with some fields changed."""
        files: Files = self.other_trainers(self._replace(**changes))
        return files


class Trainer(NamedTuple):
    """What a plugin can do of the functions of the same names.

    Each may raise `DeclinedError` before it reads a batch, and the next trainer is then asked.
    """

    name: str
    train: Callable[[TrainingJob], Files] | None = None
    count_words: Callable[[TrainingJob], WordCounts] | None = None
    extend: Callable[[TrainingJob], Files] | None = None
    old_ids: Callable[[TrainingJob], dict[int, list[int]]] | None = None
    prune: Callable[[TrainingJob], Files] | None = None
    read_rules: Callable[[Files], TokenRules] | None = None
