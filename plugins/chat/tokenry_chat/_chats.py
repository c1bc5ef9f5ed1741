"""The chat methods of one tokenizer: they check a call, clean its messages and pick a format."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import date, datetime
from difflib import get_close_matches
from functools import cached_property, lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any

from tokenry import AnnotatedChat, ChatError, OptionError, Tokenizer
from tokenry.plugin import ChatFormat, ChatRequest, check_flags, registry
from tokenry_chat._jinja.format import JinjaFormat
from tokenry_chat._messages import Message, clean_messages, clean_tools
from tokenry_chat._openai import estimate
from tokenry_chat._plain import plain

_FOR_INPUTS = "Encode the chat, and pad or cut its ids afterwards."
# Keywords of transformers' `apply_chat_template` and of our other calls, with what to do instead.
# As variables of the template they would silently do nothing.
_NOT_VARIABLES = {
    "conversation": "Pass the messages first.",
    "tokenize": "Use render_chat for text, and encode_chat for ids.",
    "return_assistant_tokens_mask": "Use annotate_chat.",
    "sanitize_control_tokens": "encode_chat does that, unless parse_special= allows them.",
    "parse_special": "It is for encode_chat and annotate_chat.",
    "train_on": "It is for annotate_chat.",
    "add_special_tokens": "The chat template puts in its own.",
    "return_dict": "Leave it out.",
    "tokenizer_kwargs": "Leave it out.",
    **dict.fromkeys(("padding", "truncation", "max_length", "return_tensors"), _FOR_INPUTS),
}
_KEYWORDS = ("add_generation_prompt", "continue_final_message", "chat_template", "tools", "now")
# Servers pass these to every model, whether or not its format reads them.
_COMMON_VARIABLES = frozenset({"documents", "enable_thinking", "thinking"})
_ANSWERING = ("default", "tool_use")  # the templates whose stop tokens count


class Chats:
    """`Tokenizer` forwards each of its chat methods to the one of the same name here."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._templates = tokenizer.settings.chat_templates
        self._format: Callable[[str | None], ChatFormat] = lru_cache(16)(self._find_format)

    def supported(self) -> bool:
        return bool(self._templates) or self._fitting_format is not None

    def render_chat(self, **keywords: Any) -> str:
        chat_format, chat = self._request(False, **keywords)
        return chat_format.render(chat)

    def encode_chat(self, parse_special: Any, **keywords: Any) -> list[int]:
        chat_format, chat = self._request(parse_special, **keywords)
        return chat_format.encode(chat)

    def annotate_chat(self, parse_special: Any, train_on: str, **keywords: Any) -> AnnotatedChat:
        if train_on not in ("all", "last"):
            raise OptionError(f"train_on must be 'all' or 'last', not {train_on!r:.80}.")
        chat_format, chat = self._request(parse_special, **keywords)
        left_out = _left_out(chat.messages, train_on)
        annotated = chat_format.annotate(chat)
        for index in left_out:
            start, end = annotated.message_spans[index]
            annotated.assistant_mask[start:end] = [0] * (end - start)
        if 1 not in annotated.assistant_mask:
            raise ChatError(
                "This conversation has nothing to learn: it needs a message of the role "
                "'assistant' whose weight is not 0. For a prompt's ids, use encode_chat."
            )
        object.__setattr__(annotated, "tokenizer", self._tokenizer)
        return annotated

    def fit_chat(self, messages: Any, max_tokens: int, **keywords: Any) -> list[Any]:
        parse_special = keywords.pop("parse_special", False)
        chat_format, chat = self._request(parse_special, messages, **keywords)
        return [messages[index] for index in _replies().fit_chat(chat_format, chat, max_tokens)]

    def continue_chat(self, ids: Iterable[int], parse_special: Any = False, **keywords: Any) -> Any:
        return _replies().continue_chat(*self._request(parse_special, **keywords), ids)

    @property
    def stop_ids(self) -> Any:
        names: list[str | None] = [name for name in self._templates if name in _ANSWERING]
        if not self._templates and self._fitting_format:
            names = [None]
        learnt = [stop for name in names for stop in _replies().stop_ids(self._format(name))]
        return tuple(dict.fromkeys([*learnt, *_replies().known_stop_ids(self._tokenizer)]))

    def parse_reply(self, ids: Iterable[int], prompt_ids: Iterable[int], **keywords: Any) -> Any:
        return _replies().parse_reply(*self._request(False, **keywords), ids, prompt_ids)

    def reply_stream(self, prompt_ids: Iterable[int], **keywords: Any) -> Any:
        return _replies().reply_stream(*self._request(False, **keywords), prompt_ids)

    def estimate_openai_chat(self, messages: Any, tools: Any) -> int:
        return estimate(self._tokenizer, messages, tools)

    def _request(
        self,
        parse_special: Any,
        /,
        messages: Any = (),
        tools: Any = None,
        chat_template: str | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        now: datetime | None = None,
        **variables: Any,
    ) -> tuple[ChatFormat, ChatRequest]:
        """Check a call's arguments, and return them clean with the format that is to take them."""
        check_flags(add_generation_prompt=add_generation_prompt)
        if not isinstance(continue_final_message, str):
            check_flags(continue_final_message=continue_final_message)
        if continue_final_message and add_generation_prompt:
            raise OptionError(
                "add_generation_prompt= opens a new turn, and continue_final_message= goes on "
                "with the last one. Choose one of them."
            )
        if not isinstance(chat_template, str | None):
            raise TypeError(f"A chat template is a str, not {type(chat_template).__name__}")
        tools = clean_tools(tools)
        if chat_template is None and tools is not None and "tool_use" in self._templates:
            chat_template = "tool_use"
        chat_format = self._format(chat_template)
        for name in variables:
            _check_keyword(name, chat_format)
        if not isinstance(chat_format, JinjaFormat):
            tools = tools or None
            if variables.get("documents") and "documents" not in chat_format.keywords:
                raise ChatError(
                    "This model's chat format takes no documents. Put them in a message."
                )
        return chat_format, ChatRequest(
            clean_messages(messages),
            tools,
            bool(add_generation_prompt),
            continue_final_message,
            plain(variables),
            _checked_time(now),
            parse_special or False,
        )

    @cached_property
    def _fitting_format(self) -> type[ChatFormat] | None:
        offers = registry().collect("tokenry_chat_formats")
        return next((offer for offer in offers if offer.fits(self._tokenizer)), None)

    def _find_format(self, wanted: str | None) -> ChatFormat:
        """Return the format that the caller named, gave as a template's text, or left to us."""
        if (name := "default" if wanted is None else wanted) in self._templates:
            return JinjaFormat(self._tokenizer, self._templates[name])
        if wanted is None and self._fitting_format:
            return self._fitting_format(self._tokenizer)
        # Without a brace, it is a name or a path and no template.
        if "{" in name or not name:
            return JinjaFormat(self._tokenizer, name)
        for offer in registry().collect("tokenry_chat_formats"):
            if offer.name == name:
                return offer(self._tokenizer)  # type: ignore[no-any-return]
        known = ", ".join(map(repr, self._templates))
        which = f" {name!r:.80}, only {known}" if known else ""
        raise ChatError(
            f"This tokenizer has no chat template{which}. "
            "Load the folder of a chat model, or pass a template's text as chat_template=."
        )


