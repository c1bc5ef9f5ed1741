"""The chat format of one Jinja template on one tokenizer."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from datetime import datetime
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenry import AnnotatedChat, ChatError
from tokenry.plugin import ChatFormat, ChatRequest
from tokenry_chat._jinja import mask, omissions, probes
from tokenry_chat._jinja.guard import Guard, is_markup, pattern_of
from tokenry_chat._jinja.layout import Layout, Turns
from tokenry_chat._jinja.shapes import Shapes
from tokenry_chat._jinja.tags import SECRET, tag
from tokenry_chat._jinja.template import compiled
from tokenry_chat._messages import REASONING_KEYS, Message, Parts, is_parts

if TYPE_CHECKING:
    from tokenry import Tokenizer

_MOST_REMEMBERED = 1024
# A message that is to be continued gets this ending, and the prompt is cut where that shows.
_CUT = SECRET[::-1]


class _Prompt(NamedTuple):
    """What the template made of `variables`. The prompt is `text[:end]`."""

    messages: list[Message]
    variables: dict[str, Any]
    shapes: Shapes
    text: str
    end: int


class JinjaFormat(ChatFormat):
    """Renders with a template, and learns from it whatever else a chat needs."""

    name = "jinja"

    def __init__(self, tokenizer: Tokenizer, source: str) -> None:
        super().__init__(tokenizer)
        self.source = source
        self._template = compiled(source)
        self.keywords = frozenset(self._template.names)
        self._defaults = {"documents": None, **tokenizer.settings.roles}
        self._memo: dict[Hashable, Any] = {}
        self._guard_for: Callable[[frozenset[str]], Guard]
        self._guard_for = lru_cache(4)(partial(Guard, tokenizer, self._template))

    def render(self, chat: ChatRequest) -> str:
        prompt = self._prompt(chat)
        return prompt.text[: prompt.end]

    def encode(self, chat: ChatRequest) -> list[int]:
        _, variables, shapes, text, end = self._prompt(chat)
        return self._guard(shapes).encode(variables, text, end, chat.parse_special).ids

    def annotate(self, chat: ChatRequest) -> AnnotatedChat:
        messages, variables, shapes, text, end = self._prompt(chat)
        guard = self._guard(shapes)
        encoded = guard.encode(variables, text, end, chat.parse_special, offsets=True)

        def render(messages: list[Message], prompts: Any, literals: Any = None) -> str:
            changes = {"messages": shapes.fitted(messages), "add_generation_prompt": prompts}
            return self._template.render(variables | changes, literals)

        tagged = mask.Tagged(messages, self._remembered(guard, self._needles, guard))
        tagged_text = render(tagged.messages, chat.add_generation_prompt, self._generation_literals)
        turns = self._remembered(("turns", self._key(chat)), self._turns, chat, guard)
        annotator = mask.Annotator(text, encoded, tagged, turns, render)
        return annotator.annotate(tagged_text, has_marks=self._generation_literals is not None)

    def _prompt(self, chat: ChatRequest) -> _Prompt:
        messages = chat.messages
        if chat.continue_final_message:
            messages, last_text = _with_cut(messages, chat.continue_final_message)
        shapes = self._shapes(chat)
        variables = self._variables(chat) | {
            "messages": shapes.fitted(messages),
            "tools": shapes.no_tools if chat.tools is None else chat.tools,
            "add_generation_prompt": chat.add_generation_prompt,
        }
        text = self._template.render(variables)
        end = _cut_position(text, last_text) if chat.continue_final_message else len(text)
        # A template that never looks at the messages is no chat's, and has nothing to drop.
        if "messages" in self._template.names:
            given = (chat.add_generation_prompt, bool(chat.tools), bool(variables["documents"]))
            key = (omissions.outline(messages), given, self._key(chat))
            self._remembered(key, self._check_nothing_is_dropped, messages, variables, shapes, text)
        return _Prompt(messages, variables, shapes, text, end)

    def _variables(self, chat: ChatRequest) -> dict[str, Any]:
        now = chat.now or datetime.now()

        def strftime_now(form: str) -> str:
            return now.strftime(form)

        return {"strftime_now": strftime_now, **self._defaults, **chat.variables}

    def _check_nothing_is_dropped(
        self, messages: list[Message], variables: dict[str, Any], shapes: Shapes, text: str
    ) -> None:
        def render(others: list[Message]) -> str:
            return self._template.render(variables | {"messages": shapes.fitted(others)})

        omissions.check_messages(messages, render)
        for name, nothing in (("tools", shapes.no_tools), ("documents", None)):
            if variables[name]:
                omissions.check_variable(
                    name, text, partial(self._template.render, variables | {name: nothing})
                )

    # What has been learnt from the template.

    def _remembered(self, key: Hashable, learn: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._memo[key]
        except KeyError:
            pass
        if len(self._memo) > _MOST_REMEMBERED:
            self._memo = {}
        learnt = self._memo[key] = learn(*arguments)
        return learnt

    def _key(self, chat: ChatRequest) -> str:
        """Return a key for the variables that can change how the template frames a turn."""
        read = self._template.names
        items = chat.variables.items()
        return repr([item for item in items if item[0] in read and item[0] != "documents"])

    def _shapes_with_variables(self, chat: ChatRequest) -> Shapes:
        return Shapes(self._template, self._variables(chat) | {"documents": None})

    @cached_property
    def _usual_shapes(self) -> Shapes | None:
        """The shapes with no variable given, or None for a template that needs some."""
        shapes = self._shapes_with_variables(ChatRequest([]))
        return shapes if shapes.tried(shapes.fitted([probes.QUESTION])) else None

    def _shapes(self, chat: ChatRequest) -> Shapes:
        return self._usual_shapes or self._remembered(
            ("shapes", self._key(chat)), self._shapes_with_variables, chat
        )

    def _guard(self, shapes: Shapes) -> Guard:
        def learn() -> Guard:
            added = [token.content for token in self.tokenizer.added_tokens]
            return self._guard_for(frozenset(Layout(shapes).markers(added)))

        return self._remembered(shapes, learn)  # type: ignore[no-any-return]

    def _turns(self, chat: ChatRequest, guard: Guard) -> Turns:
        stop_ids = (*self.tokenizer.settings.stop_ids, self.tokenizer.eos_id)
        stops = {self.tokenizer.id_to_token(stop) for stop in stop_ids if stop is not None}
        return Turns(Layout(self._shapes_with_variables(chat)), guard.control, stops)

    def _needles(self, guard: Guard) -> re.Pattern[str]:
        """Return a pattern of what the template may look for in a text, such as `</think>`."""
        sought = {text.strip() for text, use in self._template.literals if use != "text"}
        whole = {text for text, _ in self._template.literals if re.fullmatch(r"</[^\s<>]+>", text)}
        needles = frozenset(filter(is_markup, sought | whole | guard.markup))
        return re.compile(f"({pattern_of(needles).pattern})")

    @cached_property
    def _generation_literals(self) -> list[str] | None:
        """The template's literals with a tag at each end of `{% generation %}`, if it has any."""
        literals = self._template.literals
        if all(use != "generation" for _, use in literals):
            return None
        return [tag(mask.GENERATION) if use == "generation" else text for text, use in literals]


