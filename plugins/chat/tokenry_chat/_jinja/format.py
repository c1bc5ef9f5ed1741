"""The chat format of one Jinja template on one tokenizer."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from tokenry import AnnotatedChat, ChatError
from tokenry.plugin import ChatFormat, ChatRequest
from tokenry_chat._jinja import mask, omissions, probes
from tokenry_chat._jinja.guard import Guard, Site, is_markup, pattern_of, sites_of
from tokenry_chat._jinja.layout import Layout, Turns
from tokenry_chat._jinja.open_ending import cut_position, with_cut
from tokenry_chat._jinja.regions import Regions
from tokenry_chat._jinja.shapes import Shapes, is_function
from tokenry_chat._jinja.skeleton import Skeleton, ordinary_texts, with_slots
from tokenry_chat._jinja.tags import Tagged, tag
from tokenry_chat._jinja.template import compiled
from tokenry_chat._messages import Message

if TYPE_CHECKING:
    from tokenry import Tokenizer

T = TypeVar("T")
_MOST_REMEMBERED = 1024


class _Prompt(NamedTuple):
    """What the template made of `variables`. The prompt is `text[:end]`."""

    messages: list[Message]
    variables: dict[str, Any]
    shapes: Shapes
    text: str
    end: int
    #: The same for conversations that differ only in their words.
    outline: Hashable


class JinjaFormat(ChatFormat):
    """Renders with a template, and learns from it whatever else a chat needs."""

    name = "jinja"

    def __init__(self, tokenizer: Tokenizer, source: str) -> None:
        super().__init__(tokenizer)
        self.source = source
        self._template = compiled(source)
        self.keywords = frozenset(self._template.names - self._template.loop_names)
        self._defaults = {"documents": None, **tokenizer.settings.roles}
        self._memo: dict[Hashable, Any] = {}

    def render(self, chat: ChatRequest) -> str:
        prompt = self._prompt(chat)
        return prompt.text[: prompt.end]

    def encode(self, chat: ChatRequest) -> list[int]:
        prompt = self._prompt(chat)
        guard = self._guard(prompt.shapes)
        if match := self._matching_skeleton(chat, prompt, guard):
            ids, _ = guard.encode_unguarded(prompt.text, offsets=False)
            if guard.control_ids_in(ids) == match[0].control_ids:
                return ids
        return guard.encode(prompt.variables, prompt.text, prompt.end, chat.parse_special).ids

    def annotate(self, chat: ChatRequest) -> AnnotatedChat:
        prompt = self._prompt(chat)
        guard = self._guard(prompt.shapes)
        if match := self._matching_skeleton(chat, prompt, guard):
            skeleton, filling = match
            ids, offsets = guard.encode_unguarded(prompt.text, offsets=True)
            if guard.control_ids_in(ids) == skeleton.control_ids:
                regions = self._remembered(skeleton, self._skeleton_regions, chat, guard)
                regions = regions.moved(skeleton.mover(filling))
                return regions.over_tokens(ids, offsets, guard.control_ids, len(chat.messages))
        ids, offsets, sites = guard.encode(
            prompt.variables, prompt.text, prompt.end, chat.parse_special, offsets=True
        )
        regions = self._regions(chat, prompt, guard, sites)
        return regions.over_tokens(ids, offsets, guard.control_ids, len(chat.messages))

    def _regions(
        self, chat: ChatRequest, prompt: _Prompt, guard: Guard, sites: list[Site]
    ) -> Regions:
        def render(messages: list[Message], prompts: Any, literals: Any = None) -> str:
            changes = {"messages": prompt.shapes.fitted(messages), "add_generation_prompt": prompts}
            return self._template.render(prompt.variables | changes, literals)

        needles = self._remembered(guard, self._needles, guard)
        tagged = Tagged(prompt.messages, needles, prompt.shapes.writes_ids_for_names)
        tagged_text = render(tagged.messages, chat.add_generation_prompt, self._generation_literals)
        turns = self._remembered(("turns", self._key(chat)), self._turns, chat, guard)
        finder = mask.Finder(prompt.text, sites, tagged, turns, render)
        return finder.regions(tagged_text, has_marks=self._generation_literals is not None)

    def _prompt(self, chat: ChatRequest) -> _Prompt:
        messages = chat.messages
        if chat.continue_final_message:
            messages, last_text = with_cut(messages, chat.continue_final_message)
        shapes = self._shapes(chat)
        variables = self._variables(chat)
        variables["messages"] = shapes.fitted(messages)
        variables["tools"] = shapes.fitted_tools(chat.tools)
        variables["add_generation_prompt"] = chat.add_generation_prompt
        text = self._template.render(variables)
        end = cut_position(text, last_text) if chat.continue_final_message else len(text)
        given = (chat.add_generation_prompt, bool(chat.tools), bool(variables["documents"]))
        outline = (omissions.outline(messages), given, self._key(chat))
        prompt = _Prompt(messages, variables, shapes, text, end, outline)
        # A template that never looks at the messages is no chat's, and has nothing to drop.
        if "messages" in self._template.names:
            self._remembered(outline, self._check_nothing_is_dropped, prompt)
            self._check_built_in_tools(prompt)
        return prompt

    def _variables(self, chat: ChatRequest) -> dict[str, Any]:
        now = chat.now or datetime.now()

        def strftime_now(form: str) -> str:
            return now.strftime(form)

        return {"strftime_now": strftime_now, **self._defaults, **chat.variables}

    def _check_nothing_is_dropped(self, prompt: _Prompt) -> None:
        def render_with(name: str, value: Any) -> str:
            return self._template.render(prompt.variables | {name: value})

        fitted = prompt.shapes.fitted
        by_id = prompt.shapes.writes_ids_for_names
        omissions.check_messages(
            prompt.messages, lambda tried: render_with("messages", fitted(tried)), by_id
        )
        for name, nothing in (("tools", prompt.shapes.fitted_tools(None)), ("documents", None)):
            if prompt.variables[name]:
                omissions.check_variable(name, prompt.text, partial(render_with, name, nothing))

    def _check_built_in_tools(self, prompt: _Prompt) -> None:
        """A template that writes functions may pass over a tool of another kind."""
        tools = prompt.variables["tools"] or []
        for index, tool in enumerate(tools):
            if not is_function(tool):
                changes = {"tools": [*tools[:index], {"type": probes.TEXT}, *tools[index + 1 :]]}
                render = partial(self._template.render, prompt.variables | changes)
                omissions.check_tool(tool, prompt.text, render)

    # The shortcut for ordinary conversations.

    def _matching_skeleton(
        self, chat: ChatRequest, prompt: _Prompt, guard: Guard
    ) -> tuple[Skeleton, list[str]] | None:
        """Return the skeleton that this prompt fills, if there is one, and what fills it."""
        if chat.tools is not None or chat.continue_final_message or chat.parse_special:
            return None
        texts = None if prompt.variables["documents"] else ordinary_texts(chat.messages)
        if not texts or self._remembered(guard, self._needles, guard).search("\0".join(texts)):
            return None
        day = "strftime_now" in self._template.names and (chat.now or datetime.now()).date()
        skeleton = self._remembered((prompt.outline, day), self._skeleton, chat, guard)
        if skeleton and (filling := skeleton.filling(texts, prompt.text)):
            return skeleton, filling
        return None

    def _skeleton(self, chat: ChatRequest, guard: Guard) -> Skeleton | None:
        try:
            _, variables, _, text, end, _ = self._prompt(with_slots(chat))
            ids = guard.encode(variables, text, end, False).ids
        except ChatError:
            return None
        is_harmless = ids == guard.encode_unguarded(text, offsets=False)[0]
        return Skeleton(text, guard.control_ids_in(ids)) if is_harmless else None

    def _skeleton_regions(self, chat: ChatRequest, guard: Guard) -> Regions:
        prompt = self._prompt(with_slots(chat))
        return self._regions(chat, prompt, guard, sites_of(guard.control, prompt.text))

    # What has been learnt from the template.

    def _remembered(self, key: Hashable, learn: Callable[..., T], *arguments: Any) -> T:
        try:
            return cast(T, self._memo[key])
        except KeyError:
            pass
        if len(self._memo) > _MOST_REMEMBERED:
            self._memo = {}
        learnt = self._memo[key] = learn(*arguments)
        return learnt

    def _key(self, chat: ChatRequest) -> str:
        """Return a key for the variables that can change how the template frames a turn."""
        if not chat.variables:
            return ""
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
            layout = Layout(shapes)
            return Guard(self.tokenizer, self._template, layout.markers(added), layout.sample())

        return self._remembered(shapes, learn)

    def _turns(self, chat: ChatRequest, guard: Guard) -> Turns:
        stop_ids = (*self.tokenizer.settings.stop_ids, self.tokenizer.eos_id)
        stops = {self.tokenizer.id_to_token(stop) for stop in stop_ids if stop is not None}
        return Turns(Layout(self._shapes_with_variables(chat)), guard.control, stops)

    def _needles(self, guard: Guard) -> re.Pattern[str]:
        """Return a pattern of what the template may look for in a text, such as `</think>`."""
        sought = {text.strip() for text, use in self._template.literals if use != "text"}
        whole = {text for text, _ in self._template.literals if re.fullmatch(r"</[^\s<>]+>", text)}
        needles = frozenset(filter(is_markup, sought | whole | guard.written))
        return re.compile(f"({pattern_of(needles).pattern})")

    @cached_property
    def _generation_literals(self) -> list[str] | None:
        """The template's literals with a tag at each end of `{% generation %}`, if it has any."""
        literals = self._template.literals
        if all(use != "generation" for _, use in literals):
            return None
        return [tag(mask.GENERATION) if use == "generation" else text for text, use in literals]
