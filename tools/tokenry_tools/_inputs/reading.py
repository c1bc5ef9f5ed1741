"""What to take from the inputs. Every command imports this, so it imports nothing heavy."""

from dataclasses import dataclass

TOOLS = "tools"
"""The field beside a chat that lists the tools on offer, as TRL and OpenAI name it."""
MESSAGES = "messages"
SHAREGPT_MESSAGES = "conversations"
SHAREGPT_SYSTEM = "system"


@dataclass(frozen=True)
class Reading:
    """How to make documents of records.

    A field is a key or a column. Dots lead into nested objects, unless a key has that very name.
    """

    fields: tuple[str, ...] = ()
    """The fields whose texts are joined. By default `text`, or `messages` for chats."""
    separator: str = "\n\n"
    format: str | None = None
    """The format of all inputs. By default each file's name tells."""
    skip_bad: bool = False
    chat: bool = False
    group_by: str | None = None
    """A further field, whose value is given beside each document."""

    @property
    def is_given(self) -> bool:
        """Whether the user asked for records, where a command could also take whole files."""
        return bool(self.fields) or self.format is not None

    @property
    def required_fields(self) -> tuple[str, ...]:
        return self.fields or (MESSAGES if self.chat else "text",)

    @property
    def optional_fields(self) -> tuple[str, ...]:
        beside_chat = (TOOLS, SHAREGPT_MESSAGES, SHAREGPT_SYSTEM) if self.chat else ()
        return beside_chat if self.group_by is None else (*beside_chat, self.group_by)
