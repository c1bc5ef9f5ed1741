"""Going on from a BPE vocabulary.

The new merges rank after all old ones and make only new tokens. A text is therefore first encoded
as it always was, and its ids change only where a new merge then joins two of them.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping

from tokenry.plugin import TrainingJob, name_to_bytes
from tokenry_bpe._train.learn import Learned, backend_for, learn_merges, read_bpe, read_words
from tokenry_pretrained import TokenizerJson


def extend(job: TrainingJob) -> dict[str, bytes]:
    """Add the most frequent merges, and letters that the alphabet lacks."""
    draft = read_bpe(job)
    vocab, merges = draft.model["vocab"], draft.model["merges"]
    wanted = job.size - job.old_size
    is_welcome = _in_scripts(draft, job)
    between_added = job._replace(batches=_between_added_tokens(job, draft))
    words = read_words(between_added, backend_for(draft, vocab, merges))

    letters: list[Learned] = []
    if not draft.byte_level:
        missing = _missing_letters(draft, words.counts(), {*vocab, *draft.added()})
        for letter, frequency in sorted(missing.items()):
            if frequency >= job.min_frequency and is_welcome(letter):
                letters.append((letter, frequency, None))
    spelling = vocab | _ids_from(job.old_size, letters)
    merged = learn_merges(job, draft, words, spelling, merges, wanted, is_welcome)
    # The sort is stable, and no token is more frequent than its parts, so these come before it.
    learned = sorted([*letters, *merged], key=lambda token: -token[1])[:wanted]

    # `tokenizers` would renumber an added token outside the model, to follow the new tokens.
    added = {token["content"]: token["id"] for token in draft.head["added_tokens"]}
    new_merges = [parts for _, _, parts in learned if parts]
    return draft.finish(vocab | added | _ids_from(job.old_size, learned), merges + new_merges)


def old_ids(job: TrainingJob) -> dict[int, list[int]]:
    """Undo the merges of each id from `old_size` on."""
    draft = read_bpe(job)
    vocab = draft.model["vocab"]
    parts_of = {
        left + right[len(draft.prefix) :]: (left, right) for left, right in draft.model["merges"]
    }
    found: dict[int, list[int]] = {}
    for token_id, name in sorted((i, name) for name, i in vocab.items() if i >= job.old_size):
        found[token_id] = []
        for part in parts_of.get(name) or _fallback(draft, name):
            found[token_id] += found.get(vocab[part], [vocab[part]])
    return found


def _fallback(draft: TokenizerJson, letter: str) -> list[str]:
    """Return what stood for a letter before it had a token."""
    if draft.model.get("byte_fallback"):
        return [f"<0x{byte:02X}>" for byte in letter.encode()]
    return draft.fallbacks()


def _ids_from(first_id: int, tokens: list[Learned]) -> dict[str, int]:
    return {name: token_id for token_id, (name, _, _) in enumerate(tokens, first_id)}


def _in_scripts(draft: TokenizerJson, job: TrainingJob) -> Callable[[str], bool]:
    if job.scripts is None:
        return lambda name: True
    from tokenry_bpe._train.scripts import Scripts

    scripts = Scripts(job.scripts)
    if draft.byte_level:
        return lambda name: scripts.need(name_to_bytes(draft.bare(name)) or b"")
    return lambda name: scripts.need(draft.bare(name).encode())


def _between_added_tokens(job: TrainingJob, draft: TokenizerJson) -> Iterator[list[str]]:
    """Leave the added tokens out of the texts, since no merge ever sees them."""
    longest_first = sorted(draft.added(), key=len, reverse=True)
    added = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
    for batch in job.batches:
        assert isinstance(batch, list)
        yield [part for text in batch for part in added.split(text) if part]


def _missing_letters(
    draft: TokenizerJson, words: Mapping[bytes, int], known: Collection[str]
) -> Counter[str]:
    missing: Counter[str] = Counter()
    for word, count in words.items():
        for letter in draft.letters(word.decode()):
            if letter not in known:
                missing[letter] += count
    return missing
