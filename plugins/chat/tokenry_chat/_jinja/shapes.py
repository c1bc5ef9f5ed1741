"""Giving a template its messages in the shape that it reads, which is found by trying it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, NamedTuple

from tokenry import ChatError
from tokenry_chat._jinja import probes
from tokenry_chat._jinja.call_ids import short_id, with_ids, without_ids
from tokenry_chat._jinja.probes import NAME, OTHER_TEXT, QUESTION, TEXT, UNREAD, VALUE
from tokenry_chat._jinja.template import Template
from tokenry_chat._messages import MEDIA, Message, is_parts, map_leaves, text_of, text_part

_ABSENT = object()
_RESULT_ROLES = ("tool", "ipython", "function", "observation")
# A template that merely prints a list of parts would also print the key that none reads.
_FIRST_PART = text_part(TEXT) | {"unread": UNREAD}
_CONTENTS = {"text": TEXT, "one part": [_FIRST_PART], "parts": [_FIRST_PART, text_part(OTHER_TEXT)]}
# OpenAI lets a tool do without these.
_OPTIONAL_FIELDS = {"description": "", "parameters": {"type": "object", "properties": {}}}


class _CallShape(NamedTuple):
    """One way to hand a template an assistant's calls."""

    place: str  # "function", "flat" (also beside the call's id) or "function_call" (OpenAI's first)
    as_json: bool
    no_content: Any


_CALL_SHAPES = [
    _CallShape(*choice)
    for choice in product(("function", "flat", "function_call"), (False, True), ("", None, _ABSENT))
]