def _replies() -> ModuleType:
    """Import the reading of replies only for those who use it."""
    return import_module("tokenry_chat._replies")


def _check_keyword(name: str, chat_format: ChatFormat) -> None:
    """Refuse a keyword that the format does not read, if that is likely to be a slip."""
    if name in _NOT_VARIABLES:
        raise OptionError(f"{name}= does not apply to this call. {_NOT_VARIABLES[name]}")
    # Callers hand on all of a model's tokens, such as `boi_token`, which is no slip of `bos_token`.
    if name in chat_format.keywords or name in _COMMON_VARIABLES or name.endswith("_token"):
        return
    if meant := _meant_keyword(name, chat_format.keywords):
        raise OptionError(f"Nothing reads the keyword {name}=. Did you mean {meant}=?")
    if not isinstance(chat_format, JinjaFormat):
        read = ", ".join(sorted(chat_format.keywords)) or "none"
        raise OptionError(
            f"The chat format {chat_format.name!r} has no keyword {name}=. Its own are: {read}."
        )


@lru_cache(maxsize=256)
def _meant_keyword(name: str, read: frozenset[str]) -> str | None:
    known = {*_KEYWORDS, *_NOT_VARIABLES, *_COMMON_VARIABLES, *read}
    return next(iter(get_close_matches(name.lower(), known, n=1, cutoff=0.85)), None)


def _checked_time(now: Any) -> datetime | None:
    if now is None or isinstance(now, datetime):
        return now
    if isinstance(now, date):
        return datetime(now.year, now.month, now.day)
    raise TypeError(f"now must be a datetime or a date, not {type(now).__name__}")


def _left_out(messages: list[Message], train_on: str) -> Iterable[int]:
    """Return the indexes of the messages that are not to be learnt."""
    left_out = set()
    for index, message in enumerate(messages):
        weight = message.get("weight", 1)
        if weight not in (0, 1):
            raise ChatError(f"The weight of message {index} must be 0 or 1, not {weight!r:.40}.")
        if weight == 0 and message["role"] == "assistant":
            left_out.add(index)
    if train_on == "last":
        answers = [
            index for index, message in enumerate(messages) if message["role"] == "assistant"
        ]
        left_out.update(answers[:-1])
    return left_out
