"""Telling which of a reply's calls each result answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tokenry_chat._replies import probes
from tokenry_chat._replies.probes import Message

if TYPE_CHECKING:
    from tokenry import ToolCall


def paired(
    made: Sequence[ToolCall], results: list[Message], unknown_name: str
) -> tuple[list[Message], list[Message]]:
    """Return stand-ins for the calls, and the results with their calls' ids and names.

    A result that answers none of the calls gets one of its own, with its name or `unknown_name`.
    """
    if len(made) == len(results) == 1 and not made[0].id and "tool_call_id" not in results[0]:
        # Nothing needs telling apart, and a template would write whatever we added.
        call = probes.call({}, name=made[0].name)
        del call["id"]
        return [call], results
    calls = [
        probes.call({}, call.as_openai(index)["id"], call.name) for index, call in enumerate(made)
    ]
    answering = []
    for result, index in zip(results, _indexes_of_calls(calls, results), strict=True):
        if index is None:
            index = len(calls)
            calls.append(probes.call({}, f"zq{index:07}", result.get("name") or unknown_name))
        call = calls[index]
        call["id"] = result.get("tool_call_id", call["id"])
        answering.append({"tool_call_id": call["id"], "name": call["function"]["name"], **result})
    return calls, answering


def _indexes_of_calls(calls: list[Message], results: list[Message]) -> list[int | None]:
    """Match by id, then by the tool's name, and then in order: a caller may have ids of its own."""
    found: list[int | None] = [None] * len(results)
    unanswered = list(range(len(calls)))
    for key in ("tool_call_id", "name", None):
        for place, result in enumerate(results):
            matches = (index for index in unanswered if _agree(calls[index], result, key))
            if found[place] is None and (index := next(matches, None)) is not None:
                found[place] = index
                unanswered.remove(index)
    return found


def _agree(call: Message, result: Message, key: str | None) -> bool:
    """Say whether a result has the call's value under a key. With no key, any result does."""
    own = {"tool_call_id": call["id"], "name": call["function"]["name"]}
    return key is None or result.get(key) == own[key]
