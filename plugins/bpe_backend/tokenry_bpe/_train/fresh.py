"""Training a new vocabulary: count the words, choose the alphabet, and learn longer tokens."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tokenry.plugin import DeclinedError, OptionError, TrainingJob
from tokenry_bpe._patterns import CL100K, GPT2, O200K, R50K, UnsupportedPattern, pattern_step
from tokenry_bpe._train.alphabet import apply_fallback_options, first_tokens, kept_tokens
from tokenry_bpe._train.learn import MAX_WORD_BYTES, Words, learn_merges, numbered, read_words
from tokenry_bpe._train.unigram import learn_scores
from tokenry_pretrained import TokenizerJson

_BYTE_LEVEL = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}
# tiktoken's own spellings, as `tokenizer.json` has to write them.
_FROM_TIKTOKEN = {R50K: GPT2, CL100K: CL100K.replace("{1,3}+", "{1,3}")}
# The share of a text that may lie in words which are too long for WordPiece to spell.
_MAX_SHARE_TOO_LONG = 0.01
_WORD_LIMIT = "max_input_chars_per_word"


def train(job: TrainingJob) -> dict[str, bytes]:
    """Number the special tokens, then the alphabet, then what was learnt, as `tokenizers` does."""
    document = _open(job)
    # Before any text is read, so that a size that is too small for any text fails at once.
    job.check_size(len({*document.first_tokens([]), *kept_tokens(job)}))
    words = _read_words(job, document)
    if document.model["type"] == "WordPiece":
        _admit_long_words(document, words)
    words.cut(MAX_WORD_BYTES)

    tokens = first_tokens(job, document, words)
    job.check_size(len(tokens), ", or lower character_coverage")
    is_allowed = _token_test(job)
    if document.model["type"] == "Unigram":
        return document.finish(learn_scores(job, document, words, tokens, is_allowed))
    # A WordPiece vocabulary is that of BPE, without the merges.
    wanted = job.size - len(tokens)
    learned = learn_merges(job, document, words, numbered(tokens), [], wanted, is_allowed)
    tokens += [token.name for token in learned]
    return document.finish(numbered(tokens), [token.parts for token in learned])


def count_words(job: TrainingJob) -> dict[bytes, int]:
    """Count the words that `train` would."""
    return _read_words(job, _open(job)).counts()


def _open(job: TrainingJob) -> TokenizerJson:
    """Return the tokenizer whose vocabulary is to be replaced, or decline the job."""
    if job.algorithm not in ("bpe", "wordpiece", "unigram"):
        raise DeclinedError("it trains only BPE, WordPiece and Unigram")
    if job.files or job.algorithm != "bpe":
        document = TokenizerJson.read(job.files)
    else:
        document = _byte_level(job.pattern)
    if document.byte_level and job.algorithm != "bpe" and job.split is None:
        raise DeclinedError(f"it does not run {document.model['type']} over bytes")
    document.restart(job.special_tokens)
    apply_fallback_options(job, document)
    return document


def _byte_level(pattern: str | None) -> TokenizerJson:
    source = O200K if pattern is None else _FROM_TIKTOKEN.get(pattern, pattern)
    try:
        pattern_step(source, oniguruma=True, keep_unmatched=True)
    except UnsupportedPattern as error:
        raise OptionError(
            f"The pattern {pattern!r:.80} cannot be used: {error}. "
            "Rewrite it in the syntax that docs/bpe.md lists."
        ) from None
    split = {"type": "Split", "pattern": {"Regex": source}, "behavior": "Isolated", "invert": False}
    return TokenizerJson(
        {"type": "BPE", "vocab": {}, "merges": []},
        pre_tokenizer={"type": "Sequence", "pretokenizers": [split, _BYTE_LEVEL]},
        decoder=_BYTE_LEVEL,
    )


def _read_words(job: TrainingJob, document: TokenizerJson) -> Words:
    # The words do not depend on the vocabulary, so any will do.
    vocab = numbered(document.first_tokens(["a"]))
    if not document.byte_level:
        sample = read_words(job._replace(batches=[["a b"]]), document, vocab, []).counts()
        job = job._replace(batches=_checked(job.batches, keeps_spaces=b" " in b"".join(sample)))
    return read_words(job, document, vocab, [])


def _checked(batches: Iterable[Any], keeps_spaces: bool) -> Iterator[Any]:
    """Refuse words that were counted for byte-level BPE, since these would never occur."""
    for batch in batches:
        if not isinstance(batch, list):
            lines = b"\n".join([b"", *batch])
            is_text = lines.decode(errors="replace").encode() == lines
            if not is_text or (b"\n " in lines and not keeps_spaces):
                raise OptionError(
                    "These words were counted for another kind of tokenizer. Give count_words "
                    "the same algorithm, like, byte_fallback and character_coverage as train."
                )
        yield batch


def _admit_long_words(document: TokenizerJson, words: Words) -> None:
    """Raise the length from which a word is unknown, if text without spaces would be lost."""
    characters = {length: length * count for length, count in words.lengths().items()}
    allowance = _MAX_SHARE_TOO_LONG * sum(characters.values())
    limit = document.model.get(_WORD_LIMIT, 100)
    if sum(amount for length, amount in characters.items() if length > limit) > allowance:
        # With room for words that are longer than any here.
        document.model[_WORD_LIMIT] = 2 * max(characters)


def _token_test(job: TrainingJob) -> Callable[[str], bool] | None:
    if job.rules is None:
        return None
    from tokenry_bpe._train.rules import RuleChecker  # imports regex, which is slow

    rules = job.rules
    if job.max_token_length is not None:
        rules = rules._replace(max_length=job.max_token_length)
    return RuleChecker(rules).allows
