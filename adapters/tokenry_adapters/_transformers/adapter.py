"""The class that `as_transformers` returns: its state, the call, chats and saving."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NoReturn, Self

from transformers import BatchEncoding, PreTrainedTokenizerBase

from tokenry import OptionError, Tokenizer, UnsupportedFeatureError, from_files, get_tokenizer
from tokenry_adapters._transformers import config
from tokenry_adapters._transformers.call import encode
from tokenry_adapters._transformers.chat import chat_inputs, read_chats, template_variables
from tokenry_adapters._transformers.holder import Holder
from tokenry_adapters._transformers.loading import our_options
from tokenry_adapters._transformers.saving import save, turn_to_save
from tokenry_adapters._transformers.vocabulary import VocabularyMethods

_BACKEND_NAMES = ("backend_tokenizer", "_tokenizer", "decoder")
# Assigning one of these changes ids, so the tokenizer is loaded again with it as an option.
_END_SWITCHES = ("add_bos_token", "add_eos_token")
_LOAD_OPTIONS = (*_END_SWITCHES, "src_lang", "tgt_lang")
_END_ROLES = ("bos_token", "eos_token")
# Attributes that tell of the tokenizer's settings, with their names in `explain`.
_REPORTED = {
    "add_prefix_space": "add_prefix_space",
    "do_lower_case": "lowercase",
    "src_lang": "src_lang",
    "tgt_lang": "tgt_lang",
}


def _refused(what: str, remedy: str) -> NoReturn:
    raise UnsupportedFeatureError(f"Tokenry's adapter has no {what}. {remedy}.")


class TransformersAdapter(VocabularyMethods):
    """A tokenizer of transformers that runs on a `tokenry.Tokenizer`, which it never changes."""

    def __init__(self, tok: Tokenizer) -> None:
        self._holder = Holder(tok)
        self._ends_follow_roles = False
        # The class between this one and that base would build a `tokenizers.Tokenizer` at once.
        PreTrainedTokenizerBase.__init__(self, **config.initial_state(tok))

    @classmethod
    def from_pretrained(cls, name: Any, **keywords: Any) -> Self:
        """Load a tokenizer as `get_tokenizer` does, given its options or transformers' keywords."""
        # A `Tokenizer` refuses this, since it loses text. The adapter does it as transformers does.
        clean_up = keywords.pop("clean_up_tokenization_spaces", None)
        adapter = cls(get_tokenizer(name, **our_options(name, keywords)))
        if clean_up is not None:
            adapter.clean_up_tokenization_spaces = clean_up
        return adapter

    def to_tokenry(self) -> Tokenizer:
        """Return a `Tokenizer` with all that has been added or assigned to the adapter."""
        return config.to_tokenry(self._holder.current(), self)

    # State

    @property
    def _tokenizer(self) -> Any:
        return self._holder.backend()

    @property
    def is_fast(self) -> bool:
        """To transformers this means that there are offsets."""
        return self._holder.tok.supports("offsets")

    def __getattr__(self, key: str) -> Any:
        if key in _BACKEND_NAMES:
            # The property found no backend. The base class would swallow the reason.
            return self._holder.backend()
        if key in _REPORTED:
            value, _ = self._holder.tok.explain().settings.get(_REPORTED[key], (None, None))
            return value
        return super().__getattr__(key)

    def __setattr__(self, key: str, value: Any) -> None:
        if key not in _LOAD_OPTIONS:
            super().__setattr__(key, value)
            if key.removesuffix("_id") in _END_ROLES:
                self._update_ends()
            return
        if key in _END_SWITCHES:
            self._ends_follow_roles = True
            self._update_ends()
        if value != getattr(self, key):
            tok = self._holder.current()
            self._holder.replace(from_files(tok.to_files(), backend=tok.backend, **{key: value}))

    def _add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        count = super()._add_tokens(new_tokens, special_tokens)
        self._update_ends()  # `add_special_tokens` assigns a role before it adds the token
        return count

    def _update_ends(self) -> None:
        """Put the adapter's `bos_token` and `eos_token` in the place of those around a text.

        As in transformers, a model's own post-processor keeps its tokens until `add_bos_token` or
        `add_eos_token` is assigned.
        """
        if not self._ends_follow_roles:
            return
        tok = self._holder.current()
        changed = {
            role: token
            for role, token in config.changed_roles(tok, self).items()
            if role in _END_ROLES and token is not None and tok.token_to_id(token) is not None
        }
        if changed:
            self._holder.replace(tok.with_roles(**changed))

    @property
    def add_bos_token(self) -> bool:
        return self._ends()[0] == self.bos_token_id is not None

    @property
    def add_eos_token(self) -> bool:
        return self._ends()[1] == self.eos_token_id is not None

    def _ends(self) -> tuple[int | None, int | None]:
        """Return the ids that the post-processor puts first and last, with None for neither."""
        # An empty text would not show which end a token is at, and GPT-2 has one token for both.
        inputs = self._holder.current()("a", return_special_tokens_mask=True)
        ids, is_added = inputs["input_ids"], inputs["special_tokens_mask"]
        if not ids:
            return None, None
        return ids[0] if is_added[0] else None, ids[-1] if is_added[-1] else None

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return len(self._holder.current()("", "" if pair else None)["input_ids"])

    # The call

    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        text_target: Any = None,
        text_pair_target: Any = None,
        *arguments: Any,
        **keywords: Any,
    ) -> BatchEncoding:
        """Encode as transformers does. Its own way with targets is a mode that threads share."""
        target_length = keywords.pop("max_target_length", None)
        call = super().__call__
        if text_target is None:
            return call(text, text_pair, None, None, *arguments, **keywords)
        for_target = keywords | {"as_target": True}
        if target_length is not None:
            for_target["max_length"] = target_length
        targets = call(text_target, text_pair_target, None, None, *arguments, **for_target)
        if text is None:
            return targets
        inputs = call(text, text_pair, None, None, *arguments, **keywords)
        inputs["labels"] = targets["input_ids"]
        return inputs

    def encode(self, text: Any, *arguments: Any, **keywords: Any) -> Any:
        """Return a text's ids. Counting loops call this with one text, so that goes straight on."""
        if not isinstance(text, str) or arguments or keywords.keys() - {"add_special_tokens"}:
            return super().encode(text, *arguments, **keywords)
        parse_special = not self.split_special_tokens
        ids = self._holder.current().encode(text, parse_special=parse_special, **keywords)
        self._eventual_warn_about_too_long_sequence(ids, None, True)
        return ids

    def tokenize(
        self, text: Any, pair: Any = None, add_special_tokens: bool = False, **keywords: Any
    ) -> Any:
        """Return the names of a text's tokens. The base class would work out offsets for them."""
        ids = self._encode_plus(text, pair, add_special_tokens=add_special_tokens, **keywords)
        return self.convert_ids_to_tokens(ids["input_ids"])

    def _encode_plus(self, text: Any, text_pair: Any = None, **keywords: Any) -> BatchEncoding:
        """The base class hands the call on to this, with its keywords settled."""
        if keywords.pop("sanitize_control_tokens", False):
            # This is transformers' own scheme, which reads the backend's steps.
            return super()._encode_plus(text, text_pair, sanitize_control_tokens=True, **keywords)
        return encode(self._holder.current(), self, text, text_pair, **keywords)

    # Chats

    def apply_chat_template(
        self,
        conversation: Any,
        tools: Any = None,
        documents: Any = None,
        chat_template: str | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tokenize: bool = True,
        sanitize_control_tokens: bool | None = None,
        padding: Any = False,
        truncation: Any = False,
        max_length: int | None = None,
        return_tensors: Any = None,
        return_dict: bool = True,
        return_assistant_tokens_mask: bool = False,
        tokenizer_kwargs: dict[str, Any] | None = None,
        **variables: Any,
    ) -> Any:
        """Take transformers' arguments, and give the ids of `encode_chat` or `annotate_chat`.

        So a message cannot spell a control token, unless `sanitize_control_tokens=False`.
        """
        if return_assistant_tokens_mask and not (tokenize and return_dict):
            raise OptionError("An assistant mask needs tokenize=True and return_dict=True.")
        if sanitize_control_tokens and not tokenize:
            raise OptionError("Only ids can be guarded, and not text. Pass tokenize=True.")
        keywords = template_variables(variables) | {
            "tools": tools,
            "add_generation_prompt": add_generation_prompt,
            "continue_final_message": continue_final_message,
        }
        if documents is not None:
            keywords["documents"] = documents
        # Without a template, the tokenizer may have its maker's format, as Mistral's files do.
        if chat_template is not None or self.chat_template is not None:
            if not tokenize:
                return super().apply_chat_template(
                    conversation, chat_template=chat_template, tokenize=False, **keywords
                )
            keywords["chat_template"] = self.get_chat_template(chat_template, tools)

        tok = self._holder.for_chats(self.chat_control_tokens)
        chats = read_chats(tok, conversation, config.changed_roles(tok, self) | keywords)
        if not tokenize:
            return chats.prompts() if chats.is_batch else chats.prompts()[0]
        shape = {"padding": padding, "truncation": truncation, "max_length": max_length}
        inputs = chat_inputs(
            self,
            chats,
            shape | (tokenizer_kwargs or {}),
            guarded=sanitize_control_tokens is not False,
            with_masks=return_assistant_tokens_mask,
            return_tensors=return_tensors,
        )
        return inputs if return_dict else inputs["input_ids"]

    # Saving

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        push_to_hub: bool = False,
        save_format: str | None = None,
        overwrite: bool | None = None,
        **ignored: Any,
    ) -> tuple[str, ...]:
        """Save as `Tokenizer.save` does, with the adapter's state, and return the files' paths.

        By default this replaces an earlier state of the same tokenizer, and any tokenizer whose
        model has just been replaced, as by a trainer. Any other needs `overwrite=True`.
        """
        if legacy_format or filename_prefix or save_format not in (None, "hf"):
            _refused("legacy_format, filename_prefix or save_format", "Leave them out")
        if push_to_hub:
            _refused("push_to_hub=True", "Call the method push_to_hub")
        if "://" in str(save_directory):
            _refused("way to save to a URL", "Use to_tokenry().save(url)")
        folder = Path(save_directory).expanduser()
        with turn_to_save(folder):
            return tuple(map(str, save(self._holder, self, folder, overwrite)))

    def save_vocabulary(self, *arguments: Any, **keywords: Any) -> NoReturn:
        _refused("save_vocabulary", "Use save_pretrained")

    def train_new_from_iterator(self, *arguments: Any, **keywords: Any) -> NoReturn:
        _refused("trainer", "Use tokenry.train(texts, vocab_size, like=adapter.to_tokenry())")
