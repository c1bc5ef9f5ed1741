"""A template with its variables, and which of them count as the template's own text."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from tokenry._backend.codec import TokenCodec
from tokenry.errors import ChatError
from tokenry.plugin import ROLES
from tokenry_chat._jinja.messages import Message, with_reasoning, with_text_content
from tokenry_chat._jinja.sandbox.environment import compiled
from tokenry_chat._jinja.sandbox.follow import FindMarkers
from tokenry_chat._jinja.traced import OTHER, OWN, data_from, message_origin

# Some templates spell their markers as `<|{{ role }}|>`. These roles choose among those markers,
# just as they would through an `if`.
_USUAL_ROLES = ("system", "developer", "user", "assistant", "tool")


class Renderer:
    """Renders a conversation, or variations of it, with the same variables and at the same time."""

    def __init__(
        self, codec: TokenCodec, source: str, variables: dict[str, Any], find_markers: FindMarkers
    ) -> None:
        self._template = compiled(source)
        self.marks_generation = self._template.marks_generation
        self._find_markers = find_markers
        self._now = datetime.now()
        self._variables: dict[str, Any] = {
            "documents": None,
            **data_from(dict(codec.settings.roles), OWN),
        }
        for name, value in variables.items():
            # As with_roles would, a caller may put another special token in a role.
            is_role = name in ROLES and isinstance(value, str) and value in codec.special
            self._variables[name] = data_from(value, OWN if is_role else OTHER)

    def fitted(self, message: Message) -> Message:
        """Return a message in the shape that the template reads."""
        message = with_reasoning(message)
        return message if self._template.reads_parts else with_text_content(message)

    def render(self, messages: list[Message], add_generation_prompt: Any = False) -> str:
        """Return the prompt of `fitted` messages, with origins."""
        traced = [_traced(message, index) for index, message in enumerate(messages)]
        variables = self._variables | {
            "messages": traced,
            "add_generation_prompt": data_from(add_generation_prompt, OTHER),
        }
        try:
            return self._template.render(variables, self._now, self._find_markers)
        except ChatError as error:
            broke = error.__cause__ is not None  # and was neither stopped nor refusing
            if not broke or all("content" in message for message in messages):
                raise
        # DeepSeek's templates know a tool call by a `content` of None, and fail without the key.
        variables["messages"] = [{"content": None} | message for message in traced]
        return self._template.render(variables, self._now, self._find_markers)


def _traced(message: Message, index: int) -> Message:
    """Give a message its origins. Who speaks is no part of what is said."""
    origins = {"role": OWN if message.get("role") in _USUAL_ROLES else OTHER, "name": OTHER}
    said = message_origin(index)
    return {key: data_from(value, origins.get(key, said)) for key, value in message.items()}
