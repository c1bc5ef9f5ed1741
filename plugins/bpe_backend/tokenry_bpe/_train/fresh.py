"""Training a BPE vocabulary from its alphabet."""

from __future__ import annotations

from tokenry.plugin import Backend, DeclinedError, OptionError, TrainingJob
from tokenry_bpe._patterns import CL100K, GPT2, O200K, R50K, UnsupportedPattern, pattern_step
from tokenry_bpe._train.learn import backend_for, learn_merges, read_bpe, read_words
from tokenry_pretrained import TokenizerJson

_BYTE_LEVEL = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}
# tiktoken's own spellings, as `tokenizer.json` has to write them.
_FROM_TIKTOKEN = {R50K: GPT2, CL100K: CL100K.replace("{1,3}+", "{1,3}")}


def train(job: TrainingJob) -> dict[str, bytes]:
    """Number the special tokens, then the alphabet, then each merge, as `tokenizers` does."""
    draft = _draft(job)
    # Before any text is read, so that a size that is too small for any text fails at once.
    tokens = draft.first_tokens([])
    job.check_size(len(tokens))
    words = read_words(job, _splitter(draft))
    if not draft.byte_level:
        tokens = draft.first_tokens(map(bytes.decode, words.counts()))
        job.check_size(len(tokens))
    alphabet = _numbered(tokens)
    learned = learn_merges(job, draft, words, alphabet, [], job.size - len(tokens))
    tokens += [name for name, _, _ in learned]
    return draft.finish(_numbered(tokens), [parts for _, _, parts in learned])


def count_words(job: TrainingJob) -> dict[bytes, int]:
    """Count the words that `train` would."""
    return read_words(job, _splitter(_draft(job))).counts()


def _draft(job: TrainingJob) -> TokenizerJson:
    if job.algorithm != "bpe":
        raise DeclinedError("it trains only BPE")
    draft = read_bpe(job) if job.files else _byte_level(job.pattern)
    draft.restart(job.special_tokens)
    return draft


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


def _splitter(draft: TokenizerJson) -> Backend:
    """Return a backend that splits as the result will. Any vocabulary does for that."""
    return backend_for(draft, _numbered(draft.first_tokens(["a"])), [])


def _numbered(tokens: list[str]) -> dict[str, int]:
    return {name: token_id for token_id, name in enumerate(tokens)}
