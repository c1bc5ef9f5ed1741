"""The trainer `hf`: WordPiece, Unigram, and BPE for pipelines that only `tokenizers` runs."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from itertools import chain, repeat, starmap
from typing import Any

from tokenry.plugin import DeclinedError, OptionError, Trainer, TrainingJob, require
from tokenry_pretrained import TokenizerJson

_METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
_LONGEST_UNIGRAM = 16  # the library's own default
# The library adds its probabilities up in an order that differs from run to run.
_STABLE_DIGITS = 3
# And it scores each letter that it did not learn this much above the last, in such an order too.
_LETTER_STEP = 1e-4


def count_words(job: TrainingJob) -> dict[bytes, int]:
    """Count the words that `train` would."""
    return _count(job, _draft(job))


def train(job: TrainingJob) -> dict[str, bytes]:
    """Count the words here, within the job's cap, and let the library learn from those."""
    draft = _draft(job)
    if job.algorithm == "unigram" and job.min_frequency > 1:
        raise OptionError("Unigram has no min_frequency. Leave it out.")
    job.check_size(len(draft.first_tokens([])))
    words = {word.decode(): count for word, count in _count(job, draft).items()}
    tokens = draft.first_tokens(words)
    job.check_size(len(tokens))
    job.report("learning from distinct words", len(words), 0)
    if job.algorithm == "unigram":
        return draft.finish(_scores(job, draft, words, tokens))

    options = {
        "vocab_size": job.size,
        # Left to itself, the library numbers letters such as "##a" in an order that differs from
        # run to run, and ties between merges go by those numbers.
        "special_tokens": tokens,
        "min_frequency": job.min_frequency,
        "max_token_length": job.max_token_length,
        "continuing_subword_prefix": draft.prefix,
        "end_of_word_suffix": draft.suffix,
    }
    # A WordPiece vocabulary is that of BPE, without the merges.
    model = job.run_apart(_learn, "BPE", words, options)
    return draft.finish(model["vocab"], model["merges"])


def _draft(job: TrainingJob) -> TokenizerJson:
    model: dict[str, Any]
    if job.files:
        draft = TokenizerJson.read(job.files)
    elif job.algorithm == "wordpiece":
        model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
        draft = TokenizerJson(
            {**model, "max_input_chars_per_word": 100},
            pre_tokenizer={"type": "BertPreTokenizer"},
            decoder={"type": "WordPiece", "prefix": "##", "cleanup": False},
        )
    elif job.algorithm == "unigram":
        model = {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0.0]], "byte_fallback": False}
        draft = TokenizerJson(model, pre_tokenizer=_METASPACE, decoder=_METASPACE)
    else:
        raise DeclinedError(f"it has no pipeline of its own for {job.algorithm}")
    if draft.model["type"] not in ("BPE", "WordPiece", "Unigram"):
        raise DeclinedError(f"its model is {draft.model['type']}")
    draft.restart(job.special_tokens)
    return draft


def _count(job: TrainingJob, draft: TokenizerJson) -> dict[bytes, int]:
    require("tokenizers", "0.23", below="1")
    from tokenizers import Tokenizer

    empty = {"type": "BPE", "vocab": {}, "merges": []}
    library = Tokenizer.from_buffer(draft.pipeline(empty).to_json())
    normalizer, splitter = library.normalizer, library.pre_tokenizer

    def split(text: str) -> Iterable[bytes]:
        text = normalizer.normalize_str(text) if normalizer else text
        pieces = splitter.pre_tokenize_str(text) if splitter else [(text, None)]
        return [piece.encode() for piece, _ in pieces if piece]

    return job.count_words(split)


def _scores(
    job: TrainingJob, draft: TokenizerJson, words: Mapping[str, int], tokens: list[str]
) -> dict[str, float]:
    """Return a Unigram vocabulary: the fixed tokens, then the rest from the likeliest on."""
    fixed = draft.fixed()
    letters = tokens[len(fixed) :]
    options = {
        "vocab_size": job.size - len(fixed),
        "initial_alphabet": letters,
        "max_piece_length": job.max_token_length or _LONGEST_UNIGRAM,
    }
    learned = job.run_apart(_learn, "Unigram", words, options)["vocab"] if words else []
    scores = {name: round(score, _STABLE_DIGITS) for name, score in learned}
    longer = sorted(scores.keys() - {*tokens}, key=lambda name: (-scores[name], name))
    kept = {name: scores[name] for name in longer[: job.size - len(tokens)]}
    lowest = min(scores.values(), default=0.0)
    learnt_from = lowest + _LETTER_STEP * len(letters) + 10**-_STABLE_DIGITS
    for letter in letters:
        score = scores.get(letter, lowest)
        kept[letter] = score if score > learnt_from else lowest
    return dict.fromkeys(fixed, 0.0) | dict(sorted(kept.items(), key=lambda it: (-it[1], it[0])))


def _learn(kind: str, words: Mapping[str, int], options: dict[str, Any]) -> Any:
    """Return the model that the library trains on words that are already split."""
    from tokenizers import Tokenizer, models, trainers

    given = {key: value for key, value in options.items() if value not in (None, "")}
    trainer: Any = trainers.BpeTrainer if kind == "BPE" else trainers.UnigramTrainer
    library = Tokenizer(getattr(models, kind)())
    # It takes no counts, so each word comes as often as it occurred.
    occurrences = chain.from_iterable(starmap(repeat, words.items()))
    library.train_from_iterator(occurrences, trainer(show_progress=False, **given))
    return json.loads(library.to_str())["model"]


TRAINER = Trainer("hf", train, count_words)