class Shapes:
    """What one template reads. `variables` are those with which it is tried."""

    def __init__(self, template: Template, variables: dict[str, Any]) -> None:
        self._template, self._variables = template, variables
        self._reads: Callable[[str, str], bool] = lru_cache(256)(self._try_content)
        self._reads_data: Callable[[str, str], bool] = lru_cache(256)(self._try_data)
        self._role: Callable[[str], str] = lru_cache(64)(self._try_role)
        self._is_fit: Callable[[str], bool] = lru_cache(64)(self._takes_plain_message)
        self._part_types: dict[tuple[str, str], str] = {}

    def fitted(self, messages: list[Message]) -> list[Message]:
        """Return clean messages in the template's shape."""
        if any("tool_calls" in message for message in messages) and self._id_spelling:
            messages = with_ids(messages, self._id_spelling)
        return [
            message
            if len(message) == 2
            and type(message["content"]) is str
            and self._is_fit(message["role"])
            else self._fit(message)
            for message in messages
        ]

    def fitted_tools(self, tools: list[dict[str, Any]] | None) -> Any:
        """Return clean tools in the template's shape: wrapped in a `function`, or bare."""
        return self._no_tools if tools is None else list(map(self._fit_tool, tools))

    def tried(self, messages: list[Message], prompts: bool = False, tools: Any = None) -> str:
        """Return the prompt for messages in the template's shape, or "" if it refuses them."""
        # A template that fails on the tools may still write calls and results.
        with_tools = tools and self._rendered(messages, prompts, self.fitted_tools(tools))
        return with_tools or self._rendered(messages, prompts, self._no_tools)

    def _rendered(self, messages: list[Message], prompts: bool, tools: Any) -> str:
        given = {"messages": messages, "add_generation_prompt": prompts, "tools": tools}
        try:
            return self._template.render(self._variables | given)
        except ChatError:
            return ""

    def _fit(self, message: Message, calls: _CallShape | None = None) -> Message:
        role = self._role(message["role"])
        fitted = message | {"role": role, "content": self._content(role, message)}
        if "reasoning_content" in message:
            # transformers gives every template these two names for it.
            names = {"thinking", *self._template.words & {"reasoning"}}
            fitted |= dict.fromkeys(names, message["reasoning_content"])
        if "tool_calls" in message:
            return _with_calls(fitted, calls or self._call_shape, not message["content"])
        return fitted

    # Roles and content.

    def _takes_plain_message(self, role: str) -> bool:
        return self._role(role) == role and self._reads(role, "text")

    def _try_role(self, role: str) -> str:
        """Return the name by which the template knows a role."""

        def is_shown(name: str) -> bool:
            return self._reads(name, "text") or self._reads(name, "one part")

        # Many templates print any role, but their models have seen only those that they name.
        if role == "developer":
            return role if role in self._template.words and is_shown(role) else "system"
        if role in _RESULT_ROLES and not is_shown(role):
            named = (name for name in _RESULT_ROLES if name in self._template.words)
            return next(filter(is_shown, named), role)
        return role

    def _content(self, role: str, message: Message) -> Any:
        content = message["content"]
        if is_parts(content):
            is_one_text = len(content) == 1 and content[0]["type"] == "text"
            if not is_one_text and self._reads(role, "parts"):
                return [part | {"type": self._part_type(role, part)} for part in content]
            content = text_of(message)
        elif role in _RESULT_ROLES and not isinstance(content, str):
            is_read = self._reads_data(role, json.dumps(_data_probe(content)))
            content = content if is_read else text_of(message)
        if isinstance(content, str) and not self._reads(role, "text"):
            return [text_part(content)] if self._reads(role, "one part") else content
        return content

    def _try_content(self, role: str, form: str) -> bool:
        prompt = self._tried_content(role, _CONTENTS[form])
        return TEXT in prompt and UNREAD not in prompt and (form != "parts" or OTHER_TEXT in prompt)

    def _try_data(self, role: str, probe: str) -> bool:
        """Say whether a result that is no text can stay as it is, or must become JSON text."""
        if not self._reads(role, "text") and not self._reads(role, "one part"):
            return True
        prompt = self._tried_content(role, json.loads(probe))
        return TEXT in prompt if TEXT in probe else bool(prompt)

    def _tried_content(self, role: str, content: Any) -> str:
        """Return the prompt of the shortest conversation with such a message."""
        message = {"role": role, "content": content}
        if role == "user":
            return self.tried([message])
        question = self._fit(QUESTION)
        if role in ("system", "developer"):
            return self.tried([message, question])
        if role in _RESULT_ROLES:
            messages = [question, self._fit(probes.call()), probes.result() | message]
            return self.tried(messages, tools=probes.TOOLS)
        return self.tried([question, message])

    def _part_type(self, role: str, part: dict[str, Any]) -> str:
        """Return the type by which the template knows a part: `image_url` may go as `image`."""
        kind = part["type"]
        if kind == "text":
            return "text"
        if (role, kind) not in self._part_types:
            medium = MEDIA.search(kind)
            probe = map_leaves(part, lambda leaf: UNREAD if isinstance(leaf, str) else leaf)
            without = self._tried_content(role, [text_part(TEXT)]).split()
            for name in (kind, medium[0] if medium else kind):
                prompt = self._tried_content(role, [text_part(TEXT), probe | {"type": name}])
                if prompt.split() not in ([], without) and not (medium and UNREAD in prompt):
                    self._part_types[role, kind] = name
                    break
            else:
                raise ChatError(
                    f"The chat template has no place for a part of type {kind!r:.80} in a message "
                    f"of the role {role!r}. Leave the part out, or use a model that reads it."
                )
        return self._part_types[role, kind]

    # Tools.

    @cached_property
    def _no_tools(self) -> Any:
        """What stands for no tools: None, unless the template may loop over them even so."""
        given = {"messages": [QUESTION], "add_generation_prompt": False, "tools": None}
        given["documents"] = [{"title": TEXT, "text": TEXT}]
        try:
            self._template.render(self._variables | given)
        except ChatError as error:
            if isinstance(error.__cause__, TypeError) and "NoneType" in str(error):
                return []
        return None

    @cached_property
    def _tool_forms(self) -> set[str]:
        """The forms of a tool in which the template finds its name."""
        function = probes.FUNCTION | {"name": NAME}
        forms = {"bare": function, "wrapped": {"type": "function", "function": function}}
        messages = [self._fit(QUESTION)]
        return {form for form in forms if NAME in self._rendered(messages, True, [forms[form]])}

    @cached_property
    def _needed_fields(self) -> dict[str, Any]:
        """Those of a function's optional fields without which the template fails."""

        def is_taken_without(field: str) -> bool:
            function = {key: value for key, value in probes.FUNCTION.items() if key != field}
            return bool(self._rendered([self._fit(QUESTION)], True, [self._in_form(function)]))

        return {key: empty for key, empty in _OPTIONAL_FIELDS.items() if not is_taken_without(key)}

    def _in_form(self, function: dict[str, Any]) -> dict[str, Any]:
        is_bare = self._tool_forms == {"bare"}
        return function if is_bare else {"type": "function", "function": function}

    def _fit_tool(self, tool: dict[str, Any]) -> Any:
        if not self._tool_forms or not is_function(tool):
            return tool
        function = tool.get("function", tool)
        missing = {key: empty for key, empty in self._needed_fields.items() if key not in function}
        function = function | missing
        if "function" in tool:
            return tool | {"function": function} if "wrapped" in self._tool_forms else function
        if "bare" in self._tool_forms:
            return function
        return self._in_form({key: value for key, value in function.items() if key != "type"})

    # Tool calls.

    @cached_property
    def _id_spelling(self) -> Callable[[Any], str] | None:
        """How to spell each call's id, for a template that refuses long ones or needs some."""
        one_round = [probes.call(), probes.result()]
        if not self._prompt_after_question(one_round):
            return None
        if not self._prompt_after_question(with_ids(one_round, lambda given: f"call_{given}")):
            return short_id
        del one_round[1]["name"]
        is_refused = not self._prompt_after_question(without_ids(one_round))
        return (lambda given: given) if is_refused or self._pairs_by_id() else None

    def _pairs_by_id(self) -> bool:
        """Say whether the template writes no ids, and yet finds each result's call by them."""
        calls = probes.call(2)
        calls["tool_calls"][1]["function"] = {"name": "g", "arguments": {}}
        messages = [calls, probes.result(0), probes.result(1) | {"name": "g"}]
        prompt = self._prompt_after_question(messages)
        is_changed = self._prompt_after_question(without_ids(messages)) != prompt
        return is_changed and calls["tool_calls"][0]["id"] not in prompt

    def _prompt_after_question(self, messages: list[Message]) -> str:
        return self.tried(list(map(self._fit, [QUESTION, *messages])), tools=probes.TOOLS)

    @cached_property
    def writes_ids_for_names(self) -> bool:
        """Whether the template writes a call's id alone, in which it expects the tool's name."""
        call = probes.call()
        prompt = self.tried(self.fitted([QUESTION, call]), tools=probes.TOOLS)
        return NAME not in prompt and call["tool_calls"][0]["id"] in prompt

    @cached_property
    def _call_shape(self) -> _CallShape:
        """The first shape in which the template writes a call, and best its arguments too."""

        def faults(shape: _CallShape) -> tuple[bool, ...]:
            messages = [self._fit(QUESTION), self._fit(probes.call(), shape)]
            prompt = self.tried(messages, tools=probes.TOOLS)
            is_quoted_twice = f'\\"{VALUE}' in prompt
            is_python_dict = re.search(rf"\{{'city': '{VALUE}'\}}", prompt) is not None
            return NAME not in prompt, VALUE not in prompt, is_quoted_twice, is_python_dict

        usual = _CALL_SHAPES[0]
        return min(_CALL_SHAPES, key=faults) if any(faults(usual)) else usual


