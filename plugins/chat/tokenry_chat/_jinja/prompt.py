"""One conversation with its template: the prompt, its ids and the assistant's mask."""

from __future__ import annotations

from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenry import AnnotatedChat
from tokenry._backend.codec import ParseSpecial, TokenCodec
from tokenry.errors import ChatError, MissingPluginError, OptionError
from tokenry_chat._jinja.messages import (
    Message,
    plain,
    plain_messages,
    plain_tools,
    unique_tag,
    with_ending,
)
from tokenry_chat._jinja.templates import choose

if TYPE_CHECKING:
    from tokenry_chat._jinja.guard import Guard
    from tokenry_chat._jinja.renderer import Renderer
    from tokenry_chat._jinja.sandbox.follow import FindMarkers

_FOR_INPUTS = "Encode the chat, and pad or cut its ids afterwards."
# Keywords of transformers' `apply_chat_template` and of our other calls, with what to do instead.
# As variables of the template they would silently do nothing.
_NOT_VARIABLES = {
    "conversation": "Pass the messages first.",
    "tokenize": "Use render_chat for text, and encode_chat for ids.",
    "return_assistant_tokens_mask": "Use annotate_chat.",
    "sanitize_control_tokens": "encode_chat does that, unless parse_special= allows them.",
    "parse_special": "It is for encode_chat and annotate_chat.",
    "add_special_tokens": "The chat template puts in its own.",
    "return_dict": "Leave it out.",
    "tokenizer_kwargs": "Leave it out.",
    **dict.fromkeys(("padding", "truncation", "max_length", "return_tensors"), _FOR_INPUTS),
}


class _Rendering(NamedTuple):
    """What a template made of these messages. The prompt is `output[:end]`."""

    renderer: Renderer
    messages: list[Message]
    output: str
    end: int


class Chat:
    """A call's checked arguments. What needs Jinja is imported once it is known to be there."""

    def __init__(self, codec: TokenCodec, template: str | None, variables: dict[str, Any]) -> None:
        _require_jinja()
        for name, remedy in _NOT_VARIABLES.items():
            if name in variables:
                raise OptionError(f"{name}= does not apply to this call. {remedy}")
        others = dict(variables)
        self._messages = plain_messages(others.pop("messages"))
        tools = plain_tools(others.pop("tools"))
        self._prompts = plain(others.pop("add_generation_prompt"))
        self._continues = others.pop("continue_final_message", False)
        if self._continues and self._prompts:
            raise OptionError(
                "add_generation_prompt= opens a new turn, and continue_final_message= goes on "
                "with the last one. Choose one of them."
            )
        self._variables = plain(others) | {"tools": tools}
        self._codec = codec
        self._source = choose(codec.settings.chat_templates, template, tools is not None)

    def render(self) -> str:
        """Return the prompt."""
        rendering = self._render(lambda _: [])
        return str.__str__(rendering.output)[: rendering.end]

    def encode(self, parse_special: ParseSpecial) -> list[int]:
        """Return the prompt's ids, without the tokenizer's template: the chat's has its own BOS."""
        if parse_special is True:
            return self._codec.encode(self.render(), True)
        guard = self._guard()
        rendering = self._render(partial(guard.spans, besides=self._codec.allowed(parse_special)))
        return guard.encode(rendering.output[: rendering.end], parse_special)

    def annotate(self, parse_special: ParseSpecial) -> AnnotatedChat:
        """Return the same ids, with the assistant's mask."""
        from tokenry_chat._jinja.mask import said_characters

        guard = self._guard()
        find_markers = partial(guard.spans, besides=self._codec.allowed(parse_special))
        renderer, messages, output, end = self._render(find_markers)
        said = said_characters(renderer, guard, messages, self._prompts, output)
        return AnnotatedChat(*guard.encode_masked(output[:end], said, parse_special))

    def _guard(self) -> Guard:
        from tokenry_chat._jinja.guard import Guard

        if "guard" not in self._codec.memo:
            self._codec.memo["guard"] = Guard(self._codec)
        guard: Guard = self._codec.memo["guard"]
        return guard

    def _render(self, find_markers: FindMarkers) -> _Rendering:
        from tokenry_chat._jinja.renderer import Renderer

        renderer = Renderer(self._codec, self._source, self._variables, find_markers)
        messages = list(map(renderer.fitted, self._messages))
        if self._continues:
            key = self._continues if isinstance(self._continues, str) else "content"
            return _left_open(renderer, messages, key)
        output = renderer.render(messages, self._prompts)
        return _Rendering(renderer, messages, output, len(output))


def _left_open(renderer: Renderer, messages: list[Message], key: str) -> _Rendering:
    """Render with a tag after the last message's text, and end the prompt where that shows."""
    if not messages:
        raise ChatError("There is no message to continue. Give at least one.")
    tag = unique_tag()
    last, text = with_ending(messages[-1], key, f"{tag} ")
    messages = [*messages[:-1], last]
    output = renderer.render(messages)
    before, found, after = output.rpartition(tag)
    if not found or text.strip() not in before or tag in before:
        raise ChatError(
            f"The chat template does not print the last message's {key!r} once and unchanged, "
            "so it cannot be continued. Check the message, and the template."
        )
    # A template that took the space off the tag would have taken any off the text.
    end = len(before if after.startswith(" ") else before.rstrip())
    return _Rendering(renderer, messages, output, end)


def _require_jinja() -> None:
    if find_spec("jinja2") is None:
        from tokenry._registry.install import install_hint

        raise MissingPluginError(f"Chat templates need the extra `chat`. {install_hint('chat')}")
