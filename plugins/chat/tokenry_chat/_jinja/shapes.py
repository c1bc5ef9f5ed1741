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
from tokenry_chat._jinja.probes import NAME, OTHER_TEXT, QUESTION, TEXT, UNREAD, VALUE
from tokenry_chat._jinja.template import Template
from tokenry_chat._messages import MEDIA, Message, is_parts, map_leaves, text_of, text_part

_ABSENT = object()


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
        self._reads_text: Callable[[str], bool] = lru_cache(64)(self._try_text)
        self._reads_parts: Callable[[str], bool] = lru_cache(64)(self._try_parts)
        self._part_types: dict[tuple[str, str], str] = {}

    def fitted(self, messages: list[Message]) -> list[Message]:
        """Return clean messages in the template's shape."""
        return [
            message
            if len(message) == 2
            and type(message["content"]) is str
            and self._reads_text(message["role"])
            else self._fit(message)
            for message in messages
        ]

    def tried(self, messages: list[Message], prompts: bool = False, tools: Any = None) -> str:
        """Return the prompt for messages in the template's shape, or "" if it refuses them."""
        given = {"messages": messages, "add_generation_prompt": prompts}
        try:
            return self._template.render(
                self._variables | given | {"tools": tools or self.no_tools}
            )
        except ChatError:
            return ""

    @cached_property
    def no_tools(self) -> Any:
        """What stands for no tools: None, unless the template may loop over them even so."""
        given = {"messages": [QUESTION], "add_generation_prompt": False, "tools": None}
        given["documents"] = [{"title": TEXT, "text": TEXT}]
        try:
            self._template.render(self._variables | given)
        except ChatError as error:
            if isinstance(error.__cause__, TypeError) and "NoneType" in str(error):
                return []
        return None

    def _fit(self, message: Message, calls: _CallShape | None = None) -> Message:
        role = message["role"]
        if role == "developer" and not self._knows_developer:
            role = "system"
        fitted = message | {"role": role, "content": self._content(role, message)}
        if "reasoning_content" in message:
            # transformers gives every template these two names for it.
            names = {"thinking", *self._template.words & {"reasoning"}}
            fitted |= dict.fromkeys(names, message["reasoning_content"])
        if "tool_calls" in message:
            return _with_calls(fitted, calls or self._call_shape, not message["content"])
        return fitted

    @cached_property
    def _knows_developer(self) -> bool:
        """Many templates print any role, but their models have seen only those that they name."""
        is_named = "developer" in self._template.words
        return is_named and TEXT in self._tried_content("developer", TEXT)

    # Content.

    def _content(self, role: str, message: Message) -> Any:
        content = message["content"]
        if isinstance(content, str):
            wants_parts = not self._reads_text(role) and self._reads_parts(role)
            return [text_part(content)] if wants_parts else content
        if not is_parts(content):
            return content
        is_one_text = len(content) == 1 and content[0]["type"] == "text"
        if not self._reads_parts(role) or (is_one_text and self._reads_text(role)):
            return text_of(message)
        return [part | {"type": self._part_type(role, part)} for part in content]

    def _tried_content(self, role: str, content: Any) -> str:
        """Return the prompt of the shortest conversation with such a message."""
        message = {"role": role, "content": content}
        if role == "user":
            return self.tried([message])
        if role in ("system", "developer"):
            return self.tried([message, self._fit(QUESTION)])
        if role == "tool":
            before = self.fitted([QUESTION, probes.call()])
            return self.tried([*before, probes.result() | message], tools=probes.TOOLS)
        return self.tried([self._fit(QUESTION), message])

    def _try_text(self, role: str) -> bool:
        if role == "developer" and not self._knows_developer:
            return False
        return TEXT in self._tried_content(role, TEXT)

    def _try_parts(self, role: str) -> bool:
        """A template that merely prints the list would also print the key that none reads."""
        parts = [text_part(TEXT) | {"unread": UNREAD}, text_part(OTHER_TEXT)]
        prompt = self._tried_content(role, parts)
        return TEXT in prompt and OTHER_TEXT in prompt and UNREAD not in prompt

    def _part_type(self, role: str, part: dict[str, Any]) -> str:
        """Return the type by which the template knows a part: `image_url` may go as `image`."""
        kind = part["type"]
        if kind == "text":
            return "text"
        if (role, kind) not in self._part_types:
            medium = MEDIA.search(kind)
            probe = map_leaves(part, lambda leaf: UNREAD if isinstance(leaf, str) else leaf)
            without = self._tried_content(role, [text_part(TEXT)])
            for name in (kind, medium[0] if medium else kind):
                prompt = self._tried_content(role, [text_part(TEXT), probe | {"type": name}])
                if prompt not in ("", without) and not (medium and UNREAD in prompt):
                    self._part_types[role, kind] = name
                    break
            else:
                raise ChatError(
                    f"The chat template has no place for a part of type {kind!r:.80} in a message "
                    f"of the role {role!r}. Leave the part out, or use a model that reads it."
                )
        return self._part_types[role, kind]

    # Tool calls.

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
