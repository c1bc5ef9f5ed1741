"""What training and extending share: words are counted, and their most frequent pairs merged."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from tokenry.plugin import MAX_TOKEN_BYTES, Backend, DeclinedError, Source, TrainingJob
from tokenry_bpe._engines import load
from tokenry_bpe._train.plain import PlainWords
from tokenry_pretrained import TokenizerJson

if TYPE_CHECKING:
    from tokenry_bpe._train.native import NativeWords

_BEFORE_SPACE_MARKS = {
    "type": "Split",
    "pattern": {"Regex": "▁+"},
    "behavior": "MergedWithNext",
    "invert": False,
}
_MERGES_PER_REPORT = 100

Learned = tuple[str, int, tuple[str, str] | None]
"""A token's name, its frequency when it was made, and the two that it merges, if any."""


def read_bpe(job: TrainingJob) -> TokenizerJson:
    """Open a job's files, or decline them."""
    draft = TokenizerJson.read(job.files)
    if draft.model["type"] != "BPE":
        raise DeclinedError(f"its model is {draft.model['type']}, not BPE")
    return draft


def backend_for(draft: TokenizerJson, vocab: Mapping[str, int], merges: list[Any]) -> Backend:
    """Return a backend with the draft's pipeline and this vocabulary, or decline the pipeline."""
    pipeline = draft.pipeline({**draft.model, "vocab": vocab, "merges": merges, "dropout": None})
    if not draft.byte_level and "▁" in draft.model["vocab"]:
        # Llama 2 and its kin never split, though SentencePiece did when it trained them. Without
        # this, each text would be one word, and tokens would span spaces.
        splitters = [*pipeline.steps("pre_tokenizer"), _BEFORE_SPACE_MARKS]
        pipeline = pipeline._replace(pre_tokenizer={"type": "Sequence", "pretokenizers": splitters})
    return load(Source(pipeline.file, {}, {}, pipeline))


def read_words(job: TrainingJob, backend: Backend) -> PlainWords | NativeWords:
    """Count the job's words, on the engine that the backend runs on."""
    if hasattr(backend, "cutter"):  # importing the plain engine's class would import regex
        return PlainWords(job, backend)
    from tokenry_bpe._train.native import NativeWords

    return NativeWords(job, backend)


def learn_merges(
    job: TrainingJob,
    draft: TokenizerJson,
    words: PlainWords | NativeWords,
    vocab: Mapping[str, int],
    merges: list[Any],
    wanted: int,
    is_welcome: Callable[[str], bool] | None = None,
) -> list[Learned]:
    """Go on from a vocabulary and its merges, and return up to `wanted` tokens."""
    first_id = max(vocab.values()) + 1
    names = [""] * first_id
    for name, token_id in vocab.items():
        names[token_id] = name
    taken, fallbacks = {*vocab, *draft.fixed()}, frozenset(draft.fallbacks())
    # As in `tokenizers`, a token stays below the limit, unless it is just two letters.
    longest = max((job.max_token_length or MAX_TOKEN_BYTES) - 1, 2)
    surely_fits = min(longest, MAX_TOKEN_BYTES // 4)

    learned: list[Learned] = []
    pairs = words.pairs(backend_for(draft, vocab, merges), first_id, job.min_frequency, wanted)
    while len(learned) < wanted and (offered := pairs.offer()):
        left_id, right_id, frequency = offered
        left, right = names[left_id], names[right_id]
        name = left + right.removeprefix(draft.prefix)
        # A fallback stands for other text than its name, and no merge may make a special token.
        if name in taken or left in fallbacks or right in fallbacks:
            continue
        if len(name) > surely_fits and (
            len(draft.bare(name)) > longest or len(name.encode()) > MAX_TOKEN_BYTES
        ):
            continue
        if is_welcome is None or is_welcome(name):
            pairs.merge()
            names.append(name)
            taken.add(name)
            learned.append((name, frequency, (left, right)))
            if len(learned) % _MERGES_PER_REPORT == 0:
                job.report("merging", len(learned), wanted)
    job.report("merging", len(learned), wanted)
    return learned
