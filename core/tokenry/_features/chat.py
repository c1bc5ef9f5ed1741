"""The values through which a chat format and the `chat` plugin meet."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from tokenry._registry.registry import registry


@dataclass(frozen=True)
class AnnotatedChat:
    """A conversation's ids, with a 1 in `assistant_mask` for each that a model should learn.

    `message_spans` has a `(start, end)` in `ids` for each message, with its header and ending.
    """

    # `tokenizer` spells the ids for a notebook. It is no field, so `asdict` and `vars` omit it.
    __slots__ = ("__dict__", "tokenizer")

    ids: list[int]
    assistant_mask: list[int]
    message_spans: list[tuple[int, int]] = field(default_factory=list)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def _repr_html_(self) -> Any:
        return registry().ask("tokenry_html", value=self)


class ChatRequest(NamedTuple):
    """A chat call's arguments. The messages and tools are clean: OpenAI's layout, without nulls."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] | None = None
    add_generation_prompt: bool = False
    continue_final_message: bool | str = False
    variables: Mapping[str, Any] = {}
    now: datetime | None = None
    parse_special: Any = False


class ChatPiece(NamedTuple):
    """Part of a prompt: a token's id, or a text, which is encoded alone and spells no token."""

    content: int | str
    message: int | None = None  # the index of the message that it belongs to
    generated: bool = False  # whether the model writes it


class ChatFormat:
    """How a model lays out a chat. A subclass sets `name`, and writes `fits` and `pieces`.

    A plugin offers its subclasses through the hook `tokenry_chat_formats`. Replies are read by
    learning from what the format writes, unless it has a `reply_reader` or a `continue_chat`.
    """

    name = ""
    #: The keywords that the format reads from `ChatRequest.variables`. Others are an error.
    keywords: frozenset[str] = frozenset()
    #: The ids that end a turn. If there are none, they are learnt from what the format writes.
    stop_ids: tuple[int, ...] = ()

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer

    @classmethod
    def fits(cls, tokenizer: Any) -> bool:
        """Say whether this is the format of a tokenizer that has no chat template."""
        return False

    def pieces(self, chat: ChatRequest) -> Iterable[ChatPiece]:
        """Yield the prompt in order, or raise `ChatError` for what the format cannot write."""
        raise NotImplementedError(f"{type(self).__name__} must define pieces().")

    def render(self, chat: ChatRequest) -> str:
        """Return the prompt as text."""
        contents = (piece.content for piece in self.pieces(chat))
        name_of = self.tokenizer.id_to_token
        return "".join(text if isinstance(text, str) else name_of(text) for text in contents)

    def encode(self, chat: ChatRequest) -> list[int]:
        """Return the prompt's ids."""
        return self.annotate(chat).ids

    def annotate(self, chat: ChatRequest) -> AnnotatedChat:
        """Return the ids with every answer in the mask. The caller applies weights."""
        ids: list[int] = []
        mask: list[int] = []
        found: dict[int | None, tuple[int, int]] = {}
        for content, message, generated in self.pieces(chat):
            start = found[message][0] if message in found else len(ids)
            ids += self.encode_text(content, chat) if isinstance(content, str) else [content]
            mask += [int(generated)] * (len(ids) - len(mask))
            found[message] = (start, len(ids))
        spans: list[tuple[int, int]] = []
        for message in range(len(chat.messages)):
            end_of_previous = spans[-1][1] if spans else 0
            spans.append(found.get(message, (end_of_previous, end_of_previous)))
        return AnnotatedChat(ids, mask, spans)

    def encode_text(self, text: str, chat: ChatRequest) -> list[int]:
        """Return the ids of one piece of text."""
        encode = self.tokenizer.encode
        return list(encode(text, add_special_tokens=False, parse_special=chat.parse_special))