def _with_cut(messages: list[Message], field: bool | str) -> tuple[list[Message], str]:
    """End the last message's text with `_CUT` and a space. Also return that text as it was."""
    if not messages:
        raise ChatError("There is no message to continue. Give at least one.")
    key = field if isinstance(field, str) else "content"
    key = "reasoning_content" if key in REASONING_KEYS else key
    *earlier, last = messages
    value = last.get(key)
    if isinstance(value, str):
        return [*earlier, last | {key: f"{value}{_CUT} "}], value
    parts = Parts(value if is_parts(value) else ())
    for index, part in reversed(list(enumerate(parts))):
        if part["type"] == "text":
            parts[index] = part | {"text": f"{part['text']}{_CUT} "}
            return [*earlier, last | {key: parts}], part["text"]
    raise ChatError(f"The last message has no text in {key!r} to continue. Give it some, or ''.")


def _cut_position(text: str, last_text: str) -> int:
    before, found, after = text.rpartition(_CUT)
    if not found or last_text.strip() not in before or _CUT in before:
        raise ChatError(
            "The chat template does not print the last message's text once and unchanged, so it "
            "cannot be continued. Check the message, and the template."
        )
    # A template that took the space off the ending would have taken any off the text.
    return len(before if after.startswith(" ") else before.rstrip())
