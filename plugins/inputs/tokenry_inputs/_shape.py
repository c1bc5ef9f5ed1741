"""The arguments that say how rows are cut and padded, checked."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

from tokenry import LengthError, OptionError
from tokenry.plugin import TokenCodec

_PADDING = {
    True: "longest",
    "longest": "longest",
    "max_length": "max_length",
    False: None,
    "do_not_pad": None,
}
_TRUNCATION = {
    True: "longest_first",
    "longest_first": "longest_first",
    "only_first": "only_first",
    "only_second": "only_second",
    False: None,
    "do_not_truncate": None,
}
_IS_LEFT = {"left": True, "right": False}


class Truncation(NamedTuple):
    """How rows are cut. `strategy` says which text of a pair gives way."""

    strategy: str
    max_length: int
    left: bool


class Padding(NamedTuple):
    """How rows are filled up: to `length` or else the longest row, rounded up to a `multiple`."""

    pad_id: int
    length: int | None
    multiple: int
    left: bool

    def width(self, longest: int) -> int:
        """Return the length that rows are padded to."""
        length = longest if self.length is None else self.length
        return length + -length % self.multiple


class Shape(NamedTuple):
    """All that decides the length of rows. `limit` is a length that is an error to pass."""

    truncation: Truncation | None
    padding: Padding | None
    limit: int | None

    def check_length(self, longest: int) -> None:
        """Refuse a row that is past a `max_length` which nothing else acts on."""
        if self.limit is not None and longest > self.limit:
            raise LengthError(
                f"A text has {longest} tokens, more than max_length={self.limit}. "
                "Pass truncation=True to cut it."
            )


def settle(
    codec: TokenCodec,
    *,
    padding: Any,
    max_length: int | None,
    pad_to_multiple_of: int | None,
    padding_side: str | None,
    pad_id: int | None,
    truncation: Any = False,
    truncation_side: str | None = None,
) -> Shape:
    """Check a call's arguments, and take what they leave open from the model's settings."""
    settings = codec.settings
    pad_to = choose("padding", padding or False, _PADDING)
    strategy = choose("truncation", truncation or False, _TRUNCATION)
    pad_left = choose("padding_side", padding_side or settings.padding_side, _IS_LEFT)
    cut_left = choose("truncation_side", truncation_side or settings.truncation_side, _IS_LEFT)

    multiple = 1 if pad_to_multiple_of is None else operator.index(pad_to_multiple_of)
    if multiple < 1 or operator.index(max_length or 0) < 0:
        raise OptionError("max_length and pad_to_multiple_of must be positive.")
    if multiple > 1 and not pad_to:
        raise OptionError("pad_to_multiple_of needs padding. Pass padding=True.")

    cutting = filling = length = None
    if strategy:
        cutting = Truncation(strategy, _length_or_default(codec, max_length), cut_left)
        if cutting.max_length % multiple:
            raise OptionError(
                f"Padding to a multiple of {multiple} would pass max_length={cutting.max_length}. "
                "Make max_length a multiple too."
            )
    if pad_to == "max_length":
        length = _length_or_default(codec, max_length)
    if pad_to:
        filling = Padding(_pad_id_or_default(codec, pad_id), length, multiple, pad_left)
    limit = max_length if cutting is None and length is None else None
    return Shape(cutting, filling, limit)


def choose(argument: str, value: Any, choices: Mapping[Any, Any]) -> Any:
    """Return what an argument's value stands for."""
    if value not in choices:
        raise OptionError(f"{argument} cannot be {value!r:.80}. Choose one of {list(choices)}.")
    return choices[value]


def _length_or_default(codec: TokenCodec, max_length: int | None) -> int:
    if max_length is None:
        max_length = codec.settings.model_max_length
    if max_length is None:
        raise OptionError("The model's files state no maximum length. Pass max_length=.")
    return operator.index(max_length)


def _pad_id_or_default(codec: TokenCodec, pad_id: int | None) -> int:
    if pad_id is None:
        pad_id = codec.role_id("pad_token")
    elif codec.id_to_token(operator.index(pad_id)) is None:
        raise OptionError(f"pad_id={pad_id} is not in the vocabulary. Pass a token's id.")
    if pad_id is None:
        raise OptionError(
            "Padding needs a pad token, and this tokenizer has none. Set one with "
            "get_tokenizer(..., pad_token=...) or with_roles(pad_token=...), or pass pad_id=; the "
            "end-of-text token is the usual choice."
        )
    return operator.index(pad_id)
