"""Mistral's chat formats, with the ids of `mistral-common`.

| From version | What changes |
|---|---|
| 1 | `[INST]` is plain text, and the system text opens the first user message |
| 2 | control tokens and tools; tools and the system text go with the last user message |
| 3 | calls and results have ids, and those of earlier rounds are kept |
| 7 | system messages stand alone, a result is plain text, and text may stand beside calls |
| 11 | each call is `[TOOL_CALLS]name[CALL_ID]id[ARGS]{...}` |
| 13 | no ids are written, tools go with the first user message, and reasoning has `[THINK]` |
| 15 | settings, such as the effort of reasoning, follow the tools |
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from tokenry import ChatError, OptionError, Tokenizer
from tokenry.plugin import ChatFormat, ChatPiece, ChatRequest
from tokenry_chat._makers.mistral_files import stated_version, tekken_section
from tokenry_chat._makers.mistral_turns import Thought, Turn, turns_of
from tokenry_chat._makers.tools import as_json, function_of

_VERSIONS = ("v1", "v2", "v3", "v7", "v11", "v13", "v15")
_KEYWORD_OF_SETTING = {"json_schema": "response_format", "reasoning_effort": "reasoning_effort"}

Contents = Iterator[int | str]


class MistralFormat(ChatFormat):
    """The format of `tekken.json`, and of a SentencePiece file named like `tokenizer.model.v3`."""

    name = "mistral"

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        version = stated_version(tokenizer)
        if version not in _VERSIONS:
            stated = f"version {version:.20}" if version else "no version"
            raise ChatError(
                f"{tokenizer.name} states {stated} of Mistral's chat format, and Tokenry knows "
                f"{', '.join(_VERSIONS)}. Load a tekken.json or a file named like "
                "tokenizer.model.v3, or pass a Jinja template as chat_template=."
            )
        self._version = int(version[1:])
        rules = tekken_section(tokenizer, "model_settings_builder") if self._version >= 15 else {}
        self._setting_rules = {name: rule for name, rule in rules.items() if rule}
        if unknown := self._setting_rules.keys() - _KEYWORD_OF_SETTING.keys():
            raise ChatError(
                f"{tokenizer.name} has the chat setting {min(unknown)!r:.40}, which Tokenry does "
                "not know. Upgrade Tokenry, or pass a Jinja template as chat_template=."
            )
        self.keywords = frozenset(_KEYWORD_OF_SETTING[name] for name in self._setting_rules)
        self.stop_ids = (self._id("</s>"),)

    @classmethod
    def fits(cls, tokenizer: Tokenizer) -> bool:
        return stated_version(tokenizer) is not None

    def pieces(self, chat: ChatRequest) -> Iterator[ChatPiece]:
        turns = turns_of(chat.messages, self._version)
        if self._version < 7:
            turns = self._with_system_text_folded(turns)
        if self._version == 2:
            turns = self._without_old_calls(turns)
        leaves_open = _leaves_last_turn_open(turns, chat)
        preamble = [*self._tools(chat), *self._settings(chat.variables)]
        preamble_place = self._preamble_place(turns) if preamble else None
        yield ChatPiece(self._id("<s>"))
        for place, turn in enumerate(turns):
            if place == preamble_place:
                yield from map(ChatPiece, preamble)
            contents = list(self._turn(turn))
            if leaves_open and place == len(turns) - 1:
                # Reasoning that goes on loses its `[/THINK]`, beside the `</s>`.
                del contents[-2 if _continues_reasoning(chat) else -1 :]
            for content in contents:
                yield ChatPiece(content, turn.source, turn.role == "assistant")
        # There is no generation prompt: the model answers right after `[/INST]` or a result.

    def _id(self, token: str) -> int:
        token_id: int | None = self.tokenizer.special_tokens.get(token)
        if token_id is None:
            raise ChatError(
                f"{self.tokenizer.name} lacks the token {token}, which version {self._version} of "
                "Mistral's chat format needs. Check that the file has its original name."
            )
        return token_id

    def _unsupported(self, what: str, remedy: str) -> ChatError:
        return ChatError(
            f"This model's chat format, Mistral's version {self._version}, has no place for "
            f"{what}. {remedy}."
        )

    def _with_system_text_folded(self, turns: list[Turn]) -> list[Turn]:
        """Before version 7, all system messages become the start of one user message."""
        system = [turn for turn in turns if turn.role == "system" and turn.parts]
        if any(isinstance(part, Thought) for turn in system for part in turn.parts):
            raise self._unsupported("reasoning", "Remove it from the system message")
        turns = [turn for turn in turns if turn.role != "system"]
        if not turns or turns[0].role != "user":
            turns.insert(0, Turn(None, "user", [], {}, []))
        if system:
            place = _user_places(turns)[0 if self._version == 1 else -1]
            text = "\n\n".join(turn.text for turn in (*system, turns[place]))
            turns[place] = turns[place]._replace(parts=[text])
        return turns

    def _without_old_calls(self, turns: list[Turn]) -> list[Turn]:
        """Version 2 shows only the calls and results since the user last spoke."""
        last_user = _user_places(turns)[-1]
        if any(len(turn.calls) > 1 for turn in turns[last_user:-1]):
            raise self._unsupported("results of parallel calls", "Make one call in each message")
        # A turn with both text and calls stays, to be refused like any other.
        old = (turn for turn in turns[:last_user] if turn.role != "tool")
        return [turn for turn in old if turn.parts or not turn.calls] + turns[last_user:]

    def _preamble_place(self, turns: list[Turn]) -> int | None:
        places = _user_places(turns)
        if not places:
            raise self._unsupported("tools or settings without a user message", "Add one")
        return places[0 if self._version >= 13 else -1]

    def _tools(self, chat: ChatRequest) -> Contents:
        if not chat.tools:
            return
        if self._version == 1:
            raise self._unsupported("tools", "Leave out tools=")
        declared = []
        for function in map(function_of, chat.tools):
            fields = {
                "name": function["name"],
                "description": function.get("description", ""),
                "parameters": function.get("parameters", {}),
            }
            declared.append({"type": "function", "function": fields})
        yield from self._enclosed("AVAILABLE_TOOLS", as_json(declared))

    def _settings(self, variables: Mapping[str, Any]) -> Contents:
        settings = {}
        if "json_schema" in self._setting_rules:
            settings["json_schema"] = _schema_of(variables.get("response_format"))
        if rule := self._setting_rules.get("reasoning_effort"):
            effort = variables.get("reasoning_effort") or rule.get("default")
            if effort not in rule.get("values", ()):
                raise OptionError(
                    f"This model's reasoning_effort is one of {rule.get('values')}, "
                    f"not {effort!r:.40}."
                )
            settings["reasoning_effort"] = effort
        if stated := {name: value for name, value in settings.items() if value is not None}:
            yield from self._enclosed("MODEL_SETTINGS", as_json(stated))

    def _enclosed(self, tag: str, *contents: int | str) -> Contents:
        yield self._id(f"[{tag}]")
        yield from contents
        yield self._id(f"[/{tag}]")

    def _turn(self, turn: Turn) -> Contents:
        if turn.role == "user" and self._version == 1:
            yield f"[INST] {turn.text} [/INST]"
        elif turn.role == "user":
            yield from self._enclosed("INST", turn.text)
        elif turn.role == "system":
            yield from self._enclosed("SYSTEM_PROMPT", *self._parts(turn))
        elif turn.role == "tool":
            yield from self._enclosed("TOOL_RESULTS", *self._result(turn))
        else:
            yield from self._answer(turn)

    def _parts(self, turn: Turn) -> Contents:
        for part in turn.parts:
            if isinstance(part, str):
                yield part
                continue
            can_think = self._version >= 13 and "[THINK]" in self.tokenizer.special_tokens
            if not can_think or (turn.role == "system" and self._version >= 15):
                raise self._unsupported("reasoning", f"Remove it from message {turn.source}")
            yield from (self._id("[THINK]"), part.text)
            if part.closed:
                yield self._id("[/THINK]")

    def _answer(self, turn: Turn) -> Contents:
        if not turn.parts and not turn.calls:
            raise self._unsupported("an empty answer", f"Remove message {turn.source}")
        if turn.calls and self._version == 1:
            raise self._unsupported("tool calls", f"Remove those of message {turn.source}")
        if turn.calls and turn.text and self._version < 7:
            remedy = f"Remove the content of message {turn.source}"
            raise self._unsupported("text beside tool calls", remedy)
        if self._version > 1 and turn.parts == [turn.text]:
            yield turn.text.rstrip(" ")
        else:
            yield from self._parts(turn)
        if turn.calls:
            yield from self._calls(turn.calls)
        yield self._id("</s>")

    def _calls(self, calls: list[dict[str, Any]]) -> Contents:
        written = []
        for call in calls:
            function = call["function"]
            fields = {"name": function["name"], "arguments": _parsed(function["arguments"])}
            if "id" in call and 3 <= self._version < 13:
                fields["id"] = call["id"]
            written.append(fields)
        if self._version < 11:
            yield from (self._id("[TOOL_CALLS]"), as_json(written))
            return
        for fields in written:
            yield from (self._id("[TOOL_CALLS]"), fields["name"])
            if "id" in fields:
                yield from (self._id("[CALL_ID]"), fields["id"])
            yield from (self._id("[ARGS]"), as_json(fields["arguments"]))

    def _result(self, turn: Turn) -> Contents:
        call_id = turn.message.get("tool_call_id", "")
        if self._version == 2:
            yield as_json([{"name": turn.message.get("name"), "content": _parsed(turn.text)}])
        elif self._version == 3:
            yield as_json({"content": _parsed(turn.text), "call_id": call_id})
        elif self._version < 13:
            yield from (call_id, self._id("[TOOL_CONTENT]"), turn.text)
        else:
            yield turn.text


def _user_places(turns: list[Turn]) -> list[int]:
    return [place for place, turn in enumerate(turns) if turn.role == "user"]


def _parsed(value: Any) -> Any:
    """Return the value that a text spells as JSON, or else the text. No text means `{}`."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value or "{}")
    except (ValueError, RecursionError):
        return value


