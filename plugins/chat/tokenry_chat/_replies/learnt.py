"""All that is learnt about one chat format under one set of variables, and the check on it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tokenry.errors import ChatError
from tokenry_chat._replies import probes
from tokenry_chat._replies.builder import ReplyBuilder
from tokenry_chat._replies.call_syntax import UnlearnableError
from tokenry_chat._replies.grammar import Grammar
from tokenry_chat._replies.harmony import Harmony, HarmonyReader
from tokenry_chat._replies.layout import LayoutLearner
from tokenry_chat._replies.markers import Markers, TokenBytes, symbols_in
from tokenry_chat._replies.numbering import TurnNumbers
from tokenry_chat._replies.probes import Message, Prober, assistant
from tokenry_chat._replies.reader import LayoutReader
from tokenry_chat._replies.stream import ReplyStream
from tokenry_chat._replies.switches import Switch, learn_switches
from tokenry_chat._replies.turns import Turns

if TYPE_CHECKING:
    from tokenry import Tokenizer
    from tokenry.plugin import ChatFormat, ChatRequest

_MOST_REMEMBERED = 32
# These differ from one request to the next, and have no bearing on how a reply is written.
_REQUEST_VARIABLES = frozenset({"documents", "date_string"})

# The check's messages are as awkward as they can be while any template can still write them.
_TEXT = 'It\'s "a < b",\n\n  c: d = {e} [f] \\n & <g>'
_ARGUMENTS = {
    "a_text": _TEXT,
    "b-digits": "007",
    "c": 12,
    "d": -0.5,
    "e": False,
    "f": ["x", 1, {"y": [True]}],
    "g": "12",
}
_OTHER_NAME = "zqb_2"
_TYPES = {"c": "integer", "d": "number", "e": "boolean", "f": "array"}
_PROPERTIES = {key: {"type": _TYPES.get(key, "string")} for key in _ARGUMENTS}
_TOOLS = [
    {"name": name, "parameters": {"properties": _PROPERTIES}} for name in (probes.NAME, _OTHER_NAME)
]


def known_stop_ids(tokenizer: Tokenizer) -> tuple[int, ...]:
    """Return the stop ids that a tokenizer's files give: its roles, and its generation config."""
    roles = tokenizer.settings.roles
    named = (roles[role] for role in ("eos_token", "eot_token", "eom_token") if role in roles)
    ids = [*map(tokenizer.token_to_id, named), *tokenizer.settings.stop_ids]
    return tuple(dict.fromkeys(token_id for token_id in ids if token_id is not None))


def learnt_about(chat_format: ChatFormat, chat: ChatRequest) -> Learnt:
    """Return what is known about a format under a request's variables. The format keeps it."""
    memory = vars(chat_format)
    remembered: dict[str, Learnt] = memory.setdefault("_learnt_replies", {})
    read = chat_format.keywords - _REQUEST_VARIABLES
    variables = {name: value for name, value in chat.variables.items() if name in read}
    key = repr(variables)
    learnt = remembered.get(key)
    if learnt is None:
        if len(remembered) >= _MOST_REMEMBERED:
            remembered.clear()
        token_bytes = memory.setdefault("_token_bytes", TokenBytes(chat_format.tokenizer))
        request = chat._replace(messages=[], tools=None, variables=variables)
        learnt = remembered[key] = Learnt(chat_format, request, token_bytes)
    return learnt


