"""`.model` files and sampling on our engines, beside sentencepiece and `tokenizers`."""

import gc
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness import Bench, Figure
from libraries import Files, cores
from models import HUB_IDS
from report import Table
from texts import head
from texts import lines as lines_of

ALPHA = DROPOUT = 0.1
# A call gets a library's tokenizer, fresh so that no cache of ours is warm, and returns its work.
Entrant = Callable[[], Callable[[], Any]]


def sentencepiece_models(bench: Bench) -> Iterator[Table]:
    size = bench.megabytes(16)
    about = (
        f"{size:g} MB of documents, an eighth of that as lines, and an eighth again to sample. "
        "No cache is warm."
    )
    batch, line, sampling = (
        Table(title, f"{note} {about}", "tokenry", ["sentencepiece", "tokenizers"])
        for title, note in (
            ("A batch from a .model file, MB/s", "Documents, on every core, to buffers of ids."),
            ("A line from a .model file, MB/s", "One call for each line, to lists of ids."),
            ("Sampling, MB/s", f"A batch of lines, with alpha or dropout {ALPHA}."),
        )
    )
    for label, files, texts in bench.cells("t5", "xlmr", "mistral"):
        model = _model_file(files)
        documents = head(texts, size)
        batch.add(label, _race(bench, documents, _batch_entrants(model, documents)), 3)
        lines = head(lines_of(documents), size / 8)
        line.add(label, _race(bench, lines, _line_entrants(model, lines)), 2)
        lines = head(lines, size / 64)
        entrants = _sampling_entrants(model, files, lines)
        sampling.add(label, _race(bench, lines, entrants, checks=False), 2)
    yield from (batch, line, sampling)


def _model_file(files: Files) -> str:
    if files["name"] == "mistral":
        return str(Path(find_spec("mistral_common").origin).parent / "data" / "tokenizer.model.v1")
    from huggingface_hub import hf_hub_download

    return files.get("proto") or hf_hub_download(HUB_IDS["xlmr"], "sentencepiece.bpe.model")


def _race(
    bench: Bench, texts: list[str], entrants: dict[str, Entrant], checks: bool = True
) -> dict[str, Figure]:
    """Time the entrants in turns, and compare our ids with sentencepiece's."""
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    figures = {name: Figure() for name in bench.libraries(*entrants)}
    rows = {}
    for _ in range(bench.runs):
        for name, figure in figures.items():
            work = entrants[name]()
            # As `timeit` does, so that no entrant pays for collecting another's lists.
            gc.disable()
            start = time.perf_counter()
            rows[name] = work()
            figure.runs.append(megabytes / (time.perf_counter() - start))
            gc.enable()
    if checks and rows.keys() >= {"tokenry", "sentencepiece"}:
        pairs = zip(rows["tokenry"], rows["sentencepiece"], strict=True)
        figures["tokenry"].wrong = sum(ours != list(theirs) for ours, theirs in pairs)
        figures["tokenry"].checked = len(texts)
    return figures


def _ours(model: str) -> Any:
    from tokenry import get_tokenizer

    return get_tokenizer(model)


def _library(model: str) -> Any:
    import sentencepiece

    return sentencepiece.SentencePieceProcessor(model_file=model)


def _batch_entrants(model: str, texts: list[str]) -> dict[str, Entrant]:
    return {
        "tokenry": lambda: partial(_ours(model).encode_batch, texts, parse_special=False),
        "sentencepiece": lambda: partial(
            _library(model).encode, texts, num_threads=cores(), return_type="numpy"
        ),
    }


def _line_entrants(model: str, lines: list[str]) -> dict[str, Entrant]:
    def ours() -> Callable[[], Any]:
        encode = _ours(model).encode
        return lambda: [encode(line, parse_special=False) for line in lines]

    def theirs() -> Callable[[], Any]:
        encode = _library(model).encode
        return lambda: [encode(line) for line in lines]

    return {"tokenry": ours, "sentencepiece": theirs}


def _sampling_entrants(model: str, files: Files, lines: list[str]) -> dict[str, Entrant]:
    def ours() -> Callable[[], Any]:
        tok = _ours(model)
        strength = {"dropout": DROPOUT} if tok.backend == "bpe" else {"alpha": ALPHA}
        sampler = tok.with_sampling(**strength)
        return partial(sampler.encode_batch, lines, parse_special=False)

    def library() -> Callable[[], Any]:
        options = {"enable_sampling": True, "alpha": ALPHA, "nbest_size": -1}
        return partial(_library(model).encode, lines, num_threads=cores(), **options)

    def rust() -> Callable[[], Any]:
        import tokenizers

        tok = tokenizers.Tokenizer.from_file(files["json"])
        if isinstance(tok.model, tokenizers.models.BPE):
            tok.model.dropout = DROPOUT
        else:
            tok.model.alpha = ALPHA
        return partial(tok.encode_batch_fast, lines, add_special_tokens=False)

    return {"tokenry": ours, "sentencepiece": library, "tokenizers": rust}
