"""Finding the trainer for a job, and the form of a tokenizer that it takes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

from tokenry import (
    ConversionError,
    DeclinedError,
    MissingPluginError,
    OptionError,
    Tokenizer,
    UnsupportedFeatureError,
    from_files,
)
from tokenry.plugin import Trainer, TrainingJob, collect, install_hint, registry

# Our trainers for each algorithm. An extra of the same name installs each.
_SHIPPED = {"bpe": ["bpe"], "wordpiece": ["hf"], "unigram": ["hf", "sentencepiece"]}


def dispatch(action: str, job: TrainingJob, tok: Tokenizer | None, choice: str | None) -> Any:
    """Return what the first trainer makes of a job. `action` names a field of `Trainer`."""
    reasons: list[str] = []
    installed: list[str] = []
    ours = ["bpe"]
    for files in _forms(tok, reasons):
        attempt = job._replace(files=files)
        if action in ("train", "count_words"):
            attempt = attempt._replace(algorithm=_algorithm(files, job.algorithm))
            ours = _SHIPPED.get(attempt.algorithm or "", [])
        installed = []
        for trainer in _trainers(reasons):
            installed.append(trainer.name)
            work = getattr(trainer, action)
            if work is not None and choice in (None, trainer.name):
                try:
                    return work(attempt)
                except DeclinedError as error:
                    reasons.append(f"The trainer {trainer.name} declines: {error}.")

    what = f"{action} for {tok.name!r}" if tok else f"{action} with the algorithm {job.algorithm!r}"
    why = "".join(f" {reason}" for reason in dict.fromkeys(reasons)) + registry().failure_notes()
    if choice is not None and choice not in chain(installed, *_SHIPPED.values()):
        raise OptionError(f"There is no trainer {choice!r}, only {installed}.{why}")
    if missing := [name for name in ([choice] if choice else ours) if name not in installed]:
        extras = " or ".join(f"`{name}`" for name in missing)
        raise MissingPluginError(
            f"{what} needs the extra {extras}.{why} {install_hint(missing[0])}"
        )
    if tok is None and not ours:
        raise OptionError(f"There is no algorithm {job.algorithm!r}, only {[*_SHIPPED]}.{why}")
    raise UnsupportedFeatureError(f"No trainer can do {what}.{why}")


def _trainers(reasons: list[str]) -> Iterator[Trainer]:
    """Yield ours first."""
    for trainer in collect("tokenry_trainers"):
        if isinstance(trainer, Trainer):
            yield trainer
        else:
            reasons.append(f"A plugin offers {trainer!r:.80}, which is no Trainer.")


def _forms(tok: Tokenizer | None, reasons: list[str]) -> Iterator[dict[str, bytes]]:
    """Yield a tokenizer as `tokenizer.json`, which other libraries read too, then as it came."""
    own = tok.to_files() if tok else {}
    if tok is not None and "tokenizer.json" not in own:
        try:
            converted = tok.to_files(format="tokenizer.json")
        except ConversionError as error:
            reasons.append(str(error))
        else:
            yield converted
    yield own


def _algorithm(files: dict[str, bytes], asked: str | None) -> str | None:
    """Return a job's algorithm. Only its trainer can tell that of another format."""
    if "tokenizer.json" not in files:
        return asked
    own = from_files(files).source.pipeline.model()["type"].lower()
    if asked not in (None, own):
        raise OptionError(f"algorithm is {asked!r}, but like= is {own!r}. Give only one of them.")
    return str(own)