def is_function(tool: dict[str, Any]) -> bool:
    """Tell a function, wrapped or bare, from a built-in tool such as `{"type": "web_search"}`."""
    if "function" in tool:
        return isinstance(tool["function"], dict)
    return "name" in tool and tool.get("type", "function") == "function"


def _data_probe(value: Any) -> Any:
    """Return a JSON value that begins in the same layout, with tags for its texts and numbers."""
    if isinstance(value, dict):
        return {
            str(key): item if key == "type" and isinstance(item, str) else _data_probe(item)
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return list(map(_data_probe, value[:4]))
    if value is None:
        return None
    return TEXT if isinstance(value, str) else int(TEXT)


def _with_calls(message: Message, shape: _CallShape, is_silent: bool) -> Message:
    calls = []
    for call in message["tool_calls"]:
        function = call["function"]
        if shape.as_json and not isinstance(function["arguments"], str):
            function = function | {
                "arguments": json.dumps(function["arguments"], ensure_ascii=False)
            }
        calls.append(call | {"function": function} | (function if shape.place == "flat" else {}))
    shaped = message | {"tool_calls": calls}
    if shape.place == "function_call":
        shaped["function_call"] = calls[0]["function"]
    if is_silent and shape.no_content is _ABSENT:
        del shaped["content"]
    elif is_silent and shape.no_content is None:
        shaped["content"] = None
    return shaped
