"""Decides whether a job may go on from what earlier runs left in its folder."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import zip_longest
from typing import Any

from tokenry_tools._corpus.manifest import CorpusError, Manifest, Shard
from tokenry_tools._corpus.options import IMPLIED_OPTIONS, JobOptions
from tokenry_tools._inputs.source import STANDARD_INPUT_NAME, Input
from tokenry_tools._storage.paths import Location

_START_AGAIN = "Choose another folder, or start again with --overwrite (overwrite=True)"


@dataclass(frozen=True)
class EarlierRun:
    """The job that a folder belongs to, and the shards that it has finished."""

    header: Manifest
    shards: list[Shard]
    is_finished: bool

    @property
    def is_from_first_release(self) -> bool:
        return any("origin" not in shard for shard in self.shards)

    def settle(self, options: JobOptions) -> JobOptions:
        """Give the options that the caller left open the meaning that they had at the start."""
        if options.parse_special is None and self.is_from_first_release:
            options = replace(options, parse_special=False)
        began = self.header["options"].get("now")
        if options.reading.chat and options.now is None and isinstance(began, str):
            try:
                options = replace(options, now=datetime.fromisoformat(began))
            except ValueError:
                return options  # It will be reported as an option that has changed.
        return options

    def require_same_job(self, header: Manifest, folder: Location) -> None:
        if difference := next(self._differences(header), None):
            raise CorpusError(f"{folder} belongs to another job: {difference}. {_START_AGAIN}")

    def _differences(self, now: Manifest) -> Iterator[str]:
        before = self.header
        if any(input["name"] == STANDARD_INPUT_NAME for input in before["inputs"] + now["inputs"]):
            yield "a job that reads standard input cannot be resumed"
        if self.is_from_first_release and not _is_read_as_at_first(before):
            yield (
                "an earlier release began it, and read tables and chats in another way (if it is "
                "finished, it still opens)"
            )
        if before["tokenizer"]["fingerprint"] != now["tokenizer"]["fingerprint"]:
            name = before["tokenizer"].get("name")
            yield f"the tokenizer has changed (it was {name!r}, with another fingerprint)"
        old_options = IMPLIED_OPTIONS | before["options"]
        # Shards made without skipping hold no bad record, so they suit a run that skips.
        if now["options"]["skip_bad"] and not self.is_finished:
            old_options["skip_bad"] = True
        for key, value in (IMPLIED_OPTIONS | now["options"]).items():
            if old_options.get(key) != value:
                yield f"the option {key} has changed from {old_options.get(key)!r} to {value!r}"
        # A file may be renamed, moved or touched: the digests of the shards judge its content.
        for old, new in zip_longest(before["inputs"], now["inputs"]):
            if old is None:
                yield f"the input {new['name']!r} was added"
            elif new is None:
                yield f"the input {old['name']!r} was removed"
            elif (old["bytes"], old["format"]) != (new["bytes"], new["format"]):
                yield f"an input has changed from {_brief(old)} to {_brief(new)}"


def _is_read_as_at_first(header: Manifest) -> bool:
    formats = {input["format"] for input in header["inputs"]}
    return formats <= {"jsonl", "lines", "text"} and not header["options"].get("chat")


def _brief(input: dict[str, Any]) -> str:
    return f"{input['name']!r} ({input['bytes']} bytes, {input['format']})"


def input_has_changed(first: Input, last: Input, folder: Location) -> CorpusError:
    which = first if first == last else f"one of the inputs from {first} to {last}"
    return CorpusError(f"{which} has changed since {folder} was begun. {_START_AGAIN}")
