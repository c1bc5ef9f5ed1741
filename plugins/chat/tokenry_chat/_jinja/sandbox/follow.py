"""Following origins through a filter or a method of text.

The text is always what Python or Jinja made. The usual operations have a rule here that gives
each character its origin. Any other is opaque, and its result is not the template's, except for
the template's markers that a second run shows to have passed through.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, MappingView
from itertools import count
from typing import Any, NamedTuple

from tokenry.errors import ChatError
from tokenry_chat._jinja.traced import (
    OTHER,
    OTHER_GENERATED,
    OWN,
    OWN_GENERATED,
    TANGLED,
    OwnNumber,
    from_origin,
    has_origins,
    is_own,
    joined,
    origins_of,
    traced,
)

# Given a traced text, returns the spans of the special tokens that the template wrote in it, and
# that a message may not spell.
FindMarkers = Callable[[str], list[tuple[int, int]]]

_STRIPS = {"strip", "lstrip", "rstrip", "trim", "removesuffix"}
_SPLITS = {"split", "rsplit", "splitlines", "partition", "rpartition"}
_SEARCHES = {"split", "rsplit", "partition", "rpartition", "replace"}
_CASES = {"lower", "upper", "capitalize", "title", "swapcase", "casefold"}


class Call(NamedTuple):
    """A filter or a method with its operands, of which the first is what it is applied to."""

    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def argument(self, position: int, keyword: str, default: Any = None) -> Any:
        """Return an operand, however it was passed."""
        if position < len(self.args):
            return self.args[position]
        return self.kwargs.get(keyword, default)


def follow(call: Call, result: Any, find_markers: FindMarkers) -> Any:
    """Return a call's result with origins."""
    subject = call.argument(0, "")
    if call.name in _SEARCHES and isinstance(subject, str):
        _refuse_to_act_on_marker(call, find_markers)
    if call.name in _SPLITS and isinstance(subject, str):
        return type(result)(_split_pieces(call, result))
    if isinstance(result, bytes) and isinstance(subject, str) and find_markers(subject):
        raise _lost_marker(call)
    if not isinstance(result, str) or has_origins(result):
        return result
    if isinstance(subject, OwnNumber) and result.lstrip(" 0") == str(subject).lstrip("0"):
        return from_origin(result, OWN)
    origins = _by_rule(call, result) if isinstance(subject, str) else None
    if origins is None:
        return _opaque(call, result, find_markers)
    return traced(result, origins)


def _refuse_to_act_on_marker(call: Call, find_markers: FindMarkers) -> None:
    """A template that cuts a message's marker out may well put its own in that place."""
    text, sought = call.args[0], call.argument(1, "old" if call.name == "replace" else "sep")
    if not isinstance(sought, str) or sought not in text:
        return
    for start, end in find_markers(sought):
        for found in re.finditer(re.escape(sought), text):
            if not is_own(text[found.start() + start : found.start() + end]):
                raise ChatError(
                    "A message spells a special token that the chat template acts on, so it "
                    "cannot be kept as text. Remove it, or allow it with parse_special=."
                )


def _split_pieces(call: Call, pieces: list[str]) -> Iterator[str]:
    text, origins = call.args[0], origins_of(call.args[0])
    separator = call.argument(1, "sep") if call.name in ("split", "rsplit") else None
    position = 0
    for piece in pieces:
        start = text.find(piece, position)
        position = start + len(piece) + len(separator or "")
        yield traced(piece, origins[start : start + len(piece)])


def _by_rule(call: Call, result: str) -> str | None:
    """Return the result's origins, if the operation is one that we know."""
    text, origins = call.args[0], origins_of(call.args[0])
    if call.name in _STRIPS:
        start = text.find(result)
        return origins[start : start + len(result)]
    if call.name == "removeprefix":
        return origins[len(text) - len(result) :]
    if call.name in ("safe", "string"):
        return origins
    if call.name in _CASES:
        if len(result) != len(text):  # some letters grow, as ß does to SS
            letters = str.__str__(text)
            sizes = map({it: len(call.function(it)) for it in set(letters)}.__getitem__, letters)
            origins = "".join(origin * size for origin, size in zip(origins, sizes, strict=True))
        return origins if len(origins) == len(result) else None
    if call.name == "replace":
        rebuilt = _replaced(call)
        return origins_of(rebuilt) if rebuilt == result else None
    return None


