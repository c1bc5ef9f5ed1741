"""Noticing that a template drops a message, a text, a call or the tools without a trace."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from tokenry import ChatError
from tokenry_chat._jinja.tags import TAG, tag, with_calls, with_content
from tokenry_chat._messages import Message, is_parts

Render = Callable[[list[Message]], str]


def outline(messages: list[Message]) -> Hashable:
    """Return all that `check_messages` depends on, so that its verdict can be kept."""
    return tuple(
        (message["role"], _content_outline(message["content"]), _calls_outline(message))
        if len(message) > 2 or type(message["content"]) is not str
        else (message["role"], _has_text(message["content"]))
        for message in messages
    )


def _has_text(text: str) -> bool:
    return bool(text) and not text.isspace()


def _content_outline(content: Any) -> Hashable:
    if is_parts(content):
        return tuple(part["type"] != "text" or _has_text(part["text"]) for part in content)
    return _has_text(content) if isinstance(content, str) else type(content).__name__


def _calls_outline(message: Message) -> Hashable:
    calls = message.get("tool_calls", ())
    return (*[(type(call["function"]["arguments"]), "id" in call) for call in calls], *message)


def check_messages(messages: list[Message], render: Render, by_id: bool) -> None:
    """Raise `ChatError` unless each text and call shows, or changes what the template writes."""
    tagged, items = _tagged(messages, by_id)
    prompt = _tried(render, tagged)
    if prompt is None:
        return
    shown = set(map(int, TAG.findall(prompt)))
    shows_fresh_text = False
    for number, (index, what) in enumerate(items):
        if number in shown:
            continue
        # Some templates take the text before a call for reasoning, and leave it out once it is old.
        is_beside_calls = what == "the text" and "tool_calls" in messages[index]
        if is_beside_calls and not shows_fresh_text:
            shows_fresh_text = tag(number) in (_tried(render, tagged[: index + 1]) or "")
        if is_beside_calls and shows_fresh_text:
            continue
        if _tried(render, _tagged(messages, by_id, changed=number)[0]) == prompt:
            where = f"message {index} (role {messages[index]['role']!r:.40})"
            beside = " beside its tool calls" if is_beside_calls else ""
            raise ChatError(
                f"The chat template drops {what} of {where}{beside}, so the model would never see "
                "it. Change or remove that message, or use a template that writes it."
            )


def check_variable(name: str, prompt: str, render_without: Callable[[], str]) -> None:
    """Raise `ChatError` if the prompt is the same without the tools, or without the documents."""
    if _tried(render_without) == prompt:
        raise ChatError(
            f"The chat template does not write the {name}, so the model would never see them. "
            f"Leave out {name}=, and describe them in a message if the model needs them."
        )


def check_tool(tool: dict[str, Any], prompt: str, render_another: Callable[[], str]) -> None:
    """Raise `ChatError` if the prompt is the same with another tool in this one's place."""
    if _tried(render_another) == prompt:
        raise ChatError(
            f"The chat template does not write the tool {tool!r:.80}, so the model would never "
            "see it. Give it as a function, with a name and parameters, or leave it out."
        )


def _tried(render: Callable[..., str], *arguments: Any) -> str | None:
    """A template may refuse a tag, as in a name that it looks up. That shows no omission."""
    try:
        return render(*arguments)
    except ChatError:
        return None


def _tagged(
    messages: list[Message], by_id: bool, changed: int = -1
) -> tuple[list[Message], list[tuple[int, str]]]:
    """Put a tag for each text and call, and also return each tag's message and description."""
    tagged: list[Message] = []
    items: list[tuple[int, str]] = []

    def next_tag(what: str) -> str:
        items.append((len(tagged), what))
        return "changed" if len(items) - 1 == changed else tag(len(items) - 1)

    def text_tag(text: str) -> str:
        return next_tag("the text") if _has_text(text) else text

    def call_tag(name: str) -> str:
        return next_tag(f"the call of {name!r:.80}")

    for message in messages:
        content = message["content"]
        if isinstance(content, str) or is_parts(content):
            with_tags = with_content(message, text_tag)
        else:
            with_tags = message | {"content": _with_one_tag(content, next_tag("the content"))}
        with_tags = with_calls(with_tags, call_tag, by_id)
        for call in with_tags.get("tool_calls", ()):
            if isinstance(call["function"]["arguments"], str):
                arguments = next_tag("a call's arguments, which are no JSON object,")
                call["function"] = call["function"] | {"arguments": arguments}
        tagged.append(with_tags)
    return tagged, items


def _with_one_tag(value: Any, tag_text: str) -> Any:
    """Return a JSON value of the same structure with the tag in every place."""
    if isinstance(value, dict) and value:
        return {key: _with_one_tag(item, tag_text) for key, item in value.items()}
    if isinstance(value, (list, tuple)) and value:
        return [_with_one_tag(item, tag_text) for item in value]
    return tag_text
