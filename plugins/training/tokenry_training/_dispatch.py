"""Finding the trainer for a job, and the form of a tokenizer that it takes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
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
from tokenry.plugin import TokenRules, Trainer, TrainingJob, install_hint, registry
from tokenry_training._blanks import BLANKS, blank_files

_ALGORITHMS = ["bpe", *BLANKS]
# An extra of the same name installs each. The first learns, and the others find words for it.
_OUR_TRAINERS = ["bpe", "hf", "sentencepiece"]


def dispatch(action: str, job: TrainingJob, tok: Tokenizer | None, choice: str | None) -> Any:
    """Return what the first trainer makes of a job. `action` names a field of `Trainer`."""
    subject = f"for {tok.name!r}" if tok else f"with the algorithm {job.algorithm!r}"
    search = _Search(action, subject)
    if tok is None:
        return search.run(_from_scratch(job), choice)
    job = job._replace(files=tok.to_files())
    if action in ("train", "count_words") and "tokenizer.json" not in job.files:
        job = job._replace(rules=search.rules_of(job))
    return search.run(search.forms(job, tok), choice)


class _Search:
    """Asks the trainers in turn, and keeps their reasons for the error if all decline."""

    def __init__(self, action: str, subject: str) -> None:
        self._action, self._what = action, f"{action}() {subject}"
        self._reasons: list[str] = []
        self._trainers: list[Trainer] = []
        for offer in registry().collect("tokenry_trainers"):
            if isinstance(offer, Trainer):
                self._trainers.append(offer)
            else:
                self._reasons.append(f"A plugin offers {offer!r:.80}, which is no Trainer.")

    def rules_of(self, job: TrainingJob) -> TokenRules | None:
        """Return the rules that a tokenizer's own files state. A conversion would lose them."""
        for trainer in self._trainers:
            if trainer.read_rules is not None:
                with suppress(DeclinedError):
                    return trainer.read_rules(job.files)
        return None

    def forms(self, job: TrainingJob, tok: Tokenizer) -> Iterator[TrainingJob]:
        """Yield the job on a `tokenizer.json`, which other libraries read too, then as it came."""
        if "tokenizer.json" not in job.files:
            try:
                converted = tok.to_files(format="tokenizer.json")
            except ConversionError as error:
                self._reasons.append(str(error))
            else:
                yield self._with_own_algorithm(job._replace(files=converted))
        yield self._with_own_algorithm(job)

    def _with_own_algorithm(self, job: TrainingJob) -> TrainingJob:
        """Name the algorithm of a `tokenizer.json`. Only its trainer can tell another format's."""
        if "tokenizer.json" not in job.files or self._action not in ("train", "count_words"):
            return job
        own = from_files(job.files).source.pipeline.model()["type"].lower()
        if job.algorithm not in (None, own):
            raise OptionError(
                f"algorithm is {job.algorithm!r}, but like= is {own!r}. Give only one of them."
            )
        return job._replace(algorithm=own)

    def run(
        self, forms: Iterator[TrainingJob], choice: str | None, asked: tuple[str, ...] = ()
    ) -> Any:
        """Return the first result. The trainers in `asked` have handed the job on."""
        for job in forms:
            for trainer in self._trainers:
                work = getattr(trainer, self._action)
                if work is None or trainer.name in asked or choice not in (None, trainer.name):
                    continue
                others = partial(self._hand_on, (*asked, trainer.name))
                try:
                    return work(job._replace(other_trainers=others))
                except DeclinedError as error:
                    self._reasons.append(f"The trainer {trainer.name} declines: {error}.")
        raise self._failure(job, choice)

    def _hand_on(self, asked: tuple[str, ...], job: TrainingJob) -> Any:
        return self.run(iter([job]) if job.files else _from_scratch(job), None, asked)

    def _failure(self, job: TrainingJob, choice: str | None) -> Exception:
        installed = [trainer.name for trainer in self._trainers]
        why = "".join(f" {reason}" for reason in dict.fromkeys(self._reasons))
        why += registry().failure_notes()
        if choice is not None and choice not in installed + _OUR_TRAINERS:
            return OptionError(f"There is no trainer {choice!r}, only {installed}.{why}")
        if not job.files and job.algorithm not in _ALGORITHMS:
            return OptionError(f"There is no algorithm {job.algorithm!r}, only {_ALGORITHMS}.{why}")
        if (needed := choice or "bpe") not in installed:
            hint = install_hint(needed)
            return MissingPluginError(f"{self._what} needs the extra `{needed}`.{why} {hint}")
        return UnsupportedFeatureError(f"No trainer can run {self._what}.{why}")


def _from_scratch(job: TrainingJob) -> Iterator[TrainingJob]:
    """Yield the job on our blank tokenizer, and then bare, for a trainer that has its own."""
    if job.algorithm in BLANKS:
        model = BLANKS[job.algorithm]["model"]["type"]
        yield job._replace(files=blank_files(job.algorithm), algorithm=model.lower())
    yield job
