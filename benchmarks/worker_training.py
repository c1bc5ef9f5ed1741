"""The measurement of `suites_training.py`, in a fresh process like those of `worker.py`.

Each trainer streams the same file and treats each line as a text, because gigabpe can do no other.
"""

import io
import json
import os
import time
import warnings
import zlib
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from worker import Figures, Job, resident, serve, timed

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def _lines(path: str) -> Iterator[str]:
    with open(path, encoding="utf-8", newline="\n") as file:
        yield from file


def _tokenizers(library: Any, path: str, size: int) -> Any:
    tokenizer = library.Tokenizer(library.models.BPE())
    tokenizer.pre_tokenizer = library.pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = library.trainers.BpeTrainer(
        vocab_size=size,
        initial_alphabet=library.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train([path], trainer)
    return tokenizer


_TRAINERS: dict[str, Callable[[Any, str, int], Any]] = {
    "tokenry": lambda lib, path, size: lib.train(_lines(path), size, pattern=GPT2),
    "tokenry-o200k": lambda lib, path, size: lib.train(_lines(path), size),
    "tokenizers-0.23": _tokenizers,
    "gigabpe": lambda lib, path, size: lib.train_bpe([path], size, pretokenizer="bytelevel"),
    "gigatoken": lambda lib, path, size: lib.train_bpe(path, size, []),
    "ffbpe": lambda lib, path, size: lib.train_bpe(_lines(path), vocab_size=size),
    "rustbpe": lambda lib, path, size: lib.Tokenizer().train_from_iterator(
        _lines(path), size, pattern=GPT2
    ),
}
# The others break ties, or treat the ends of lines, in ways of their own.
_MERGES: dict[str, Callable[[Any], Any]] = {
    "tokenry": lambda tok: json.loads(tok.to_files()["tokenizer.json"])["model"]["merges"],
    "tokenizers-0.23": lambda tok: json.loads(tok.to_str())["model"]["merges"],
    "gigabpe": lambda result: result[1],
}


def train(job: Job) -> Figures:
    name = job["library"]
    library = import_module(name.partition("-")[0])
    # Some import their parts only when they are first called.
    with warnings.catch_warnings(action="ignore"):
        _TRAINERS[name](library, __file__, 300)
    started = time.process_time()
    seconds, result = timed(lambda: _TRAINERS[name](library, job["input"], job["vocab_size"]))
    busy, peak = time.process_time() - started, resident("VmHWM")
    sums = None
    if name in _MERGES:
        # gigabpe's alphabet has only the bytes that occur, which leaves it room for more merges.
        merges = _MERGES[name](result)[: job["vocab_size"] - 256]
        sums = [zlib.crc32(json.dumps(merges).encode())]
    return {"seconds": (seconds, sums), "cpu": (busy, None), "memory": (peak, None)}


Counter = Callable[[list[str]], int]


def _bare_lines(path: str) -> Iterator[str]:
    return (line.removesuffix("\n") for line in _lines(path))


def _ours(library: Any, job: Job) -> Counter:
    options = {"algorithm": job["algorithm"], "threads": 1}
    tok = library.train(_bare_lines(job["input"]), job["vocab_size"], **options)
    return lambda texts: len(tok.encode_batch(texts, parse_special=False).ids)


def _sentencepiece(library: Any, job: Job) -> Counter:
    model = io.BytesIO()
    library.SentencePieceTrainer.train(
        sentence_iterator=_bare_lines(job["input"]),
        model_writer=model,
        model_type=job["algorithm"].removeprefix("char_"),
        vocab_size=job["vocab_size"],
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        # Its own rules for scripts and numbers would make its vocabulary compress less.
        split_by_unicode_script=False,
        split_by_number=False,
        num_threads=1,
        minloglevel=2,
    )
    processor = library.SentencePieceProcessor(model_proto=model.getvalue())
    return lambda texts: sum(map(len, processor.encode(texts)))


def _hugging_face(library: Any, job: Job) -> Counter:
    models, trainers, steps = library.models, library.trainers, library.pre_tokenizers
    options = {"vocab_size": job["vocab_size"], "special_tokens": ["<unk>"], "show_progress": False}
    if job["algorithm"] == "wordpiece":
        model, trainer = models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer(**options)
    elif job["algorithm"] == "unigram":
        model, trainer = models.Unigram(), trainers.UnigramTrainer(unk_token="<unk>", **options)
    else:
        model = models.BPE(unk_token="<unk>", fuse_unk=True)
        trainer = trainers.BpeTrainer(**options)
    tokenizer = library.Tokenizer(model)
    if job["algorithm"] == "wordpiece":
        tokenizer.pre_tokenizer = steps.BertPreTokenizer()
    else:
        # Metaspace's own prefix would swallow a line's first space.
        tokenizer.normalizer = library.normalizers.Prepend("▁")
        tokenizer.pre_tokenizer = steps.Metaspace(prepend_scheme="never")
    tokenizer.train_from_iterator(_bare_lines(job["input"]), trainer)
    return lambda texts: sum(map(len, tokenizer.encode_batch_fast(texts)))


def train_algorithm(job: Job) -> Figures:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    name = job["library"].partition("-")[0]
    learn = {"tokenry": _ours, "sentencepiece": _sentencepiece, "tokenizers": _hugging_face}[name]
    library = import_module(name)
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):  # a small sample may not fill the vocabulary
        count = learn(library, job)
    busy, peak = time.process_time() - started, resident("VmHWM")
    tokens = count(list(_bare_lines(job["held_out"])))
    return {"cpu": (busy, None), "memory": (peak, None), "tokens": (tokens / 1000, None)}


if __name__ == "__main__":
    serve(train, train_algorithm)
