"""From ids back to messages, and on to the next prompt.

No model is known here by name. A chat format writes small conversations (`probes.py`), from which
we learn the edges of a turn (`turns.py`), the literals around a reply's parts (`layout.py`) and the
syntax of its calls (`call_syntax.py`). `learnt.py` checks the result by a round trip. A stream
(`stream.py`) then hands ids to a reader (`reader.py`, or `harmony.py`), which writes to a builder.

`continuing.py` appends messages to a history in ids, of which `history.py` reads the last turn.
`fitting.py` drops a conversation's oldest rounds.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tokenry.plugin import ChatFormat, ChatRequest
from tokenry_chat._replies.continuing import continue_chat
from tokenry_chat._replies.fitting import fit_chat
from tokenry_chat._replies.learnt import known_stop_ids, learnt_about
from tokenry_chat._replies.stream import ReplyStream, as_sequence

if TYPE_CHECKING:
    from tokenry import Reply

__all__ = [
    "ReplyStream",
    "continue_chat",
    "fit_chat",
    "known_stop_ids",
    "parse_reply",
    "reply_stream",
    "stop_ids",
]


def stop_ids(chat_format: ChatFormat) -> tuple[int, ...]:
    """Return the ids with which the model ends a turn."""
    return learnt_about(chat_format, ChatRequest([])).stop_ids


def reply_stream(
    chat_format: ChatFormat, chat: ChatRequest, prompt_ids: Iterable[int]
) -> ReplyStream:
    """Return a stream that reads the reply to a prompt."""
    return learnt_about(chat_format, chat).stream(chat, as_sequence(prompt_ids))


def parse_reply(
    chat_format: ChatFormat, chat: ChatRequest, ids: Iterable[int], prompt_ids: Iterable[int]
) -> Reply:
    """Return the reply that some ids hold."""
    stream = reply_stream(chat_format, chat, prompt_ids)
    stream.step(ids)
    return stream.finish()
