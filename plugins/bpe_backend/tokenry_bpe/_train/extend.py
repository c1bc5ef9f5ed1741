"""Going on from a BPE vocabulary.

The new merges rank after all old ones and make only new tokens. A text is therefore first encoded
as it always was, and its ids change only where a new merge then joins two of them.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator

from tokenry.plugin import DeclinedError, TrainingJob, name_to_bytes
from tokenry_bpe._train.alphabet import letter_name
from tokenry_bpe._train.learn import (
    MAX_WORD_BYTES,
    Learned,
    Words,
    learn_merges,
    numbered,
    read_words,
)
from tokenry_pretrained import TokenizerJson


def extend(job: TrainingJob) -> dict[str, bytes]:
    """Add the most frequent merges, and letters that the alphabet lacks."""
    document = _read_bpe(job)
    vocab, merges = document.model["vocab"], document.model["merges"]
    wanted = job.size - job.old_size
    is_allowed = _in_scripts(document, job)
    between_added = job._replace(batches=_between_added_tokens(job, document))
    words = read_words(between_added, document, vocab, merges)
    words.cut(MAX_WORD_BYTES)

    letters: list[Learned] = []
    if not document.byte_level:
        missing = _missing_letters(document, words, {*vocab, *document.added()})
        for letter, frequency in sorted(missing.items()):
            if frequency >= job.min_frequency and is_allowed(letter):
                letters.append(Learned(letter, frequency))
    spelling = vocab | _ids_from(job.old_size, letters)
    merged = learn_merges(job, document, words, spelling, merges, wanted, is_allowed)
    # The sort is stable, and no token is more frequent than its parts, so these come before it.
    learned = sorted([*letters, *merged], key=lambda token: -token.frequency)[:wanted]

    # `tokenizers` would renumber an added token outside the model, to follow the new tokens.
    added = {token["content"]: token["id"] for token in document.head["added_tokens"]}
    new_merges = [token.parts for token in learned if token.parts]
    return document.finish(vocab | added | _ids_from(job.old_size, learned), merges + new_merges)


def old_ids(job: TrainingJob) -> dict[int, list[int]]:
    """Undo the merges of each id from `old_size` on."""
    document = _read_bpe(job)
    vocab = document.model["vocab"]
    parts_of = {
        left + right[len(document.prefix) :]: (left, right)
        for left, right in document.model["merges"]
    }
    found: dict[int, list[int]] = {}
    for token_id, name in sorted((i, name) for name, i in vocab.items() if i >= job.old_size):
        found[token_id] = []
        for part in parts_of.get(name) or _fallback(document, name):
            found[token_id] += found.get(vocab[part], [vocab[part]])
    return found


def _read_bpe(job: TrainingJob) -> TokenizerJson:
    document = TokenizerJson.read(job.files)
    if document.model["type"] != "BPE":
        raise DeclinedError(f"its model is {document.model['type']}, not BPE")
    return document


def _fallback(document: TokenizerJson, letter: str) -> list[str]:
    """Return what stood for a letter before it had a token."""
    if document.model.get("byte_fallback"):
        return [f"<0x{byte:02X}>" for byte in letter.encode()]
    return document.fallbacks()


def _ids_from(first_id: int, tokens: list[Learned]) -> dict[str, int]:
    return numbered((token.name for token in tokens), first_id)


def _in_scripts(document: TokenizerJson, job: TrainingJob) -> Callable[[str], bool]:
    if job.scripts is None:
        return lambda name: True
    from tokenry_bpe._train.scripts import Scripts

    scripts = Scripts(job.scripts)
    if document.byte_level:
        return lambda name: scripts.need(name_to_bytes(document.bare(name)) or b"")
    return lambda name: scripts.need(document.bare(name).encode())


def _between_added_tokens(job: TrainingJob, document: TokenizerJson) -> Iterator[list[str]]:
    """Leave the added tokens out of the texts, since no merge ever sees them."""
    longest_first = sorted(document.added(), key=len, reverse=True)
    added = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
    for batch in job.batches:
        assert isinstance(batch, list)
        yield [part for text in batch for part in added.split(text) if part]


def _missing_letters(document: TokenizerJson, words: Words, known: Collection[str]) -> Counter[str]:
    missing: Counter[str] = Counter()
    for letter, count in words.letters().items():
        if (name := letter_name(document, *letter)) not in known:
            missing[name] += count
    return missing
