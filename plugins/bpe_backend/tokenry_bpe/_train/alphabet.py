"""The tokens that a vocabulary starts from, and what stands for the characters that it lacks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from tokenry.plugin import OptionError, TrainingJob
from tokenry_bpe._train.learn import SPACE_MARK, Words
from tokenry_pretrained import TokenizerJson

# The characters in the names of the byte tokens, such as "<0x4F>".
_BYTE_NAME_CHARACTERS = "<x>0123456789ABCDEF"


def apply_fallback_options(job: TrainingJob, document: TokenizerJson) -> None:
    """Turn on byte fallback if it is asked for, and refuse what the model cannot do."""
    drops_characters = job.character_coverage < 1
    if document.byte_level and (job.byte_fallback or drops_characters):
        raise OptionError(
            "A byte-level tokenizer spells every character already. "
            "Leave out byte_fallback and character_coverage."
        )
    if job.byte_fallback and not document.model.get("byte_fallback"):
        decoder = document.head.get("decoder")
        if job.algorithm == "wordpiece" or document.prefix or document.suffix or not decoder:
            raise OptionError(
                "byte_fallback needs Unigram or character BPE that marks spaces, and not the "
                "starts or ends of words as WordPiece does. Leave it out, or change the algorithm."
            )
        document.model["byte_fallback"] = True
        steps = decoder["decoders"] if decoder["type"] == "Sequence" else [decoder]
        # Bytes have to be read before the tokens are joined.
        at = steps.index({"type": "Fuse"}) if {"type": "Fuse"} in steps else 0
        steps.insert(at, {"type": "ByteFallback"})
        document.head["decoder"] = {"type": "Sequence", "decoders": steps}
    if drops_characters and not document.fallbacks():
        raise OptionError(
            "The tokenizer has no unknown token, so character_coverage would drop text. "
            "Leave it out, or add byte_fallback."
        )


def kept_tokens(job: TrainingJob) -> list[str]:
    """Return the tokens that the author of the original model chose, and no text taught."""
    return list(job.rules.kept) if job.rules else []


def first_tokens(job: TrainingJob, document: TokenizerJson, words: Words) -> list[str]:
    """Return the tokens that no text teaches, and then the alphabet."""
    if document.byte_level:
        return document.first_tokens([])
    frequencies: Counter[str] = Counter()
    letters = words.letters()
    for (character, _, _), count in letters.items():
        frequencies[character] += count

    characters = covering(frequencies, job.character_coverage)
    if SPACE_MARK in frequencies:
        characters.add(SPACE_MARK)  # as bytes, it would not decode to a space
    if document.model.get("byte_fallback"):
        characters.discard("\0")  # a `.model` file can hold it only as a byte
    if job.algorithm == "unigram" and document.model.get("byte_fallback"):
        # Without another spelling, the search would take the text "<0x41>" for a byte.
        characters.update(_BYTE_NAME_CHARACTERS)
    marked = {letter_name(document, *letter) for letter in letters if letter[0] in characters}
    tokens = [*document.fixed(), *kept_tokens(job), *sorted(characters), *sorted(marked)]
    return list(dict.fromkeys(tokens))


def letter_name(document: TokenizerJson, character: str, is_first: bool, is_last: bool) -> str:
    """Return a character with the marks of its place in a word, such as BERT's "##a"."""
    prefix = "" if is_first else document.prefix
    suffix = document.suffix if is_last else ""
    return prefix + character + suffix


def covering(frequencies: Mapping[str, int], share: float) -> set[str]:
    """Return the fewest characters that make up this share of the text.

    >>> sorted(covering({"a": 90, "b": 9, "c": 1}, 0.95))
    ['a', 'b']
    """
    uncovered = sum(frequencies.values())
    allowance = (1 - share) * uncovered
    chosen = set()
    for character in sorted(frequencies, key=lambda key: (-frequencies[key], key)):
        if uncovered <= allowance:
            break
        chosen.add(character)
        uncovered -= frequencies[character]
    return chosen