def _schema_of(response_format: Any) -> Any:
    """Return the schema that OpenAI's `response_format` asks for, or None for plain text."""
    match response_format:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"anyOf": [{"type": "object"}, {"type": "array"}]}
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            return schema
    raise OptionError(
        f"response_format cannot be {response_format!r:.60}. Give it as in OpenAI's requests: "
        '{"type": "json_schema", "json_schema": {"name": ..., "schema": ...}}.'
    )


def _continues_reasoning(chat: ChatRequest) -> bool:
    return chat.continue_final_message in ("reasoning_content", "reasoning", "thinking")


def _leaves_last_turn_open(turns: list[Turn], chat: ChatRequest) -> bool:
    """Say whether the model goes on with the last answer. Mistral's API calls that a `prefix`."""
    if not chat.continue_final_message:
        return (
            bool(turns) and turns[-1].role == "assistant" and bool(turns[-1].message.get("prefix"))
        )
    if turns and turns[-1].role == "assistant":
        if chat.continue_final_message in (True, "content"):
            return True
        last = turns[-1]
        ends_in_reasoning = last.parts[-1:] == [Thought(last.message.get("reasoning_content", ""))]
        if _continues_reasoning(chat) and ends_in_reasoning and not last.calls:
            return True
    raise ChatError(
        "In Mistral's format, continue_final_message needs a last message from the assistant that "
        "ends with the text to go on with: its content, or reasoning_content alone."
    )
