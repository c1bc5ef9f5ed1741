"""What training and extending share: words are counted, and their most frequent pairs merged."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tokenry.plugin import MAX_TOKEN_BYTES, Backend, Source, TrainingJob
from tokenry_bpe._engines import load
from tokenry_pretrained import TokenizerJson

if TYPE_CHECKING:
    from tokenry_bpe._train.native import NativeWords
    from tokenry_bpe._train.plain import PlainWords

SPACE_MARK = "▁"
# A longer word, such as a genome, is learnt from in parts, so that Ctrl-C gets a turn.
MAX_WORD_BYTES = 2**20
_BEFORE_SPACE_MARKS = {
    "type": "Split",
    "pattern": {"Regex": f"{SPACE_MARK}+"},
    "behavior": "MergedWithNext",
    "invert": False,
}
_MERGES_PER_REPORT = 100

Words: TypeAlias = "PlainWords | NativeWords"


class Learned(NamedTuple):
    """A new token, its frequency when it was made, and the two that it merges, if any."""

    name: str
    frequency: int
    parts: tuple[str, str] | None = None


def numbered(tokens: Iterable[str], first_id: int = 0) -> dict[str, int]:
    """Return a vocabulary of these tokens, in order."""
    return {name: token_id for token_id, name in enumerate(tokens, first_id)}


def read_words(
    job: TrainingJob, document: TokenizerJson, vocab: Mapping[str, int], merges: list[Any]
) -> Words:
    """Count the job's words on the engine in use, or decline a pipeline that it cannot run."""
    backend = _bpe_backend(job, document, vocab, merges)
    if hasattr(backend, "preparation"):  # importing the plain engine's class would import regex
        from tokenry_bpe._train.plain import PlainWords

        return PlainWords(job, backend)
    from tokenry_bpe._train.native import NativeWords

    return NativeWords(job, backend)


def learn_merges(
    job: TrainingJob,
    document: TokenizerJson,
    words: Words,
    vocab: Mapping[str, int],
    merges: list[Any],
    wanted: int,
    is_allowed: Callable[[str], bool] | None = None,
) -> list[Learned]:
    """Go on from a vocabulary and its merges, and return up to `wanted` tokens."""
    first_id = max(vocab.values()) + 1
    names = [""] * first_id
    for name, token_id in vocab.items():
        names[token_id] = name
    taken, fallbacks = {*vocab, *document.fixed()}, frozenset(document.fallbacks())
    # As in `tokenizers`, a token stays below the limit, unless it is just two letters.
    longest = max((job.max_token_length or MAX_TOKEN_BYTES) - 1, 2)
    surely_fits = min(longest, MAX_TOKEN_BYTES // 4)

    learned: list[Learned] = []
    backend = _bpe_backend(job, document, vocab, merges)
    pairs = words.pairs(backend, first_id, job.min_frequency, wanted)
    while len(learned) < wanted and (offered := pairs.offer()):
        left_id, right_id, frequency = offered
        left, right = names[left_id], names[right_id]
        name = left + right.removeprefix(document.prefix)
        # A fallback stands for other text than its name, and no merge may make a special token.
        if name in taken or left in fallbacks or right in fallbacks:
            continue
        if len(name) > surely_fits and (
            len(document.bare(name)) > longest or len(name.encode()) > MAX_TOKEN_BYTES
        ):
            continue
        if is_allowed is None or is_allowed(name):
            pairs.merge()
            names.append(name)
            taken.add(name)
            learned.append(Learned(name, frequency, (left, right)))
            if len(learned) % _MERGES_PER_REPORT == 0:
                job.report("merging", len(learned), wanted)
    job.report("merging", len(learned), wanted)
    return learned


def _bpe_backend(
    job: TrainingJob, document: TokenizerJson, vocab: Mapping[str, int], merges: list[Any]
) -> Backend:
    """Return a backend that finds the document's words, and spells them with this vocabulary.

    WordPiece and Unigram learn by merging too, so its model is BPE whatever the document's is.
    """
    model = document.model
    if model["type"] != "BPE":
        prefix = document.prefix or None
        model = {"type": "BPE", "unk_token": document.unknown, "continuing_subword_prefix": prefix}
    pipeline = document.pipeline({**model, "vocab": vocab, "merges": merges, "dropout": None})
    if job.split is not None:
        pipeline = pipeline._replace(normalizer=None, pre_tokenizer=None, decoder=None)
    elif not document.byte_level:
        steps = list(pipeline.steps("pre_tokenizer"))
        if job.rules is not None and job.rules.kept:
            steps.append(_removing(job.rules.kept))
        if _stays_within_words(job, document):
            steps.append(_BEFORE_SPACE_MARKS)
        pre_tokenizer = {"type": "Sequence", "pretokenizers": steps}
        pipeline = pipeline._replace(pre_tokenizer=pre_tokenizer, decoder=None)
    return load(Source(pipeline.file, {}, {}, pipeline))


def _removing(tokens: Iterable[str]) -> dict[str, Any]:
    """Return a pre-tokenizer that takes these tokens out, so that no new one overlaps them."""
    longest_first = sorted(tokens, key=len, reverse=True)
    spelt = ("".join(rf"\x{{{ord(letter):x}}}" for letter in token) for token in longest_first)
    pattern = {"Regex": "|".join(spelt)}
    return {"type": "Split", "pattern": pattern, "behavior": "Removed", "invert": False}


def _stays_within_words(job: TrainingJob, document: TokenizerJson) -> bool:
    """Say whether SentencePiece split at spaces when it trained the document's vocabulary.

    Llama 2 and its kin never split when they encode, so each text would otherwise be one word.
    """
    if job.rules is not None:
        return job.rules.split_by_whitespace
    return SPACE_MARK in dict(document.model["vocab"])