def _replaced(call: Call) -> str:
    text, old, new = call.args[0], str(call.argument(1, "old")), str(call.argument(2, "new"))
    most = call.argument(3, "count")
    if not old:
        return joined(["", *text, ""], new)
    split = Call("split", str.split, (text, old, -1 if most is None else most), {})
    return joined(list(_split_pieces(split, str.split(*split.args))), new)


def _opaque(call: Call, result: str, find_markers: FindMarkers) -> str:
    if _only_own_text(call):
        return from_origin(result, origins_of(call.args[0])[0])
    texts = list(_texts([*call.args, *call.kwargs.values()]))
    blended = from_origin(result, _blend(texts))
    markers = {text[start:end] for text in texts for start, end in find_markers(text)}
    if not any(marker in result for marker in markers):
        return blended
    return _with_markers(call, blended, markers, find_markers)


def _only_own_text(call: Call) -> bool:
    """Say whether a call works on the template's text alone. A width or a flag spells nothing."""
    subject = call.argument(0, "")
    if not isinstance(subject, str) or len(set(origins_of(subject))) != 1:
        return False
    return all(
        is_own(operand) if isinstance(operand, str) else isinstance(operand, int | None)
        for operand in (*call.args, *call.kwargs.values())
    )


def _texts(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            pending += item.keys()
            pending += item.values()
        elif isinstance(item, list | tuple | MappingView):
            pending += item  # type: ignore[arg-type]


def _blend(texts: list[str]) -> str:
    """Return the one origin that stands for whatever is made of these texts."""
    each = {frozenset(origins_of(text)) for text in texts}
    origins = frozenset().union(*each)
    if origins and origins <= {OWN_GENERATED, OTHER_GENERATED}:
        return OTHER_GENERATED
    turns = origins - {OWN, OTHER}
    if not turns:
        return OTHER
    # A text that has both the template's words and a message's may hold the edge of a turn.
    if len(turns) > 1 or OWN_GENERATED in turns or any(it > turns for it in each):
        return TANGLED
    return next(iter(turns))


def _with_markers(call: Call, result: str, markers: set[str], find_markers: FindMarkers) -> str:
    """Run the call again with stand-ins for the template's markers, to see where they end up."""
    stand_ins = _stand_ins(markers, result)

    def swapped(value: Any) -> Any:
        if isinstance(value, dict):
            return {swapped(key): swapped(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            items = [swapped(item) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if not isinstance(value, str):
            return value
        pieces, done = [], 0
        for start, end in find_markers(value):
            pieces += [value[done:start], stand_ins[value[start:end]]]
            done = end
        return type(value)("".join([*pieces, value[done:]]))

    second = call.function(*swapped(call.args), **swapped(call.kwargs))
    spelling = {stand_in: marker for marker, stand_in in stand_ins.items()}
    own = OWN_GENERATED if OTHER_GENERATED in origins_of(result) else OWN
    pieces = [
        from_origin(spelling[piece], own) if piece in spelling else piece
        for piece in re.split(f"({'|'.join(spelling)})", second)
    ]
    rebuilt = joined(pieces)
    if rebuilt != result or len(pieces) == 1:
        raise _lost_marker(call)
    return traced(result, origins_of(rebuilt).replace(OTHER, origins_of(result)[0]))


def _stand_ins(markers: set[str], result: str) -> dict[str, str]:
    """Spell each marker in characters that no filter changes, and keep its length."""
    taken = {int(digits) for digits in re.findall(r"~([0-9]{1,99})(?=~)", result)}
    free = (number for number in count() if number not in taken)
    return {it: f"~{str(next(free)).zfill(len(it) - 2)}~" for it in sorted(markers)}


def _lost_marker(call: Call) -> ChatError:
    return ChatError(
        f"The chat template passes a special token through `{call.name}`, after which it cannot "
        "be told from a message's text. If you trust the messages, pass parse_special=True."
    )
