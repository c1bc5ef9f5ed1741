"""The options of a job, and how the manifest stores them."""

from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any, Literal

from tokenry import OptionError, Tokenizer
from tokenry_tools._inputs.reading import Reading

TrainOn = Literal["all", "last"]

IMPLIED_OPTIONS = {
    "chat": False,
    "parse_special": False,
    "separator": None,
    "train_on": "all",
    "now": None,
}
"""What it means when a manifest lacks one of these options."""


@dataclass(frozen=True)
class JobOptions:
    """Everything but the tokenizer and the inputs that shapes the output."""

    reading: Reading
    add_special_tokens: bool
    parse_special: bool | None
    append_eos: bool
    shard_size: int
    train_on: TrainOn
    now: datetime | None
    """The time that a chat template prints. A job of chats sets it before it starts."""

    def for_manifest(self) -> dict[str, Any]:
        fields = self.reading.required_fields
        always = {
            "field": fields[0] if len(fields) == 1 else list(fields),
            "add_special_tokens": self.add_special_tokens,
            "append_eos": self.append_eos,
            "skip_bad": self.reading.skip_bad,
            "shard_size": self.shard_size,
        }
        others = {
            "chat": self.reading.chat,
            "parse_special": False if self.reading.chat else self.parse_special,
            "separator": self.reading.separator if len(fields) > 1 else None,
            "train_on": self.train_on,
            "now": self.now and self.now.isoformat(),
        }
        return always | {
            key: value for key, value in others.items() if value != IMPLIED_OPTIONS[key]
        }

    def check(self, tokenizer: Tokenizer) -> None:
        """Raise `OptionError` for options that do not go together, or with this tokenizer."""
        if self.append_eos and tokenizer.eos_id is None:
            raise OptionError(
                f"{tokenizer.name} has no end-of-text token to append: load it with one, as in "
                "--option eos_token='</s>' (eos_token=\"</s>\")"
            )
        if self.parse_special not in (None, True, False):
            raise OptionError("in a corpus job, parse_special is True, False or None")
        if self.train_on not in ("all", "last"):
            raise OptionError(f'train_on is "all" or "last", not {self.train_on!r}')
        if not self.reading.chat:
            if self.train_on != "all" or self.now is not None:
                raise OptionError("train_on and now are for chats: give --chat (chat=True) too")
        elif self.add_special_tokens:
            raise OptionError(
                "a chat template adds the special tokens: leave add_special_tokens out"
            )
        elif self.parse_special:
            raise OptionError("a message cannot spell control tokens: leave parse_special out")
        elif not tokenizer.supports("chat"):
            raise OptionError(
                f"{tokenizer.name} has no chat template: load a chat model's tokenizer"
            )


def as_datetime(now: date | None) -> datetime | None:
    """A date stands for its midnight."""
    if now is None or isinstance(now, datetime):
        return now
    if not isinstance(now, date):
        raise OptionError(f"now is a date or a datetime, not {now!r}")
    return datetime.combine(now, time())