class Learnt:
    """Learns each thing when it is first needed."""

    def __init__(self, chat_format: ChatFormat, chat: ChatRequest, token_bytes: TokenBytes) -> None:
        self._format, self._chat = chat_format, chat
        self.markers = Markers(chat_format.tokenizer, token_bytes)
        self._known_stop_ids = (*chat_format.stop_ids, *known_stop_ids(chat_format.tokenizer))

    @cached_property
    def prober(self) -> Prober:
        """What writes this format's probes."""
        return Prober(self._format, self._chat, self.markers)

    @cached_property
    def turns(self) -> Turns:
        """The edges of a turn."""
        harmonys = self.harmony.stop_ids if self.harmony else ()
        return Turns(self.prober, (*self._known_stop_ids, *harmonys))

    @cached_property
    def turn_numbers(self) -> TurnNumbers | None:
        """How the format numbers its turns, if it does."""
        return TurnNumbers.learn(self.prober)

    @cached_property
    def switches(self) -> list[Switch]:
        """The words of a message that change the generation prompt."""
        return learn_switches(self.prober, self.turns)

    @cached_property
    def stop_ids(self) -> tuple[int, ...]:
        """The ids at which to stop generating."""
        if self._format.stop_ids:
            ids = self._known_stop_ids
        elif self.harmony:
            ids = (*self.harmony.stop_ids, *self._known_stop_ids)
        else:
            ids = self.turns.stop_ids
        return tuple(dict.fromkeys(ids))

    @cached_property
    def harmony(self) -> Harmony | None:
        """Harmony's tokens, if the format is Harmony."""
        messages = [assistant(probes.CONTENT), assistant(calls=probes.ONE_CALL)]
        written = "".join(self.prober.write([message]) or "" for message in messages)
        harmony = Harmony(self.markers)
        ids = [self.markers.ids[symbol] for symbol in symbols_in(written)]
        return harmony if harmony.is_format_of(ids) else None

    @property
    def has_special_reader(self) -> bool:
        """Whether replies are read by the format's own reader or Harmony's, with no grammar."""
        return hasattr(self._format, "reply_reader") or self.harmony is not None

    def stream(self, chat: ChatRequest, prompt_ids: Sequence[int]) -> ReplyStream:
        """Return a stream for the reply to a prompt, or raise `ChatError`."""
        reply = ReplyBuilder(chat.tools)
        stop_ids = set(self.stop_ids)
        if own_reader := getattr(self._format, "reply_reader", None):
            reader = own_reader(reply, prompt_ids, chat)
        elif self.harmony:
            reader = HarmonyReader(self.harmony, reply)
            reader.start_after(prompt_ids)
            stop_ids.difference_update(reader.markers)
        else:
            grammar = self.grammar()
            reader, stop_ids = LayoutReader(grammar, reply), grammar.stop_ids
            reader.start_after(prompt_ids, self.turns)
        return ReplyStream(reader, reply, self.markers.token_bytes, stop_ids)

    def grammar(self) -> Grammar:
        """Return the checked grammar of replies, or raise `ChatError`."""
        grammar = self._grammar_or_fault
        if isinstance(grammar, str):
            raise ChatError(
                f"Replies cannot be read, because the chat template's way to write them could not "
                f"be learnt: {grammar}. Use decode or decode_stream, or give the model a chat "
                "format with a reply_reader."
            )
        return grammar

    @cached_property
    def _grammar_or_fault(self) -> Grammar | str:
        """Some templates take a last reply for one to be continued, and write it otherwise."""
        at_the_end = self._learn(in_the_middle=False)
        if isinstance(at_the_end, Grammar) and at_the_end.layout.calls:
            return at_the_end
        in_the_middle = self._learn(in_the_middle=True)
        if isinstance(in_the_middle, Grammar) and in_the_middle.layout.calls:
            return in_the_middle
        if probes.VALUE in (self.prober.write(probes.CALL_AND_RESULT) or ""):
            # A grammar without calls would read them as content, so a fault comes first.
            return at_the_end if isinstance(at_the_end, str) else in_the_middle
        return at_the_end if isinstance(at_the_end, Grammar) else in_the_middle

    def _learn(self, in_the_middle: bool) -> Grammar | str:
        learner = LayoutLearner(self.prober, self.turns, in_the_middle)
        try:
            grammar = Grammar(learner.learn(), self.turns, self.markers)
            _check(grammar, learner)
        except UnlearnableError as fault:
            return str(fault)
        return grammar


def _check(grammar: Grammar, learner: LayoutLearner) -> None:
    """Raise `UnlearnableError` unless messages that nothing was learnt from are read back equal."""
    calls = [probes.call(_ARGUMENTS), probes.call({}, probes.OTHER_CALL_ID, _OTHER_NAME)]
    if probes.NAME not in learner.write(assistant("", calls[:1])):
        calls = [call | {"id": f"{call['function']['name']}:12"} for call in calls]
    content, reasoning = f"{probes.CONTENT} {_TEXT}", f"{probes.REASONING} {_TEXT}"
    messages = [assistant(content)]
    if grammar.layout.calls:
        messages += [assistant("", calls), assistant("", calls[1:]), assistant(content, calls[:1])]
        messages.append(assistant("", calls[:1]))
        if not learner.write(messages[-1]):
            raise UnlearnableError("it refuses a call whose arguments are of several types")
    for message in messages:
        for thought in ("", reasoning):
            if text := learner.write(message, thought):
                _check_reading(grammar, text, message, thought)


def _check_reading(grammar: Grammar, text: str, message: Message, reasoning: str) -> None:
    builder = ReplyBuilder(_TOOLS)
    reader = LayoutReader(grammar, builder)
    reader.start_within("")
    reader.text(text)
    reader.end()
    reply = builder.reply()
    functions: list[dict[str, Any]] = [call["function"] for call in message.get("tool_calls", ())]
    calls = [(function["name"], function["arguments"]) for function in functions]
    content = message["content"] if probes.CONTENT in text else ""
    if [(call.name, call.arguments) for call in reply.tool_calls] != calls:
        raise UnlearnableError("a tool call is not read back as it was written")
    # Some write the content beside a call as the model's reasoning.
    expected = [(content, reasoning), *([("", content)] if calls and not reasoning else [])]
    if (reply.content, reply.reasoning) not in expected:
        raise UnlearnableError("a reply's text is not read back as it was written")
