"""The methods for chats. The plugin behind the hook `tokenry_chat` does their work."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from tokenry._backend.codec import ParseSpecial
from tokenry._tokenizer.base import TokenizerBase

if TYPE_CHECKING:
    from datetime import datetime

    from tokenry._features.chat import AnnotatedChat
    from tokenry._features.reply import Reply

    Messages = Sequence[Mapping[str, Any]]
    Tools = Sequence[Mapping[str, Any] | Callable[..., Any]] | None


class ChatMethods(TokenizerBase):
    """Messages to ids and back. All take `render_chat`'s keywords, and raise its errors."""

    __slots__ = ()

    @property
    def _chat(self) -> Any:
        return self._plugin("chat", "A chat", tokenizer=self)

    def _forward(self, method: str, arguments: dict[str, Any]) -> Any:
        """Call the plugin's method of the same name, given the caller's `locals()`."""
        named = {name: arguments[name] for name in arguments if name not in ("self", "keywords")}
        return getattr(self._chat, method)(**named, **arguments.get("keywords", {}))

    @property
    def chat_template(self) -> str | None:
        """The text of the default chat template, or None."""
        return self._codec.settings.chat_templates.get("default")

    def render_chat(
        self,
        messages: Messages,
        *,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tools: Tools = None,
        chat_template: str | None = None,
        now: datetime | None = None,
        **keywords: Any,
    ) -> str:
        """Return the text of a conversation's prompt. To feed a model, use `encode_chat`.

        Args:
            messages: The conversation, as dicts with a `role` and a `content`.
            add_generation_prompt: Whether to open the assistant's next turn.
            continue_final_message: Whether to leave the last message open, or which of its keys.
            tools: The tools that the model may call, as JSON schemas or as functions.
            chat_template: A template's name or text, in place of the model's default.
            now: The time that the template sees. By default it is the present.
            **keywords: Further variables of the template, such as `enable_thinking`.

        Raises:
            ChatError: There is no template, or it refuses or would drop something.
            OptionError: A keyword looks like a slip.

        Examples:
            >>> tok = get_tokenizer("bytes").with_chat_template("Q: {{ messages[0].content }}")
            >>> tok.render_chat([{"role": "user", "content": "Hi"}])
            'Q: Hi'
        """
        return str(self._forward("render_chat", locals()))

    def encode_chat(
        self,
        messages: Messages,
        *,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tools: Tools = None,
        chat_template: str | None = None,
        parse_special: ParseSpecial = False,
        now: datetime | None = None,
        **keywords: Any,
    ) -> list[int]:
        """Return a prompt's ids. Messages spell no control token unless `parse_special` allows it.

        Examples:
            >>> chat_tok.decode(chat_tok.encode_chat([question], add_generation_prompt=True))
            '<user>Hi<end><assistant>'
        """
        ids: list[int] = self._forward("encode_chat", locals())
        return ids

    def annotate_chat(
        self,
        messages: Messages,
        *,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tools: Tools = None,
        chat_template: str | None = None,
        parse_special: ParseSpecial = False,
        train_on: Literal["all", "last"] = "all",
        now: datetime | None = None,
        **keywords: Any,
    ) -> AnnotatedChat:
        """Return `encode_chat`'s ids, with a mask of those that the model is to learn.

        Args:
            train_on: Whether the mask covers every answer, or only the last.

        Examples:
            >>> chat_tok.annotate_chat([question, answer]).assistant_mask
            [0, 0, 0, 0, 0, 1, 1, 1]
        """
        annotated: AnnotatedChat = self._forward("annotate_chat", locals())
        return annotated

    def fit_chat(
        self, messages: Messages, max_tokens: int, *, tools: Tools = None, **keywords: Any
    ) -> list[Any]:
        """Drop the oldest rounds until the prompt, with the generation prompt, fits `max_tokens`.

        Raises:
            LengthError: The system message and the last round alone are too long.

        Examples:
            >>> chat_tok.fit_chat([question, answer, question], 8) == [question]
            True
        """
        return list(self._forward("fit_chat", locals()))

    def continue_chat(
        self, ids: Iterable[int], messages: Messages, *, tools: Tools = None, **keywords: Any
    ) -> list[int]:
        """Return `ids` unchanged, then those of `messages` and of the next generation prompt.

        Examples:
            >>> ids = chat_tok.encode_chat([question, answer])
            >>> chat_tok.decode(chat_tok.continue_chat(ids, [question]))
            '<user>Hi<end><assistant>Yo<end><user>Hi<end><assistant>'
        """
        continued: list[int] = self._forward("continue_chat", locals())
        return continued

    @property
    def stop_ids(self) -> tuple[int, ...]:
        """The ids with which the model ends a turn."""
        return tuple(self._chat.stop_ids)

    def parse_reply(
        self,
        ids: Iterable[int],
        *,
        prompt_ids: Iterable[int] = (),
        tools: Tools = None,
        **keywords: Any,
    ) -> Reply:
        """Read the content, reasoning and tool calls in the ids that a model generated.

        Args:
            prompt_ids: The prompt, which may already have opened a block of reasoning.
            tools: The tools, whose schemas give the arguments their types.

        Examples:
            >>> chat_tok.parse_reply([89, 111, chat_tok.token_to_id("<end>")]).content
            'Yo'
        """
        reply: Reply = self._forward("parse_reply", locals())
        return reply

    def reply_stream(
        self, prompt_ids: Iterable[int] = (), *, tools: Tools = None, **keywords: Any
    ) -> Any:
        """Read a reply as it arrives: `step(ids)` returns deltas, and `finish()` the `Reply`.

        Examples:
            >>> chat_tok.reply_stream().step([89, 111])[-1]["content"]
            'Yo'
        """
        return self._forward("reply_stream", locals())

    def estimate_openai_chat(self, messages: Messages, *, tools: Tools = None) -> int:
        """Estimate the prompt tokens of a request to OpenAI's chat API, by its published rule.

        Examples:
            >>> get_tokenizer("cl100k_base").estimate_openai_chat([question])
            8
        """
        return int(self._forward("estimate_openai_chat", locals()))
